"""Grooves: the bass and drums of 8 bars of 4/4, as [bar, sixteenth, row] cells with 9 drums and then 48 pitches.

The bass plays one note at a time, the lowest. Models see a groove *centred*: transposed so that its root, the
pitch that sounds longest, is in a fixed row. What they learn in one key then holds in all.
"""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from abccont.loops.stretches import BARS, HELD, STRUCK, Cells, steady_runs
from abccont.rolls.roll import Roll, Track, join_notes, make_notes, note_steps
from abccont.score.tune import Meter

# The General MIDI keys that count as each drum. The first is the one that is written.
DRUM_KEYS = (
    (36, 35),  # Kick.
    (38, 37, 39, 40),  # Snare.
    (42, 44),  # Closed hi-hat.
    (46,),  # Open hi-hat.
    (43, 41),  # Low tom.
    (47, 45),  # Middle tom.
    (50, 48),  # High tom.
    (49, 52, 55, 57),  # Crash.
    (51, 53, 59),  # Ride.
)
DRUMS, PITCHES, LOWEST_PITCH = len(DRUM_KEYS), 48, 24
TIMEKEEPERS, TOMS = [2, 8], [4, 5, 6]  # Rows that can stand in for each other.
MODE_STEPS = np.array([0, 1, -1, 1, -1, 0, 0, 0, 1, -1, 1, -1])  # From each degree to its other form.
ROWS = DRUMS + PITCHES
STEPS_A_BAR = 16
STEPS = BARS * STEPS_A_BAR
ROOT_ROW = 18  # Among the pitches.
BASS_PROGRAMS = range(32, 40)
BASS_BELOW = 48  # The median pitch of a track that stands in for a missing bass.
FINGERED_BASS = 33
REST, HOLD, FIRST_PITCH = 0, 1, 2  # What a bass line has on a step.
BASS_STATES = FIRST_PITCH + PITCHES


def _bass_tracks(roll: Roll) -> list[Track]:
    pitched = [track for track in roll.tracks if not track.is_drum]
    basses = [track for track in pitched if track.program in BASS_PROGRAMS]
    low = [track for track in pitched if np.median(track.notes["pitch"]) < BASS_BELOW]
    return basses or sorted(low, key=lambda track: np.median(track.notes["pitch"]))[:1]


def rhythm_section(roll: Roll) -> Roll:
    return roll._replace(tracks=(*_bass_tracks(roll), *(track for track in roll.tracks if track.is_drum)))


def _fold(rows: np.ndarray) -> np.ndarray:
    """Move pitch rows into range by octaves."""
    return np.where(rows < 0, rows % 12, np.where(rows >= PITCHES, PITCHES - 12 + rows % 12, rows))


def _run_to_cells(run: Roll) -> Cells:
    """[bar, step, row] of bass and drum tracks."""
    total = len(run.meters) * STEPS_A_BAR
    cells = np.zeros((total + 1, ROWS), np.uint8)
    drums, bass = (
        join_notes(track for track in run.tracks if track.is_drum == kind) for kind in (True, False)
    )
    hits = note_steps(run, drums, STEPS_A_BAR)[0]
    for row, keys in enumerate(DRUM_KEYS):
        cells[hits[np.isin(drums["pitch"], keys)], row] = STRUCK
    starts, ends = note_steps(run, bass, STEPS_A_BAR)
    order = np.lexsort((bass["pitch"], starts))
    lowest = order[np.diff(starts[order], prepend=-1) > 0]
    cut = np.minimum(ends[lowest], np.append(starts[lowest][1:], total + 1))
    for start, end, row in zip(
        starts[lowest], cut, DRUMS + _fold(bass["pitch"][lowest] - LOWEST_PITCH), strict=True
    ):
        cells[start:end, row], cells[start, row] = HELD, STRUCK
    return cells[:total].reshape(-1, STEPS_A_BAR, ROWS)


def has_bass_and_drums(cells: Cells) -> NDArray[np.bool_]:
    """For each bar."""
    return np.minimum(cells[..., :DRUMS].max((-2, -1)), cells[..., DRUMS:].max((-2, -1))) > 0


