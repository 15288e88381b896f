"""What the network is told of a mixture: traits of each note, and how it stands to the notes around it.

Notes are in order of onset and then pitch, and each sees `REACH` others on either side. They are laid out in
blocks of `REACH`, so a note's neighbours all lie in its own block or the two beside it. Where the blocks start
changes no result. Times are rounded to `STEPS` a quarter note here only; the output keeps the exact ones.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from abccont.rolls.roll import NOTE, Notes, Roll

Ints = NDArray[np.integer]

STEPS = 24
LONGEST = 64 * STEPS
REACH = 48
SLACK = 3  # Steps by which times may differ and still count as together.
FAR = 127  # An interval to a note that is not there.

LENGTH_EDGES = np.array([3, 5, 7, 10, 14, 20, 28, 40, 56, 80, 112, 200])
INTERVAL_EDGES = np.array([1, 2, 3, 5, 6, 7, 8, 10, 12, 13, 17, 20, 24, 25, 32, FAR])
# The kind of each interval from -127 to 127 semitones, and of each silence between two notes.
LEAP_EDGES = [-18, -12, -11, -7, -6, -4, -2, 0, 1, 3, 5, 7, 8, 12, 13, 19]
LEAP_KINDS = np.digitize(np.arange(-FAR, FAR + 1), LEAP_EDGES).astype(np.int16)
GAP_EDGES = (-SLACK, SLACK, STEPS // 2 + 1, 2 * STEPS)
TIMING_KINDS = 2 * (len(GAP_EDGES) + 2) + 1
UNSEEN, ITSELF, OTHERS = range(3)  # The first relations.
RELATIONS = OTHERS + (len(LEAP_EDGES) + 1) * TIMING_KINDS * 2
TRAITS, TRAIT_VALUES = 16, 32


class Mixture(NamedTuple):
    """Notes without their instruments. Times are in steps."""

    onsets: Ints
    lengths: Ints
    pitches: Ints
    places: Ints  # From the start of the bar.

    def take(self, notes: slice | NDArray[np.integer] | NDArray[np.bool_]) -> "Mixture":
        return Mixture(*(column[notes] for column in self))


def pitched_notes(roll: Roll) -> tuple[Notes, Ints]:
    """All notes but the drums' in order, and the index of the track of each."""
    pitched = [(index, track.notes) for index, track in enumerate(roll.tracks) if not track.is_drum]
    notes = np.concatenate([np.empty(0, NOTE), *(notes for _, notes in pitched)])
    tracks = np.repeat([index for index, _ in pitched], [len(notes) for _, notes in pitched]).astype(int)
    order = np.lexsort((notes["pitch"], _steps(roll, notes["start"])))
    return notes[order], tracks[order]


def notes_to_mixture(roll: Roll, notes: Notes) -> Mixture:
    onsets, origins = _steps(roll, notes["start"]), np.array(roll.edges[:-1])
    # A pickup lies at the end of its bar.
    origins[0] = min(0, roll.edges[1] - roll.bar_pulses(roll.meters[0]))
    origins = _steps(roll, origins)
    places = onsets - origins[np.searchsorted(origins, onsets + 1, "right") - 1]
    lengths = np.clip(_steps(roll, notes["end"]) - onsets, 1, LONGEST)
    return Mixture(onsets, lengths, notes["pitch"].astype(int), places.clip(0))


def _steps(roll: Roll, pulses: Ints) -> Ints:
    return np.rint(pulses * (STEPS / roll.quarter)).astype(int)


def in_blocks(values: np.ndarray, blocks: int = 0) -> np.ndarray:
    """[note, ...] as [block, note, ...], filled up with zeros."""
    filled = np.zeros(((blocks or -(-len(values) // REACH)) * REACH, *values.shape[1:]), values.dtype)
    filled[: len(values)] = values
    return filled.reshape(-1, REACH, *values.shape[1:])


def with_neighbours(values: Ints, blocks: int = 0) -> tuple[Ints, Ints]:
    """Each note's value as [block, note, 1], and those around it as [block, 1, neighbour]."""
    own = in_blocks(values.astype(np.int32), blocks)
    return own[..., None], sliding_window_view(np.pad(own.ravel(), REACH), 3 * REACH)[::REACH, None]


def describe(mixture: Mixture, blocks: int = 0) -> tuple[Ints, Ints]:
    """The traits as [block, note, trait], and the relations as [block, note, neighbour]."""
    (onset, onsets), (length, lengths), (pitch, pitches), (place, places) = (
        with_neighbours(column, blocks) for column in mixture
    )
    distance = np.abs(np.arange(3 * REACH) - REACH - np.arange(REACH)[:, None])
    near = (length > 0) & (lengths > 0) & (distance <= REACH) & (distance > 0)
    leap, delay = pitches - pitch, onsets - onset
    later, together = delay > 0, near & (np.abs(delay) < SLACK)
    gap = np.where(later, delay - length, -delay - lengths)
    as_long = 8 * np.abs(lengths - length) <= length + 8

    silence = sum((gap >= edge).astype(np.int16) for edge in GAP_EDGES)
    timing = np.where(together, 0, 1 + later + 2 * np.where(places == place, len(GAP_EDGES) + 1, silence))
    kinds = OTHERS + as_long + 2 * (timing + TIMING_KINDS * LEAP_KINDS[leap + FAR])
    relations = np.where(near, kinds, np.where(distance, UNSEEN, ITSELF))

    def least(where: NDArray[np.bool_]) -> Ints:
        return np.digitize(np.where(where, size, FAR).min(-1), INTERVAL_EDGES)

    size, above, below = np.abs(leap), leap > 0, leap < 0
    sounding = together | (near & ~later & (gap < -SLACK))
    adjoining = near & ~together & (gap >= -SLACK) & (gap <= STEPS // 2)
    chord = together & as_long
    traits = [
        (pitch[..., 0].clip(24, 101) - 24) // 3,
        (pitch[..., 0].clip(20, 99) - 20) // 8,
        np.digitize(length[..., 0], LENGTH_EDGES),
        (place[..., 0] + 1) % STEPS // 3 + 8 * (place[..., 0] < STEPS),
        *((group & side).sum(-1).clip(max=5) for group in (sounding, chord) for side in (above, below)),
        least(sounding & above),
        least(sounding & below),
        least(chord),
        least(adjoining & later),
        least(adjoining & ~later),
        (near * leap).max(-1).clip(max=48) // 4,
        (near * -leap).max(-1).clip(max=48) // 4,
        8 * (near & below).sum(-1) // (near.sum(-1) + 1),
    ]
    return np.stack(traits, -1) + TRAIT_VALUES * np.arange(TRAITS), relations.astype(np.int64)
