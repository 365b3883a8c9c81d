"""Whether a required shape is ever broken: random problems, each checked on a million points by plain differences.

    python experiments/solver/shapes.py [--problems 200] [--first 0]

The tables are small and noisy, the ranges often reach past them, and about half of the shapes contradict the data.
The chosen formula is checked at full precision and as it is printed; the front and the alternatives on fewer points.
"""

import argparse
import time
from collections import Counter
from typing import NamedTuple

import numpy as np

from srlab import methods
from srlab.errors import InputError
from srlab.expr.expression import Expression
from srlab.expr.text import parse
from srlab.methods.question import Question, pose
from srlab.results.legible import in_numbers
from srlab.tables.table import Table

POINTS, FEWER, EVALUATIONS = 1_000_000, 20_000, 1500
SLACK, EQUAL = 1e-10, 1e-8  # shares of the target's size
NAMES = "xzw"
CURVES = (
    "u/(1 + u)",
    "exp(-u)",
    "log(1 + u)",
    "u**2",
    "sqrt(u)",
    "tanh(3*u - 3)",
    "sin(2*u)",
    "u*exp(-u)",
    "1/(0.3 + u)",
)
KINDS = "increasing", "decreasing", "convex", "concave", "between", "above", "equal"


class Case(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    kind: str
    limits: tuple[float, float]
    low: np.ndarray
    high: np.ndarray
    text: str


def draw(rng: np.random.Generator) -> Case:
    width, rows = rng.choice([1, 1, 2, 3]), rng.choice([12, 30, 100])
    scales = 10 ** rng.uniform(-1, 2, width)
    X = rng.uniform(0.1, 3, (rows, width)) * scales
    y = np.ones(rows)
    for column in (X / scales).T:
        part = parse(rng.choice(CURVES), "u")(column[:, None] * rng.uniform(0.5, 1.5)) * rng.choice([1, 1, -1])
        y = y * part if rng.random() < 0.6 else y + part
    y = (y + rng.choice([0.003, 0.03, 0.2]) * y.std() * rng.normal(size=rows)) * 10 ** rng.uniform(-2, 3)
    kind, low, high = rng.choice(KINDS), X.min(axis=0), X.max(axis=0)
    least, most = (float(f"{end:.3g}") for end in np.quantile(y, [0, 1]) + np.ptp(y) * rng.uniform(-0.1, 0.1, 2))
    if kind == "equal":
        low[0] = high[0] = rng.choice([0, float(f"{X[0, 0]:.2g}")])
        level = float(f"{y[np.abs(X[:, 0] - low[0]).argmin()]:.2g}")
        return Case(X, y, kind, (level, level), low, high, f"y = {level} at x = {low[0]}")
    text = {"between": f"{least} < y < {most}", "above": f"y > {least}"}.get(kind, f"{kind} in x")
    if rng.random() < 0.6:
        low[0], high[0] = 0, float(f"{high[0] * rng.choice([1.2, 3, 30]):.3g}")
        text += f" for 0 < x < {high[0]}"
    return Case(X, y, kind, (least, most if kind == "between" else np.inf), low, high, text)


@np.errstate(all="ignore")
def is_broken(formula: Expression, case: Case, points: int, rng: np.random.Generator) -> bool:
    """On lines along the first column. They pass through the box's corners, and through random places in it."""
    width = len(case.low)
    lines = 1 if width == 1 else int(points**0.4)
    shares = np.empty((lines, points // lines, width))
    shares[:] = rng.random((lines, 1, width))
    corners = np.arange(2 ** (width - 1))[:, None] >> np.arange(width - 1) & 1
    shares[: len(corners), :, 1:], shares[:, :, 0] = corners[:, None], np.linspace(0, 1, points // lines)
    X = np.clip(case.low + shares * (case.high - case.low), case.low, case.high)
    values, size = formula(X.reshape(-1, width)).reshape(lines, -1), np.abs(case.y).max()
    if not np.isfinite(values).all():
        return True
    if case.kind in ("between", "above", "equal"):
        slack = size * (EQUAL if case.kind == "equal" else SLACK)
        return values.min() < case.limits[0] - slack or values.max() > case.limits[1] + slack
    values, slack = (
        values * (1 if case.kind in ("increasing", "convex") else -1),
        SLACK * max(size, np.abs(values).max()),
    )
    if case.kind in ("increasing", "decreasing"):
        return (np.maximum.accumulate(values, axis=1) - values).max() > slack
    steps = (step for step in 10 ** np.arange(6) if 2 * step < values.shape[1])
    return any((values[:, 2 * s :] + values[:, : -2 * s] - 2 * values[:, s:-s]).min() < -slack for s in steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=200)
    parser.add_argument("--first", type=int, default=0)
    args, counts = parser.parse_args(), Counter[str]()
    for seed in range(args.first, args.first + args.problems):
        case, start = draw(rng := np.random.default_rng(seed)), time.process_time()
        names = NAMES[: len(case.low)]
        try:
            problem = pose(Table.of(case.X, case.y, names), Question(require=case.text))
            model = methods.solve(problem, methods.Effort(seed=seed, max_evaluations=EVALUATIONS)).model
        except InputError as error:
            counts["no answer"] += 1
            print(f"{seed:3} {case.text}: {error}", flush=True)
            continue
        broken, (shape,), seconds = 0, model.shapes, time.process_time() - start
        for equation, points in [(model.best, POINTS), *((one, FEWER) for one in (*model.front, *model.others))]:
            printed = parse(in_numbers(equation, names, equation.form.names), names)
            broken += any(is_broken(formula, case, points, rng) for formula in (equation.expression, printed))
            counts["formulas"] += 1
        verdict = "proved" if shape.proved else "on a grid"
        counts.update({verdict: 1, "contradicted": int(shape.cost > np.log(10)), "BROKEN": broken})
        answer = f"{in_numbers(model.best, names, model.best.form.names)}, R2 {model.best.r2:.3f}"
        print(f"{seed:3} {seconds:.1f} s {case.text}: {verdict}, {shape.cost:.0f} nats, {answer}", "BROKEN" * broken)
    print(f"{args.problems} problems:", ", ".join(f"{count} {what}" for what, count in counts.items()))


if __name__ == "__main__":
    main()
