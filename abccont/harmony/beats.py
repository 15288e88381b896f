"""A passage beat by beat, and the chord symbols on it. Chords are chosen and compared once a felt beat.

Symbols are taken to name the passage's own pitches, and times are ticks from its start.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, count
from typing import NamedTuple

from abccont.errors import OpeningError
from abccont.harmony.chords import NO_CHORD, Chord, parse_chord
from abccont.notation.bar_writer import beat_edges
from abccont.notation.limits import check_limit
from abccont.score.passage import Passage, measure_edges
from abccont.score.tune import WHOLE, Marks, Meter, Note

MAX_BEATS = 20_000
FINEST_CHORD = WHOLE // 16
OFF_BEAT = -1


class Beat(NamedTuple):
    measure: int
    time: int
    ticks: int
    place: int  # In its bar, from 0. OFF_BEAT for what is left of a beat at the start of a pickup.
    of: int  # Beats in a bar.

    @property
    def is_strong(self) -> bool:
        """The start of a bar, or the middle of one that divides in halves."""
        return self.place == 0 or 2 * self.place == self.of


def passage_to_beats(passage: Passage) -> list[Beat]:
    """A measure that is too long for its meter goes on into further bars."""
    total = sum(m.ticks * (len(beat_edges(m.meter)) - 1) // m.meter.ticks for m in passage)
    check_limit(total, MAX_BEATS, "beats to find chords for", "split the tune")
    beats = []
    for index, (measure, begin) in enumerate(zip(passage, measure_edges(passage), strict=False)):
        edges, onset = beat_edges(measure.meter), 0
        while onset < measure.ticks:
            position = (measure.start + onset) % edges[-1]
            place = bisect_right(edges, position) - 1
            ticks = min(edges[place + 1] - position, measure.ticks - onset)
            place = place if edges[place] == position else OFF_BEAT
            beats.append(Beat(index, begin + onset, ticks, place, len(edges) - 1))
            onset += ticks
    return beats


def timed_notes(passage: Passage, voice: int) -> Iterator[tuple[int, Note]]:
    time = 0
    for measure in passage:
        for note in measure.voices[voice]:
            yield time, note
            time += note.ticks


def notes_at(passage: Passage, voice: int, times: Iterable[int]) -> list[Note]:
    """The note that a voice sounds at each time."""
    onsets, notes = zip(*timed_notes(passage, voice), strict=True)
    return [notes[bisect_right(onsets, time) - 1] for time in times]


def names_chord(symbol: str) -> bool:
    """Whether text in a symbol's place is a chord, or "N.C." for none."""
    return bool(parse_chord(symbol) or NO_CHORD.fullmatch(symbol))


def read_symbols(passage: Passage, voice: int = 0) -> dict[int, str]:
    """The symbols by their time. Of several on one note, the first counts."""
    return {
        time: symbol
        for time, note in timed_notes(passage, voice)
        if note.marks and (symbol := next(filter(names_chord, note.marks.chord_symbols), None))
    }


def chord_voice(passage: Passage) -> int:
    """The first voice with symbols, or else the first voice."""
    return next((voice for voice in range(len(passage[0].voices)) if read_symbols(passage, voice)), 0)


def chords_at(symbols: Mapping[int, str], times: Iterable[int]) -> list[Chord | None]:
    """The chord in force at each time."""
    onsets = sorted(symbols)
    chords = [None, *(parse_chord(symbols[onset]) for onset in onsets)]
    return [chords[bisect_right(onsets, time)] for time in times]


def write_symbols(passage: Passage, symbols: Mapping[int, str], voice: int = 0) -> Passage:
    """The passage with these symbols for its own. One that falls within a note moves to the bar's next."""
    waiting = sorted(symbols, reverse=True)
    measures = []
    for measure, begin in zip(passage, measure_edges(passage), strict=False):
        notes = [*measure.voices[voice]]
        onsets = accumulate((note.ticks for note in notes), initial=begin)
        for index, (note, onset) in enumerate(zip(notes, onsets, strict=False)):
            reach = onset + (note.ticks if index == len(notes) - 1 else 1)
            marks = note.marks or Marks()
            own = [text for text in marks.chord_symbols if not names_chord(text)]
            while waiting and waiting[-1] < reach:
                own.append(symbols[waiting.pop()])
            marks = marks._replace(chord_symbols=tuple(own))
            notes[index] = note._replace(marks=marks if any(marks) else None)
        voices = (*measure.voices[:voice], tuple(notes), *measure.voices[voice + 1 :])
        measures.append(measure._replace(voices=voices))
    return tuple(measures)


def share_beats(beats: int, chords: int) -> list[int]:
    """The beat on which each chord starts. Where they cannot share the beats evenly, the first get more."""
    return [-(-index * beats // chords) for index in range(chords)]


def share_bar(meter: Meter, chords: int) -> list[int]:
    """When each of a bar's chords starts."""
    edges = beat_edges(meter)
    if chords < len(edges):
        return [edges[beat] for beat in share_beats(len(edges) - 1, chords)]
    if meter.ticks % (chords * FINEST_CHORD):
        raise OpeningError(
            f"a bar of {meter.beats}/{meter.beat_unit} cannot hold {chords} chords; give fewer"
        )
    return [index * meter.ticks // chords for index in range(chords)]


def time_progression(passage: Passage, bars: Sequence[Sequence[str]]) -> dict[int, str]:
    """The symbols of `bars` by their time, from the passage's first full bar and round again as needed."""
    symbols: dict[int, str] = {}
    numbers, edges = count(), measure_edges(passage)
    for measure, begin in zip(passage, edges, strict=False):
        if not measure.start:
            bar = bars[next(numbers) % len(bars)]
            for index, onset in enumerate(share_bar(measure.meter, len(bar))):
                if (not index or bar[index] != bar[index - 1]) and begin + onset < edges[-1]:
                    symbols[begin + onset] = bar[index]
    return symbols


def strong_beat_fits(passage: Passage, symbols: Mapping[int, str]) -> list[bool]:
    """For each strong beat with a chord and a note, whether the top of the first voice is a tone of the chord."""
    times = [beat.time for beat in passage_to_beats(passage) if beat.is_strong]
    return [
        max(pitch.midi for pitch in note.pitches) % 12 in chord.pitch_classes
        for note, chord in zip(notes_at(passage, 0, times), chords_at(symbols, times), strict=True)
        if chord and note.pitches
    ]


def chord_tone_share(passages: Iterable[Passage]) -> float:
    """The share of all their strong beats on which the melody has a tone of the written chord."""
    fits = [fit for each in passages for fit in strong_beat_fits(each, read_symbols(each, chord_voice(each)))]
    return sum(fits) / max(len(fits), 1)
