"""Several jobs, in real processes and on a real Dask cluster."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import solving

from srlab import SymbolicRegressor
from srlab.errors import InputError
from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.expr.text import parse, to_text
from srlab.methods import auto
from srlab.search import islands
from srlab.search.proposers import Proposer

X = np.random.default_rng(0).uniform(1, 3, (100, 2))
NOISY = 2.7 * X[:, 0] * np.sin(X[:, 1]) + np.random.default_rng(1).normal(0, 0.1, 100)
LAWLESS = np.floor(3 * X).prod(axis=1) ** 0.3
SECRET = parse("sin(7.3*a*b) + cos(5.1*a/b)", "ab")


def solve(y=NOISY, max_evaluations=400, n_jobs=2, **options):
    return solving.solve(
        "auto", X, y, max_evaluations=max_evaluations, n_jobs=n_jobs, options={"model": False}, **options
    )


def outcome(found):
    return [row.expression for row in found.model.front], found.evaluations


def has_the_law(found):
    return to_text(canonical(found.model.best.expression), "ab", 2) == "2.7*sin(b)*a"


def losses(found):
    return [warning for warning in found.model.warnings if "lost" in warning]


@pytest.fixture
def proposing(monkeypatch):
    """Puts this function in place of all proposers. A turn counts as 50 evaluations."""

    def use(propose):
        class Only(Proposer):
            def share(self, search):
                return 1.0

            def propose(self, search):
                search.budget.screened += 50
                return propose(search) or ()

        monkeypatch.setattr(auto, "built_in", lambda data: [("only", Only)])

    return use


def test_a_forked_search_and_a_spawned_one_agree(monkeypatch):
    forked = solve()
    monkeypatch.setattr("srlab.search.jobs.FORKS", False)
    assert outcome(solve()) == outcome(forked) and forked.evaluations >= 400


def test_the_result_does_not_depend_on_which_island_is_slow(proposing):
    def run(slow_at_home):
        def propose(search):
            time.sleep(0.005 * (search.budget.is_home == slow_at_home))
            wave = parse(f"1.0*sin({search.rng.uniform(0, 9)}*{search.rng.choice(['a', 'b', 'a*b'])})", "ab")
            return [Expression.apply(op.ADD, search.best.expression, wave)]

        proposing(propose)
        return outcome(solve(LAWLESS, 6000, 3))

    assert run(True) == run(False)


@pytest.mark.parametrize("budget", [{"max_evaluations": 10**7}, {"max_evaluations": None, "time_limit": 600}])
def test_an_island_builds_on_what_home_sent_and_its_exact_find_ends_the_search(proposing, budget):
    def propose(search):
        time.sleep(0.001)
        if search.budget.is_home:
            return ["sin(7.3*a*b)"]
        return [SECRET] if len(search.best.expression) > 1 else []

    proposing(propose)
    found = solve(SECRET(X), n_jobs=3, **budget)
    assert found.model.best.r2 > 1 - 1e-12 and not losses(found)
    assert found.evaluations < (10_000 if budget["max_evaluations"] else 10**6)


def test_direct_fits_are_made_at_home_alone(proposing):
    proposing(lambda search: [SECRET] if not search.budget.is_home and search.first_at_home("fit") else [])
    assert solve(SECRET(X)).model.best.r2 < 0.5


@pytest.mark.parametrize(("end", "cause"), [(lambda: os._exit(1), "its process died"), (lambda: 1 / 0, "ZeroDivision")])
def test_what_a_lost_island_had_sent_is_kept_and_the_user_is_told(proposing, end, cause):
    def propose(search):
        if not search.budget.is_home:
            return end() if search.budget.evaluations > 1500 else ["sin(7.3*a*b)"]

    proposing(propose)
    found = solve(SECRET(X), 6000)
    assert found.model.best.r2 > 0.3 and f"lost 1 of 2 jobs ({cause}" in losses(found)[0]


def test_other_processes_end_with_the_search_even_if_the_program_ignores_sigterm():
    before = signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        assert solve(2.7 * X[:, 0] * X[:, 1], None, 3, time_limit=60).model.best.complexity == 5
    finally:
        signal.signal(signal.SIGTERM, before)
    assert not [child for child in multiprocessing.active_children() if child.daemon]


def test_other_processes_end_when_the_program_is_killed():
    script = """
import os
import numpy as np
import solving
X = np.random.default_rng(0).uniform(1, 3, (200, 2))
solving.solve("auto", X, np.sin(1e6 * X[:, 0] ** 2), time_limit=150, n_jobs=2, progress=lambda *_: os._exit(0))
"""
    subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, timeout=120, check=True)  # one pipe for all


def test_a_worker_that_may_start_no_process_searches_alone():
    with multiprocessing.get_context("fork").Pool(1) as workers:
        assert has_the_law(workers.apply(solve))


def test_with_a_requirement_the_islands_keep_to_it_and_to_the_budget(monkeypatch):
    x, held, take_in = np.linspace(0, 4, 40), [], islands._take_in

    def overheard(search, news):
        held.extend(news[: bool(search.budget.is_home and search.rival)])
        take_in(search, news)

    monkeypatch.setattr(islands, "_take_in", overheard)
    y = 3 * x - 0.5 * x**2 + np.random.default_rng(0).normal(0, 0.05, 40)
    found = solving.solve("auto", x, y, require="increasing in a", max_evaluations=9000, n_jobs=2, known_laws=False)
    assert np.diff(held[-1].expression(x[:, None])).min() > -1e-6 and found.model.best.r2 > 0.95
    assert found.evaluations < 10_000


def test_a_cluster_gives_what_as_many_local_jobs_do_and_may_lose_its_worker(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=1, **options) as cluster:
        address, pids = cluster.scheduler_address, [cluster.workers[0].pid]
        assert outcome(solve(LAWLESS, 2500, 1, scheduler=address)) == outcome(solve(LAWLESS, 2500))

        def kill(status):
            if pids and status.formulas > 800:
                os.kill(pids.pop(), signal.SIGKILL)

        found = solve(NOISY, 4000, scheduler=address, progress=kill)
    assert has_the_law(found) and "its worker left the cluster" in losses(found)[0]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"scheduler": 8786}, "must be an address"), ({"scheduler": "", "method": "nrsr"}, "cannot search on a cluster")],
)
def test_a_scheduler_that_cannot_serve_is_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        SymbolicRegressor(**settings).fit(X, NOISY)
