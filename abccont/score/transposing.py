"""Moving whole tunes: notes, keys, grace notes, overlays and chord symbols."""

import re

from abccont.errors import NotationError
from abccont.score.passage import transpose_notes
from abccont.score.pitch import (
    LETTER_FIFTHS,
    LETTERS,
    MIDI_PITCHES,
    Interval,
    fifths_to_pitch,
    semitones_to_interval,
    transpose_key,
)
from abccont.score.tune import Bar, Marks, Note, Tune

MAX_KEY_FIFTHS = 7
SIGN_ALTERS = {"": 0, "#": 1, "♯": 1, "b": -1, "♭": -1}
_ROOT = "([A-Ga-g])([#b♯♭]?)"
_QUALITY = r"(?:maj|min|dim|aug|sus|add|alt|no|[ado](?![a-z])|[Mm0-9#b♯♭+\-°øΔ^,() ])*+"
_CHORD = rf"[( ]*+(?<![A-Za-z]){_ROOT}{_QUALITY}(?:/(?:{_ROOT})?{_QUALITY})*+"
# Tune books put words such as "Fine" and "D.C." where chord symbols go, so the whole text has to match.
CHORD_SYMBOL = re.compile(rf"(?:{_CHORD};?|/{_ROOT})++")
NOTE_NAME = re.compile(rf"(?:(?<![^(/; ])|(?=[A-G]))(?!add|aug|alt|dim|b\d){_ROOT}")


def transpose_tune(tune: Tune, semitones: int) -> Tune:
    """A tune that sounds so much higher, each key spelled with its simplest signature."""
    if not semitones:
        return tune
    voices = []
    for voice in tune.voices:
        bars: list[Bar] = []
        for bar in voice.bars:
            # A tied note keeps its spelling, so the bar it is tied into keeps the interval.
            if not bars or not any(note.ties for note in bars[-1].notes[-1:]):
                interval = semitones_to_interval(semitones, bar.key.fifths)
            bars.append(transpose_bar(bar, interval))
            _check_range(bars[-1], semitones)
        voices.append(voice._replace(bars=tuple(bars)))
    return tune._replace(voices=tuple(voices))


def transpose_bar(bar: Bar, interval: Interval) -> Bar:
    return bar._replace(
        notes=_transpose_marked(bar.notes, interval),
        key=transpose_key(bar.key, interval),
        overlays=tuple(_transpose_marked(notes, interval) for notes in bar.overlays),
        line_marks=_transpose_marks(bar.line_marks, interval),
    )


def simplify_key(bar: Bar) -> Bar:
    """Respell a bar whose key would need more than seven sharps or flats."""
    if abs(bar.key.fifths) <= MAX_KEY_FIFTHS:
        return bar
    return transpose_bar(bar, Interval((bar.key.fifths + 6) // 12, 0))


def transpose_chord_symbol(symbol: str, interval: Interval) -> str:
    """Move the root and bass of "Am7/G" and the like. Any other text stays as it is."""
    if not interval.fifths or not CHORD_SYMBOL.fullmatch(symbol):
        return symbol

    def move(name: re.Match[str]) -> str:
        letter, sign = name.groups()
        fifths = LETTER_FIFTHS[LETTERS.index(letter.upper())] + 7 * SIGN_ALTERS[sign] + interval.fifths
        if abs(fifths_to_pitch(fifths).alter) > 1:
            fifths = (fifths + 5) % 12 - 5
        step, alter = fifths_to_pitch(fifths)
        moved = LETTERS[step % 7]
        return (moved if letter.isupper() else moved.lower()) + "#" * alter + "b" * -alter

    return NOTE_NAME.sub(move, symbol)


def _transpose_marked(notes: tuple[Note, ...], interval: Interval) -> tuple[Note, ...]:
    moved = transpose_notes(notes, interval)
    return tuple(note._replace(marks=_transpose_marks(note.marks, interval)) for note in moved)


def _transpose_marks(marks: Marks | None, interval: Interval) -> Marks | None:
    if marks is None:
        return None
    symbols = tuple(transpose_chord_symbol(symbol, interval) for symbol in marks.chord_symbols)
    return marks._replace(chord_symbols=symbols, grace=transpose_notes(marks.grace, interval))


def _check_range(bar: Bar, semitones: int) -> None:
    for notes in (bar.notes, *bar.overlays):
        if any(pitch.midi + bar.clef.shift not in MIDI_PITCHES for note in notes for pitch in note.pitches):
            raise NotationError(f"moving by {semitones} semitones leaves MIDI's range; move it less")
