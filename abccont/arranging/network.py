"""The diffusion network. It computes only where the mixture sounds, on one row of instruments for each note.

The reader sees the mixture and no noise, so it runs once for all the steps of all samples. For each note it gives
prior logits, a context, and its kinship with each neighbour. The denoiser is small: it pools the noisy rows
over kin, and predicts the clean ones. Shapes start [piece, block, note]; see features.py.
"""

import torch
from torch import Tensor, nn

from abccont.arranging.features import RELATIONS, TRAIT_VALUES, TRAITS
from abccont.arranging.instruments import INSTRUMENTS

KINDS = len(INSTRUMENTS)
KINSHIPS, KINSHIP_WIDTH = 3, 16  # The first is taught to say whether two notes share a track.
BIAS_GAIN = 8.0  # So that a short run can move the biases far enough.
HIDDEN = -1e4


def around(values: Tensor) -> Tensor:
    """[piece, block, head, note, width] with each block joined to the two beside it."""
    edge = torch.zeros_like(values[:, :1])
    padded = torch.cat([edge, values, edge], 1)
    return torch.cat([padded[:, :-2], values, padded[:, 2:]], 3)


def split_heads(values: Tensor, heads: int) -> Tensor:
    return values.reshape(*values.shape[:3], heads, -1).transpose(2, 3)


class Layer(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.scale = (width // heads) ** -0.5
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width, bias=False))
        self.merge = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 2 * width),
            nn.ReLU(),
            nn.Linear(2 * width, width),
            nn.Dropout(dropout),
        )

    def forward(self, hidden: Tensor, bias: Tensor) -> Tensor:
        queries, keys, values = split_heads(self.project(hidden), 3 * self.heads).split(self.heads, 2)
        scores = (queries * self.scale) @ around(keys).transpose(3, 4)
        mixed = (scores + bias.to(scores.dtype)).softmax(-1) @ around(values)
        hidden = hidden + self.merge(mixed.transpose(2, 3).flatten(3))
        return hidden + self.feed_forward(hidden)


class Reader(nn.Module):
    def __init__(self, width: int, heads: int, layers: int, context: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.traits = nn.Parameter(0.1 * torch.randn(TRAITS * TRAIT_VALUES, width))
        self.biases = nn.Parameter(torch.zeros(heads + KINSHIPS, RELATIONS))
        self.dropout = nn.Dropout(dropout)
        self.layers = nn.ModuleList(Layer(width, heads, dropout) for _ in range(layers))
        self.norm = nn.LayerNorm(width)
        self.prior = nn.Linear(width, KINDS)
        self.context = nn.Linear(width, context)
        self.kin = nn.Linear(width, 2 * KINSHIPS * KINSHIP_WIDTH)

    def forward(self, traits: Tensor, relations: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The priors, the contexts, and the kinship logits as [piece, block, kinship, note, neighbour]."""
        # A product and a gather, because the gradients of so many small look-ups are slow on a CPU.
        present = self.dropout(torch.ones(traits.shape, device=traits.device))  # Whole traits are dropped.
        chosen = present.new_zeros(*traits.shape[:3], len(self.traits)).scatter(3, traits, present)
        hidden = (chosen @ self.traits).float()
        table = torch.cat([torch.full_like(self.biases[:, :1], HIDDEN), BIAS_GAIN * self.biases[:, 1:]], 1)
        index = relations.flatten(2)[:, :, None].expand(-1, -1, len(table), -1)
        biases = table.expand(*relations.shape[:2], -1, -1).gather(3, index)
        biases = biases.reshape(*index.shape[:3], *relations.shape[2:])
        attention_bias, kinship_bias = biases.split([self.heads, KINSHIPS], 2)
        for layer in self.layers:
            hidden = layer(hidden, attention_bias)
        hidden = self.norm(hidden)
        queries, keys = split_heads(self.kin(hidden), 2 * KINSHIPS).split(KINSHIPS, 2)
        kinship = (queries / KINSHIP_WIDTH) @ around(keys).transpose(3, 4) + kinship_bias
        return self.prior(hidden).float(), self.context(hidden).float(), kinship


class Round(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.hear = nn.Linear(2 * KINSHIPS * KINDS + KINDS + 1, width)
        self.answer = nn.Sequential(nn.ReLU(), nn.Linear(width, KINDS))
        self.trust = nn.Parameter(torch.full((KINSHIPS, 1), 0.1))

    def forward(self, logits: Tensor, context: Tensor, votes: Tensor, seen: Tensor) -> Tensor:
        return logits + (self.trust * votes).sum(3) + self.answer(context + self.hear(seen))


class Denoiser(nn.Module):
    def __init__(self, width: int, rounds: int) -> None:
        super().__init__()
        self.rounds = nn.ModuleList(Round(width) for _ in range(rounds))

    def forward(self, prior: Tensor, context: Tensor, kin: Tensor, noisy: Tensor, signal: Tensor) -> Tensor:
        """Logits of the clean rows, given `noisy` = `signal` * clean + unit noise. `kin` is from 0 to 1."""
        signal = signal[:, None, None, None]
        evidence = signal * noisy  # What a note's own row says, as log-likelihoods.
        heard = KINDS * evidence.softmax(-1) - 1
        logits = prior + evidence
        level = (signal / (1 + signal)).expand_as(logits[..., :1])
        for step in self.rounds:
            belief = logits.softmax(-1)
            values = torch.cat([heard, belief], -1)[:, :, None]
            pooled = (kin.flatten(2, 3) @ around(values)[:, :, 0]).float()
            pooled = pooled.reshape(*kin.shape[:4], -1).transpose(2, 3)  # [..., note, kinship, 2 * kind]
            votes, beliefs = pooled.split(KINDS, -1)
            mass = beliefs.sum(-1, keepdim=True) + 0.1
            heard = (votes / mass)[..., 0, :]
            votes = (
                votes.sign() * (votes.abs() + (votes * votes + 1).sqrt()).log()
            )  # asinh, which does not export.
            seen = torch.cat([votes.flatten(3), 3 * (beliefs / mass).flatten(3), belief, level], -1)
            logits = step(logits, context, votes, seen)
        return logits
