"""Three parts of the search look made for one benchmark problem each. Do model-chosen laws from no suite gain by them?

python experiments/solver/narrow_shapes.py
"""

from contextlib import nullcontext
from unittest.mock import patch

from proposers import Case, laws

from srlab.bench.problems import Problem
from srlab.search import catalogue, columns
from srlab.search.proposers import library, products

WITHOUT = {
    "wave of a difference": patch.object(
        library, "shapes", lambda use, *rest, **of: () if use == "times_pair" else catalogue.shapes(use, *rest, **of)
    ),
    "power of 1 - exp": patch.object(products, "FAMILIES", [one for one in products.FAMILIES if "abs" not in one]),
    "fast wave": patch.object(columns.Screen, "_look_for_a_fast_wave", lambda *_: None),
}

if __name__ == "__main__":
    for shape, without in WITHOUT.items():
        benchmarks = [benchmark for benchmark, row in laws("narrow.csv") if row["shape"] == shape]
        cases = [Case(shape, Problem(one, seed, noise=0.02, irrelevant=5)) for one in benchmarks for seed in range(3)]
        for label, context in ("with", nullcontext()), ("without", without):
            with context:
                found = sum(case.is_recovered(max_evaluations=5000) for case in cases)
            print(f"{shape}, {label}: {found} of {len(cases)}", flush=True)
