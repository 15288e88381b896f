"""The model folder. docs/training.md lists its files. All of them are data: loading one never runs its code."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abccont.errors import ModelError, Place
from abccont.manifest import read_manifest

MODEL_VERSION = 2
MANIFEST_FILE = "model.json"
BACKBONE_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"
ENCODER_FILE = "encoder.onnx"
STEP_FILE = "step.onnx"
CRITIC_FILE = "critic.onnx"
RECIPE_FILE = "recipe.yaml"  # The first file of a run.
TRAINED_ON_FILE = "trained_on.npy"
PRETRAINED = Path(__file__).parents[1] / "pretrained"
SHIPPED = ("melody", "polyphony")


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    manifest: dict[str, Any]

    @property
    def has_onnx(self) -> bool:
        return (self.path / STEP_FILE).is_file()

    def trained_on(self) -> NDArray[np.uint64]:
        """Fingerprints of the training tunes."""
        try:
            return np.load(self.path / TRAINED_ON_FILE, allow_pickle=False)
        except (OSError, ValueError, EOFError) as error:
            raise self.damaged(TRAINED_ON_FILE) from error

    def damaged(self, name: str) -> ModelError:
        return ModelError("damaged or missing; restore it or train again", Place(str(self.path / name)))


def locate_model(name: str | Path) -> Path:
    """A folder, or the shipped model of that name."""
    is_shipped = name in SHIPPED and not (Path(name) / MANIFEST_FILE).exists()
    return PRETRAINED / name if is_shipped else Path(name)


def open_model(name: str | Path) -> ModelFolder:
    path = locate_model(name)
    remedy = f"name a run that 'abccont train' has finished, or one of {', '.join(SHIPPED)}"
    return ModelFolder(path, read_manifest(path / MANIFEST_FILE, MODEL_VERSION, ModelError, remedy))
