"""The two chord networks, run in NumPy from the weights that harmony/training.py saves.

`progression` is an LSTM that predicts each beat's chord from the chords before it. `fit` is the mean of several
bidirectional LSTMs that read the melody alone, and say how well each chord suits each beat.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from abccont.errors import ModelError, Place
from abccont.harmony.features import CLASSES, TONES, Melody, Table
from abccont.manifest import read_manifest
from abccont.model.folder import PRETRAINED
from abccont.model.odds import softmax

HARMONY_VERSION = 1
MANIFEST_FILE = "harmony.json"
WEIGHTS_FILE = "weights.npz"
FIT_LAYERS = 2
# [class or NO_CLASS, feature]: a chord by its name and by its tones.
CHORD_FEATURES = np.concatenate([np.eye(CLASSES + 1, dtype=np.float32), TONES], 1)


class Lstms:
    """Several directions of torch.nn.LSTMs, run side by side. A state is [2, lstm, row, width]: output and cell."""

    def __init__(self, weights: dict[str, Table], patterns: Sequence[str]) -> None:
        self.inward, self.recurrent, *biases = (
            np.array([np.atleast_2d(weights[pattern.format(part)].T) for pattern in patterns])
            for part in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        )
        self.bias = biases[0] + biases[1]

    def start(self) -> Table:
        count, width, _ = self.recurrent.shape
        return np.zeros((2, count, 1, width), np.float32)

    def step(self, inputs: Table, state: Table) -> Table:
        gates = inputs @ self.inward + state[0] @ self.recurrent + self.bias
        gates = gates.reshape(*state.shape[1:3], 4, -1).transpose(2, 0, 1, 3)
        opened = 0.5 + 0.5 * np.tanh(0.5 * gates)
        cell = opened[1] * state[1] + opened[0] * np.tanh(gates[2])
        return np.array([opened[3] * np.tanh(cell), cell])

    def run(self, inputs: Table) -> Table:
        """From [beat, lstm, feature] to [beat, lstm, width]."""
        state = self.start()
        return np.array([(state := self.step(row[:, None], state))[0, :, 0] for row in inputs])


class ChordModel:
    def __init__(self, weights: dict[str, Table]) -> None:
        self.weights = weights
        self.progression = Lstms(weights, ["progression.lstm.{}_l0"])
        self.chords = self._linear("progression.chords", CHORD_FEATURES)
        self.fits = sorted({name.partition(".")[0] for name in weights} - {"progression"})
        self.layers = [
            Lstms(
                weights, [f"{fit}.layers.{at}.{{}}_l0{way}" for way in ("", "_reverse") for fit in self.fits]
            )
            for at in range(FIT_LAYERS)
        ]

    def _linear(self, name: str, inputs: Table) -> Table:
        return inputs @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]

    def next_chords(self, previous: NDArray[np.int64], place: Table, state: Table) -> tuple[Table, Table]:
        """[row, class] probabilities for one beat, and the state after it."""
        state = self.progression.step(
            self.chords[previous] + self._linear("progression.places", place), state
        )
        logits = self._linear("progression.out", state[0, 0])
        # The last output is for holding the previous chord, whichever it is.
        logits[np.arange(len(previous)), previous] += logits[:, CLASSES]
        return softmax(logits[:, :CLASSES]), state

    def fit(self, melody: Melody, places: Table) -> Table:
        """[beat, class] probabilities."""
        inputs = np.hstack([melody.notes.reshape(len(places), -1), melody.motion, places])
        own = np.stack([self._linear(f"{fit}.inward", inputs) for fit in self.fits], 1).clip(
            0
        )  # [beat, fit, width]
        for layer in self.layers:
            forwards, backwards = np.split(layer.run(np.hstack([own, own[::-1]])), 2, 1)
            own += np.dstack([forwards, backwards[::-1]])
        return np.mean(
            [softmax(self._linear(f"{fit}.out", own[:, at])) for at, fit in enumerate(self.fits)], 0
        )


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
