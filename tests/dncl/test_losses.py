import math

import numpy as np
import pytest
import torch

from srlab.dncl.batches import Batches
from srlab.dncl.config import DataConfig, ModelConfig
from srlab.dncl.metrics import ViewMetrics, best_fit
from srlab.dncl.network import Network
from srlab.dncl.objective import Objective
from srlab.dncl.run_config import LossConfig
from srlab.dncl.vocabulary import PAD, Vocabulary
from srlab.expr.text import parse


def training_losses(network, batch, config):
    return Objective(config, ModelConfig(d_model=16))(network, batch)


@pytest.fixture
def network():
    torch.manual_seed(0)
    return Network(ModelConfig(d_model=16), DataConfig(), Vocabulary.default(1))


@pytest.fixture
def batch(network):
    drawn = Batches(DataConfig(batch_size=6, min_points=10, max_points=10), network.vocabulary, 0, "training")[0]
    return drawn._replace(forms=torch.tensor([7, 1, 2, 7, 3, 4]))  # Rows 0 and 3 count as the same formula.


@torch.no_grad()
def test_the_losses_are_their_definitions_row_by_row(network, batch):
    config = LossConfig(label_smoothing=0.2, mantissa_weight=0.5, contrastive_weight=0.3, temperature=0.25)
    cosines = (network.project(network.encode(batch.clean)) @ network.project(network.encode(batch.noisy)).T).tolist()
    tokens, mantissas, contrastive = [], [], []
    for row in range(6):
        memory = network.encode((batch.noisy if row % 2 else batch.clean)[row, None])
        logits, predicted = network.decode(memory, batch.tokens[row, None], batch.mantissas[row, None])
        for position, token in enumerate(batch.tokens[row].tolist()):
            surprise = -logits[0, position].log_softmax(-1)
            if token != PAD:
                tokens.append(0.8 * surprise[token] + 0.2 * surprise.mean())
            if network.vocabulary.names[token].startswith("C"):
                mantissas.append((predicted[0, position] - batch.mantissas[row, position]) ** 2)
        rivals = [key for key in range(6) if {row, key} != {0, 3}]
        contrastive.append(
            math.log(sum(math.exp(cosines[row][key] / 0.25) for key in rivals)) - cosines[row][row] / 0.25
        )

    expected = [np.mean(tokens), np.mean(mantissas), np.mean(contrastive)]
    total, *parts = training_losses(network, batch, config).values()
    np.testing.assert_allclose(parts, expected, rtol=1e-5)
    assert total.item() == pytest.approx(np.dot(expected, [1, 0.5, 0.3]))


def test_without_the_contrastive_loss_half_as_much_is_encoded(network, batch):
    sizes = []
    network.encoder.register_forward_hook(lambda module, inputs, output: sizes.append(len(output)))
    full, ablated = (training_losses(network, batch, LossConfig(contrastive_weight=weight)) for weight in (0.1, 0))
    assert sizes == [12, 6]
    assert ablated["loss"].item() == pytest.approx((full["loss_tokens"] + full["loss_mantissas"]).item())


def test_a_batch_with_no_constant_and_one_formula_has_finite_gradients(network, batch):
    tokens = torch.full((6, 1), network.vocabulary.names.index("x0"))
    same = batch._replace(tokens=tokens, mantissas=torch.zeros(6, 1), forms=torch.zeros(6, dtype=torch.long))
    losses = training_losses(network, same, LossConfig())
    losses["loss"].backward()
    assert losses["loss_mantissas"] == losses["loss_contrastive"] == 0
    assert all(weight.grad.isfinite().all() for weight in network.parameters())


def test_metrics_count_tokens_and_formulas_not_batches():
    def update(predicted, tokens, similarities, r2):
        metrics.update(torch.eye(5)[torch.tensor(predicted)], torch.tensor(tokens), torch.tensor(similarities))
        metrics.add_fits(r2)

    metrics = ViewMetrics()
    update([[2, 3, 4], [2, 4, 4]], [[2, 3, 3], [2, PAD, PAD]], [[0.9, 0.1], [0.8, 0.2]], [1.0, 0.1])
    update([[3]], [[3]], [[0.5]], [0.4])
    assert {name: value.item() for name, value in metrics.compute().items()} == pytest.approx(
        {
            "token_accuracy": 4 / 5,
            "sequence_accuracy": 2 / 3,
            "retrieval_accuracy": 2 / 3,
            "r2_median": 0.4,
            "r2_mean": 0.5,
        }
    )
    metrics.reset()
    update([[2]], [[3]], [[0.5]], [0.0])
    assert metrics.compute()["token_accuracy"] == 0


def test_beams_are_fitted_to_what_was_seen_and_judged_on_the_truth():
    x = np.linspace(-2, 2, 21)
    clean, seen = np.column_stack([x, 3 * x]), np.column_stack([x, 2 * x])
    undefined, line = parse("log(x)", ["x"]), parse("1.0*x", ["x"])
    found, r2 = best_fit([undefined, line], seen, clean)
    assert found.constants == pytest.approx([2])
    assert r2 == pytest.approx(1 - 1 / 9)
    assert best_fit([undefined], seen, clean)[1] == 0


@torch.no_grad()
def test_barlow_twins_is_its_definition(network, batch):
    clean, noisy = (network.project(network.encode(view)).numpy() for view in (batch.clean, batch.noisy))
    correlations = np.corrcoef(clean.T, noisy.T)[:64, 64:]
    expected = (np.where(np.eye(64), 1, 0.02) * (correlations - np.eye(64)) ** 2).sum()
    losses = training_losses(network, batch, LossConfig(terms=[{"name": "barlow_twins", "redundancy": 0.02}]))
    assert losses["loss_barlow_twins"].item() == pytest.approx(expected, rel=0.02)
