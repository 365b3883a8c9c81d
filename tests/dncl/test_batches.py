import numpy as np
import pytest
import torch

from srlab.data.formulas import SymFormerGenerator
from srlab.dncl.batches import Batches
from srlab.dncl.config import DataConfig
from srlab.dncl.vocabulary import Vocabulary
from srlab.errors import InputError
from srlab.expr.canonical import canonical
from srlab.expr.text import parse

VOCABULARY = Vocabulary.default(2)


def batch(index=0, seed=0, split="train", **settings):
    return Batches(DataConfig(n_variables=2, batch_size=16, **settings), VOCABULARY, seed, split)[index]


def test_a_batch_depends_on_seed_split_and_index_alone():
    batches = Batches(DataConfig(n_variables=2, batch_size=16), VOCABULARY, 0, "train")
    batches[9]
    assert all(map(torch.equal, batches[3], batch(3)))
    others = [batch(3), batch(4), batch(3, seed=1), batch(3, split="validation")]
    assert len({other.clean.numpy().tobytes() for other in others}) == 4
    assert len({other.forms.numpy().tobytes() for other in others}) == 4


def test_changing_one_setting_leaves_the_other_streams_alone():
    plain, louder = batch(), batch(noise={"name": "gaussian", "level": 0.2})
    assert torch.equal(plain.clean, louder.clean)
    scale = plain.clean.abs().amax(1, keepdim=True)
    assert ((louder.noisy - plain.clean - 2 * (plain.noisy - plain.clean)).abs() < 1e-5 * scale).all()
    assert not torch.equal(plain.noisy, plain.clean)
    assert torch.equal(plain.tokens, batch(min_points=5, max_points=900).tokens)


def test_noise_that_works_in_place_leaves_the_clean_view_alone():
    batches = Batches(DataConfig(n_variables=2, batch_size=16), VOCABULARY, 0, "train")
    batches.noise = lambda y, rng: np.add(y, 1, out=y)
    assert torch.equal(batches[0].clean, batch().clean)


def test_the_number_of_points_varies_between_batches():
    counts = {batch(index, min_points=6, max_points=60).clean.shape[1] for index in range(12)}
    assert len(counts) > 5
    assert 6 <= min(counts) < max(counts) <= 60


def test_tokens_spell_the_formula_behind_the_points():
    batches = Batches(DataConfig(n_variables=2), VOCABULARY, 0, "train")
    drawn = batches[0]
    for row, formula in enumerate(batches.formulas(0)):
        spelt = VOCABULARY.decode(drawn.tokens[row].tolist(), drawn.mantissas[row].tolist())
        np.testing.assert_allclose(spelt.values, formula.expression.values, rtol=1e-6)
        assert (spelt.codes == formula.expression.codes)[spelt.values == 0].all()
        X, y = drawn.clean[row, :, :-1].numpy(), drawn.clean[row, :, -1].numpy()
        errors = np.abs(formula.expression(X) - y)  # rounding X to single precision upsets a fast wave in most rows
        assert np.quantile(errors, 0.1) < 1e-4 * np.abs(y).mean()


def test_a_constant_is_an_exponent_token_and_a_mantissa():
    tokens, mantissas = VOCABULARY.encode(parse("0.017*x + 1781.5 - 3", ["x"]))
    assert [VOCABULARY.names[token] for token in tokens] == ["sub", "add", "mul", "C-1", "x0", "C4", "3"]
    assert mantissas == pytest.approx([0, 0, 0, 0.17, 0, 0.17815, 0])


def test_a_vocabulary_goes_by_its_names():
    shuffled = Vocabulary(["<pad>", "<start>", "x0", "sin"])
    assert shuffled.decode([3, 2, 0], [0, 0, 0]) == parse("sin(x)", ["x"])
    with pytest.raises(InputError, match="no token"):
        shuffled.encode(parse("cos(x)", ["x"]))
    with pytest.raises(InputError, match="'zeta' is unknown"):
        Vocabulary(["<pad>", "<start>", "zeta"])


@pytest.mark.parametrize("text", ["2e10*x", "x + 1e300*1e300", "y"])
def test_what_has_no_token_is_refused(text):
    with pytest.raises(InputError, match="no token"):
        Vocabulary.default(1).encode(canonical(parse(text, ["x", "y"])))


def test_forms_are_equal_just_for_equal_formulas_in_any_batch():
    batches = Batches(DataConfig(batch_size=500), Vocabulary.default(1), 0, "train")
    expressions = [formula.expression for index in (0, 1) for formula in batches.formulas(index)]
    forms = [form for index in (0, 1) for form in batches[index].forms.tolist()]
    assert len(set(zip(expressions, forms))) == len(set(expressions)) == len(set(forms)) < len(forms)


def test_a_subclass_with_its_own_points_is_asked_for_them():
    class OnGrid(SymFormerGenerator):
        def points(self, formula, n_points, rng):
            X, y = super().points(formula, n_points, rng)
            return np.sort(X, axis=0), y[X[:, 0].argsort()]

    batches = Batches(DataConfig(batch_size=8), Vocabulary.default(1), 0, "train")
    batches.generator = OnGrid(1)
    assert (batches[0].clean[..., 0].diff() >= 0).all()
