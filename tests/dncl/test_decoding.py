import itertools

import numpy as np
import pytest
import torch

from srlab.dncl.config import DataConfig, ModelConfig
from srlab.dncl.decoding import beam_search, by_form, sample
from srlab.dncl.network import Network
from srlab.dncl.vocabulary import PAD, START, Vocabulary
from srlab.expr.kernels import is_well_formed
from srlab.registry import DECODERS


def untrained(vocabulary, decoder="transformer", max_length=12):
    torch.manual_seed(0)
    network = Network(ModelConfig(16, decoder={"name": decoder}), DataConfig(max_length=max_length), vocabulary).eval()
    return network, network.encode(torch.randn(3, 10, 2)).detach()


@pytest.mark.parametrize("decoder", DECODERS.names())
def test_the_cache_changes_nothing(decoder):
    network, memory = untrained(Vocabulary.default(1), decoder)
    cached, plain = (beam_search(network.reading(memory, cache), 32) for cache in (True, False))
    assert [len(beams) for beams in cached] == [32, 32, 32]
    for a, b in zip(itertools.chain(*cached), itertools.chain(*plain), strict=True):
        assert a.form == b.form
        np.testing.assert_allclose(a.values, b.values, rtol=1e-2)


def test_problems_in_a_batch_do_not_mix():
    network, memory = untrained(Vocabulary.default(1))
    together, alone = (beam_search(network.reading(part), 8)[-1] for part in (memory, memory[2:]))
    assert [beam.form for beam in together] == [beam.form for beam in alone]


def test_beams_by_form_are_all_of_different_forms_and_leave_the_other_problems_alone():
    network, memory = untrained(Vocabulary(["<pad>", "<start>", "mul", "sin", "x0", "C0", "C1", "C2"]))
    plain = beam_search(network.reading(memory), 16)
    mixed = beam_search(by_form(network.reading(memory), np.array([False, True, False])), 16)
    assert len({beam.form for beam in plain[1]}) < len({beam.form for beam in mixed[1]}) == 16
    assert [beam.form for beam in mixed[2]] == [beam.form for beam in plain[2]]


def test_a_wide_beam_finds_every_formula_in_order_of_likelihood():
    vocabulary = Vocabulary(["<pad>", "<start>", "add", "sin", "x0", "1"])
    network, memory = untrained(vocabulary, max_length=5)

    def can_complete(prefix):
        return len(prefix) + 1 + sum(vocabulary.arities[token] - 1 for token in prefix) <= 4

    def log_probability(tokens):
        logits = network.decode(memory[:1], torch.tensor([tokens]), torch.zeros(1, len(tokens)))[0][0]
        allowed = [
            [t not in (PAD, START) and can_complete([*tokens[:i], t]) for t in range(6)] for i in range(len(tokens))
        ]
        return (
            logits.masked_fill(~torch.tensor(allowed), -np.inf).log_softmax(-1)[range(len(tokens)), tokens].sum().item()
        )

    sequences = [list(tokens) for n in range(1, 5) for tokens in itertools.product(range(2, 6), repeat=n)]
    valid = [tokens for tokens in sequences if is_well_formed(np.int32([vocabulary.codes[t] for t in tokens]))]
    expected = [vocabulary.decode(t, [0] * len(t)) for t in sorted(valid, key=log_probability, reverse=True)]
    assert beam_search(network.reading(memory[:1]), width=100)[0] == expected


def test_samples_are_seeded_varied_and_within_the_length():
    network, memory = untrained(Vocabulary.default(1))
    first, again = (sample(network.reading(memory), 50, np.random.default_rng(1)) for _ in range(2))
    assert first == again
    assert [len(drawn) for drawn in first] == [50, 50, 50]
    assert len(set(first[0])) > 10
    assert max(len(expression) for drawn in first for expression in drawn) <= 11


def test_skipping_the_padding_changes_no_logit():
    network, _ = untrained(Vocabulary.default(1))
    memory = torch.randn(40, 3, 16)
    tokens = torch.randint(2, 30, (40, 10)) * (torch.arange(10) < torch.randint(1, 11, (40, 1)))
    together = network.decode(memory, tokens, torch.zeros(40, 10))[0]
    apart = torch.cat([network.decode(m, t, torch.zeros(20, 10))[0] for m, t in zip(memory.chunk(2), tokens.chunk(2))])
    torch.testing.assert_close(together[tokens != PAD], apart[tokens != PAD], atol=1e-4, rtol=1e-4)
