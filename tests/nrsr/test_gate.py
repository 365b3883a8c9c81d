import numpy as np
import pytest
import torch

from srlab.nrsr.config import GateConfig
from srlab.nrsr.gate import HardConcrete, otsu_threshold
from srlab.nrsr.screening import screen


def table(rows, columns):
    return np.random.default_rng(0).uniform(1, 5, (rows, columns))


def test_expected_open_gates_match_the_draws():
    gates = HardConcrete(3)
    gates.log_alpha.data = torch.tensor([-2.0, 0.0, 1.0])
    draws = gates(torch.tensor(np.random.default_rng(0).logistic(size=(200_000, 3))))
    assert draws.min() == 0 and draws.max() == 1
    assert (draws > 0).sum(dim=1).double().mean().item() == pytest.approx(gates.expected_open().item(), abs=0.005)


@pytest.mark.parametrize("seed", range(10))
def test_otsu_leaves_the_least_variance_within_classes(seed):
    values = np.random.default_rng(seed).random(2 + seed)

    def within(cut):
        return sum(len(part) * part.var() for part in (values[values <= cut], values[values > cut]))

    assert otsu_threshold(values) == min(sorted(values)[:-1], key=within)


def test_real_columns_are_found_wherever_they_stand_despite_a_pole():
    X = table(5000, 12)
    screening = screen(X, X[:, 9] / (X[:, 4] - 3), GateConfig(), seed=0)
    assert screening.kept == [4, 9] == [column for column, gate in enumerate(screening.gates) if gate > screening.cut]


def test_a_small_table():
    X = table(200, 8)
    kept = screen(X, X[:, 6] * np.sin(X[:, 1]), GateConfig(), seed=0).kept
    assert {1, 6} <= set(kept) and len(kept) <= 3  # with so few rows, the cut is set to err towards keeping


def test_columns_that_all_matter_are_kept_where_otsu_would_split_them():
    X = table(2000, 4)
    screening = screen(X, X @ [4, 4, 1, 1], GateConfig(), seed=0)
    assert screening.kept == [0, 1, 2, 3] and not screening.warnings
    assert min(screening.gates) < 1.05 * otsu_threshold(np.array(screening.gates))


def test_constant_and_repeated_columns_are_dropped_and_a_seed_repeats():
    X = table(300, 5)
    X[:, 0], X[:, 3] = 7, X[:, 1]
    state = torch.get_rng_state()
    first, second = (screen(X, X[:, 1] + X[:, 2], GateConfig(epochs=4), seed=3) for _ in range(2))
    assert first == second and torch.equal(state, torch.get_rng_state())
    assert first.kept == [1, 2] and first.gates[0] == first.gates[3] == 0


@pytest.mark.parametrize(
    ("rows", "slope", "options", "cause"),
    [
        (12, 1, {}, "needs 50 rows, not 12"),
        (100, 0, {}, "target is constant"),
        (100, 1, {"deadline": 0}, "time limit"),
        (100, 1, {"config": GateConfig(epochs=1, decoys=0, otsu_scale=2)}, "none stood out"),
    ],
)
def test_in_doubt_every_column_is_kept(rows, slope, options, cause):
    X = table(rows, 3)
    screening = screen(X, slope * X[:, 0], **{"config": GateConfig(), "seed": 0, **options})
    assert screening.kept == [0, 1, 2]
    assert cause in screening.warnings[0]


def test_a_column_of_a_narrow_range_returns_on_a_second_look():
    X = np.random.default_rng(0).uniform([1, 273, 1], [5, 373, 10], (200, 3))
    pressure = 8.314 * X[:, 0] * X[:, 1] / X[:, 2]
    assert 1 not in screen(X, pressure, GateConfig(second_look=False), seed=0).kept
    assert screen(X, pressure, GateConfig(), seed=0).kept == [0, 1, 2]
