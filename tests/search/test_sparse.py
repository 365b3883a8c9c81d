import numpy as np
import pytest

from srlab.search.proposers.sparse import sparse_fits


def alike_features(rng, rows=200):
    """Products of powers, which no greedy choice tells apart at once."""
    logs = np.log(rng.uniform(1, 3, (3, rows)))
    values = np.exp((np.indices((5, 5, 5)).reshape(3, -1).T - 2) @ logs)
    return (values / values.max(axis=1, keepdims=True)).astype(np.float32)


@pytest.mark.parametrize("seed", range(10))
def test_every_fit_is_the_weighted_least_squares_fit_of_its_features(seed):
    rng = np.random.default_rng(seed)
    features, root_weights, n_fixed = alike_features(rng), rng.uniform(0.1, 5, 200), seed % 3
    target = 1e20 * (rng.normal(size=5) @ features[rng.choice(125, 5)] + rng.normal(0, 0.01, 200))
    fits = list(sparse_fits(features, np.zeros(125), target, root_weights, 6, n_fixed))
    assert len(fits) > 1
    for fit in fits:
        assert set(range(n_fixed)) < set(fit)
        assert len(fit) <= n_fixed + 6
        expected = np.linalg.lstsq((features[list(fit)] * root_weights).T, target * root_weights, rcond=None)[0]
        np.testing.assert_allclose(list(fit.values()), expected, rtol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_the_terms_of_an_exact_sum_are_found_and_no_more(seed):
    rng = np.random.default_rng(seed)
    features, terms = alike_features(rng), rng.choice(125, 3, replace=False)
    *_, last = sparse_fits(features, np.zeros(125), np.array([1.0, -2, 3]) @ features[terms], np.ones(200), 7)
    assert last == pytest.approx(dict(zip(terms, [1, -2, 3])), rel=1e-5)


def test_copies_and_zeros_among_the_features_are_passed_over():
    x = np.linspace(1, 2, 30)
    features = np.array([x, x, 0 * x, x**2, x**2], np.float32)
    *_, last = sparse_fits(features, np.arange(5.0), 2 * x + 3 * x**2, np.ones(30), 4, n_fixed=2)
    assert last == pytest.approx({0: 2, 3: 3}, rel=1e-5)
