"""How fast training batches are drawn on one core, against an older checkout, and whether their content differs.

python experiments/dncl/data.py OLDER_CHECKOUT [BATCHES]

The two checkouts take turns, and time is CPU time. Each formula's statistics come from the finished batches.
"""

import multiprocessing
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from scipy import stats

PAPER = {"batch_size": 256, "generator": {"name": "symformer", "expand": True}}
TWO_VARIABLES = {"n_variables": 2, "batch_size": 128, "min_points": 200, "max_points": 200}
SHIPPED = {
    **{"n_variables": 6, "batch_size": 160, "min_points": 8, "max_points": 200, "points_scale": "linear"},
    **{"max_length": 36, "noise": {"name": "varied", "level": 0.2}},
}
SETTINGS = {
    "symformer, expand (paper/dncl_univariate)": PAPER,
    "symformer, expand (paper/dncl_bivariate)": PAPER | TWO_VARIABLES,
    "science (dncl_science)": SHIPPED | {"generator": {"name": "science", "decades": 0, "symformer": 0.2}},
    "science, its defaults": SHIPPED | {"generator": {"name": "science"}},
}
TURN = 10  # batches


def use(checkout: str) -> None:
    sys.path.insert(0, checkout)


def draw(settings: dict, first: int) -> tuple[float, list[dict], list[str]]:
    """The seconds that a turn took, and each formula's statistics and form."""
    from srlab.dncl.batches import Batches
    from srlab.dncl.config import DataConfig
    from srlab.dncl.vocabulary import Vocabulary

    data = DataConfig(**settings)
    vocabulary = Vocabulary.default(data.n_variables)
    batches = Batches(data, vocabulary, 0, "training")
    batches[0]
    start = time.process_time()
    drawn = [batches[index] for index in range(first, first + TURN)]
    seconds, rows, forms = time.process_time() - start, [], []
    for batch in drawn:
        for clean, noisy, tokens, mantissas in zip(*(tensor.numpy() for tensor in batch[:4]), strict=True):
            names = [vocabulary.names[token] for token in tokens if token]
            rows.append(describe(clean.astype(float), noisy[:, -1], names, mantissas))
            forms.append(" ".join("C" if name.startswith("C") else name for name in names))
    return seconds, rows, forms


def describe(clean: np.ndarray, noisy: np.ndarray, names: list[str], mantissas: np.ndarray) -> dict[str, float]:
    x, y = clean[:, 0], clean[:, -1]
    size = np.sqrt(np.mean(y * y)) + 1e-300
    return {
        **{f"count of {name}": count for name, count in Counter(names).items()},
        "length": len(names),
        "columns": np.count_nonzero(clean[:, :-1].any(0)),
        "sum of mantissas": mantissas.sum(),
        **{f"x, {name}": statistic(x) for name, statistic in (("least", min), ("median", np.median), ("most", max))},
        "y, size": size,
        "y, mean": y.mean() / size,
        "y, range": np.ptp(y) / size,
        "y, slope": np.mean((x - x.mean()) * y) / (size * x.std() + 1e-300),
        "noise": np.std(noisy - y) / size,
    }


def p_values(rows: list[list[dict]], forms: list[list[str]]) -> dict[str, float]:
    found = {}
    for name in {name for side in rows for row in side for name in row}:
        old, new = ([row.get(name, 0) for row in side] for side in rows)
        test = stats.mannwhitneyu if name.startswith("count") else stats.ks_2samp
        found[name] = test(old, new).pvalue
    common = [form for form, count in Counter(forms[0] + forms[1]).items() if count >= 20]
    table = [[counts[form] for form in common] for counts in map(Counter, forms)]
    table = [[*counts, len(side) - sum(counts)] for counts, side in zip(table, forms, strict=True)]
    return found | {f"the {len(common)} commonest forms": stats.chi2_contingency(table).pvalue}


def compare(older: str, n_batches: int = 100) -> None:
    checkouts, context = (older, str(Path(__file__).parents[2])), multiprocessing.get_context("spawn")
    pools = [ProcessPoolExecutor(1, context, use, (checkout,)) for checkout in checkouts]
    for title, settings in SETTINGS.items():
        seconds, rows, forms = np.zeros(2), [[], []], [[], []]
        for first in range(0, n_batches, TURN):
            for side, pool in enumerate(pools):
                took, described, written = pool.submit(draw, settings, first).result()
                seconds[side] += took
                rows[side] += described
                forms[side] += written
        (old, new), tests = len(rows[0]) / seconds, p_values(rows, forms)
        least = min(tests, key=tests.__getitem__)
        print(f"{title}: {old:,.0f} formulas/s before, {new:,.0f} now, {new / old:.1f} times")
        print(f"  distinct forms of {len(rows[0]):,}: {len(set(forms[0])):,} before, {len(set(forms[1])):,} now")
        print(f"  of {len(tests)} tests, {sum(p < 0.05 for p in tests.values())} have p < 0.05;", end=" ")
        print(f"the least is {tests[least]:.2g} ({least})", flush=True)


if __name__ == "__main__":
    compare(sys.argv[1], *map(int, sys.argv[2:]))
