"""joblib's tasks on a Dask cluster."""

import logging
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from joblib import parallel_config
from joblib.parallel import ParallelBackendBase

from srlab.errors import InputError, Setback

CONNECT_SECONDS = 10
LEAST_WORKERS = 256  # tasks are queued for so many, since workers may join later


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """A client."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask: pip install 'srlab[cluster]'") from error
    if not address.strip():
        raise InputError("--scheduler needs an address, such as tcp://HOST:8786")
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except Exception as error:  # A wrong address, or another kind of server, can raise anything.
        cause = str(error.__cause__ or error).rpartition(">: ")[2] or f"no connection in {CONNECT_SECONDS} s"
        raise InputError(f"cannot reach the Dask scheduler at {address}: {cause}") from error
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # or a lost scheduler prints tracebacks
    with client:
        yield client


@contextmanager
def dask_cluster(address: str, if_killed: Callable[..., Any]) -> Iterator[None]:
    """Dask repeats a task whose worker dies. For one that keeps killing its workers, `if_killed` is called instead."""
    with connected(address) as client:
        threads = list(client.nthreads().values())
        if not threads:
            print(f"srlab: the scheduler at {address} has no workers yet; waiting for them", file=sys.stderr)
        elif max(threads) > 1:
            print("srlab: warning: a worker's threads slow each other; start it with --nthreads 1", file=sys.stderr)
        with parallel_config(backend=_Backend(client, max(sum(threads), LEAST_WORKERS), if_killed)):
            yield


class _Backend(ParallelBackendBase):
    """joblib's own backend for Dask never reports a task that Dask has given up, so its caller waits for ever."""

    supports_retrieve_callback = True

    def __init__(self, client: Any, n_workers: int, if_killed: Callable[..., Any]) -> None:
        super().__init__()
        self.client, self.n_workers, self.if_killed = client, n_workers, if_killed

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        return self.n_workers

    def submit(self, func: Any, callback: Any = None) -> Any:
        future = self.client.submit(func, pure=False)
        future.add_done_callback(lambda done: callback((done, func)))
        return future

    def retrieve_result_callback(self, out: tuple[Any, Any]) -> list[Any]:
        from distributed import KilledWorker

        future, calls = out
        try:
            return future.result()
        except KilledWorker:
            return [self.if_killed(*args, **kwargs) for _, args, kwargs in calls.items]
        except (CancelledError, OSError) as error:
            raise Setback("the connection to the Dask scheduler was lost") from error
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise InputError(
                f"the cluster cannot run a task. Have its scheduler and workers this srlab? {cause}"
            ) from error
        finally:
            future.release()
