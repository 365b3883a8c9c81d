"""The whole DN-CL network: any registered encoder and decoder, with the embeddings and heads around them."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from srlab.dncl import embedding, encoders  # noqa: F401 - importing registers the built-in components
from srlab.dncl.config import DataConfig, ModelConfig
from srlab.dncl.decoders import Cache, Recomputing, SteppingDecoder
from srlab.dncl.decoding import Reading
from srlab.dncl.vocabulary import PAD, START, Vocabulary
from srlab.errors import InputError
from srlab.expr.operators import CONSTANT
from srlab.registry import DECODERS, EMBEDDINGS, ENCODERS, as_spec, blaming
from srlab.training.runtime import one_thread


class Network(nn.Module):
    is_constant: torch.Tensor  # for each token, whether it carries a mantissa

    def __init__(self, model: ModelConfig, data: DataConfig, vocabulary: Vocabulary) -> None:
        super().__init__()
        n_variables, max_length = data.n_variables, data.max_length
        self.n_variables, self.vocabulary, self.max_length = n_variables, vocabulary, max_length
        chosen, d_model = as_spec(model.embedding), model.d_model
        self.features = EMBEDDINGS.build(chosen, n_variables=n_variables)
        self.embedded_shape = _embedded_shape(self.features, f"the embedding {chosen['name']!r}", data)
        in_features = self.embedded_shape[1]
        self.encoder: nn.Module = ENCODERS.build(model.encoder, in_features=in_features, d_model=d_model)
        self.decoder: nn.Module = DECODERS.build(model.decoder, d_model=d_model)
        self.memory_norm = nn.LayerNorm(d_model)
        self.projection = nn.Sequential(
            nn.Linear(d_model, 2 * d_model), nn.ReLU(), nn.Linear(2 * d_model, model.projection_size)
        )
        self.token_embedding = nn.Embedding(len(vocabulary), d_model)
        self.mantissa_embedding = nn.Parameter(torch.randn(d_model))
        self.position_embedding = nn.Parameter(torch.randn(max_length, d_model))
        self.output_norm = nn.LayerNorm(d_model)
        self.token_head = nn.Linear(d_model, len(vocabulary))
        # A mantissa for each token, since 0.9 x 10^0 and 0.11 x 10^1 are neighbours with distant mantissas.
        self.mantissa_head = nn.Sequential(nn.Linear(d_model, 64), nn.ReLU(), nn.Linear(64, len(vocabulary)), nn.Tanh())
        self.register_buffer("is_constant", torch.tensor(vocabulary.codes) == CONSTANT, persistent=False)

    @property
    def device(self) -> torch.device:
        return self.is_constant.device

    def encode(self, points: torch.Tensor) -> torch.Tensor:
        """(batch, points, variables + 1), with the target last, to the memory (batch, slots, d_model)."""
        return self.remember(self.features(points))

    def remember(self, embedded: torch.Tensor) -> torch.Tensor:
        return self.memory_norm(self.encoder(embedded.to(self.memory_norm.weight.dtype)))

    def project(self, memory: torch.Tensor) -> torch.Tensor:
        """The unit vectors that the contrastive loss compares."""
        return functional.normalize(self.projection(memory.mean(1)).float(), dim=-1)

    def decode(
        self, memory: torch.Tensor, tokens: torch.Tensor, mantissas: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Teacher forcing: at each position, the logits and the mantissa that the earlier tokens predict."""
        earlier = functional.pad(tokens, (1, -1), value=START), functional.pad(mantissas, (1, -1))
        inputs = self.embed(*earlier, self.position_embedding[: tokens.shape[1]])
        logits, predicted = self.predict(self._run_decoder(inputs, memory, (tokens != PAD).sum(1)))
        return logits, predicted.gather(-1, tokens[..., None])[..., 0]

    def embed(self, tokens: torch.Tensor, mantissas: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
        """`positions` are rows of the position embedding."""
        total = self.token_embedding(tokens) + mantissas[..., None] * self.mantissa_embedding + positions
        return 0.3 * total.to(positions.dtype)  # small enough for what the first layer reads to count

    def predict(self, states: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """For each token of the vocabulary, its logit and the mantissa that it would carry."""
        states = self.output_norm(states)
        return self.token_head(states), self.mantissa_head(states) * self.is_constant

    def stepping(self, cache: bool = True) -> SteppingDecoder:
        return self.decoder if cache and isinstance(self.decoder, SteppingDecoder) else Recomputing(self.decoder)

    def step(
        self,
        decoder: SteppingDecoder,
        tokens: torch.Tensor,
        mantissas: torch.Tensor,
        position: torch.Tensor,
        state: Cache,
    ) -> tuple[torch.Tensor, ...]:
        """From each row's last token, to `predict`'s two results for the next, and then the new state."""
        inputs = self.embed(tokens[:, None], mantissas[:, None], self.position_embedding[position])
        hidden, state = decoder.step(inputs, state)
        return *self.predict(hidden[:, 0]), *state

    @torch.inference_mode()
    def reading(self, memory: torch.Tensor, cache: bool = True) -> Reading:
        decoder = self.stepping(cache)

        @torch.inference_mode()
        def step(
            tokens: np.ndarray, mantissas: np.ndarray, position: int, state: Cache
        ) -> tuple[np.ndarray, np.ndarray, Cache]:
            last, values, at = (torch.as_tensor(one, device=memory.device) for one in (tokens, mantissas, [position]))
            logits, predicted, *state = self.step(decoder, last, values, at, state)
            return logits.float().cpu().numpy(), predicted.float().cpu().numpy(), state

        return Reading(self.vocabulary, self.max_length, decoder.start(memory), step)

    @contextmanager
    def read(self, points: np.ndarray) -> Iterator[Reading]:
        """As an exported network does, and on one thread while the block lasts."""
        with torch.inference_mode(), one_thread():
            yield self.reading(self.encode(torch.from_numpy(points).float().to(self.device)))

    def hidden_matrices(self) -> list[nn.Parameter]:
        return [weight for part in (self.encoder, self.decoder) for weight in part.parameters() if weight.ndim == 2]

    def _run_decoder(self, inputs: torch.Tensor, memory: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        """Most formulas are far shorter than the batch's longest, and on a CPU padding costs its full price."""
        if torch.compiler.is_compiling() or inputs.device.type != "cpu" or len(inputs) < 32:
            return self.decoder(inputs, memory)
        order = lengths.argsort(stable=True)
        states = []
        for rows in order.tensor_split([2 * len(order) // 3] if len(order) < 128 else len(order) // 40):
            length = int(lengths[rows[-1]])
            unpadded = self.decoder(inputs[:, :length].index_select(0, rows), memory.index_select(0, rows))
            states.append(functional.pad(unpadded, (0, 0, 0, inputs.shape[1] - length)))
        return torch.cat(states).index_select(0, order.argsort())


@torch.no_grad()
def _embedded_shape(features: embedding.Embedding, name: str, data: DataConfig) -> tuple[int, int]:
    """The elements and the features of one table. The encoder cannot be built before they are known."""
    points = torch.randn(3, data.min_points, data.n_variables + 1, generator=torch.Generator().manual_seed(0))
    with blaming(f"{name} fails on input of the shape {tuple(points.shape)}"):
        embedded = features(points)
    if not isinstance(embedded, torch.Tensor) or embedded.ndim != 3 or len(embedded) != 3:
        found = tuple(embedded.shape) if isinstance(embedded, torch.Tensor) else f"a {type(embedded).__name__}"
        raise InputError(f"{name} must return (batch, elements, features) = (3, any, any), not {found}")
    if not embedded.isfinite().all():
        raise InputError(f"{name} gives values that are not finite, for points drawn from a normal distribution")
    return embedded.shape[1], embedded.shape[2]
