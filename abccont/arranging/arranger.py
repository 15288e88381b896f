"""The trained networks on ONNX Runtime, and the sampling of an instrument for each note."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from abccont.arranging.diffusion import Floats, sample
from abccont.arranging.features import REACH, Mixture, describe
from abccont.model.companion import open_companion
from abccont.model.folder import MANIFEST_FILE
from abccont.model.onnx_runtime import open_session
from abccont.progress import track

READER_FILE, DENOISER_FILE = "reader.onnx", "denoiser.onnx"
CHUNK_BLOCKS = 64
DDIM_STEPS = 12
TEMPERATURE = 0.7  # The size of the starting noise.
BARRED = -1e3


class Analysis(NamedTuple):
    """What the reader makes of a mixture, in blocks; see features.py."""

    count: int  # type: ignore[assignment]
    prior: Floats
    context: Floats
    kin: Floats

    def by_note(self, values: Floats) -> Floats:
        return values.reshape(-1, values.shape[-1])[: self.count]


class Arranger:
    def __init__(self, model: str | Path | None = None) -> None:
        self.folder = open_companion("arranger", model)
        self.reader, self.denoiser = (
            open_session(self.folder, name) for name in (READER_FILE, DENOISER_FILE)
        )
        if not isinstance(layers := self.folder.manifest.get("layers"), int):
            raise self.folder.damaged(MANIFEST_FILE)
        self.margin = layers + 2  # Blocks that can affect a note: one for each layer, the traits and kinship.

    def analyse(self, mixture: Mixture, chunk: int = CHUNK_BLOCKS) -> Analysis:
        """A long piece is read in chunks with margins, which saves memory and changes no result."""
        parts = []
        starts = range(0, -(-len(mixture.pitches) // REACH), chunk)
        for start in track(starts, "Reading the notes", len(starts)) if len(starts) > 4 else starts:
            first = max(start - self.margin, 0)
            traits, relations = describe(
                mixture.take(slice(first * REACH, (start + chunk + self.margin) * REACH))
            )
            read = self.reader.run(None, {"traits": traits[None], "relations": relations[None]})
            prior, context, kinship = (each[0, start - first :][:chunk] for each in read)
            parts.append((prior, context, (1 + np.tanh(kinship / 2)) / 2))
        return Analysis(len(mixture.pitches), *map(np.concatenate, zip(*parts, strict=True)))

    def sample(self, analysis: Analysis, allowed: NDArray[np.bool_], chance: np.random.Generator) -> Floats:
        """How far each note belongs to each instrument, of those `allowed` as [note, instrument]."""
        barred = np.zeros_like(analysis.prior)
        analysis.by_note(barred)[~allowed] = BARRED
        fixed = {"prior": analysis.prior + barred, "context": analysis.context, "kin": analysis.kin}

        def denoise(noisy: Floats, signal: float) -> Floats:
            inputs = fixed | {"noisy": noisy, "signal": np.array(signal, np.float32)}
            return self.denoiser.run(None, {name: value[None] for name, value in inputs.items()})[0][0]

        noise = TEMPERATURE * chance.standard_normal(barred.shape, np.float32)
        return analysis.by_note(sample(denoise, noise, DDIM_STEPS))
