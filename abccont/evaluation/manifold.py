"""Precision, recall, density and coverage, on what untrained convolutional networks make of piano rolls.

Precision is the share of generated samples inside some real sample's ball, which reaches to its fifth nearest
real neighbour, and density counts those balls. Coverage is the share of real balls with a generated sample in
them, and recall the share of real samples inside a generated one's ball.
"""

from collections.abc import Sequence
from math import ceil

import numpy as np
from scipy.spatial.distance import cdist

from abccont.score.passage import Passage, passage_to_sounds

NEIGHBOURS = 5
NETWORKS = 10
MAX_GROUP = 500  # Samples compared at once, which keeps the time linear.
BARS, STEPS_PER_BAR, PITCHES, LOWEST_PITCH = 8, 24, 88, 21
LAYERS = ((8, 32), (2, 64), (1 / 2, 128))  # Outputs to a bar, and channels.
NAMES = ("precision", "recall", "density", "coverage")


def piano_roll(bars: Passage, shift: int) -> np.ndarray:
    """(steps, pitches): 2 where a pitch is struck and 1 where it is held, `shift` semitones up."""
    roll = np.zeros((BARS * STEPS_PER_BAR, PITCHES), np.uint8)
    step_ticks = bars[0].meter.ticks / STEPS_PER_BAR if bars else 1
    for onset, pitch, ticks in passage_to_sounds(bars):
        row = min(max(pitch.midi + shift - LOWEST_PITCH, 0), PITCHES - 1)
        start = round(onset / step_ticks)
        roll[start : round((onset + ticks) / step_ticks), row] = 1
        roll[start : start + 1, row] = 2
    return roll


def embed(rolls: np.ndarray, seed: int) -> np.ndarray:
    """(samples, 128) from the random network of this seed: strided convolutions in time, then the mean."""
    random = np.random.default_rng(seed)
    signal = rolls.astype(np.float32)
    for outputs, channels in LAYERS:
        signal = signal.reshape(len(rolls) * int(outputs * BARS), -1)
        weights = random.standard_normal((signal.shape[1], channels), np.float32)
        signal = np.maximum(signal @ weights, 0) * np.float32(2 / len(weights)) ** 0.5
    return signal.reshape(len(rolls), -1, signal.shape[-1]).mean(axis=1)


def embed_in_place(rolls: np.ndarray, seed: int) -> np.ndarray:
    """(samples, 128) from a random network of the shape that Han and others (2022) use for loops.

    It takes no mean over time, and so keeps where each thing happens.
    """
    random = np.random.default_rng(seed)
    signal = (rolls > 0).astype(np.float32)
    for stride in (2, 4):
        padded = np.pad(signal, ((0, 0), (1, 1), (0, 0)))
        seen = np.concatenate([padded[:, tap : tap + signal.shape[1] : stride] for tap in range(3)], -1)
        signal = seen @ random.uniform(-1, 1, (seen.shape[-1], 8)).astype(np.float32)
        signal = np.maximum(signal, 0.2 * signal)
    signal = signal.reshape(len(signal), -1)
    return signal @ random.uniform(-1, 1, (signal.shape[1], 128))


def compare_samples(real: np.ndarray, generated: np.ndarray) -> dict[str, np.ndarray]:
    """Each measure sample by sample: precision and density for the generated, the others for the real."""
    real_radii, generated_radii = (np.sort(cdist(side, side))[:, NEIGHBOURS] for side in (real, generated))
    distances = cdist(real, generated)
    inside = distances < real_radii[:, None]
    return {
        "precision": inside.any(axis=0),
        "recall": (distances < generated_radii).any(axis=1),
        "density": inside.sum(axis=0) / NEIGHBOURS,
        "coverage": inside.any(axis=1),
    }


def manifold_scores(
    real: np.ndarray, generated: np.ndarray, is_written: Sequence[bool]
) -> dict[str, np.ndarray]:
    """Each measure for each tune, from rolls in the same order. NaN if the tunes are too few.

    Continuations are compared with the real ones of other openings, so the real music needs no special case.
    """
    groups = np.array_split(np.arange(len(real)), max(2, ceil(len(real) / MAX_GROUP)))
    if len(groups[-1]) <= NEIGHBOURS:
        return {name: np.full(len(real), np.nan) for name in NAMES}
    scores = {name: np.zeros(len(real)) for name in NAMES}
    for ours, theirs in zip(groups, groups[1:] + groups[:1], strict=True):
        written = theirs[np.asarray(is_written)[theirs]]  # An empty roll lies near everything.
        if len(written) <= NEIGHBOURS:
            continue
        for seed in range(NETWORKS):
            found = compare_samples(embed(real[ours], seed), embed(generated[written], seed))
            for name, values in found.items():
                scores[name][written if name in ("precision", "density") else ours] += values / NETWORKS
    return scores
