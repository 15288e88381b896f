"""Notes as they sound, with ties joined, and the way back to written chords and ties."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from abccont.score.pitch import Pitch
from abccont.score.tune import Note


class Sound(NamedTuple):
    onset: int
    pitch: Pitch
    ticks: int


def notes_to_sounds(notes: Iterable[Note], onset: int = 0) -> list[Sound]:
    """One sound for each struck pitch, in order of onset."""
    sounds: list[Sound] = []
    held: dict[Pitch, int] = {}
    for note in notes:
        holding = {}
        for pitch in note.pitches:
            index = held.pop(pitch, len(sounds))
            if index == len(sounds):
                sounds.append(Sound(onset, pitch, note.ticks))
            else:
                sounds[index] = Sound(sounds[index].onset, pitch, sounds[index].ticks + note.ticks)
            if pitch in note.ties:
                holding[pitch] = index
        held = holding
        onset += note.ticks
    return sounds


def sounds_to_bars(sounds: Iterable[Sound], edges: Sequence[int]) -> list[tuple[Note, ...]]:
    """Write sounds as one voice, with a bar between each two edges.

    Sounds that overlap become chords, highest pitch first, tied pitch by pitch. A pitch that is struck again
    while it sounds starts anew, and whatever lies outside the edges is cut off.
    """
    inside = [
        (max(onset, edges[0]), min(onset + ticks, edges[-1]), pitch)
        for onset, pitch, ticks in sounds
        if ticks > 0 and onset < edges[-1] and onset + ticks > edges[0]
    ]
    starting: dict[int, list[tuple[int, Pitch]]] = {}
    for start, end, pitch in sorted(inside):
        starting.setdefault(start, []).append((end, pitch))
    times = sorted({*edges, *starting, *(end for _, end, _ in inside)})
    bars: list[list[Note]] = [[] for _ in edges[1:]]
    sounding: dict[int, tuple[int, Pitch]] = {}
    for start, stop in pairwise(times):
        sounding = {midi: sound for midi, sound in sounding.items() if sound[0] > start}
        sounding.update((pitch.midi, (end, pitch)) for end, pitch in starting.get(start, ()))
        struck_next = {pitch.midi for _, pitch in starting.get(stop, ())}
        chord = sorted(sounding.items(), reverse=True)
        ties = tuple(pitch for midi, (end, pitch) in chord if end > stop and midi not in struck_next)
        note = Note(tuple(pitch for _, (_, pitch) in chord), stop - start, ties)
        bars[bisect_left(edges, stop) - 1].append(note)
    return [tuple(bar) for bar in bars]
