"""The best systems of a search, each joined into one trajectory and weighed again."""

import math
import time
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from srlab.dynamics.judging import Judge, Judged
from srlab.dynamics.shooting import Shooting, Shot
from srlab.dynamics.stability import own_runaway_cost, runaway_cost
from srlab.dynamics.starting import joined
from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.scoring.rates import processes

ALWAYS, FIRST, LEADERS, FREED, SMALLER, RIVALS = 3, 5, 16, 4, 6, 3
FOLLOWS = 0.5  # R2 under which no single trajectory stands for the series, as under chaos
SAME = 0.01  # nats within which two are one system in other words
STRONG = math.log(20)

_by_score = attrgetter("score")


class Finalist(NamedTuple):
    score: float
    shot: Shot
    is_joined: bool  # or else its pieces still drift


def finalists(ranked: Sequence[Judged], judge: Judge, shooting: Shooting, deadline: float) -> list[Finalist]:
    """The best first. As far as the time goes, they include the best of some smaller sizes."""
    found: dict[tuple[bytes, ...], Finalist] = {}

    def weigh(shots: Sequence[Shot], until: float = deadline) -> None:
        for shot in shots:
            if shot.system.form not in found and time.monotonic() < until:
                found[shot.system.form] = _weighed(shot, judge, shooting)

    ranked = sorted((one._replace(score=one.score + own_runaway_cost(one.shot)) for one in ranked), key=_by_score)
    weigh([ranked[0].shot, *_elbows(ranked)[:ALWAYS]], math.inf)
    weigh([one.shot for one in ranked[:FIRST]])
    pared = takewhile(lambda _: time.monotonic() < deadline, _pared(ranked[0].shot, judge, shooting))
    ranked = sorted([*ranked, *pared], key=_by_score)
    weigh([*_elbows(ranked), *(one.shot for one in ranked[:LEADERS])])

    # An exact or a shared coefficient may be an accident of the units, and is claimed only on strong evidence.
    every = sorted(found.values(), key=_by_score)
    smaller = [one for one in front_of(every)[::-1] if one.shot.system.size < every[0].shot.system.size]
    for turn, special in enumerate({id(one): one for one in [every[0], *smaller, *every[:FREED]]}.values()):
        system, scatter = special.shot.system, special.shot.scatter.with_drift_of(ranked[0].shot.scatter)
        if len((freed := system.freed()).values) > len(system.values) and (
            turn < ALWAYS or time.monotonic() < deadline
        ):
            if freed.form not in found:
                found[freed.form] = _weighed(shooting.shot(freed, special.shot.path, scatter), judge, shooting)
            if (general := found[freed.form]).score < special.score + STRONG:
                del found[system.form]
                found[freed.form] = general._replace(score=-float(np.logaddexp(-general.score, -special.score)))
    return sorted(found.values(), key=_by_score)


def _elbows(ranked: Sequence[Judged]) -> list[Shot]:
    """The systems that gain most on all smaller ones."""
    steps = [ranked[0]]
    for one in ranked:
        if one.shot.system.size < steps[-1].shot.system.size and one.score < math.inf:
            steps.append(one)
    by_gain = sorted(pairwise(steps), key=lambda pair: pair[0].score - pair[1].score)
    return [one.shot for one, _ in by_gain[:SMALLER]] + [steps[-1].shot]


def _pared(shot: Shot, judge: Judge, shooting: Shooting) -> Iterator[Judged]:
    """Again and again without the term that it needs least."""
    shot = shooting.shot(shot.system.freed(), shot.path, shot.scatter)
    while shot.cost < math.inf and len((system := shot.system).values):
        needs, errors = [], shot.errors()
        for place in system.known.searched:
            owners = dict(zip(system.sides[place].nodes(op.CONSTANT), system.owners(place)))
            for node in (one.coefficient for one in processes(system.sides[place]) if one.coefficient in owners):
                needs.append((abs(system.values[owners[node]]) / errors[owners[node]], place, node))
        if not needs:
            return
        _, place, node = min(needs)
        less = system.with_sides({place: canonical(system.sides[place].replace(node, Expression.number(0)))})
        yield (judged := judge(*shooting.fit(shooting.shot(less, shot.path, shot.scatter), 8, 0.3)))
        shot = judged.shot


def _weighed(shot: Shot, judge: Judge, shooting: Shooting) -> Finalist:
    """With drift and without. The constants are those of one trajectory, if there is one that follows the cells."""
    track, loose = shot.track, judge(*shooting.fit(shot))
    tight = judge(*joined(shooting, loose.shot, steps=20))
    is_joined = tight.score < loose.score or (tight.score < math.inf and track.r_squared(tight.shot.path) > FOLLOWS)
    shot = tight.shot if is_joined else loose.shot
    return Finalist(min(tight.score, loose.score) + runaway_cost(shot), shot, is_joined)


def front_of(found: Sequence[Finalist]) -> list[Finalist]:
    """By size: the smaller ones that no yet smaller one beats, the answer, and the likeliest rivals."""
    best, smaller, rivals = found[0], list[Finalist](), list[Finalist]()
    for one in found[1:]:
        size = one.shot.system.size
        if one.score == math.inf or one.is_joined < best.is_joined:
            continue
        if any(abs(one.shot.cost - other.shot.cost) < SAME for other in (best, *smaller, *rivals)):
            continue
        if size < (smaller or [best])[-1].shot.system.size:
            smaller.append(one)
        elif one.score < best.score + STRONG or one.shot.cost < best.shot.cost or one.is_joined > best.is_joined:
            rivals.append(one)
    return sorted([*smaller[-SMALLER:], best, *rivals[:RIVALS]], key=lambda one: one.shot.system.size)
