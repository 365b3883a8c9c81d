"""How probable a form is in a table that holds every quantity of its law.

Such laws share whole parts, such as `1 - exp(-M)`, far more often than a grammar of single choices expects. So each
part of an outline is either one that several laws of the corpus have, or is put together anew from its own parts.
experiments/solver/fit_outlines.py counts them.
"""

import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import cache, lru_cache
from pathlib import Path

from srlab.expr.expression import Expression
from srlab.scoring.outlines import Monomial, Outline, outline

COUNTS = Path(__file__).with_name("outlines.json")
IRRATIONAL = 0.01  # the share of any one, such as 2*pi, among coefficients that are no simple fraction

Choice = tuple[str, str]  # a context and an outcome


class Outlines:
    def __init__(self, counts: Mapping[str, Mapping[str, int]]) -> None:
        """A whole that only one law has may be left out of the counts, since it earns nothing of its own."""
        self.counts, self.totals = counts, {context: sum(seen.values()) for context, seen in counts.items()}
        self._of_outline = lru_cache(20_000)(self._probability)

    def probability(self, formula: Expression, n_columns: int) -> float:
        """Zero if no law of the corpus makes one of its choices."""
        whole, monomials = outline(formula)
        found, used = self._of_outline("law", whole), 0
        for choice in monomial_choices(monomials):
            found *= self.share(*choice)
            if choice[0] == "column":
                found /= max(1, n_columns - used if choice[1] == "new" else used)
                used += choice[1] == "new"
        for monomial in monomials:
            found *= math.factorial(len(monomial.powers)) * _coefficient(monomial.coefficient)[1]
        return found

    def functions(self) -> list[str]:
        """Of one dimensionless group u, that are a factor in several laws."""
        return list(self.counts["whole of one group"])

    def share(self, context: str, outcome: str) -> float:
        return self.counts.get(context, {}).get(outcome, 0) / self.totals.get(context, 1)

    def _probability(self, context: str, part: Outline) -> float:
        if not (anew := self.share(*(head := head_choice(context, part)))):
            return 0.0
        anew *= math.prod(self._of_outline(*inner) for inner in part.inner()) * math.factorial(len(part.parts))
        anew /= math.prod(map(math.factorial, Counter(part.parts).values()))
        wholes, total = self.counts.get(f"whole {context}", {}), self.totals[head[0]]
        distinct = total - self.totals.get(f"whole {context}", 0) + len(wholes)
        return (wholes.get(str(part), 1) - 1 + distinct * anew) / total


@cache
def outlines() -> Outlines:
    return Outlines(json.loads(COUNTS.read_text(encoding="utf-8")))


def head_choice(context: str, part: Outline) -> Choice:
    return f"head {context}", f"{part.head} of {len(part.parts)}"


def monomial_choices(monomials: list[Monomial]) -> Iterator[Choice]:
    used = set[int]()
    for place, coefficient, powers in monomials:
        yield f"coefficient {place}", _coefficient(coefficient)[0]
        if powers:
            yield f"columns {place}", str(len(powers))
        for column, power in powers.items():
            yield "power", f"{power:g}"
            yield "column", "old" if column in used else "new"
            used.add(column)


@lru_cache(1000)
def _coefficient(size: float) -> tuple[str, float]:
    """Its kind, and its share of that: p/q is as rare as (pq)**2 is large. A free one pays in its Occam factor."""
    if math.isnan(size):
        return "measured", 1.0
    fraction = Fraction(size).limit_denominator(20)
    if not (0 < fraction <= 20 and math.isclose(fraction, size, rel_tol=1e-9)):
        return "measured", IRRATIONAL
    return ("one", 1.0) if fraction == 1 else ("exact", 2 / 3 / (fraction.numerator * fraction.denominator) ** 2)
