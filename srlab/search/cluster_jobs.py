"""Jobs on the workers of a Dask cluster. Their messages go through queues that the scheduler holds."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import cycle, islice
from threading import Event, Thread
from typing import Any
from uuid import uuid4

from srlab import __version__
from srlab.cluster import CONNECT_SECONDS, connected
from srlab.errors import Setback
from srlab.search.jobs import Channel, Job, Launch, Lost

WATCH_SECONDS = 1.0  # between two looks at whether the other end is still there
ENDED, CUT_OFF = "the search has ended", "the connection to the Dask scheduler was lost"


@contextmanager
def on_workers(address: str, count: int | None) -> Iterator[list[Launch]]:
    """For so many jobs, or for one on each worker."""
    with connected(address) as client:
        with suppress(TimeoutError):
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        if not (workers := sorted(client.nthreads())):
            raise Setback(f"the Dask scheduler at {address} has no workers")
        yield [partial(_on_worker, client, worker) for worker in islice(cycle(workers), count or len(workers))]


class _Queues:
    """`fault` says why the other end is gone, or nothing. No read has a timeout, which the scheduler would log."""

    def __init__(self, client: Any, inbox: str, outbox: str, fault: Callable[[], str]) -> None:
        from distributed import Queue

        self.inbox, self.outbox, self.closed = Queue(inbox, client), Queue(outbox, client), Event()
        Thread(target=self._watch, args=(fault,), daemon=True).start()

    def send(self, message: Any) -> None:
        if not self.closed.is_set():
            self.outbox.put(pickle.dumps(message))

    def recv(self) -> Any:
        try:
            message = Lost(ENDED) if self.closed.is_set() else pickle.loads(self.inbox.get())
        except Exception as error:
            raise Lost(CUT_OFF) from error
        if isinstance(message, Lost):
            raise message
        return message

    def close(self) -> None:
        """A scheduler that hangs must not hold up the answer."""
        self.closed.set()
        (closing := Thread(target=self._wake_readers, daemon=True)).start()
        closing.join(WATCH_SECONDS)

    def _wake_readers(self) -> None:
        with suppress(Exception):  # the scheduler may be gone
            for queue in self.outbox, self.inbox:
                queue.put(pickle.dumps(Lost(ENDED)))
                queue.close()

    def _watch(self, fault: Callable[[], str]) -> None:
        with suppress(Exception):  # then the reader fails too
            while not self.closed.wait(WATCH_SECONDS):
                if (cause := fault()) and not self.closed.is_set():
                    return self.inbox.put(pickle.dumps(Lost(cause)))


@contextmanager
def _on_worker(client: Any, worker: str, job: Job) -> Iterator[Channel]:
    """The task is bound to its worker, since Dask would else begin a lost one again, unknown to the search."""
    from cloudpickle import dumps

    def fault() -> str:
        if future.status == "error":
            return f"{type(error := future.exception()).__name__}: {error}; has the cluster this srlab and its plugins?"
        return "" if worker in client.nthreads() and not future.done() else "its worker left the cluster"

    key = f"srlab-{uuid4().hex}"
    try:
        queues = _Queues(client, f"{key}-out", f"{key}-in", fault)
        future = client.submit(_run, key, __version__, dumps(job), key=key, workers=[worker])
    except OSError as error:
        raise Setback(CUT_OFF) from error
    try:
        yield queues
    finally:
        future.release()
        queues.close()


def _run(name: str, version: str, job: bytes) -> None:
    from distributed import get_client, get_worker, secede

    if version != __version__:  # opcodes may differ
        raise RuntimeError(f"a worker has srlab {__version__}, not {version}")
    client, address = get_client(), get_worker().address
    secede()  # or two searches could each hold a thread that the other waits for

    def fault() -> str:
        return "" if name in client.processing([address]).get(address, ()) else ENDED

    queues = _Queues(client, f"{name}-in", f"{name}-out", fault)
    try:
        pickle.loads(job)(queues)
    finally:
        queues.close()
