"""The notes of one bar as ABC, in forms that abc2midi and ABC 2.1 read alike.

Each `Note` becomes one written note, chord or rest. Tuplets, broken rhythm and beams follow from the lengths.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache
from itertools import accumulate, pairwise
from math import gcd

from abccont.notation.style import Style
from abccont.score.pitch import LETTERS, Key, Pitch
from abccont.score.tune import EIGHTH, QUARTER, WHOLE, Bar, Marks, Meter, Note

ACCIDENTALS = {-2: "__", -1: "_", 0: "=", 1: "^", 2: "^^"}
BINARY_GRID = WHOLE // 1024  # Lengths that are not multiples of this need a tuplet.
LINE_BREAKERS = re.compile(r"[\x00-\x1f\x7f\x85\u2028\u2029]+")


def write_bar(bar: Bar, style: Style, previous: Note | None = None, start: int = 0) -> str:
    """The notes, overlays and closing marks of a bar, with no bar lines.

    `previous` is the note before the bar, and `start` the ticks that a pickup leaves out.
    """
    layers = []
    doubtful = {pitch.step % 7 for pitch in _broken_ties(previous, bar)}
    for notes in (_held_first(bar.notes, previous), *bar.overlays):
        accidentals = _Accidentals(bar.key, style.every_accidental, doubtful)
        layers.append(_write_notes(notes, bar.meter, start, style, accidentals))
        doubtful.update(accidentals.by_letter)  # Readers differ on whether these reach an overlay.
        style = replace(style, rest="x") if bar.overlays else style
    on_line = _write_marks(bar.line_marks._replace(grace=()), style, accidentals) if bar.line_marks else ""
    return " & ".join(layers) + (on_line and f" {on_line}")


def plain_text(text: str) -> str:
    """Text that stays on its line: no line break, no comment sign and no closing backslash."""
    return re.sub(r"(?<!\\)%", r"\\%", LINE_BREAKERS.sub(" ", text)).rstrip("\\ ")


def quoted(text: str) -> str:
    return '"' + plain_text(text).replace('"', "'") + '"'


def _broken_ties(previous: Note | None, bar: Bar) -> list[Pitch]:
    """Pitches tied towards the bar that it does not hold. Some readers would pass on their accidentals."""
    if previous is None or not bar.notes:
        return []
    return [pitch for pitch in previous.ties if pitch not in bar.notes[0].pitches]


def _held_first(notes: Sequence[Note], previous: Note | None) -> list[Note]:
    """Where a chord has both F and F sharp, put a tied one first: abc2midi ties to the first F it finds."""
    ordered = []
    for note in notes:
        if previous and previous.ties and len({pitch.step for pitch in note.pitches}) < len(note.pitches):
            held = [pitch for pitch in previous.pitches if pitch in previous.ties and pitch in note.pitches]
            note = note._replace(pitches=(*held, *(pitch for pitch in note.pitches if pitch not in held)))
        ordered.append(previous := note)
    return ordered


class _Accidentals:
    """What a plain letter means so far in a bar, whether accidentals carry in one octave or in all.

    None stands for a meaning on which readers differ in some other way.
    """

    def __init__(self, key: Key, write_all: bool, doubtful_letters: set[int]) -> None:
        self.signature = _signature(key)
        self.write_all = write_all
        self.doubtful_letters = frozenset(doubtful_letters)
        self.by_letter: dict[int, int | None] = {}
        self.by_step: dict[int, int | None] = {}

    def write(self, pitch: Pitch, is_grace: bool = False) -> str:
        step, alter = pitch
        letter = step % 7
        usual = None if letter in self.doubtful_letters else self.signature[letter]
        if not self.write_all and alter == self.by_letter.get(letter, usual) == self.by_step.get(step, usual):
            return _letter(step)
        # A player that leaves out grace notes leaves out their accidentals too.
        self.by_letter[letter] = self.by_step[step] = None if is_grace else alter
        return ACCIDENTALS[alter] + _letter(step)


@cache
def _signature(key: Key) -> tuple[int, ...]:
    return key.signature


@cache
def _letter(step: int) -> str:
    octave, letter = divmod(step, 7)
    return (
        LETTERS[letter].lower() + "'" * (octave - 5) if octave > 4 else LETTERS[letter] + "," * (4 - octave)
    )


@cache
def _length(ticks: int, unit_length: int, short_halves: bool) -> str:
    top, bottom = Fraction(ticks, unit_length).as_integer_ratio()
    if (top, bottom) == (1, 2) and short_halves:
        return "/"
    return (str(top) if top > 1 else "") + (f"/{bottom}" if bottom > 1 else "")


def _write_notes(
    notes: Sequence[Note], meter: Meter | None, start: int, style: Style, accidentals: _Accidentals
) -> str:
    lengths = [note.ticks for note in notes]
    onsets = list(accumulate(lengths, initial=start))
    beams = _beam_numbers(onsets, meter)
    parts: list[str] = []
    index = 0
    is_open = False  # Whether the next note may join the beam of the last.
    while index < len(notes):
        ticks = lengths[index]
        joins = is_open and beams[index] == beams[index - 1]
        if ticks % BINARY_GRID:
            end = next(
                (at for at in range(index + 1, len(notes)) if not onsets[at] % BINARY_GRID), len(notes)
            )
            parts += " ", _write_tuplet(notes[index:end], style, accidentals)
            index, is_open = end, False
        elif style.broken_rhythm and _is_broken_pair(notes[index : index + 2], onsets[index], style):
            even = (ticks + lengths[index + 1]) // 2
            first, second = (_write_note(note, even, style, accidentals) for note in notes[index : index + 2])
            parts += "" if joins and even < QUARTER else " ", first, ">" if ticks > even else "<", second
            index, is_open = index + 2, even < QUARTER
        else:
            is_open = ticks < QUARTER
            parts += "" if joins and is_open else " ", _write_note(notes[index], ticks, style, accidentals)
            index += 1
    return "".join(parts[1:])


@cache
def beat_edges(meter: Meter | None) -> tuple[int, ...]:
    """When each felt beat of a bar starts, and then when the bar ends."""
    if meter is None:
        return 0, QUARTER
    if meter.groups:
        groups = meter.groups
    elif meter.beat_unit < 8:
        groups = (1,) * meter.beats
    elif meter.beats % 3 == 0:
        groups = (3,) * (meter.beats // 3)
    else:
        groups = (*(2,) * (meter.beats // 2 - 1), min(2 + meter.beats % 2, meter.beats))
    return tuple(WHOLE * beats // meter.beat_unit for beats in accumulate(groups, initial=0))


def _beam_numbers(onsets: Sequence[int], meter: Meter | None) -> list[int]:
    """For each onset, a number that it shares with the others under its beam."""
    edges = beat_edges(meter)
    numbers = [onset // edges[-1] * len(edges) + bisect_right(edges, onset % edges[-1]) for onset in onsets]
    if len(edges) == 5 and edges[-1] == WHOLE and edges[1] == QUARTER:  # Four quavers in 4/4 share a beam.
        for index in range(len(onsets) - 4):
            five = onsets[index : index + 5]
            if not five[0] % (2 * QUARTER) and all(end - begin == EIGHTH for begin, end in pairwise(five)):
                numbers[index + 2] = numbers[index + 3] = numbers[index]
    return numbers


def _is_broken_pair(pair: Sequence[Note], onset: int, style: Style) -> bool:
    """Whether two notes are 3:1 or 1:3, and plain enough for abc2midi to take a > or < between them."""
    if len(pair) < 2:
        return False
    first, second = pair
    if first.ticks != 3 * second.ticks and second.ticks != 3 * first.ticks:
        return False
    even = (first.ticks + second.ticks) // 2
    if even > max(style.unit_length, EIGHTH) or even & -even != even // BINARY_GRID or onset % even:
        return False
    before, after = first.marks or Marks(), second.marks or Marks()
    is_marked = before.decorations or before.slurs_closed or after.decorations or after.grace
    return len(first.pitches) == len(second.pitches) == 1 and not first.ties and not is_marked


def _write_tuplet(notes: Sequence[Note], style: Style, accidentals: _Accidentals) -> str:
    """Notes as (p:q:r, p in the time of q for r notes (ABC 2.1, 4.13)."""
    shortest = Fraction(gcd(*(note.ticks for note in notes)), BINARY_GRID)
    p = shortest.denominator
    q = shortest.numerator // (shortest.numerator & -shortest.numerator)  # 3 for five in a dotted beat.
    q = q if q < p else 1
    while 2 * q < p and not shortest.numerator % (2 * q):
        q *= 2
    # After a plain (3, abc2midi warns of chords and grace notes as notes of unequal length.
    is_plain = all(len(note.pitches) < 2 and not (note.marks and note.marks.grace) for note in notes)
    is_triplet = is_plain and (p, q, len(notes)) == (3, 2, 3) and len({note.ticks for note in notes}) == 1
    lengths = [note.ticks * p // q for note in notes]
    written = (
        _write_note(note, ticks, style, accidentals) for note, ticks in zip(notes, lengths, strict=True)
    )
    return ("(3" if is_triplet else f"({p}:{q}:{len(notes)}") + "".join(written)


def _write_note(note: Note, ticks: int, style: Style, accidentals: _Accidentals) -> str:
    pitches, _, ties, marks = note
    before = _write_marks(marks, style, accidentals) if marks else ""
    length = _length(ticks, style.unit_length, style.short_halves)
    if not pitches:
        body = style.rest + length
    elif len(pitches) == 1:
        body = accidentals.write(pitches[0]) + length + "-" * bool(ties)
    else:
        inner, outer = (length, "") if style.inner_lengths else ("", length)
        if len(ties) == len(pitches):
            ties, outer = (), outer + "-"
        heads = [accidentals.write(pitch) + inner + "-" * (pitch in ties) for pitch in pitches]
        body = f"[{''.join(heads)}]{outer}"
    return before + body + ")" * marks.slurs_closed if marks else body


def _write_marks(marks: Marks, style: Style, accidentals: _Accidentals) -> str:
    grace = "".join(
        accidentals.write(pitch, is_grace=True) + _length(note.ticks, style.unit_length, style.short_halves)
        for note in marks.grace
        for pitch in note.pitches
    )
    return (
        "".join(map(quoted, marks.chord_symbols + marks.annotations))
        + "(" * marks.slurs_opened
        + (grace and "{" + "/" * marks.grace_is_slashed + grace + "}")
        + "".join(marks.decorations)
    )
