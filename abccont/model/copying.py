"""The copier: the part of the network that decides which earlier bar, if any, the music is now repeating.

Each lag is summed up by a key, made from its record and its tally. The keys, and a blend of the tokens that the lags
foretell, join the decoder's input. At the output each lag votes for its token, for its staff step at any length,
and for the step that the same leap would reach. The recaller adds votes from every recent token, wherever it fell.
A new copier changes nothing, as its outputs start at zero.
"""

from math import prod

import numpy as np
import torch
from torch import Tensor, nn

from abccont.tokens.atoms import STEPS
from abccont.tokens.context import HIT, RECORD_DIGITS, TALLIES
from abccont.tokens.recall import LIKENESS_DIGITS, NOTHING
from abccont.tokens.timeline import LAGS
from abccont.tokens.vocabulary import PAD, Vocabulary

KEY_WIDTH = 16
VOTES = 3
OUTLOOKS = 8  # Ways of weighing likenesses, which the decoder blends.


def _silent(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def regroup(vectors: Tensor, *sizes: int) -> Tensor:
    """Reshape all but the first two axes. Unlike `flatten` and `unflatten`, it runs as one ONNX node."""
    return vectors.reshape(vectors.shape[0], vectors.shape[1], *sizes)


def _one_hot_digits(sizes: tuple[int, ...]) -> Tensor:
    """[number, digit and value], for every number that has digits of these sizes."""
    digits = np.unravel_index(np.arange(prod(sizes)), sizes, order="F")
    columns = [np.eye(size)[digit] for size, digit in zip(sizes, digits, strict=True)]
    return torch.tensor(np.concatenate(columns, 1), dtype=torch.float32)


class Recaller(nn.Module):
    """Favours the tokens and leaps that came after pasts like the present, the more the oftener they did."""

    digits: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("digits", _one_hot_digits(LIKENESS_DIGITS), persistent=False)
        self.read_likeness = nn.Sequential(
            nn.Linear(sum(LIKENESS_DIGITS), 4 * KEY_WIDTH), nn.GELU(), nn.Linear(4 * KEY_WIDTH, 2 * OUTLOOKS)
        )
        self.outlooks = _silent(width, 2 * OUTLOOKS)
        self.gates = _silent(width, 3)
        with torch.no_grad():
            self.outlooks.bias[::OUTLOOKS] = 2  # With no outlook at all, likenesses would never be learned.

    def forward(
        self, logits: Tensor, by_step: Tensor, hidden: Tensor, recalled: Tensor
    ) -> tuple[Tensor, Tensor]:
        likeness, tokens, reached = recalled.long().unbind(2)
        outlooks = self.outlooks(hidden).float().split(OUTLOOKS, 2)
        token_gate, surprise_gate, step_gate = self.gates(hidden).float().split(1, 2)
        with torch.autocast(recalled.device.type, enabled=False):
            tables = nn.functional.pad(self.read_likeness(self.digits).T, (0, 1)).split(OUTLOOKS)
            is_token = likeness != NOTHING
            token_weights, step_weights = (
                (outlook @ table).gather(2, likeness).clamp(max=20).exp() * is_token
                for outlook, table in zip(outlooks, tables, strict=True)
            )
        heard = torch.ones_like(logits).scatter_add(2, tokens, token_weights).log()
        surprise = (logits.amax(2, keepdim=True) - logits).detach()  # An unusual token has further to rise.
        leapt = torch.ones_like(by_step).scatter_add(2, reached, step_weights).log()
        return logits + heard * (token_gate + 0.1 * surprise_gate * surprise), by_step + step_gate * leapt


class Copier(nn.Module):
    digits: Tensor
    steps: Tensor
    tokens_on_step: Tensor
    tally_offsets: Tensor

    def __init__(self, width: int, vocabulary: Vocabulary) -> None:
        super().__init__()
        steps = torch.tensor(vocabulary.steps)
        self.register_buffer("digits", _one_hot_digits(RECORD_DIGITS), persistent=False)
        self.register_buffer("steps", steps, persistent=False)
        self.register_buffer("tokens_on_step", torch.eye(STEPS)[:, steps], persistent=False)
        self.register_buffer("tally_offsets", torch.arange(LAGS) * TALLIES, persistent=False)
        self.read_record = nn.Sequential(
            nn.Linear(sum(RECORD_DIGITS), 4 * KEY_WIDTH), nn.GELU(), nn.Linear(4 * KEY_WIDTH, KEY_WIDTH)
        )
        self.lag_vectors = nn.Parameter(torch.randn(LAGS, 1, KEY_WIDTH) * 0.3)
        self.tally_vectors = nn.Parameter(torch.randn(TALLIES, KEY_WIDTH) * 0.1)
        self.trust = nn.Parameter(torch.randn(KEY_WIDTH, 1) * 0.3)
        self.recaller = Recaller(width)
        self.from_marks = _silent(HIT * LAGS, width)
        self.from_lags = _silent(width + LAGS * KEY_WIDTH, width)
        self.queries = _silent(width, VOTES * KEY_WIDTH)
        self.votes_by_lag = _silent(width, VOTES * LAGS)

    def embed_marks(self, marks: Tensor) -> Tensor:
        """What the encoder is told of how each token of the prompt repeats earlier ones."""
        marks = marks.float()
        return self.from_marks(torch.cat([marks.clamp(max=1), (marks - 1).relu()], -1))

    def keys(self, lags: Tensor) -> Tensor:
        """[row, step, lag, KEY_WIDTH], from `Steps.lags`."""
        echoed, _, records, tallies = lags.unbind(2)
        with torch.autocast(lags.device.type, enabled=False):
            by_record = self.read_record(self.digits)
        by_tally = (self.lag_vectors + self.tally_vectors).flatten(0, 1)
        keys = nn.functional.embedding(records, by_record)
        keys = keys + nn.functional.embedding(tallies + self.tally_offsets, by_tally)
        return keys.relu() * (echoed != PAD)[..., None]

    def embed(self, table: Tensor, lags: Tensor, keys: Tensor) -> Tensor:
        echoed = lags[:, :, 0]
        with torch.autocast(lags.device.type, enabled=False):
            shares = (keys @ self.trust).transpose(2, 3).softmax(-1)
            if torch.jit.is_tracing():  # A bag of embeddings is quicker to train, but exports as a loop.
                blend = (shares @ table[echoed]).squeeze(2)
            else:
                blend = nn.functional.embedding_bag(
                    echoed.flatten(0, 1), table, mode="sum", per_sample_weights=shares.flatten(0, 2)
                ).unflatten(0, keys.shape[:2])
        return self.from_lags(torch.cat([blend, regroup(keys, LAGS * KEY_WIDTH)], -1))

    def vote(self, logits: Tensor, hidden: Tensor, lags: Tensor, keys: Tensor, recalled: Tensor) -> Tensor:
        echoed, reached = lags[:, :, 0], lags[:, :, 1]
        queries = regroup(self.queries(hidden).float(), VOTES, KEY_WIDTH)
        votes = regroup(self.votes_by_lag(hidden).float(), VOTES, LAGS)
        with torch.autocast(lags.device.type, enabled=False):
            votes = (votes + queries @ keys.transpose(2, 3)) * (echoed != PAD)[:, :, None]
        steps = torch.cat([self.steps[echoed], reached], 2)
        by_step = torch.zeros_like(logits[..., :STEPS]).scatter_add(
            2, steps, regroup(votes[:, :, 1:], 2 * LAGS)
        )
        logits, by_step = self.recaller(logits, by_step, hidden, recalled)
        return (logits + by_step @ self.tokens_on_step).scatter_add(2, echoed, votes[:, :, 0])
