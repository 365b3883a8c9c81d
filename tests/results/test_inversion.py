import io
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from solving import answer, solve

from srlab.errors import InputError
from srlab.expr.roots import find_roots
from srlab.expr.text import parse
from srlab.results.inversion import invert
from srlab.tables.table import Table

NONE = math.nan


@pytest.mark.parametrize(
    ("formula", "y", "first", "second"),
    [
        ("5*x/(2 + x)", 2.5, 2, NONE),
        ("5*x/(2 + x)", 4.999, 9998, NONE),
        ("5*x/(2 + x)", 5, NONE, NONE),  # the asymptote
        ("5*x/(2 + x)", 6, NONE, NONE),  # only on the branch past the pole
        ("1/(x - 3.3)", 0, NONE, NONE),
        ("1/(x - 3.3)", 1e9, 3.300000001, NONE),
        ("1/(x - 3.3)**2", 1e8, 3.2999, 3.3001),
        ("1/x", 1e30, 1e-30, NONE),
        ("tan(x)", 0, math.pi, 2 * math.pi),
        ("atan(1/(x - 3.3))", 0, NONE, NONE),  # a jump
        ("(x - 3.3)**2 + 1", 1, 3.3, NONE),
        ("(x - 3.3)**2 + 1", 0.9999, NONE, NONE),
        ("(x - 3.3)**2 + 1", 1.000001, 3.299, 3.301),
        ("(x - 3.3)**2", 16, 7.3, -0.7),
        ("(x - 3.3)**2", 900, 33.3, -26.7),
        ("exp(-x)", 0, NONE, NONE),
        ("log(x)", -100, math.exp(-100), NONE),
        ("log(x)", 100, math.exp(100), NONE),
        ("sqrt(x - 0.77)", 0, 0.77, NONE),
        ("sqrt(x - 0.77)", 0.001, 0.770001, NONE),
    ],
)
def test_roots_are_found_in_and_beyond_the_range_and_nothing_else_is(formula, y, first, second):
    with np.errstate(all="ignore"):
        roots = find_roots(parse(formula, "x"), np.zeros((1, 1)), np.array([y], float), 0, 1.0, 10.0)
    assert np.ravel(roots[:2]) == pytest.approx([first, second], rel=1e-8, abs=0, nan_ok=True)


@pytest.mark.parametrize(("low", "high"), [(0, 100), (20, 90), (21, 70)])
def test_the_foot_of_a_wall_is_no_solution(low, high):
    arrhenius = parse("2e6*exp(-5199/(x + 273.15))", "x")  # zero just above -273.15, and endless just below
    with np.errstate(all="ignore"):
        roots = find_roots(arrhenius, np.zeros((1, 1)), arrhenius([[50.0]]), 0, low, high)
    assert np.ravel(roots[:2]) == pytest.approx([50, NONE], nan_ok=True)


def fit(formula, X, y, **options):
    return answer(Table.of(X.reshape(len(y), -1), y, "xz"[: X.ndim]), formula=formula, **options).model


def test_each_row_is_solved_at_its_own_other_inputs():
    X = np.random.default_rng(0).uniform(1, 3, (6000, 2))
    y = 2 * X[:, 1] * np.exp(-X[:, 0] / X[:, 1])
    model = fit("a*z*exp(-x/z)", X, y)
    assert invert(model, X * [0, 1], y, "x").table["prediction"] == pytest.approx(X[:, 0])
    with pytest.raises(InputError, match="other inputs are needed too: 'z'"):
        invert(model, None, y, "x")


@pytest.mark.parametrize("copies", [1, 2000])
def test_the_intervals_of_a_line_are_fiellers(copies):
    x = np.arange(1.0, 9.0)
    y = 3 * x + 1 + np.random.default_rng(0).normal(0, 2, 8)
    line, asked = stats.linregress(x, y), np.array([4.0, 15, 40])
    table = invert(fit("a*x + b", x, y), None, np.tile(asked, copies), level=0.9).table
    spread = np.sum((x - x.mean()) ** 2)
    limit = (stats.t.ppf(0.95, 6) * line.stderr) ** 2 * spread
    for kind, own in {"confidence": 0, "prediction": 1}.items():
        for row, rise in enumerate(asked - y.mean()):
            ends = np.roots([line.slope**2 - limit / spread, -2 * line.slope * rise, rise**2 - limit * (own + 1 / 8)])
            assert [table[f"{kind}_{end}"][row] for end in ("low", "high")] == pytest.approx(
                x.mean() + np.sort(ends), abs=1e-5
            )


