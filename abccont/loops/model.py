"""The two halves of a trained loop model, on ONNX Runtime: one scores stretches, and one samples grooves."""

from pathlib import Path

import numpy as np

from abccont.loops.codes import prior_inputs
from abccont.loops.grooves import join_parts, move_roots
from abccont.loops.stretches import Cells
from abccont.model.companion import open_companion
from abccont.model.folder import MANIFEST_FILE
from abccont.model.onnx_runtime import open_session

KIND = "loops"
DETECTOR_FILE, DECODER_FILE, PRIOR_FILE = "detector.onnx", "decoder.onnx", "prior.onnx"


class Detector:
    def __init__(self, model: str | Path | None = None) -> None:
        self.folder = open_companion(KIND, model)
        self.session = open_session(self.folder, DETECTOR_FILE)
        try:
            self.threshold = float(self.folder.manifest["threshold"])
        except (KeyError, TypeError, ValueError) as error:
            raise self.folder.damaged(MANIFEST_FILE) from error

    def offsets(self, similarities: np.ndarray) -> np.ndarray:
        return self.session.run(None, {"similarities": similarities})[0]

    def scores(self, similarities: np.ndarray) -> np.ndarray:
        """Loop scores of [stretch, 28]. The lower, the more like a loop."""
        return np.square(self.offsets(similarities)).mean(1)


def sample_rows(
    chances: np.ndarray, temperature: float, top_k: int, random: np.random.Generator
) -> np.ndarray:
    """An index from each row of chances."""
    top_k = min(top_k, chances.shape[1])
    likeliest = np.sort(np.argpartition(chances, -top_k)[:, -top_k:])  # A partition's order differs by CPU.
    with np.errstate(divide="ignore"):
        logits = np.log(np.take_along_axis(chances, likeliest, 1)) / temperature
    return likeliest[np.arange(len(chances)), (logits + random.gumbel(size=logits.shape)).argmax(1)]


class Generator:
    """The model's own, or the shipped one if the model is only a detector."""

    def __init__(self, model: str | Path | None = None) -> None:
        folder = open_companion(KIND, model)
        if not folder.manifest.get("generator"):
            folder = open_companion(KIND)
        self.prior, self.decoder = open_session(folder, PRIOR_FILE), open_session(folder, DECODER_FILE)
        try:
            facts = folder.manifest["generator"]
            self.length, self.blank = int(facts["codes"]), int(facts["blank"])
            self.temperature, self.top_k = float(facts["temperature"]), int(facts["top_k"])
            self.root_shares = np.array(facts["root_counts"]) / sum(facts["root_counts"])
        except (KeyError, TypeError, ValueError) as error:
            raise folder.damaged(MANIFEST_FILE) from error

    def sample(self, count: int, temperature: float, top_k: int, random: np.random.Generator) -> Cells:
        codes = np.zeros((count, self.length), np.int64)
        shapes = {each.name: each.shape for each in self.prior.get_inputs()}
        state = np.zeros([count if isinstance(size, str) else size for size in shapes["state"]], np.float32)
        for place in range(self.length):
            known = prior_inputs(codes, np.array([place]), self.blank) | {"state": state}
            chances, state = self.prior.run(None, {name: known[name] for name in shapes})
            codes[:, place] = sample_rows(chances, temperature, top_k, random)
        return self.in_some_key(join_parts(*self.decoder.run(None, {"codes": codes})), random)

    def in_some_key(self, grooves: Cells, random: np.random.Generator) -> Cells:
        """Each with the root of a training groove."""
        return move_roots(grooves, random.choice(len(self.root_shares), len(grooves), p=self.root_shares))
