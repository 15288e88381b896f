"""One voice's tokens with their places in a tune's text, for changing that text in place."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from abccont.notation.fields import parse_unit_length
from abccont.notation.lines import BAR_LINE, FIELD, INLINE_FIELD, LINE, TOKEN, strip_comment
from abccont.notation.reading import Reading, Span

IS_BAR_LINE = re.compile(BAR_LINE).match
IS_STRUCTURE = re.compile(rf"{BAR_LINE}|{INLINE_FIELD}|\[[0-9]|[%\\$&]|!$").match
IS_NOTE = re.compile(r"[_^=]*[A-Ga-gzxZX]|\[").match


class Token(NamedTuple):
    start: int
    text: str
    unit_length: int
    line: int  # Where its line starts.


def voice_tokens(reading: Reading, voice: int) -> Iterator[Token]:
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
                    yield Token(token.start(), token[0], unit_length, line.start())


def edit_text(text: str, edits: Iterable[tuple[Span, str]]) -> str:
    """With each span replaced by its new text."""
    pieces: list[str] = []
    done = 0
    for (start, end), new in sorted(edits):
        pieces += text[done:start], new
        done = end
    return "".join([*pieces, text[done:]])
