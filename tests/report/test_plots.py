import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from scipy import stats

from srlab import SymbolicRegressor

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X = np.linspace(1, 10, 12)[:, None]
Y = 2 * np.sqrt(X[:, 0]) + np.random.default_rng(0).normal(0, 0.2, 12)


@pytest.fixture
def axes():
    return Figure().add_subplot()


def points(axes):
    """From left to right."""
    x, y = next(line for line in axes.lines if line.get_marker() == "o").get_data()
    return x[np.argsort(x)], y[np.argsort(x)]


def bars(axes):
    """For each direction, the ends of the bars from left to right: (rows, 2 ends, x and y)."""
    return [np.array(sorted(lines.get_segments(), key=lambda ends: ends[0, 0])) for lines in axes.containers[0][2]]


def test_given_axes_get_the_fit_and_keep_what_the_user_set(axes):
    axes.set(xlabel="mine", title="Figure 1")
    model, figures = SymbolicRegressor(formula="a*x0**b").fit(X, Y), pyplot.get_fignums()
    assert model.plot(ax=axes) is axes
    assert (pyplot.get_fignums(), axes.figure.axes) == (figures, [axes])
    assert (axes.get_xlabel(), axes.get_ylabel(), axes.get_title()) == ("mine", "y", "Figure 1")
    x, y = axes.lines[-1].get_data()
    assert y == pytest.approx(model.predict(x[:, None]))
    SymbolicRegressor(formula="a*x0**b").fit(3 * X, 5 * Y).plot(ax=axes)
    assert axes.get_ylim()[0] < Y.min() and axes.get_ylim()[1] > 5 * Y.max() and axes.get_xlim()[1] > 30
    assert len({line.get_color() for line in axes.lines if line.get_gid() == "fit"}) == 2


def test_second_axes_get_the_residuals_in_units_of_each_rows_noise():
    weights = np.arange(1.0, 13.0)
    model = SymbolicRegressor(formula="a*x0**b").fit(X, Y, sample_weight=weights)
    scaled = (Y - model.predict(X)) * np.sqrt(weights)
    assert points(model.plot(ax=Figure().subplots(2))[1])[1] == pytest.approx(scaled / np.sqrt(scaled @ scaled / 10))


def test_the_band_after_a_search_is_the_averaged_one(axes):
    model = SymbolicRegressor(time_limit=None, max_evaluations=500, random_state=0).fit(X[:6], Y[:6])
    edge = model.plot(ax=axes).collections[-1].get_paths()[0].vertices
    drawn = edge[edge[:, 0] == 1, 1]
    own, averaged = (
        model.predict_intervals([[1]], index).iloc[0] for index in (model.equations_.chosen.idxmax(), None)
    )
    assert (drawn.min(), drawn.max()) == pytest.approx((averaged.confidence_low, averaged.confidence_high))
    assert averaged.confidence_low != pytest.approx(own.confidence_low)


def test_rivals_are_drawn_and_named_with_their_probabilities(axes):
    model = SymbolicRegressor(formula=["a*x0 + b", "a*sqrt(x0)"], known_laws=False).fit(X, Y)
    x, y = next(line for line in model.plot(ax=axes).lines if line.get_linestyle() == "--").get_data()
    assert y == pytest.approx(np.polyval(np.polyfit(X[:, 0], Y, 1), x))
    assert "sqrt(x0)" in axes.get_legend().get_texts()[0].get_text()
    assert model.plot(index=0, ax=Figure().add_subplot()).get_legend() is None


def test_successes_are_shares_with_wilsons_bars_on_an_axis_that_holds_a_dose_of_zero(axes):
    doses, dead = np.array([0, 0.01, 0.1, 1, 10, 100]), np.array([0, 1, 3, 11, 17, 20])
    SymbolicRegressor(formula="(x0 + a)/(x0 + K)").fit(doses[:, None], dead, trials=20).plot(ax=axes)
    expected = [stats.binomtest(k, 20).proportion_ci(1 - 2 * stats.norm.sf(1), "wilson") for k in dead]
    assert points(axes)[1] == pytest.approx(dead / 20)
    assert bars(axes)[0][:, :, 1] == pytest.approx(np.array(expected))
    assert axes.get_xscale() == "symlog" and "share" in axes.get_ylabel()


def test_errors_of_an_input_are_bars_and_decades_get_a_log_axis(axes):
    y = 100 * np.exp(-X[:, 0])
    SymbolicRegressor(formula="a*exp(-b*x0)").fit(X, y, sigma=0.1 * y, sigma_of={0: 0.3}).plot(ax=axes)
    assert bars(axes)[0][:, :, 0] == pytest.approx(X + np.array([-0.3, 0.3]))
    assert (axes.get_xscale(), axes.get_yscale()) == ("linear", "log")


def test_adjusted_points_are_called_so_and_raw_ones_are_not(axes):
    table = pd.DataFrame({"m": X[:, 0], "v": np.random.default_rng(1).uniform(1, 3, 12)})
    y = table.m + 5 * table.v + (noise := np.random.default_rng(0).normal(0, 0.1, 12))
    model = SymbolicRegressor(formula="m + 5*v").fit(table, y)
    assert points(model.plot(ax=axes, column="m"))[1] == pytest.approx(table.m + 5 * table.v.median() + noise)
    assert "adjusted" in axes.get_ylabel() and "adjusted" in axes.get_title("right")
    figure = model.plot()
    assert ["adjusted" in panel.get_ylabel() for panel in figure.axes] == [False, False, True, True]
    pyplot.close(figure)
    assert SymbolicRegressor(formula="a*m").fit(table, y).plot(ax=Figure().add_subplot()).get_ylabel() == "y"
