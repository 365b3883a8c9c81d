"""Counts the outlines of srlab/scoring/corpus.csv, and writes srlab/scoring/outlines.json.

    python experiments/solver/fit_outlines.py

Every quantity of a law is a column here, except its exponents. It prints what a held-out law costs, by ten-fold
cross-validation, with these counts mixed evenly into the grammar and under the grammar alone, which has seen them all.
"""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from fractions import Fraction

import numpy as np
from fit_prior import FOLDS, corpus, form_of, names_in

from srlab.expr.expression import Expression
from srlab.scoring.outline_prior import COUNTS, Choice, Outlines, head_choice, monomial_choices
from srlab.scoring.outlines import Outline, outline
from srlab.scoring.prior import Estimated

SPARE = 5  # columns beside the law's own


def complete_form(law: dict[str, str], rng: np.random.Generator) -> Expression:
    exponents = set(re.findall(r"\*\*\(?-?(?:1/)?([A-Za-z]\w*)", law["formula"])) - set(law["inputs"].split())
    return form_of(law["formula"], [name for name in names_in(law["formula"]) if name not in exponents], rng)


def choices(context: str, part: Outline) -> Iterator[Choice]:
    yield head_choice(context, part)
    yield f"whole {context}", str(part)
    yield from of_one_group(context, part)
    if part.head[1:3] == "M^":
        yield "degree", part.head[3:]
    for inner in part.inner():
        yield from choices(*inner)


def written(part: Outline) -> str:
    """A factor or a term, as a formula in u."""
    name, _, power = part.head.partition("^")
    raised = "" if power in ("", "1") else f"**({Fraction(power).limit_denominator(100)})"
    if name[0] in "+-":
        return name[0] + "*".join([*[f"u{raised}"] * bool(power), *map(written, part.parts)] or "1")
    return f"{name.removeprefix('bracket')}({''.join(map(written, part.parts)).removeprefix('+')}){raised}"


def of_one_group(context: str, part: Outline) -> Iterator[Choice]:
    if context == "factor" and str(part).count("M^") == 1 and "operand" not in str(part):
        yield "whole of one group", written(part)


def counted(forms: Iterable[Expression]) -> dict[str, dict[str, int]]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for whole, monomials in map(outline, forms):
        for context, outcome in [*choices("law", whole), *monomial_choices(monomials)]:
            counts[context][outcome] += 1
    return {
        context: {outcome: count for outcome, count in seen.most_common() if count > context.startswith("whole")}
        for context, seen in sorted(counts.items())
    }


def main() -> None:
    rng = np.random.default_rng(0)
    forms = [form for law in corpus() if (form := complete_form(law, rng)).variables]
    folds, costs = rng.permutation(len(forms)) % FOLDS, []
    for fold in range(FOLDS):
        model = Outlines(counted(form for form, own in zip(forms, folds) if own != fold))
        for form in (form for form, own in zip(forms, folds) if own == fold):
            plain = Estimated().form(form, width := len(form.variables) + SPARE) - math.log(
                2
            )  # given that there is a law
            costs.append((-math.log((math.exp(-plain) + model.probability(form, width)) / 2), plain))
    print("{:,} laws. Nats a held-out law: {:.2f} with outlines, {:.2f} without".format(len(forms), *np.mean(costs, 0)))
    lines = (f"{json.dumps(context)}: {json.dumps(seen)}" for context, seen in counted(forms).items() if seen)
    COUNTS.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        main()
