"""Spread runs over processes, and store each as soon as it ends."""

from collections.abc import Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend

from srlab.bench.records import Outcome, Record, Records
from srlab.bench.runs import Run, execute


def unfinished(runs: Sequence[Run], records: Records) -> list[Run]:
    """The runs to be made, each once. A failed run is tried again, since its cause may have been mended."""
    finished = {key for key, outcome in records.read().items() if outcome.error is None}
    return list({run.key: run for run in runs if run.key not in finished}.values())


def run_all(runs: Sequence[Run], records: Records, jobs: int = 1) -> Iterator[tuple[Run, Outcome]]:
    """Make and store the runs, yielding each as it ends. `joblib.parallel_config` can put them on a cluster."""
    for run, outcome in _survive_crashes(runs, jobs):
        records.append(Record(run.settings, outcome))
        yield run, outcome


def crashed(run: Run) -> tuple[Run, Outcome]:
    return run, Outcome(error="the process crashed or was killed")


def _survive_crashes(runs: Sequence[Run], jobs: int) -> Iterator[tuple[Run, Outcome]]:
    """A worker that dies takes its whole pool along. The runs that were under way are then made one at a time."""
    pending = {run.key: run for run in runs}
    suspects = 0
    while pending:
        batch = list(pending.values())[: 1 if suspects else None]
        try:
            for run, outcome in _in_parallel(batch, jobs):
                yield pending.pop(run.key), outcome
        except BrokenProcessPool:
            if len(batch) > 1:
                suspects = effective_n_jobs(jobs)
                continue
            yield crashed(pending.pop(batch[0].key))
        suspects = max(suspects - 1, 0)


def _in_parallel(runs: Sequence[Run], jobs: int) -> Iterator[tuple[Run, Outcome]]:
    tasks = [delayed(_with_outcome)(run) for run in runs]
    backend, _ = get_active_backend()
    if backend.supports_return_generator:
        yield from Parallel(n_jobs=jobs, return_as="generator_unordered", batch_size=1)(tasks)
        return
    # Such a backend (Ray's is one) hands back nothing until all its tasks are done, so it gets one round at a time.
    with Parallel(n_jobs=jobs, batch_size=1) as parallel:
        workers = effective_n_jobs(jobs)
        for start in range(0, len(tasks), workers):
            yield from parallel(tasks[start : start + workers])


def _with_outcome(run: Run) -> tuple[Run, Outcome]:
    return run, execute(run)
