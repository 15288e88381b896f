"""Some bars of a tune as a tune of their own, under the same title, tempo, voices and instruments."""

from collections.abc import Sequence

from abccont.generation.hornpipes import shield_from_swing, swung_ticks
from abccont.notation.reading import Reading
from abccont.notation.writer import write_tune
from abccont.score.passage import (
    Passage,
    clef_interval,
    one_pass,
    passage_to_tune,
    transpose_notes,
)
from abccont.score.pitch import transpose_key
from abccont.score.transposing import CHORD_SYMBOL
from abccont.score.tune import Bar, Marks, Note, Voice


def write_excerpt(
    reading: Reading, passage: Passage, first: int, number: int = 1, repeats: bool = False
) -> str:
    """`passage`, which stands at measure `first` of the tune, played once or, with `repeats`, twice."""
    tune, passage = reading.tune, _join_split_bars(passage)
    voices = [
        _dress(reading, index, first, plain, passage, repeats)
        for index, plain in enumerate(passage_to_tune(passage).voices)
    ]
    tempos = [field for bar in tune.voices[0].bars[: first + 1] for field in bar.fields if field[0] == "Q"]
    dropped = ("W", "Q") if tempos else ("W",)
    fields = (*(field for field in tune.fields if field[0] not in dropped), *tempos[-1:])
    return write_tune(tune._replace(voices=tuple(voices), part_order="", fields=fields), number)


def _join_split_bars(passage: Passage) -> Passage:
    """With no repeat sign left between them, the two halves of a bar are one."""
    joined = list(passage[:1])
    for measure in passage[1:]:
        last = joined[-1]
        if measure.start == last.start + last.ticks and measure.key == last.key:
            voices = tuple(a + b for a, b in zip(last.voices, measure.voices, strict=True))
            joined[-1] = last._replace(voices=voices, ticks=last.ticks + measure.ticks)
        else:
            joined.append(measure)
    return tuple(joined)


def _dress(reading: Reading, index: int, first: int, plain: Voice, passage: Passage, repeats: bool) -> Voice:
    """A voice at sounding pitch, put back in the clef and under the name that the author gave it."""
    voice = reading.tune.voices[index]
    order = one_pass(voice.bars)
    start = order[min(first, len(order) - 1)]
    bars, previous = [], Note((), 0)
    for bar, measure in zip(plain.bars, passage, strict=True):
        notes = tuple(_unattached(note) for note in bar.notes)
        notes = shield_from_swing(notes, previous, 0, swung_ticks(reading, measure.meter))
        bar = bar._replace(notes=notes, clef=voice.bars[start].clef)
        written = clef_interval(bar).inverse  # Chord symbols name the written pitches already.
        bars.append(bar._replace(notes=transpose_notes(notes, written), key=transpose_key(bar.key, written)))
        previous = notes[-1]
    bars[0] = _with_held_chord(bars[0], voice.bars[:start])
    instruments = [
        field for bar in voice.bars[: start + 1] for field in bar.fields if field[1].startswith("MIDI ")
    ]
    bars[0] = bars[0]._replace(fields=tuple(instruments), opens_repeat=repeats)
    bars[-1] = bars[-1]._replace(notes=(*bars[-1].notes[:-1], bars[-1].notes[-1]._replace(ties=())))
    if repeats:
        bars[-1] = bars[-1]._replace(closes_repeat=True, line="|")
    return voice._replace(bars=tuple(bars))


def _with_held_chord(bar: Bar, earlier: Sequence[Bar]) -> Bar:
    """With the chord that is in force, if the bar is a full one that starts without a symbol."""
    first, *rest = bar.notes
    marks = first.marks or Marks()
    held = [text for old in earlier for note in old.notes if note.marks for text in note.marks.chord_symbols]
    symbol = next(filter(CHORD_SYMBOL.fullmatch, reversed(held)), None)
    if not symbol or marks.chord_symbols or (bar.meter and bar.ticks < bar.meter.ticks):
        return bar
    return bar._replace(notes=(first._replace(marks=marks._replace(chord_symbols=(symbol,))), *rest))


def _unattached(note: Note) -> Note:
    """With only the marks that do not reach out to other notes."""
    marks = note.marks
    return note._replace(
        marks=marks and Marks(marks.chord_symbols, marks.annotations, syllables=marks.syllables)
    )
