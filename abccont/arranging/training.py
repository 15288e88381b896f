"""Training the arranger; see training/companions.py."""

from collections.abc import Callable, Sequence
from functools import partial
from math import isqrt
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional

from abccont.arranging.arranger import DENOISER_FILE, READER_FILE
from abccont.arranging.diffusion import signal_at
from abccont.arranging.examples import Example, draw_excerpt, songs_to_examples
from abccont.arranging.features import OTHERS, REACH, TRAITS, describe, in_blocks
from abccont.arranging.network import KINDS, Denoiser, Reader, around
from abccont.errors import DatasetError
from abccont.recipe import ModelSettings, Section, TrainSettings
from abccont.rolls.songs import Splits
from abccont.training.companion_recipe import CompanionRecipe
from abccont.training.companions import Run
from abccont.training.export import export_graph
from abccont.training.fitting import Job, Row

EXCERPT_BLOCKS = 4
NOISE_DRAWS = 2  # For each reading of an excerpt.
PRIOR_WEIGHT, KINSHIP_WEIGHT = 0.3, 2.0
VALIDATION_EXCERPTS = 8  # Of each song.


class NetworkSettings(Section):
    width: int = Field(96, ge=4)
    heads: int = Field(3, ge=1)
    layers: int = Field(3, ge=1)
    denoiser_width: int = Field(48, ge=1)
    denoiser_rounds: int = Field(3, ge=1)
    dropout: float = Field(0.2, ge=0, lt=1)

    @model_validator(mode="after")
    def _fits_a_transformer(self) -> "NetworkSettings":
        ModelSettings.model_validate({"width": self.width, "heads": self.heads})
        return self


class Recipe(CompanionRecipe):
    model: NetworkSettings = NetworkSettings()
    train: TrainSettings = TrainSettings(batch_size=16, weight_decay=0.4, checkpoint_steps=1000)


class Learner(nn.Module):
    """Both networks, with each excerpt's loss. The validation figure is the diffusion loss alone."""

    def __init__(self, size: NetworkSettings) -> None:
        super().__init__()
        self.reader = Reader(size.width, size.heads, size.layers, size.denoiser_width, size.dropout)
        self.denoiser = Denoiser(size.denoiser_width, size.denoiser_rounds)

    def forward(
        self, traits: Tensor, relations: Tensor, clean: Tensor, tracks: Tensor, noise: Tensor, signals: Tensor
    ) -> Tensor:
        def surprise(logits: Tensor) -> Tensor:
            return -(logits.log_softmax(-1) * clean).sum((1, 2, 3)) / clean.sum((1, 2, 3))

        prior, context, kinship = self.reader(traits, relations)
        kin = kinship.sigmoid()
        losses = [
            surprise(self.denoiser(prior, context, kin, signal[:, None, None, None] * clean + draw, signal))
            for draw, signal in zip(noise.unbind(1), signals.unbind(1), strict=True)
        ]
        loss = torch.stack(losses).mean(0)
        if not self.training:
            return loss
        same = tracks[..., None] == around(tracks[:, :, None, :, None])[..., 0]
        seen = (relations >= OTHERS).float()
        errors = functional.binary_cross_entropy_with_logits(
            kinship[:, :, 0].float(), same.float(), seen, reduction="none"
        )
        kinship_loss = errors.sum((1, 2, 3)) / (seen.sum((1, 2, 3)) + 1)
        return loss + PRIOR_WEIGHT * surprise(prior) + KINSHIP_WEIGHT * kinship_loss


def collate(examples: Sequence[Example], seed: int, varied: bool, rows: Sequence[Row]) -> dict[str, Tensor]:
    columns = []
    for row in rows:
        chance = np.random.default_rng([seed, row["song"], row["draw"]])
        mixture, instruments, tracks = draw_excerpt(
            examples[row["song"]], EXCERPT_BLOCKS * REACH, chance, varied
        )
        clean = in_blocks(np.eye(KINDS, dtype=np.float32)[instruments], EXCERPT_BLOCKS)
        noise = chance.standard_normal((NOISE_DRAWS, *clean.shape), np.float32)
        signals = signal_at((chance.random() + np.arange(NOISE_DRAWS)) / NOISE_DRAWS)
        columns.append(
            (*describe(mixture, EXCERPT_BLOCKS), clean, in_blocks(tracks, EXCERPT_BLOCKS), noise, signals)
        )
    names = ("traits", "relations", "clean", "tracks", "noise", "signals")
    stacked = (torch.from_numpy(np.stack(column)) for column in zip(*columns, strict=True))
    return dict(zip(names, stacked, strict=True))


def train(songs: Splits, recipe: Recipe, run: Run) -> Callable[[Path], dict[str, Any]]:
    taught, held = songs_to_examples(songs.train), songs_to_examples(songs.validation)
    if not taught or not held:
        raise DatasetError("too few songs have two kinds of instrument; add multi-track MIDI files")
    # A long song mostly repeats itself, so it gets more excerpts only by the root of its length.
    rows = [
        {"song": song} for song, each in enumerate(taught) for _ in range(1 + isqrt(len(each.notes)) // 4)
    ]
    checks = [
        {"song": song, "draw": draw} for song in range(len(held)) for draw in range(VALIDATION_EXCERPTS)
    ]
    learner = Learner(recipe.model)
    job = Job(
        learner,
        rows,
        [1] * len(rows),
        partial(collate, taught, recipe.train.seed, True),
        checks,
        partial(collate, held, 0, False),
        figure="diffusion loss",
    )
    run.fit("arranger", job, recipe.train)
    return partial(_save, learner)


def _save(learner: Learner, folder: Path) -> dict[str, Any]:
    learner.half().float().eval()
    blocks = {1: "block"}
    traits, relations = (torch.ones(1, 3, REACH, size, dtype=torch.long) for size in (TRAITS, 3 * REACH))
    inputs = {"traits": (traits, blocks), "relations": (relations, blocks)}
    export_graph(learner.reader, inputs, ["prior", "context", "kinship"], folder / READER_FILE)
    with torch.no_grad():
        read = learner.reader(traits, relations)
    inputs = {name: (value, blocks) for name, value in zip(("prior", "context", "kin"), read, strict=True)}
    inputs |= {"noisy": (torch.zeros_like(read[0]), blocks), "signal": (torch.ones(1), {})}
    export_graph(learner.denoiser, inputs, ["logits"], folder / DENOISER_FILE)
    return {
        "parameters": sum(weights.numel() for weights in learner.parameters()),
        "layers": len(learner.reader.layers),
        "rounds": len(learner.denoiser.rounds),
    }
