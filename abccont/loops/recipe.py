"""The settings of a recipe with `system: loops`. The defaults are those of the shipped model."""

from typing import Literal

from pydantic import Field

from abccont.recipe import Section, TrainSettings
from abccont.training.companion_recipe import CompanionRecipe


class DetectorSettings(Section):
    normal: Literal["repeats", "files"] = "repeats"  # What the songs play twice in a row, or each file whole.
    # Of pushing the songs' other stretches from the centre. 0 is plain Deep SVDD, which `files` always gets.
    outlier_weight: float = Field(1, ge=0)


class GeneratorSettings(Section):
    enabled: bool = True
    stride_bars: int = Field(2, ge=1, le=8)
    loops_only: bool = False  # Learn only from the grooves that the detector accepts.
    varied_share: float = Field(0.5, ge=0, le=1)  # How often each change of `vary_parts` is made in training.
    channels: int = Field(64, ge=1)
    kernel: Literal[1, 3] = 1
    codes_a_beat: Literal[1, 2] = 2  # With 2, drums and bass each have a codebook.
    codebook: int = Field(1024, ge=2)
    code_width: int = Field(16, ge=1)
    embedding: int = Field(96, ge=1)
    width: int = Field(192, ge=1)
    layers: int = Field(1, ge=1)
    dropout: float = Field(0.4, ge=0, lt=1)
    echoes: bool = True
    temperature: float = Field(0.85, ge=0.01, le=10)  # This and `top_k` become the model's defaults.
    top_k: int = Field(300, ge=1)


_SMALL = TrainSettings(
    batch_size=128, optimizer="adamw", weight_decay=0.01, precision="fp32", checkpoint_steps=1000
)


class Recipe(CompanionRecipe):
    detector: DetectorSettings = DetectorSettings()
    generator: GeneratorSettings = GeneratorSettings()
    train_autoencoder: TrainSettings = _SMALL.model_copy(update={"epochs": 20})
    train_detector: TrainSettings = _SMALL.model_copy(update={"epochs": 80})
    train_vqvae: TrainSettings = TrainSettings(
        epochs=12, batch_size=16, learning_rate=8e-3, weight_decay=0.01, checkpoint_steps=750
    )
    train_prior: TrainSettings = TrainSettings(epochs=4, checkpoint_steps=100)
