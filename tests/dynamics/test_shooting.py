"""The integrator, the filter and the weak form, each against a plain computation."""

import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from srlab.dynamics import joints
from srlab.dynamics.scatter import Scatter
from srlab.dynamics.shooting import Shooting
from srlab.dynamics.simulation import drive, simulate
from srlab.dynamics.system import Known, System
from srlab.dynamics.track import Track
from srlab.dynamics.weak import Weak
from srlab.expr.canonical import canonical
from srlab.expr.form import Hints
from srlab.expr.text import parse
from srlab.scoring.prior import Estimated
from srlab.scoring.rates import Rates
from srlab.search.inner import weighted


def sides(*texts):
    return [canonical(parse(text, "xyu")) for text in texts]


def system_of(*texts, inputs=0):
    known = Known((None,) * len(texts), Hints(*np.empty((3, 0))), len(texts) + inputs)
    return System.of(known, np.empty(0), sides(*texts))


def track_of(t, Y, U=None):
    U = np.empty((len(t), 0)) if U is None else U
    return Track(t, np.arange(len(t)) == 0, Y, U, np.full(Y.shape, np.nan), np.ones(Y.shape[1], bool))


def shot_of(system, track, path, **options):
    return Shooting(track, **options).shot(system, path, Scatter.rough(track, path, "auto"))


@pytest.mark.parametrize("rate", [3.0, 3e6])
def test_a_piece_and_its_sensitivities_agree_with_scipy_stiff_or_not(rate):
    t, start = np.array([0.0, 0.4]), np.array([0.3, 1.2])
    track = track_of(t, np.tile(start, (2, 1)), t[:, None] + 1)
    system = system_of(f"{rate}*(y - x)", "0.7*u*sin(x) - y**2", inputs=1)

    def end(unknowns):
        def rates(time, state):
            return [unknowns[2] * (state[1] - state[0]), unknowns[3] * (time + 1) * np.sin(state[0]) - state[1] ** 2]

        return solve_ivp(rates, t, unknowns[:2], "LSODA", rtol=1e-11, atol=1e-13).y[:, -1]

    at = np.array([*start, rate, 0.7])
    slopes = [(end(at * (1 + nudge)) - end(at * (1 - nudge))) / 2e-4 for nudge in 1e-4 * np.eye(4)]
    ends = shot_of(system, track, track.Y, implicit=True, fineness=1e4).ends[1]
    assert ends[:, 0] == pytest.approx(end(at), rel=1e-6)
    assert ends[:, 1:] * [*start, *system.values] == pytest.approx(np.transpose(slopes), abs=1e-4)
    assert (shot_of(system, track, track.Y).cost == math.inf) == (rate > 1e6)


@pytest.mark.parametrize("text", ["50.0*x**2", "-9.0*sqrt(x) - 9.0", "1.5*log(-x)"])
def test_a_system_that_blows_up_or_leaves_its_domain_costs_infinity(text):
    track = track_of(np.arange(4.0), np.ones((4, 1)))
    with np.errstate(all="ignore"):
        assert shot_of(system_of(text), track, track.Y, implicit=True).cost == math.inf


def test_a_simulation_says_when_it_blows_up():
    states, end = simulate(sides("x**2"), np.array([0.5]), np.array([10.0, 11, 13]), np.empty((3, 0)))
    assert end == pytest.approx(12, abs=1e-4)
    assert states[:, 0] == pytest.approx([0.5, 1, math.nan], nan_ok=True)


def test_an_input_that_jumps_between_uneven_rows_is_neither_overshot_nor_missed():
    t, U = (
        np.array([0, 0.001, 0.002, 0.003, 400, 400.01, 401, 401.01, 900]),
        np.array([[0.0, 0, 0, 0, 0, 1, 1, 0, 0]]).T,
    )
    between = drive(t, U)(np.linspace(0, 900, 5000))
    assert between.min() == 0 and between.max() == 1
    states, end = simulate([parse("1e-15*u", "xu")], np.zeros(1), t, U)
    assert end is None and states[-1, 0] * 1e15 == pytest.approx(1, rel=1e-6)


