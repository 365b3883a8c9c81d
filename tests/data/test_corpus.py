import numpy as np
import pytest

from srlab.data.corpus import CorpusGenerator
from srlab.data.laws import PROBES
from srlab.data.noise import MixedNoise
from srlab.data.showing import showing_sizes
from srlab.data.skeletons import skeleton, skeleton_of_text
from srlab.data.spelling import spelled
from srlab.dncl.batches import Batches
from srlab.dncl.config import DataConfig
from srlab.dncl.vocabulary import Vocabulary
from srlab.errors import InputError
from srlab.expr import operators as op
from srlab.expr.text import parse

NEWER = ["min", "max", "erf", "sinh", "cosh"]


@pytest.mark.parametrize(
    "text",
    [
        "3*x/(2*x + 5*y)",
        "x/sqrt(4 - x**2/y)",
        "2/(1 + exp(-3*(x - 0.4)))",
        "10**(x - y) - 2*log2(3*x)",
        "-cos(9 - 2*x)*(x*y)**1.7",
        "max(x - 0.6, 0) + x**y - 2*(x + y) + x",
    ],
)
def test_a_spelling_keeps_the_law_up_to_a_factor(text):
    X, law = np.random.default_rng(0).uniform(0.3, 1, (20, 2)), parse(text, ["x", "y"])
    ratios = spelled(law)(X) / law(X)
    assert ratios == pytest.approx(ratios[0])


def test_a_law_has_one_spelling_without_spare_constants():
    one, other = (spelled(parse(text, ["x"])) for text in ("3*x/(4*x + 8)", "x*(1/(1 + 0.5*x))"))
    assert one == other and one.constants.tolist() == [0.5]


@pytest.mark.parametrize("text", ["x/(x - x)", "x*exp(1000 + x)", "sqrt(-x)"])
def test_an_undefined_law_has_no_spelling(text):
    assert spelled(parse(text, ["x"])) is None


def test_sizes_make_a_correction_show_and_keep_it_defined():
    rng, law = np.random.default_rng(0), parse("1/sqrt(1 - v**2/c**2)", ["v", "c"])
    probes = np.array([rng.uniform(0.2, 1, PROBES), np.ones(PROBES)])
    sizes = [found for _ in range(20) if (found := showing_sizes(law, probes, 1, rng)) is not None]
    assert len(sizes) > 15 and all(0.5 < v / c < 1.02 for v, c in sizes)
    assert showing_sizes(parse("sqrt(-v)", ["v", "c"]), probes, 1, rng) is None


def test_batches_repeat_and_hold_finite_laws_with_the_newer_operators():
    data = DataConfig(n_variables=3, batch_size=200, generator={"name": "corpus", "share": 1})
    vocabulary = Vocabulary.default(3).extended(NEWER)
    one, again = (Batches(data, vocabulary, 0, "training")[0] for _ in range(2))
    assert one.clean.equal(again.clean) and one.clean.isfinite().all()
    assert one.clean[..., :-1].abs().max() <= 1
    assert (one.tokens >= len(Vocabulary.default(3))).any()
    with pytest.raises(InputError, match="more_operators"):
        Batches(data, Vocabulary.default(3), 0, "training")


def test_hard_draws_are_longer_and_superposed_ones_are_sums():
    def drawn(**options):
        return CorpusGenerator(3, **options).formulas(300, np.random.default_rng(0)).expressions

    assert drawn(share=0).lengths.mean() > drawn(share=0, hard=False).lengths.mean() + 2
    sums = drawn(share=0, superposed=1)
    assert np.isin(sums.codes[sums.starts], [op.ADD, op.SUB]).mean() > 0.95


def test_waves_are_often_fast_chirps_and_often_come_in_twos():
    rng = np.random.default_rng(0)
    laws, chirps, pairs = CorpusGenerator(2, waves=1).formulas(200, rng), 0, 0
    for law, low, high in zip(laws.expressions, laws.low, laws.high, strict=True):
        X, phases = rng.uniform(low, high, (100, 2)), [law.subtree(node + 1) for node in law.nodes(op.SIN, op.COS)]
        assert phases and all(np.ptp(phase(X)) < 51 for phase in phases)
        chirps += any(len(phase.nodes(op.SQUARE)) and np.ptp(phase(X)) > 10 for phase in phases)
        pairs += len(phases) == 2
    assert chirps > 50 and pairs > 80


def test_a_held_out_law_is_not_drawn():
    def drawn(**options):
        laws = CorpusGenerator(1, share=1, composed=0, **options).formulas(100, np.random.default_rng(0))
        return set(map(skeleton, laws.expressions))

    assert skeleton_of_text("x/(1 + x)") in drawn() - drawn(hold_out=["x/(1 + x)"])


def test_mixed_noise_has_heavy_tails_and_counts_and_stays_near_the_target():
    y = np.tile(np.linspace(0, 3, 400), (60, 1))
    noisy = MixedNoise(0.2, other=1)(y, np.random.default_rng(0))
    errors = noisy - y
    assert errors.std(1).max() < 2
    assert (np.abs(errors).max(1) > 8 * errors.std(1)).any()
    assert min(len(set(row)) for row in noisy) < 150


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_noise_is_the_same_in_any_unit(unit):
    y = np.tile(np.linspace(0, 3, 20), (60, 1))
    plain, scaled = (MixedNoise(other=0.5)(y * size, np.random.default_rng(0)) / size for size in (1, unit))
    np.testing.assert_allclose(scaled, plain, atol=1e-6)
