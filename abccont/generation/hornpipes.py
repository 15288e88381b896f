"""Writing bars that abc2midi can swing.

Under R:hornpipe it lengthens every short note that is followed, off the beat, by one written as long. It
finds the beat by adding up lengths from the last bar line, and miscounts chords and the rests in tuplets. A
note that it then swings by mistake spoils the bar if it is in a tuplet or a > pair.
"""

import re
from itertools import accumulate, pairwise

from abccont.notation.reading import Reading
from abccont.score.tune import WHOLE, Marks, Meter, Note

RHYTHM_FIELD = re.compile(r"R: *[Hh]ornpipe")


def swung_ticks(reading: Reading, meter: Meter) -> int:
    """The length of the notes that are swung, or 0 if none are."""
    is_swung = meter.beats in (2, 4) and RHYTHM_FIELD.search(reading.text)
    return WHOLE * meter.beats // 32 if is_swung else 0


def allows_broken_rhythm(notes: tuple[Note, ...], start: int, swung: int) -> bool:
    """`start` is the time since the last bar line."""
    if not swung or _has_chord(notes) or _loses_count(notes, swung):
        return not swung
    onsets = accumulate((note.ticks for note in notes), initial=start)
    return not any(
        onset % (2 * swung) and first.ticks + second.ticks == 2 * swung and first.ticks != swung
        for onset, (first, second) in zip(onsets, pairwise(notes), strict=False)
    )


def shield_from_swing(notes: tuple[Note, ...], previous: Note, start: int, swung: int) -> tuple[Note, ...]:
    """The same sounds, with each note that abc2midi might swing by mistake written as two tied halves."""
    if not swung:
        return notes
    is_lost = _loses_count(notes, swung)
    written: list[Note] = []
    struck = previous  # It compares a note with the last one struck, even across rests.
    for note in notes:
        after_chord = len(previous.pitches) > 1 and previous.ticks != swung
        after_tuplet = not previous.pitches and struck.ticks % (swung // 8)
        if note.ticks == swung and (is_lost or (start % (2 * swung) and (after_chord or after_tuplet))):
            symbols = note.marks and Marks(note.marks.chord_symbols)
            others = note.marks and note.marks._replace(chord_symbols=())
            written.append(Note(note.pitches, swung // 2, note.pitches, symbols))
            written.append(note._replace(ticks=swung // 2, marks=others))
        else:
            written.append(note)
        previous, struck, start = note, note if note.pitches else struck, start + note.ticks
    return tuple(written)


def _loses_count(notes: tuple[Note, ...], swung: int) -> bool:
    has_chord = _has_chord(notes)
    return any(note.ticks % (swung // 8) and (has_chord or not note.pitches) for note in notes)


def _has_chord(notes: tuple[Note, ...]) -> bool:
    return any(len(note.pitches) > 1 for note in notes)
