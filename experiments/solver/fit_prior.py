"""Estimates the prior over forms from srlab/scoring/corpus.csv, and writes srlab/scoring/counts.json.

    python experiments/solver/fit_prior.py

An experiment varies some of a law's quantities and holds the rest fixed. So each law gives several forms, as a search
would write them, which together count as one law. The smoothing is chosen by ten-fold cross-validation over laws.
"""

import csv
import json
import re
from collections.abc import Iterator

import numpy as np

from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.expr.text import parse
from srlab.scoring.frequencies import COUNTS, smoothed
from srlab.scoring.grammar import DECISIONS, SHAPES, STARTS, parse_form

FOLDS, TRUSTS = 10, (1, 2, 3, 5, 8, 12, 20, 30, 50, 80, 120)
# Which quantities are columns: the usual inputs; one of them; some or all settings too; all but the exponents.
VIEWS = ("inputs", "inputs", "inputs", "one", "some", "some", "all", "all", "every", "every")
_NAME = re.compile(r"(?<![\w.])(?!pi\b)[A-Za-z_]\w*\b(?!\()")


def corpus() -> list[dict[str, str]]:
    with COUNTS.with_name("corpus.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def names_in(text: str) -> list[str]:
    return list(dict.fromkeys(_NAME.findall(text)))


def form_of(text: str, columns: list[str], rng: np.random.Generator) -> Expression:
    """Every other name becomes a free constant."""
    names = list(dict.fromkeys([*columns, *names_in(text)]))
    law = parse(_NAME.sub(lambda name: f"v{names.index(name[0])}", text), [f"v{i}" for i in range(len(names))])
    law.codes[law.values == np.pi] = op.NUMBER
    X, best = rng.lognormal(0, 1, (300, len(columns))), (-1, law)
    for _ in range(20):  # for constants that leave the law a domain
        held = [Expression.constant(value) for value in rng.lognormal(0, 0.7, len(names) - len(columns))]
        form = law.substitute([*map(Expression.variable, range(len(columns))), *held])
        form = canonical(canonical(form).fold(_leaf, _as_exponential))
        best = max(best, (np.isfinite(form(X)).sum(), form), key=lambda pair: pair[0])
        if best[0] > len(X) / 3:
            break
    return _without_spare_constants(best[1], X, rng)


def _leaf(code: int, value: float) -> Expression:
    return Expression([code], [value])


def _as_exponential(code: int, *operands: Expression) -> Expression:
    """A search writes 10**(c*x) as exp(c*x)."""
    if code == op.POW and not operands[0].variables and any(len(operand.constants) for operand in operands):
        rate = Expression.constant(np.log(abs(operands[0](np.zeros((1, 0)))[0])))
        return Expression.apply(op.EXP, Expression.apply(op.MUL, rate, operands[1]))
    return Expression.apply(code, *operands)


def _without_spare_constants(form: Expression, X: np.ndarray, rng: np.random.Generator) -> Expression:
    """No fit can tell all of a*x/(b*x + c) apart, so one of them becomes 0 or 1."""
    rank = _rank(form, X)
    while len(form.constants) > rank > 0:
        nodes = rng.permutation(form.nodes(op.CONSTANT))
        trials = (
            canonical(form.replace(i, Expression.number(n * np.sign(form.values[i])))) for n in (0, 1) for i in nodes
        )
        fewer = (t for t in trials if t.variables == form.variables and len(t.constants) < len(form.constants))
        if (shorter := next((trial for trial in fewer if _rank(trial, X) == rank), None)) is None:
            break
        form = shorter
    return form


def _rank(form: Expression, X: np.ndarray) -> int:
    slopes = form.with_slopes(X, np.flatnonzero(form.codes == op.CONSTANT))[1]
    slopes = slopes[:, np.isfinite(slopes).all(axis=0) & slopes.any(axis=0)]
    if slopes.shape[1] < 2 * len(slopes) or not slopes.size:
        return 0
    slopes /= np.abs(slopes).max(axis=0)
    return int(np.linalg.matrix_rank(slopes / (np.abs(slopes).max(axis=1, keepdims=True) + 1e-300), tol=1e-10))


def views(law: dict[str, str], rng: np.random.Generator) -> Iterator[Expression]:
    inputs, settings = law["inputs"].split(), law["settings"].split()
    exponents = set(re.findall(r"\*\*\(?-?(?:1/)?([A-Za-z]\w*)", law["formula"])) - set(inputs)
    choices = {"inputs": inputs, "all": inputs + settings}
    choices["every"] = [name for name in names_in(law["formula"]) if name not in exponents]
    for view in VIEWS:
        choices |= {"one": [rng.choice(inputs)], "some": inputs + [name for name in settings if rng.random() < 0.5]}
        if (form := form_of(law["formula"], choices[view], rng)).variables:
            yield form


def _shuffled(form: Expression, rng: np.random.Generator) -> Expression:
    """The grammar takes every order of terms and factors as equally probable."""

    def operator(code: int, *operands: Expression) -> Expression:
        return Expression.apply(code, *operands[:: rng.choice([1, -1]) if code in (op.ADD, op.MUL) else 1])

    return form.fold(_leaf, operator)


def main() -> None:
    rng, laws = np.random.default_rng(0), corpus()
    counts = np.zeros((FOLDS, STARTS[-1]))
    for law, fold in zip(laws, rng.permutation(len(laws)) % FOLDS):
        for form in (_shuffled(form, rng) for form in views(law, rng)):
            np.add.at(counts[fold], parse_form(form.codes, form.values, 1, counts[0])[1], 1 / len(VIEWS))

    lines, total = [], np.zeros(2)
    print(f"{len(laws):,} laws. Nats a held-out law:\n{'decision':16}  trust  in context  without")
    for decision, shape, start, end in zip(DECISIONS, SHAPES, STARTS, STARTS[1:]):
        folds = counts[:, start:end].reshape(FOLDS, *shape)
        cost, trust = min((_held_out(folds, trust) / len(laws), trust) for trust in TRUSTS)
        blind = _held_out(folds.reshape(FOLDS, -1, shape[-1]).sum(axis=1), 1) / len(laws)
        total += cost, blind
        print(f"{decision.name:16}  {trust:5}  {cost:10.2f}  {blind:7.2f}")
        rows = []
        for context in np.argwhere((seen := folds.sum(axis=0)).any(axis=-1)):
            labels = ", ".join(axis[place] for axis, place in zip(decision.context, context))
            outcomes = {
                name: count for name, count in zip(decision.outcomes, seen[tuple(context)].round(1).tolist()) if count
            }
            rows.append(f"  {json.dumps(labels)}: {json.dumps(outcomes)}")
        lines.append(f'"{decision.name}": {{"trust": {trust}, "counts": {{\n' + ",\n".join(rows) + "\n}}")
    print(f"{'all':16}  {'':5}  {total[0]:10.2f}  {total[1]:7.2f}")
    COUNTS.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def _held_out(folds: np.ndarray, trust: float) -> float:
    return -sum(float(np.sum(fold * np.log(smoothed(folds.sum(axis=0) - fold, trust)))) for fold in folds)


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        main()
