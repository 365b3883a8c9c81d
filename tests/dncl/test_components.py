"""The contract of each kind of component. Whatever is registered is tested, and so is the example plugin."""

import numpy as np
import pytest
import torch

import srlab.data.formulas
import srlab.data.noise
import srlab.data.science
import srlab.research  # importing registers the built-in components
from srlab.dncl.decoders import SteppingDecoder
from srlab.registry import CALLBACKS, DECODERS, EMBEDDINGS, ENCODERS, GENERATORS, LOSSES, NOISES, load_plugins
from srlab.training.callbacks import build_callbacks

IN_FEATURES, D_MODEL = 5, 16


@pytest.fixture(params=[*ENCODERS.names(), "mine"])
def encoder(request, forget_plugins):
    load_plugins([str(request.config.rootpath / "examples" / "my_encoder.py")])
    torch.manual_seed(0)
    return ENCODERS.build({"name": request.param}, in_features=IN_FEATURES, d_model=D_MODEL).eval()


@pytest.fixture(params=DECODERS.names())
def decoder(request):
    torch.manual_seed(0)
    return DECODERS.build({"name": request.param}, d_model=D_MODEL).eval()


def assert_every_weight_has_a_gradient(module, output):
    """DDP fails on a weight that takes no part."""
    (output * torch.randn_like(output)).sum().backward()
    assert [name for name, weight in module.named_parameters() if weight.grad is None] == []
    assert all(weight.grad.isfinite().all() for weight in module.parameters())


@pytest.mark.parametrize("n_points", [2, 33])
def test_an_encoder_reads_each_set_alone_and_in_any_order(encoder, n_points):
    points = torch.randn(3, n_points, IN_FEATURES)
    memory = encoder(points)
    assert (memory.ndim, memory.shape[0], memory.shape[2]) == (3, 3, D_MODEL)
    assert not torch.allclose(memory[0], memory[1], atol=1e-3)
    torch.testing.assert_close(encoder(points.flip(1)).sort(1).values, memory.sort(1).values)  # slots are a set too
    torch.testing.assert_close(encoder(points[1:2]), memory[1:2])
    assert_every_weight_has_a_gradient(encoder, memory)


@pytest.mark.parametrize("slots", [1, 5])
def test_a_decoder_reads_its_memory_and_never_looks_ahead(decoder, slots):
    inputs, memory = torch.randn(3, 6, D_MODEL), torch.randn(3, slots, D_MODEL)
    states = decoder(inputs, memory)
    assert states.shape == inputs.shape
    assert not torch.allclose(decoder(inputs, memory.roll(1, 0))[:, 0], states[:, 0], atol=1e-3)
    torch.testing.assert_close(decoder(inputs[:, :4], memory), states[:, :4])
    torch.testing.assert_close(decoder(inputs[1:2], memory[1:2]), states[1:2])
    assert_every_weight_has_a_gradient(decoder, states)


def test_stepping_equals_forward_while_beams_are_reordered(decoder):
    if not isinstance(decoder, SteppingDecoder):
        pytest.skip("stepping is optional")
    inputs, memory = torch.randn(3, 6, D_MODEL), torch.randn(3, 4, D_MODEL)
    expected, cache, rows = decoder(inputs, memory), decoder.start(memory), torch.arange(3)
    for position in range(6):
        state, cache = decoder.step(inputs[rows, position : position + 1], cache)
        torch.testing.assert_close(state[:, 0], expected[rows, position])
        rows, cache = rows.roll(1), [tensor.roll(1, 0) for tensor in cache]


@pytest.mark.parametrize("n_variables", [1, 3])
@pytest.mark.parametrize("name", GENERATORS.names())
def test_a_generator_draws_finite_points_of_its_formula_from_the_rng_alone(name, n_variables, tmp_path):
    (tmp_path / "laws.csv").write_text("expression,variables,low,high\n2.5*exp(-0.3*t),t,0,20\n")
    options = {"path": str(tmp_path / "laws.csv")} if name == "file" else {}
    generator = GENERATORS.build({"name": name, **options}, n_variables=n_variables)

    def draw(seed):
        rng = np.random.default_rng(seed)
        formula = generator.formula(rng)
        return formula.expression, *generator.points(formula, 20, rng)

    for seed in range(20):
        expression, X, y = draw(seed)
        assert X.shape == (20, n_variables)
        assert np.isfinite(y).all()
        np.testing.assert_allclose(expression(X), y)
        np.testing.assert_array_equal(draw(seed)[2], y)


@pytest.mark.parametrize("name", NOISES.names())
def test_noise_makes_a_seeded_copy_and_vanishes_at_level_zero(name):
    y = np.random.default_rng(0).normal(size=(4, 30))
    y.flags.writeable = False
    first, again = (NOISES.build({"name": name, "level": 0.1})(y, np.random.default_rng(1)) for _ in range(2))
    assert first.shape == y.shape and not np.array_equal(first, y)
    np.testing.assert_array_equal(first, again)
    np.testing.assert_array_equal(NOISES.build({"name": name, "level": 0})(y, np.random.default_rng(1)), y)


@pytest.fixture
def examples(request, forget_plugins):
    load_plugins(map(str, (request.config.rootpath / "examples").glob("my_*.py")))


@pytest.mark.parametrize("name", [*EMBEDDINGS.names(), "waves"])
def test_an_embedding_reads_each_table_alone_in_any_order_and_at_any_length(examples, name):
    torch.manual_seed(0)
    embedding, points = EMBEDDINGS.build({"name": name}, n_variables=2), torch.randn(3, 41, 3)
    embedded = embedding(points)
    assert embedded.ndim == 3 and len(embedded) == 3 and embedded.isfinite().all()
    assert embedding(points[:, :2]).shape[2] == embedded.shape[2]
    close = {"atol": 0.05, "rtol": 0}
    torch.testing.assert_close(embedding(points.flip(1)).sort(1).values, embedded.sort(1).values, **close)
    torch.testing.assert_close(embedding(points[1:2]), embedded[1:2], **close)


@pytest.mark.parametrize("size", [1, 8])
@pytest.mark.parametrize("name", [*LOSSES.names(), "align_uniform"])
def test_a_loss_is_a_finite_number_that_falls_along_its_gradient(examples, request, name, size):
    config = srlab.load_config(request.config.rootpath / "tests/training/tiny.yaml", f"data.batch_size={size}")
    module, batch = srlab.DnclModule(config).eval(), srlab.FormulaDataModule(config).training[0]
    loss = LOSSES.build({"name": name}, d_model=16, projection_size=8)
    module.objective.both_views = getattr(loss, "both_views", True)
    before = loss(module.objective.outputs(module.network, batch))
    before.backward()
    gradients = [weight.grad for weight in module.parameters() if weight.grad is not None]
    assert before.shape == () and before.isfinite() and all(gradient.isfinite().all() for gradient in gradients)
    if size > 1:
        torch.optim.SGD(module.parameters(), 1e-3 / torch.nn.utils.get_total_norm(gradients).item()).step()
        assert loss(module.objective.outputs(module.network, batch)) < before


@pytest.mark.parametrize("name", [*CALLBACKS.names(), "fade_in"])
def test_a_callback_has_lightnings_hooks_and_restores_its_state(examples, name):
    required = {"EarlyStopping": {"monitor": "loss"}}.get(name, {})
    first, second = build_callbacks([{"name": name, **required}] * 2)
    second.load_state_dict(first.state_dict())
    assert str(second.state_dict()) == str(first.state_dict())