def find_grooves(roll: Roll, stride_bars: int) -> Iterator[Cells]:
    """Those with bass and drums in every bar, counted from each bar in which the two come together."""
    for _, run in steady_runs(rhythm_section(roll)):
        if run.meters[0][:2] in ((4, 4), (2, 2)):
            cells = _run_to_cells(run)
            for is_played, group in groupby(range(len(cells)), has_bass_and_drums(cells).__getitem__):
                for first in list(group)[: 1 - BARS : stride_bars] if is_played else ():
                    groove = cells[first : first + BARS].copy()
                    groove[0, 0] = STRUCK * (groove[0, 0] > 0)
                    yield groove


def split_parts(grooves: Cells) -> tuple[NDArray[np.bool_], NDArray[np.int64]]:
    """Drum hits [groove, step, drum], and bass lines [groove, step]."""
    cells = grooves.reshape(-1, STEPS, ROWS)
    state = cells[..., DRUMS:].max(-1)
    return cells[..., :DRUMS] > 0, np.where(
        state == STRUCK, FIRST_PITCH + cells[..., DRUMS:].argmax(-1), state
    )


def join_parts(drums: np.ndarray, bass: np.ndarray) -> Cells:
    """The way back. A hold with nothing to hold is a rest."""
    begun = np.maximum.accumulate(np.where(bass != HOLD, np.arange(STEPS), 0), axis=1)
    rows = np.take_along_axis(bass, begun, 1) - FIRST_PITCH
    state = np.where(bass == HOLD, HELD, STRUCK).astype(np.uint8)
    pitches = np.zeros((*bass.shape, PITCHES), np.uint8)
    np.put_along_axis(pitches, np.maximum(rows, 0)[..., None], (state * (rows >= 0))[..., None], -1)
    return np.concatenate([np.uint8(STRUCK) * drums, pitches], -1).reshape(-1, BARS, STEPS_A_BAR, ROWS)


def root_rows(grooves: Cells) -> NDArray[np.int64]:
    return np.count_nonzero(grooves[..., DRUMS:], axis=(1, 2)).argmax(-1)


def move_roots(grooves: Cells, rows: np.ndarray | int = ROOT_ROW) -> Cells:
    """Transpose each so that its root is in this row. The default centres them."""
    drums, bass = split_parts(grooves)
    moved = _fold(bass - FIRST_PITCH + (rows - root_rows(grooves))[:, None])
    return join_parts(drums, np.where(bass >= FIRST_PITCH, FIRST_PITCH + moved, bass))


def vary_parts(
    drums: np.ndarray, bass: np.ndarray, share: float, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """New grooves from centred ones. Each change is made to `share` of them.

    The drums go under another's bass, the cymbals change places and so do the toms, one of those falls silent,
    and the bass notes other than roots and fifths are transposed by a semitone, as from major to minor.
    """
    count = len(bass)
    remixed, swapped, thinned, moved = random.random((4, count, 1)) < share
    drums = np.where(remixed[..., None], np.roll(drums, 1, 0), drums)
    order = np.tile(np.arange(DRUMS), (count, 1))
    for rows in (TIMEKEEPERS, TOMS):
        order[:, rows] = np.where(swapped, random.permuted(order[:, rows], axis=1), rows)
    silent = thinned & (np.arange(DRUMS) == random.integers(TIMEKEEPERS[0], DRUMS, (count, 1)))
    drums = np.take_along_axis(drums, order[:, None], 2) & ~silent[:, None]
    degrees = (bass - FIRST_PITCH - ROOT_ROW) % 12
    changes = np.take_along_axis(MODE_STEPS * (random.random((count, 12)) < 0.3), degrees, 1)
    return drums, np.where(
        moved & (bass >= FIRST_PITCH), FIRST_PITCH + _fold(bass - FIRST_PITCH + changes), bass
    )


def groove_to_roll(groove: Cells, tempo: float, title: str) -> Roll:
    (drums,), (bass,) = split_parts(groove)
    changes = np.flatnonzero(bass != HOLD)
    is_note = bass[changes] != REST
    starts, ends = changes[is_note], np.append(changes[1:], STEPS)[is_note]
    hits, rows = np.nonzero(drums)
    tracks = (
        Track(
            make_notes(starts, ends, bass[starts] - FIRST_PITCH + LOWEST_PITCH), FINGERED_BASS, name="Bass"
        ),
        Track(make_notes(hits, hits + 1, [DRUM_KEYS[row][0] for row in rows]), is_drum=True, name="Drums"),
    )
    edges = tuple(range(0, STEPS + 1, STEPS_A_BAR))
    return Roll(tracks, STEPS_A_BAR // 4, edges, (Meter(4, 4),) * BARS, ((0, tempo),), None, title, True)
