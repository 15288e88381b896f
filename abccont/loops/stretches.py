"""The 8-bar stretches of a piece, and how alike their bars are.

A bar is a grid of cells, a sixteenth note by a row. A cell is 2 where a note is struck, 1 where it is held, and
otherwise 0. A stretch lies within a run of full bars in one meter, which may be any meter.
"""

from collections.abc import Iterator
from hashlib import blake2b
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from abccont.rolls.roll import Roll, excerpt, note_steps
from abccont.score.tune import QUARTER

Cells = NDArray[np.uint8]

BARS = 8
PAIRS = np.triu_indices(BARS, 1)
HELD, STRUCK = 1, 2
MAX_STEPS = 32  # In a bar. A longer one gets longer steps.
MAX_SILENT_BARS = 1
REPEAT_TOLERANCE = 0.1  # The share of their sounding cells in which a stretch and its repeat may differ.


class Stretch(NamedTuple):
    first: int  # Its first bar, counted from 0.
    similarities: NDArray[np.float32]
    is_repeated: bool  # Whether the piece plays it twice in a row.
    identity: bytes  # Equal for stretches with the same cells.


def steady_runs(roll: Roll) -> Iterator[tuple[int, Roll]]:
    """Each run of full bars in one meter, with the index of its first. A piece may end before its last bar does."""
    lengths = np.diff(roll.edges).tolist()
    lengths[-1] = max(lengths[-1], roll.bar_pulses(roll.meters[-1]))
    kinds = [m[:2] if n == roll.bar_pulses(m) else None for m, n in zip(roll.meters, lengths, strict=True)]
    first = 0
    for kind, run in groupby(kinds):
        count = len(list(run))
        if kind:
            yield first, excerpt(roll, first, count)
        first += count


def roll_to_cells(run: Roll) -> Cells:
    """[bar, step, row] of a run, with a row for each pitch and drum that it uses. Drums are only struck."""
    steps = min(max(4 * run.meters[0].ticks // QUARTER, 1), MAX_STEPS)
    total = len(run.meters) * steps
    sounds = [track.notes["pitch"] + 128 * track.is_drum for track in run.tracks]
    used = np.unique(np.concatenate([[0], *sounds]))
    changes, struck = np.zeros((total + 2, len(used)), np.int32), np.zeros((total + 2, len(used)), bool)
    for track, sound in zip(run.tracks, sounds, strict=True):
        rows, (starts, ends) = np.searchsorted(used, sound), note_steps(run, track.notes, steps)
        struck[starts, rows] = True
        np.add.at(changes, (starts, rows), 1)
        np.add.at(changes, (starts + 1 if track.is_drum else ends, rows), -1)
    cells = (changes.cumsum(0, dtype=np.int32) > 0).astype(np.uint8) + struck
    return cells[:total].reshape(len(run.meters), steps, -1)


def bar_similarities(cells: Cells) -> NDArray[np.float32]:
    """[..., 28] from [..., 8, step, row]: 1 for two equal bars, down to 0 for the pair that differs most."""
    differences = (cells[..., PAIRS[0], :, :] != cells[..., PAIRS[1], :, :]).sum((-2, -1))
    return (1 - differences / np.maximum(differences.max(-1, keepdims=True), 1)).astype(np.float32)


def find_stretches(roll: Roll) -> list[Stretch]:
    """One from each bar, unless it is partly silent."""
    stretches = []
    for offset, run in steady_runs(roll):
        if len(run.meters) < BARS:
            continue
        cells = roll_to_cells(run)
        is_silent = cells.max((1, 2)) == 0
        changed, sounding = (
            test(cells[:-BARS], cells[BARS:]).sum((1, 2)) for test in (np.not_equal, np.logical_or)
        )
        for first in range(len(cells) - BARS + 1):
            bars = slice(first, first + BARS)
            if is_silent[bars].sum() <= MAX_SILENT_BARS:
                is_repeated = any(
                    changed[at : at + BARS].sum() <= REPEAT_TOLERANCE * sounding[at : at + BARS].sum()
                    for at in (first, first - BARS)
                    if 0 <= at <= len(changed) - BARS
                )
                identity = blake2b(cells[bars].tobytes(), digest_size=8).digest()
                stretches.append(
                    Stretch(offset + first, bar_similarities(cells[bars]), is_repeated, identity)
                )
    return stretches
