"""A piece as timed notes in tracks.

Times are integer pulses from the start, `Roll.quarter` to a quarter note. A MIDI file keeps its own pulses, so
nothing is rounded. A track's notes are an array of `NOTE`, in order of start and then pitch.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from abccont.errors import NotationError
from abccont.notation.limits import check_limit
from abccont.score.pitch import Key
from abccont.score.tune import QUARTER, Meter

NOTE = np.dtype([("start", np.int64), ("end", np.int64), ("pitch", np.int16), ("velocity", np.int16)])
Notes = NDArray[np.void]

DEFAULT_TEMPO = 120.0
DEFAULT_VELOCITY = 90
MAX_NOTES = 500_000


class Track(NamedTuple):
    notes: Notes
    program: int = 0  # General MIDI, from 0.
    is_drum: bool = False
    name: str = ""


class Roll(NamedTuple):
    tracks: tuple[Track, ...]
    quarter: int
    edges: tuple[int, ...]  # Where each bar starts, and where the last ends. A pickup is a short bar.
    meters: tuple[Meter, ...]  # One for each bar.
    tempos: tuple[tuple[int, float], ...] = ((0, DEFAULT_TEMPO),)  # (time, quarter notes a minute), from 0.
    key: Key | None = None  # The first that the file states.
    title: str = ""
    is_notated: bool = False  # Its times come from a score, and so can be written in one as they are.

    def bar_pulses(self, meter: Meter) -> int:
        return max(1, round(meter.ticks * self.quarter / QUARTER))

    def tempo_at(self, time: int) -> float:
        return [tempo for start, tempo in self.tempos if start <= time][-1]


def make_notes(start: Iterable, end: Iterable, pitch: Iterable, velocity: object = DEFAULT_VELOCITY) -> Notes:
    """Notes from their columns, put in order."""
    notes = np.empty(len(starts := np.asarray(start)), NOTE)
    notes["start"], notes["end"], notes["pitch"], notes["velocity"] = starts, end, pitch, velocity
    return notes[np.lexsort((notes["end"], notes["pitch"], notes["start"]))]


def join_notes(tracks: Iterable[Track]) -> Notes:
    """The notes of several tracks, in order."""
    notes = np.concatenate([np.empty(0, NOTE), *(track.notes for track in tracks)])
    return make_notes(notes["start"], notes["end"], notes["pitch"], notes["velocity"])


def note_steps(roll: Roll, notes: Notes, steps_per_bar: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The first step of each note and the one after its last, with every bar cut into equal steps.

    A note lasts at least a step. A pickup takes the last steps of its bar, and any other short bar the first.
    """
    edges = np.array(roll.edges)
    lengths = np.maximum([roll.bar_pulses(meter) for meter in roll.meters], np.diff(edges))
    origins = edges[:-1].copy()
    origins[0] = edges[1] - lengths[0]

    def steps(times: np.ndarray, side: str) -> np.ndarray:
        bars = np.clip(np.searchsorted(edges, times, side) - 1, 0, len(lengths) - 1)  # type: ignore[call-overload]
        return np.floor((bars + (times - origins[bars]) / lengths[bars]) * steps_per_bar + 0.5).astype(
            np.int64
        )

    starts = steps(notes["start"], "right")
    return starts, np.maximum(steps(notes["end"], "left"), starts + 1)


def excerpt(roll: Roll, first: int, count: int) -> Roll:
    """Some bars, counted from 0, as a roll of their own. It has the notes struck in them, cut at their end.

    A note that is struck up to a 32nd note early belongs to the bar that it leads to.
    """
    begin, end, early = (
        roll.edges[first],
        roll.edges[first + count],
        0 if roll.is_notated else roll.quarter // 8,
    )
    tracks = []
    for track in roll.tracks:
        notes = track.notes[
            slice(*np.searchsorted(track.notes["start"], (begin - early, end - early)))
        ].copy()
        notes["start"] = np.maximum(notes["start"] - begin, 0)
        notes["end"] = np.clip(notes["end"] - begin, notes["start"] + 1, end - begin)
        if len(notes):
            tracks.append(track._replace(notes=notes))
    changes = ((time - begin, tempo) for time, tempo in roll.tempos if begin < time < end)
    return roll._replace(
        tracks=tuple(tracks),
        edges=tuple(edge - begin for edge in roll.edges[first : first + count + 1]),
        meters=roll.meters[first : first + count],
        tempos=((0, roll.tempo_at(begin)), *changes),
    )


def check_notes(count: int) -> None:
    if not count:
        raise NotationError("has no notes; choose a file with music in it")
    check_limit(count, MAX_NOTES, "notes", "split it into shorter pieces")
