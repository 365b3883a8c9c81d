import numpy as np
import pytest
import torch

from srlab.dncl.summaries import CURVE_FEATURES, HALF_CYCLES, column_features

EXPONENT = 5  # where a column's features hold its exponent in a plain power law, over 1.5


def table(width, rows=80, seed=0):
    X = 1 + 4 * torch.rand(rows, width, generator=torch.Generator().manual_seed(seed))
    y = (X ** torch.tensor([2.0, -1.0, 0.5][:width])).prod(1, keepdim=True)
    return torch.cat([X, torch.zeros(rows, 3 - width), y], dim=1)


def test_a_power_laws_exponents_can_be_read_off():
    assert (1.5 * column_features(table(3)[None])[0, :, EXPONENT]).tolist() == pytest.approx([2, -1, 0.5], abs=0.01)


def test_rows_order_the_targets_unit_and_the_rest_of_the_batch_do_not_matter():
    tables = torch.stack([table(3), table(1), table(2), table(3, seed=1)])
    tables[..., -1] *= 1 + 0.03 * torch.randn(4, 80, generator=torch.Generator().manual_seed(0))
    features = column_features(tables)
    for index, one in enumerate(tables):
        changed = one.flip(0) * torch.tensor([1, 1, 1, 1e-12])
        torch.testing.assert_close(column_features(changed[None])[0], features[index], atol=0.02, rtol=0)


@pytest.mark.parametrize("points", [torch.zeros(5, 3), torch.ones(2, 3), torch.eye(3) * 1e30, torch.eye(9, 3) - 0.5])
def test_degenerate_tables_give_finite_features(points):
    assert column_features(points[None]).isfinite().all()
    with np.errstate(all="ignore"):
        assert np.isfinite(column_features(points[None].numpy())).all()


def test_numpy_gives_what_torch_does():
    tables = torch.stack([table(3), table(1), table(2)])
    tables[..., -1] *= 1 + 0.03 * torch.randn(3, 80, generator=torch.Generator().manual_seed(0))
    np.testing.assert_allclose(column_features(tables.numpy()), column_features(tables), atol=0.02)


def test_curves_follow_the_summaries_and_give_a_chirp_a_peak():
    x = np.random.default_rng(0).uniform(-5, 5, 200)
    points = np.column_stack([x, 0 * x, 0 * x, np.sin(x**2)])[None].astype(np.float32)
    plain, both = column_features(points), column_features(points, curves=True)
    np.testing.assert_array_equal(both[..., :-CURVE_FEATURES], plain)
    flipped = column_features(torch.from_numpy(points).flip(1), curves=True)
    np.testing.assert_allclose(flipped[..., -CURVE_FEATURES:], both[..., -CURVE_FEATURES:], atol=0.02)
    amplitudes = both[0, 0, -4 * HALF_CYCLES :].reshape(HALF_CYCLES, 4)[:, 2]
    assert 1 + amplitudes.argmax() == round(25 / np.pi)
    assert not column_features(table(3)[None], curves=True)[..., -CURVE_FEATURES:].any()
