"""A trained loop model on ONNX Runtime: scoring stretches, and sampling grooves."""

from functools import cached_property
from pathlib import Path

import numpy as np
from onnxruntime import InferenceSession

from abccont.errors import ModelError, Place
from abccont.loops.codes import prior_inputs
from abccont.loops.grooves import join_parts, move_roots
from abccont.loops.stretches import Cells
from abccont.model.companion import open_companion
from abccont.model.folder import MANIFEST_FILE
from abccont.model.onnx_runtime import open_session

DETECTOR_FILE, DECODER_FILE, PRIOR_FILE = "detector.onnx", "decoder.onnx", "prior.onnx"


def sample_rows(
    chances: np.ndarray, temperature: float, top_k: int, random: np.random.Generator
) -> np.ndarray:
    """An index from each row of chances."""
    likeliest = np.argsort(-chances, axis=1, kind="stable")[:, :top_k]
    with np.errstate(divide="ignore"):
        logits = np.log(np.take_along_axis(chances, likeliest, 1)) / temperature
    return likeliest[np.arange(len(chances)), (logits + random.gumbel(size=logits.shape)).argmax(1)]


class LoopModel:
    def __init__(self, folder: str | Path | None = None) -> None:
        self.folder = open_companion("loops", folder)
        self.detector = open_session(self.folder, DETECTOR_FILE)
        try:
            self.threshold: float = self.folder.manifest["threshold"]
            self._generator: dict | None = self.folder.manifest["generator"]
        except KeyError as error:
            raise self.folder.damaged(MANIFEST_FILE) from error

    @property
    def generator(self) -> dict:
        """That part of the manifest."""
        if not self._generator:
            raise ModelError(
                "has a detector only; train with generator.enabled", Place(str(self.folder.path))
            )
        return self._generator

    def offsets(self, similarities: np.ndarray) -> np.ndarray:
        return self.detector.run(None, {"similarities": similarities})[0]

    def scores(self, similarities: np.ndarray) -> np.ndarray:
        """Loop scores of [stretch, 28]. The lower, the more like a loop."""
        return np.square(self.offsets(similarities)).mean(1)

    @cached_property
    def _sessions(self) -> tuple[InferenceSession, InferenceSession]:
        return open_session(self.folder, PRIOR_FILE), open_session(self.folder, DECODER_FILE)

    def sample(self, count: int, temperature: float, top_k: int, random: np.random.Generator) -> Cells:
        codes = np.zeros((count, self.generator["codes"]), np.int64)
        prior, decoder = self._sessions
        shapes = {each.name: each.shape for each in prior.get_inputs()}
        state = np.zeros([count if isinstance(size, str) else size for size in shapes["state"]], np.float32)
        for place in range(codes.shape[1]):
            known = prior_inputs(codes, np.array([place]), self.generator["blank"]) | {"state": state}
            chances, state = prior.run(None, {name: known[name] for name in shapes})
            codes[:, place] = sample_rows(chances, temperature, top_k, random)
        return self.in_some_key(join_parts(*decoder.run(None, {"codes": codes})), random)

    def in_some_key(self, grooves: Cells, random: np.random.Generator) -> Cells:
        """Each with the root of a training groove."""
        counts = np.array(self.generator["root_counts"])
        return move_roots(grooves, random.choice(len(counts), len(grooves), p=counts / counts.sum()))
