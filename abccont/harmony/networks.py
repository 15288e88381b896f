"""The two chord networks, run in NumPy from the weights that harmony/training.py saves.

`progression` is an LSTM that predicts each beat's chord from the chords before it. `fit` is a bidirectional LSTM
that reads the melody alone, and says how well each chord suits each beat.
"""

from functools import cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from abccont.errors import ModelError, Place
from abccont.harmony.features import CLASSES, TONES, Table
from abccont.manifest import read_manifest
from abccont.model.folder import PRETRAINED

HARMONY_VERSION = 1
MANIFEST_FILE = "harmony.json"
WEIGHTS_FILE = "weights.npz"
# [class or NO_CLASS, feature]: a chord by its name and by its tones.
CHORD_FEATURES = np.concatenate([np.eye(CLASSES + 1, dtype=np.float32), TONES], 1)


def softmax(logits: Table) -> Table:
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


class Lstm:
    """One direction of a torch.nn.LSTM. A state is [2, row, width]: the output and the cell."""

    def __init__(self, weights: dict[str, Table], name: str, suffix: str = "") -> None:
        self.inward, self.recurrent, *biases = (
            weights[f"{name}.lstm.{part}_l0{suffix}"].T
            for part in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        )
        self.bias, self.width = biases[0] + biases[1], len(self.recurrent)

    def start(self) -> Table:
        return np.zeros((2, 1, self.width), np.float32)

    def step(self, inputs: Table, state: Table) -> Table:
        gates = (inputs @ self.inward + state[0] @ self.recurrent + self.bias).reshape(-1, 4, self.width)
        opened = 0.5 + 0.5 * np.tanh(0.5 * gates)
        cell = opened[:, 1] * state[1] + opened[:, 0] * np.tanh(gates[:, 2])
        return np.array([opened[:, 3] * np.tanh(cell), cell])

    def run(self, inputs: Table) -> Table:
        state = self.start()
        return np.array([(state := self.step(row, state))[0, 0] for row in inputs])


class ChordModel:
    def __init__(self, weights: dict[str, Table]) -> None:
        self.weights = weights
        self.progression = Lstm(weights, "progression")
        self.forwards, self.backwards = Lstm(weights, "fit"), Lstm(weights, "fit", "_reverse")
        self.chords = self._linear("progression.chords", CHORD_FEATURES)

    def _linear(self, name: str, inputs: Table) -> Table:
        return inputs @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]

    def next_chords(self, previous: NDArray[np.int64], place: Table, state: Table) -> tuple[Table, Table]:
        """[row, class] probabilities for one beat, and the state after it."""
        state = self.progression.step(
            self.chords[previous] + self._linear("progression.places", place), state
        )
        logits = self._linear("progression.out", state[0])
        # The last output is for holding the previous chord, whichever it is.
        logits[np.arange(len(previous)), previous] += logits[:, CLASSES]
        return softmax(logits[:, :CLASSES]), state

    def fit(self, notes: Table, places: Table) -> Table:
        """[beat, class] probabilities."""
        own = np.maximum(self._linear("fit.inward", np.hstack([notes.reshape(len(notes), -1), places])), 0)
        around = [own, self.forwards.run(own), self.backwards.run(own[::-1])[::-1]]
        return softmax(self._linear("fit.out", np.hstack(around)))


def open_chord_model(folder: Path) -> ChordModel:
    read_manifest(
        folder / MANIFEST_FILE, HARMONY_VERSION, ModelError, "name a run of scripts/train_harmony.py"
    )
    try:
        with np.load(folder / WEIGHTS_FILE, allow_pickle=False) as stored:
            return ChordModel({name: stored[name].astype(np.float32) for name in stored})
    except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
        place = Place(str(folder / WEIGHTS_FILE))
        raise ModelError("damaged or missing; restore it or train again", place) from error


@cache
def shipped_chord_model() -> ChordModel:
    return open_chord_model(PRETRAINED / "harmony")