def test_an_interval_is_open_where_the_curve_levels_off():
    x = np.geomspace(0.5, 20, 12)
    model = fit("v*x/(k + x)", x, 5 * x / (2 + x) + np.random.default_rng(0).normal(0, 0.05, 12))
    table, warnings = invert(model, None, [model.best.values[0] - 0.01], level=0.95)
    assert table["prediction_high"][0] == math.inf and 20 < table["prediction_low"][0] < table["prediction"][0]
    band = model.predict(table["prediction_low"][:, None], level=0.95)
    assert band["prediction_high"][0] == pytest.approx(model.best.values[0] - 0.01)
    assert "an interval has no end in 1 of 1 rows" in warnings[-1]


def with_alternative(model, other):
    """As after a search, where the other has a fifth of the probability."""
    best, other = replace(model.best, probability=0.8), replace(other.best, probability=0.2)
    return replace(model, front=(best,), others=(other,), method="auto")


@pytest.mark.parametrize("formula", ["v*x/(k + x)", "v*exp(-k/(x + c)); c > 0"])
def test_an_interval_never_passes_a_pole(formula):
    x = np.geomspace(0.5, 20, 12)
    y = 5 * x / (2 + x) + np.random.default_rng(0).normal(0, 0.3, 12)
    model = with_alternative(fit(formula, x, y), fit("a + b*x**2", x, y))
    table, warnings = invert(model, None, [0.05, 0.5, 1, 1.5, 2], level=0.95)
    assert table["prediction_low"].min() == pytest.approx(-model.best.values[-1], rel=0.02)
    assert any("ends at a pole" in text for text in warnings) and not any("no end" in text for text in warnings)


def test_an_interval_says_if_the_domain_or_an_alternative_is_what_limits_it():
    x = np.arange(0.0, 13, 2)
    y = 2 * np.hypot(x, 1) + np.random.default_rng(0).normal(0, 0.3, 7)
    table, warnings = invert(fit("a + b*x**1.1", x, y), None, [2.0], level=0.95)
    assert table["prediction_low"][0] == pytest.approx(0, abs=1e-3) and "formula's domain" in warnings[-1]
    model = with_alternative(fit("a + b*x", x, y), fit("sqrt(a + b*x**2)", x, y))
    table, warnings = invert(model, None, [2.5], level=0.95)
    assert table["prediction_low"][0] == -math.inf and "other formulas" in warnings[-1] and "flat" not in str(warnings)
    assert np.isfinite(list(invert(model, None, [2.5], index=0, level=0.95).table.values())).all()


def test_counts_of_successes_are_refused_where_a_share_is_needed():
    x, dead = np.arange(1.0, 6), np.array([1.0, 5, 10, 15, 19])
    model = solve("auto", x, dead, trials=np.full(5, 20.0), formula="1/(1 + exp(-k*(a - m)))").model
    assert invert(model, None, [0.5]).table["prediction"] == pytest.approx([3])
    with pytest.raises(InputError, match="must be a share from 0 to 1, and row 2 has 5"):
        invert(model, None, dead)


@pytest.fixture
def backwards(srlab_cli, tmp_path):
    def backwards(table, formula, new, *flags):
        (tmp_path / "table.csv").write_text(table)
        (tmp_path / "new.csv").write_text(new)
        assert srlab_cli("solve", tmp_path / "table.csv", "--formula", formula, "--save", tmp_path / "m.json").code == 0
        return srlab_cli("predict", tmp_path / "m.json", tmp_path / "new.csv", "--invert", *flags)

    return backwards


def test_the_command_prints_a_row_for_each_and_counts_its_doubts(backwards):
    table = "wire length,idle,y\n" + "".join(f"{x},{x % 3},{2 * (x - 1) ** 2}\n" for x in range(1, 9))
    flow = table, "a*(wire_length - 1)**2"
    _, out, err = backwards(*flow, "y,note\n8,a\n-1,b\n,c\n200,d\n", "wire_length")
    assert pd.read_csv(io.StringIO(out))["prediction"].tolist() == pytest.approx([3, NONE, NONE, 11], nan_ok=True)
    assert "no solution in 1 of 4 rows" in err and "several solutions in 2 of 4 rows, such as 3 and -1 in row 1" in err
    assert "extrapolating: 'wire length'" in err
    for column, cause in {"idle": "does not use 'idle'", "y": "is the target", "other": "unknown column"}.items():
        assert cause in backwards(*flow, "y\n8\n", column).err
    assert "'y'" in backwards(*flow, "idle\n8\n", "wire_length").err


def test_dates_and_percentages_are_read_as_when_they_were_fitted(backwards):
    table = "day,share\n" + "".join(f"2024-03-{day + 1:02},{10 + 2 * day}%\n" for day in range(12))
    _, out, err = backwards(table, "a + b*day", "share\n15%\n80%\n", "day")
    found = pd.read_csv(io.StringIO(out))
    assert found["prediction"].tolist() == pytest.approx([2.5, 35]) and "gave 'day' as days since 2024-03-01" in err
    assert found["prediction_date"].tolist() == ["2024-03-03T12:00:00", "2024-04-05T00:00:00"]