def test_the_filter_and_the_smoother_are_the_dense_gaussian():
    rng, n, d = np.random.default_rng(0), 7, 2
    F, pushes, misses = rng.normal(size=(n, d, d)), rng.normal(size=(n, d, 1)), rng.normal(size=(n, d))
    noise, drift = rng.uniform(0.2, 1, (2, n, d))
    F[[0, 4]], noise[2, 0], noise[5] = 0.0, np.nan, np.nan  # two runs, and gaps
    links = np.eye(n * d)
    for k in range(1, n):
        links[k * d : k * d + d, k * d - d : k * d] = -F[k]
    carried, seen = np.linalg.inv(links), np.isfinite(noise.ravel())
    mean, prior = carried @ pushes.ravel(), carried * drift.ravel() @ carried.T
    covariance = prior[np.ix_(seen, seen)] + np.diag(noise.ravel()[seen])
    pull = np.linalg.solve(covariance, surprise := (misses.ravel() - mean)[seen])

    gains = joints.gains(F, noise, drift)
    [residuals], expected = joints.whiten(F, gains, pushes, misses)
    moves, pulls, chances = joints.smooth(F, gains, residuals)
    assert residuals @ residuals == pytest.approx(surprise @ pull)
    assert np.log(gains.variances.ravel()[seen]).sum() == pytest.approx(np.linalg.slogdet(covariance)[1])
    assert (expected + moves).ravel() == pytest.approx(mean + prior[:, seen] @ pull)
    assert pulls[0].ravel()[seen] == pytest.approx(pull**2)
    assert chances[0].ravel()[seen] == pytest.approx(np.linalg.inv(covariance).diagonal())
    assert pulls[1].ravel() == pytest.approx((carried[seen].T @ pull) ** 2)


def test_the_weak_form_fits_another_rate_as_the_trajectory_would():
    t, rng = np.linspace(0, 12, 120), np.random.default_rng(1)
    clean = simulate(sides("y", "-1.5*x - 0.2*y - 0.1*x**3"), np.array([1.5, 0.0]), t, np.empty((120, 0))).states
    track = track_of(t, clean + 0.02 * rng.standard_normal(clean.shape))
    shooting, [_, rival] = Shooting(track), sides("y", "-1.0*x - 1.0*y - 1.0*x**3")
    base = shooting.fit(shot_of(system_of("y", "-1.5*x - 0.2*y"), track, track.Y))[0]
    weak = Weak(base, 1)
    fitted = weak.descend(rival, weighted(weak.X, weak.y, weak.roots**2), weak.roots, 5, 1e-6)[1]
    full = shooting.fit(shooting.shot(base.system.with_sides({1: fitted}), base.path, base.scatter))[0]
    assert fitted.constants == pytest.approx(full.system.values, abs=0.02)
    assert full.system.values == pytest.approx([-0.2, -0.1, -1.5], abs=0.02)


def test_equal_constants_of_a_shared_term_are_one_and_can_be_freed():
    system = system_of("-0.4*x*y", "0.4*x*y - 0.4*y")
    assert system.values.tolist() == [-0.4, -0.4]
    assert system.at(np.array([-2.0, -3.0])).sides == tuple(sides("-2.0*x*y", "2.0*x*y - 3.0*y"))
    assert len(system.freed().values) == 3


def test_a_term_of_another_equation_is_cheaper():
    prior, [first, second, other] = Rates(Estimated()), sides("-2.0*x*y/(x + 3.0)", "x*y/(x + 3.0) - y", "x - 2.0*y")
    assert prior.beside([first]).form(second, 2) < prior.form(second, 2) - 5
    assert prior.beside([first]).form(other, 2) > prior.form(other, 2)


def test_a_long_series_keeps_its_brief_events():
    t = np.arange(5000.0)
    part, _ = track_of(t, np.ones((5000, 1)), 1.0 * (abs(t - 3210) < 3)[:, None]).thinned(256)
    assert part.U.sum() == 5


def test_rows_are_added_across_gaps_and_taken_from_long_series():
    t = np.delete(np.linspace(0, 6, 61), range(20, 30))
    finer = track_of(t, np.sin(t)[:, None]).refined(100)
    assert finer.t[finer.seen[:, 0]].tolist() == t.tolist() and 0 < finer.spans[1:].min() < finer.spans.max() < 0.4
    for turns, runs in (2, 1), (200, 3):
        t = np.linspace(0, 2 * math.pi * turns, 5000)
        part, rows = track_of(t, np.sin(t)[:, None]).thinned(256)
        assert 200 < len(rows) <= 256 and part.firsts.sum() == runs and part.spans.max() < 0.3
