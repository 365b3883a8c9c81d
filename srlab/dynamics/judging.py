"""The score of a system: -log likelihood of its trajectory - log prior + the constants' Occam factor, in nats."""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from srlab.dynamics.scatter import NOISE
from srlab.dynamics.shooting import Shot
from srlab.dynamics.system import System
from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.problem.dataset import Frame
from srlab.problem.problem import Prior
from srlab.scoring.rates import Rates

TIED = 0.4  # the odds that a term of two equations has one constant, as it does if they are in the same units


class Judged(NamedTuple):
    score: float
    shot: Shot


class Judge:
    def __init__(self, laws: Prior, frame: Frame) -> None:
        self.prior, self.frame = Rates(laws), frame

    def form(self, system: System) -> float:
        """Each searched side in the light of those before it, in the cheaper of the two directions."""
        sides, searched = system.sides, system.known.searched
        given = [side for place, side in enumerate(sides) if place not in searched]

        def nats(order: list[Expression]) -> float:
            return sum(
                self.prior.beside(given + order[:at]).form(one, system.known.width) for at, one in enumerate(order)
            )

        ties = sum(len(system.owners(place)) for place in searched) + len(system.known.hints.start) - len(system.values)
        return min(nats(found := [sides[place] for place in searched]), nats(found[::-1])) - ties * math.log(TIED)

    def __call__(self, shot: Shot, doubt: float = 0.0) -> Judged:
        system, seen = shot.system, shot.track.seen
        if shot.cost == math.inf or not system.known.searched:
            return Judged(shot.cost + doubt, shot)
        sensitivity = np.ascontiguousarray(shot.whitened[len(system.known.hints.start) : -1, seen.ravel()])
        signal = math.sqrt(np.nansum((shot.path - shot.path.mean(axis=0)) ** 2 / shot.variances[NOISE]))
        occam = self.prior.constants(_as_one(system), sensitivity, signal, self.frame)
        total = shot.cost + doubt + shot.scatter.price(shot.track) + self.form(system) + occam
        return Judged(total if total < math.inf else math.inf, shot)


def _as_one(system: System) -> Expression:
    """A formula that holds the searched sides, and each of their constants once."""
    sides, known = [], set[int]()
    for place in system.known.searched:
        side = Expression(system.sides[place].codes, system.sides[place].values)
        for node, owner in zip(side.nodes(op.CONSTANT), system.owners(place).tolist(), strict=True):
            side.codes[node] = op.NUMBER if owner in known else op.CONSTANT
            known.add(owner)
        sides.append(side)
    return reduce(lambda left, right: Expression.apply(op.MAX, left, right), sides)
