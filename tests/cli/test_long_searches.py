"""What a search shows and saves while it runs."""

import os
import re
import signal
import time

import numpy as np
import pytest
from solving import problem_of

from srlab.export import saved
from srlab.expr.text import parse
from srlab.methods import Effort, Status, watching
from srlab.methods.searching import choose
from srlab.report.progress import showing_progress
from srlab.results import conclusion
from srlab.search.seen import Seen


@pytest.fixture
def table(tmp_path, monkeypatch):
    """No short formula ends a search for u or v."""
    monkeypatch.chdir(tmp_path)
    x, batch = np.random.default_rng(0).uniform(1, 9, 90), np.arange(90) % 3
    rows = np.column_stack([batch, x, (1 + batch) * (x + np.sin(x**5)), x**2 + batch + np.sin(x**6)])
    np.savetxt("runs.csv", rows, delimiter=",", header="batch,x,u,v", comments="")
    return "runs.csv"


def test_a_killed_search_of_groups_and_two_targets_can_be_continued(table, srlab_cli, launch):
    command = ["solve", table, "--group", "batch", "--target", "u", "--target", "v", "--save", "m.json"]
    assert srlab_cli(*command, "--max-evaluations", 30).code == 0
    waiting = saved.load_all("m.json")[1]
    process = launch(*command, "--continue", "m.json", "--time-limit", 3600)
    while not (drafted := saved.load_all("m.json"))[0].continued:  # whenever it is read, it is whole
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.2)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert "still ran" in drafted[0].warnings[0] and len(drafted[0].groups.labels) == 3
    assert drafted[1].best.expression == waiting.best.expression

    assert srlab_cli(*command, "--continue", "m.json", "--max-evaluations", 1).code == 0
    u, v = saved.load_all("m.json")
    assert (u.continued, v.continued) == (2, 1) and u.best.r2 > drafted[0].best.r2 - 0.02
    assert not [warning for warning in u.warnings if "still ran" in warning]


@pytest.mark.parametrize("flags", [["--group", "batch"], ["--ignore", "batch", "--require", "increasing in x"]])
def test_saving_as_it_goes_changes_no_result(table, srlab_cli, monkeypatch, flags):
    command = ["solve", table, "--target", "u", "--ignore", "v", "--max-evaluations", 900, "--no-known-laws", "--json"]
    plain, written = srlab_cli(*command, *flags), []
    for name, value in {"SOONEST": 0, "AGE_SHARE": 0, "DRAFTS_SHARE": 1}.items():
        monkeypatch.setattr(watching, name, value)
    monkeypatch.setattr(saved, "save", lambda models, path: written.append(models))
    assert srlab_cli(*command, *flags, "--save", "m.json").out == plain.out and len(written) > 1


def test_a_log_gets_few_lines_in_an_hour_but_one_each_minute(capsys):
    with showing_progress("x") as progress:
        for seconds in range(3601):
            progress(Status(seconds, 2500 * seconds, parse("2*x", "x"), 0.5, lost=int(seconds > 600)))
    lines = capsys.readouterr().err.splitlines()
    assert lines[0] == "0:00:01 2,500 formulas/s; best so far, size 3, R2 0.500000: 2*x"
    assert 60 < len(lines) < 90 and re.match(r"0:59:\d\d 2,500 formulas/s, 1 job lost;", lines[-1])


def test_what_a_search_has_seen_is_forgotten_unless_it_comes_again():
    seen = Seen(capacity=10)
    for key in range(1000):
        assert seen.add(key) and seen.add("often") == (key == 0)
    assert 995 in seen and sum(key in seen for key in range(1000)) <= 20


@pytest.mark.parametrize(("slopes", "rows"), [(10_000, 2000), (20_000, None)])
def test_a_fit_too_large_for_the_memory_takes_some_of_the_rows(monkeypatch, slopes, rows):
    monkeypatch.setattr(conclusion, "HURRIED_ROWS", 2000)
    monkeypatch.setattr(conclusion, "MOST_SLOPES", slopes)
    x, errors = np.random.default_rng(0).normal(size=(2, 6000))
    problem = problem_of(x, 2.3 * x + 1.4 + 0.1 * errors, noise="constant")
    found = choose([parse("2.2*a + 1.5", "a")], problem, Effort(), polish=False)
    assert found.details.get("fitted_rows") == rows and len(found.model.front) > 1


@pytest.mark.parametrize(("seconds", "rows"), [(1.0, 2000), (1e-6, None)])
def test_a_fit_that_proves_slow_on_some_rows_is_not_tried_on_all(monkeypatch, seconds, rows):
    """The trial's pace, made up here, overrules a guess by which all rows would take milliseconds."""
    measure = conclusion._slowness

    def slowness(entry, problem):
        assert 1 <= measure(entry, problem) < np.inf
        return seconds / conclusion._seconds_per_row(entry.formula)

    monkeypatch.setattr(conclusion, "HURRIED_ROWS", 2000)
    monkeypatch.setattr(conclusion, "_slowness", slowness)
    x, errors = np.random.default_rng(0).normal(size=(2, 6000))
    problem = problem_of(x, 2.3 * x + 1.4 + 0.1 * errors, noise="constant")
    found = choose([parse("2.2*a + 1.5", "a")], problem, Effort(time_limit=600), polish=False)
    assert found.details.get("fitted_rows") == rows
