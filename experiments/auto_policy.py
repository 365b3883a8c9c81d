"""What seeds from NRSR's policy earn in the combined solver, against the same seconds of its own search.

python experiments/auto_policy.py

Seeds can only gain on a table that the search misses, so the tables are the misses of auto_stages.py.
"""

from auto_stages import EVALUATIONS, Case, cases
from srlab.problem.knowledge import Knowledge

from srlab import methods

SECONDS = 5


def with_seeds(case: Case) -> bool:
    front = methods.solve("nrsr", case.problem.X, case.y, time_limit=SECONDS).front
    return case.is_recovered(time_limit=SECONDS, knowledge=Knowledge(starts=tuple(row.expression for row in front)))


if __name__ == "__main__":
    misses = [case for case in cases() if not case.is_recovered(max_evaluations=EVALUATIONS)]
    ways = {
        f"{SECONDS} s of search": lambda case: case.is_recovered(time_limit=SECONDS),
        f"{SECONDS} s of NRSR, then {SECONDS} s of search from its front": with_seeds,
        f"{2 * SECONDS} s of search": lambda case: case.is_recovered(time_limit=2 * SECONDS),
    }
    for label, recovers in ways.items():
        found = [case.problem.benchmark.name for case in misses if recovers(case)]
        print(f"{label}: {len(found)} of {len(misses)}:", *found, flush=True)
