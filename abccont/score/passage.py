"""Music as the models and metrics see it: one pass through the bars, all voices together, at sounding pitch.

A section is played once, with its last ending. Overlays are left out. A pickup, or the second half of a split
bar, is a measure that starts part of the way through a bar, and it does not count as a bar of its own.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from abccont.score.pitch import (
    Interval,
    Key,
    pitch_to_midi,
    semitones_to_interval,
    transpose_key,
    transpose_pitch,
)
from abccont.score.sounds import Sound, notes_to_sounds, sounds_to_bars
from abccont.score.tune import Bar, Meter, Note, Tune, Voice


class Measure(NamedTuple):
    """One written bar across all voices. Every voice fills exactly `ticks`."""

    voices: tuple[tuple[Note, ...], ...]
    meter: Meter
    ticks: int
    start: int = 0  # Ticks of the bar that lie before it.
    key: Key = Key()
    opens_section: bool = False
    is_faulty: bool = False  # It was written too long or too short, or its voices disagreed.


Passage = tuple[Measure, ...]


def count_bars(passage: Sequence[Measure]) -> int:
    return sum(not measure.start for measure in passage)


def first_bars(passage: Passage, count: int) -> Passage:
    """The first bars with their pickup, but without the pickup to what follows."""
    starts = [index for index, measure in enumerate(passage) if not measure.start]
    if len(starts) < count:
        return passage
    end = starts[count - 1] + 1
    while end < len(passage) and passage[end].start and not passage[end].opens_section:
        end += 1
    return passage[:end]


def last_bars(passage: Passage, count: int) -> Passage:
    """The last bars, with their pickup if they start a section."""
    starts = [index for index, measure in enumerate(passage) if not measure.start]
    if len(starts) < count:
        return passage
    begin = starts[-count]
    has_pickup = begin > 0 and passage[begin - 1].start and passage[begin - 1].opens_section
    return passage[begin - 1 if has_pickup else begin :]


def untied(measure: Measure) -> Measure:
    """With nothing tied over its end."""
    voices = tuple((*notes[:-1], notes[-1]._replace(ties=())) for notes in measure.voices)
    return measure._replace(voices=voices)


def one_pass(bars: Sequence[Bar]) -> list[int]:
    """Indices of the bars that are left when every ending but the last of its group is skipped."""
    kept: list[int] = []
    for index, bar in enumerate(bars):
        earlier = bars[index - 1].ending if index else ()
        if bar.ending and earlier and bar.ending != earlier and min(bar.ending) > 1:
            while kept and bars[kept[-1]].ending == earlier:
                kept.pop()
        kept.append(index)
    return kept


def clef_interval(bar: Bar) -> Interval:
    """From the pitches written in a bar to those that sound."""
    return semitones_to_interval(bar.clef.shift, bar.key.fifths)


def transpose_notes(notes: tuple[Note, ...], interval: Interval) -> tuple[Note, ...]:
    """Move the pitches, and leave the marks as they are."""
    if not any(interval):
        return notes
    return tuple(
        Note(
            tuple([transpose_pitch(pitch, interval) for pitch in note.pitches]),
            note.ticks,
            note.ties and tuple([transpose_pitch(pitch, interval) for pitch in note.ties]),
            note.marks,
        )
        for note in notes
    )


def transpose_passage(passage: Passage, interval: Interval) -> Passage:
    return tuple(
        measure._replace(
            voices=tuple(transpose_notes(notes, interval) for notes in measure.voices),
            key=transpose_key(measure.key, interval),
        )
        for measure in passage
    )


def voice_to_passage(voice: Voice) -> Passage:
    """One voice alone, a measure for each index of `one_pass`. Bars in free time count as faulty 4/4."""
    bars = [voice.bars[index] for index in one_pass(voice.bars)]
    lengths = [bar.ticks for bar in bars]
    ends_section = [bar.closes_repeat or bar.line in ("||", "|]") for bar in bars]
    measures: list[Measure] = []
    filled = 0  # Of a bar that the previous measure left unfinished.
    for index, (bar, ticks) in enumerate(zip(bars, lengths, strict=True)):
        meter = bar.meter or Meter(4, 4)
        opens = not index or ends_section[index - 1] or bar.opens_repeat or bool(bar.part)
        is_last = index == len(bars) - 1
        start = 0
        if filled and filled + ticks == meter.ticks:
            start = filled
            measures[-1] = measures[-1]._replace(is_faulty=bar.meter is None)
        elif ticks < meter.ticks and opens and bar.line and not (bar.closes_repeat and index):
            start = meter.ticks - ticks
        # In "A|:" and "A||" the section starts with the pickup, not after it.
        if measures and measures[-1].start and measures[-1].opens_section and not start:
            opens = False
        filled = ticks if not start and ticks < meter.ticks else 0
        may_be_short = ends_section[index] or is_last or bars[index + 1].opens_repeat
        is_faulty = bar.meter is None or ticks > meter.ticks or (bool(filled) and not may_be_short)
        notes, key = bar.notes, bar.key
        if bar.clef.shift:
            interval = clef_interval(bar)
            notes, key = transpose_notes(notes, interval), transpose_key(key, interval)
        measures.append(Measure((notes,), meter, ticks, start, key, opens, is_faulty))
    return tuple(measures)


def tune_to_passage(tune: Tune) -> Passage:
    """All voices in the bars of the first. One that does not fit is cut or filled with rests."""
    lead, *others = (voice_to_passage(voice) for voice in tune.voices)
    for other in others:
        lead = _add_voice(lead, other)
    return lead


def _add_voice(lead: Passage, other: Passage) -> Passage:
    lengths = [measure.ticks for measure in other]
    bars = [measure.voices[0] for measure in other]
    edges = measure_edges(lead)
    if len(other) != len(lead) and sum(lengths) == edges[-1]:  # The same music, with bars split elsewhere.
        lengths, bars = [measure.ticks for measure in lead], sounds_to_bars(passage_to_sounds(other), edges)
    joined = []
    for index, measure in enumerate(lead):
        fits = index < len(bars) and lengths[index] == measure.ticks
        notes = bars[index] if index < len(bars) else ()
        if not fits:
            notes = sounds_to_bars(notes_to_sounds(notes), (0, measure.ticks))[0]
        joined.append(
            measure._replace(voices=(*measure.voices, notes), is_faulty=measure.is_faulty or not fits)
        )
    return tuple(joined)


def measure_edges(passage: Passage) -> list[int]:
    """When each measure starts, and then when the last one ends."""
    return list(accumulate((measure.ticks for measure in passage), initial=0))


def voice_notes(passage: Passage, voice: int) -> list[Note]:
    return [note for measure in passage for note in measure.voices[voice]]


def pitch_total(passage: Passage) -> tuple[int, int]:
    """The sum of the MIDI pitches of all notes, and how many there are."""
    pitches = [p for measure in passage for notes in measure.voices for note in notes for p in note.pitches]
    return sum(map(pitch_to_midi, pitches)), len(pitches)


def passage_to_sounds(passage: Passage) -> list[Sound]:
    """The sounds of all voices in order of onset, timed from the passage's start."""
    voices = range(len(passage[0].voices)) if passage else ()
    return sorted(sound for voice in voices for sound in notes_to_sounds(voice_notes(passage, voice)))


def merge_voices(passage: Passage) -> Passage:
    """All voices as one voice of chords."""
    bars = sounds_to_bars(passage_to_sounds(passage), measure_edges(passage))
    return tuple(measure._replace(voices=(notes,)) for measure, notes in zip(passage, bars, strict=True))


def is_melody(passage: Passage) -> bool:
    """Whether it is a single line, allowing a double stop on up to one note in five."""
    if len(passage[0].voices) > 1:
        return False
    sizes = [len(note.pitches) for note in voice_notes(passage, 0) if note.pitches]
    return 5 * sum(size > 1 for size in sizes) <= len(sizes)


def passage_to_tune(passage: Passage, title: str = "") -> Tune:
    """A tune with these bars and no repeats."""
    lines = ["||" if after.opens_section or after.start else "|" for after in passage[1:]] + ["|]"]
    count = len(passage[0].voices)
    voices = (
        Voice(
            tuple(
                Bar(measure.voices[voice], measure.meter, measure.key, line=line)
                for measure, line in zip(passage, lines, strict=True)
            ),
            str(voice + 1) if count > 1 else "",
        )
        for voice in range(count)
    )
    return Tune(tuple(voices), title)
