"""Putting new notes into some bars of a tune's text, and changing nothing else.

Within those bars, only the notes and their ornaments go. Bar lines, endings, fields, comments and overlays stay
where they are. Each result is read back, and is used only if the rest of the tune is what it was.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from abccont.errors import NotationError
from abccont.generation.habits import find_habits
from abccont.generation.hornpipes import allows_broken_rhythm, shield_from_swing, swung_ticks
from abccont.notation.bar_writer import write_bar
from abccont.notation.fields import parse_unit_length
from abccont.notation.lines import BAR_LINE, FIELD, INLINE_FIELD, LINE, TOKEN, strip_comment
from abccont.notation.reader import read_again
from abccont.notation.reading import Reading, Span
from abccont.notation.style import Style
from abccont.score.sounds import notes_to_sounds
from abccont.score.tune import Bar, Note

NewBars = dict[int, tuple[Note, ...]]  # One voice's new notes, at written pitch, by the index of their bar.

IS_BAR_LINE = re.compile(BAR_LINE).match
IS_STRUCTURE = re.compile(rf"{BAR_LINE}|{INLINE_FIELD}|\[[0-9]|[%\\$&]|!$").match
IS_NOTE = re.compile(r"[_^=]*[A-Ga-gzxZX]|\[").match
ENDS_NOTE = ("-", ")")


class Token(NamedTuple):
    start: int
    text: str
    unit_length: int


def replace_bars(reading: Reading, voices: Sequence[NewBars]) -> Reading | None:
    """The tune with these bars, or None if they cannot be written without disturbing what is around them."""
    style = find_habits(reading).style
    edits = sorted(edit for voice, new in enumerate(voices) for edit in _edits(reading, voice, new, style))
    pieces: list[str] = []
    done = 0
    for (start, end), text in edits:
        pieces += reading.text[done:start], text
        done = end
    text = "".join([*pieces, reading.text[done:]])
    try:
        edited = read_again(reading, text)
    except NotationError:
        return None
    return edited if _is_faithful(reading, edited, voices) else None


def _tokens(reading: Reading, voice: int) -> Iterator[Token]:
    """The music of one voice."""
    switches, unit_length, turn, in_block = reading.layout.switches, reading.tune.unit_length, 0, False

    def is_ours(offset: int) -> bool:
        nonlocal turn
        while turn + 1 < len(switches) and switches[turn + 1].offset <= offset:
            turn += 1
        return switches[turn].voice == voice

    for line in LINE.finditer(reading.text, reading.layout.key_line.end):
        if line[0].startswith(("%%begin", "%%end")):
            in_block = line[0][2] == "b"
        elif in_block:
            continue
        elif field := FIELD.match(line[0]):
            if field[1] == "L" and is_ours(line.start()):
                unit_length = parse_unit_length(strip_comment(line[0][field.end() :]))
        else:
            for token in TOKEN.finditer(reading.text, *line.span()):
                if is_ours(token.start()):
                    if token[0].startswith("[L:") and token[0].endswith("]"):
                        unit_length = parse_unit_length(token[0][3:-1].strip())
                    yield Token(token.start(), token[0], unit_length)


def _edits(reading: Reading, voice: int, new: NewBars, style: Style) -> Iterator[tuple[Span, str]]:
    layout, bars = reading.layout.voices[voice], reading.tune.voices[voice].bars
    style = replace(style, every_accidental=layout.spelling.reach == "not")
    tokens = [*_tokens(reading, voice)][::-1]
    for span, group in groupby(range(max(new) + 1), layout.bars.__getitem__):
        own = []
        while tokens and tokens[-1].start < span.end:
            own.append(tokens.pop())
        first, *_ = indices = [*group]
        if not new.keys() & indices:
            continue
        for token in _old_notes(own, span.start):
            written = []
            if token.start == span.start:
                style = replace(style, unit_length=token.unit_length)
                # The bars of Z4 share one token.
                for index in range(first, first + layout.bars.count(span)):
                    previous = new.get(index - 1, bars[index - 1].notes)[-1] if index else Note((), 0)
                    bar = bars[index]._replace(notes=new.get(index, ()))
                    written.append(_write(reading, bar, previous, style, voice, index) or token.text[0])
            yield Span(token.start, token.start + len(token.text)), "|".join(written)


def _old_notes(tokens: list[Token], first_note: int) -> Iterator[Token]:
    """The notes of a bar and what belongs to them, out of the tokens since the bar before."""
    begin = end = next(at for at, token in enumerate(tokens) if token.start == first_note)
    for at in reversed(range(begin)):
        if IS_BAR_LINE(tokens[at].text) or tokens[at].text in ENDS_NOTE:
            break
        if not (IS_STRUCTURE(tokens[at].text) or tokens[at].text.isspace()):
            begin = at
    for at, (_, text, _) in enumerate(tokens[end:], end):
        if text == "&":
            break
        if text in ENDS_NOTE or (IS_NOTE(text) and not IS_STRUCTURE(text)):
            end = at
    return (token for token in tokens[begin : end + 1] if not IS_STRUCTURE(token.text))


def _write(reading: Reading, bar: Bar, previous: Note, style: Style, voice: int, index: int) -> str:
    notes, meter = bar.notes, bar.meter
    if not notes or not meter:
        return ""
    if swung := swung_ticks(reading, meter):
        style = replace(
            style,
            inner_lengths=True,
            broken_rhythm=style.broken_rhythm and allows_broken_rhythm(notes, 0, swung),
        )
        if not any(note.marks and note.marks.syllables for note in notes):
            notes = shield_from_swing(notes, previous, 0, swung)
    before = reading.tune.voices[voice].bars[index - 1]
    is_pickup = not index or bar.opens_repeat or before.ticks + bar.ticks == meter.ticks
    start = meter.ticks - bar.ticks if is_pickup else 0
    return write_bar(Bar(notes, meter, bar.key, bar.clef), style, previous, start)


def _is_faithful(old: Reading, edited: Reading, voices: Sequence[NewBars]) -> bool:
    def flaws(reading: Reading) -> Counter[str]:
        return Counter(flaw.message for flaw in reading.flaws)

    def essence(bar: Bar, notes: tuple[Note, ...]) -> object:
        sounds = [(onset, pitch.midi, ticks) for onset, pitch, ticks in notes_to_sounds(notes)]
        words = [note.marks.syllables for note in notes if note.marks and note.marks.syllables]
        return bar._replace(notes=()), sorted(sounds), sum(note.ticks for note in notes), words

    def blank_lines(reading: Reading) -> int:
        return sum(not line.strip() for line in reading.text.splitlines())

    if flaws(edited) - flaws(old) or blank_lines(edited) > blank_lines(old):
        return False
    return len(old.tune.voices) == len(edited.tune.voices) and all(
        len(before.bars) == len(after.bars)
        and all(
            essence(was, new[index]) == essence(now, now.notes) if index in new else was == now
            for index, (was, now) in enumerate(zip(before.bars, after.bars, strict=True))
        )
        for before, after, new in zip(old.tune.voices, edited.tune.voices, voices, strict=True)
    )
