"""The scores of MIREX's Patterns for Prediction task.

Music is a set of (onset, MIDI pitch) points, and lengths play no part. Onsets are ticks after the opening's
last onset, a beat is a quarter note, and only the first ten beats are scored.
"""

from collections import Counter
from math import nan
from statistics import fmean
from typing import NamedTuple

import numpy as np

from abccont.score.passage import Passage, measure_edges, passage_to_sounds
from abccont.score.tune import QUARTER

Point = tuple[int, int]
CUTOFFS = range(2 * QUARTER, 10 * QUARTER + 1, QUARTER // 2)
PITCH_SPAN = 1024  # More than any two pitches differ by, so that a shift in time and pitch is one integer.


class Cardinality(NamedTuple):
    precision: float
    recall: float
    f1: float


def scored_points(opening: Passage, continuation: Passage) -> list[Point]:
    last_onset = max((sound.onset for sound in passage_to_sounds(opening)), default=0)
    gap = measure_edges(opening)[-1] - last_onset
    points = {(gap + sound.onset, sound.pitch.midi) for sound in passage_to_sounds(continuation)}
    return sorted(point for point in points if point[0] <= CUTOFFS[-1])


def cardinality(reference: list[Point], estimated: list[Point]) -> Cardinality:
    """From the most points that coincide under one shift. Both sides need two points or more."""
    ours, theirs = (np.array(points) @ (PITCH_SPAN, 1) for points in (reference, estimated))
    matched = int(np.unique(np.subtract.outer(ours, theirs), return_counts=True)[1].max()) - 1
    f1 = 2 * matched / (len(reference) + len(estimated) - 2)
    return Cardinality(matched / (len(estimated) - 1), matched / (len(reference) - 1), f1)


def mean_cardinality(reference: list[Point], estimated: list[Point]) -> Cardinality:
    """The mean over the cut-offs with two points on each side. Silence where the truth has notes scores 0."""
    scores = []
    for cutoff in CUTOFFS:
        ours, theirs = ([point for point in side if point[0] <= cutoff] for side in (reference, estimated))
        if min(len(ours), len(theirs)) > 1:
            scores.append(cardinality(ours, theirs))
    if not scores:
        return Cardinality(0, 0, 0) if len(reference) > 1 else Cardinality(nan, nan, nan)
    return Cardinality(*map(fmean, zip(*scores, strict=True)))


def pitch_score(reference: list[Point], estimated: list[Point], fold_octaves: bool = False) -> float:
    """The overlap of the two pitch histograms."""
    if not reference or not estimated:
        return 0.0 if reference else nan
    ours, theirs = (
        Counter(pitch % 12 if fold_octaves else pitch for _, pitch in side) for side in (reference, estimated)
    )
    return sum(min(count / len(reference), theirs[pitch] / len(estimated)) for pitch, count in ours.items())


def truth_probability(true_bits: float, foil_bits: float) -> float:
    """The probability a model gives the truth when told that it is one of the two."""
    return 0.5 if true_bits == foil_bits else float(np.exp2(-np.logaddexp2(0, true_bits - foil_bits)))
