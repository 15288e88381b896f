"""Finding the tunes in a file (ABC 2.1, section 2.2).

A tune starts at an X: line, or without one at the first field of a paragraph that has a K: line. It ends at a
blank line or the next X:. Whatever precedes the first tune is the file header.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from abccont.notation.lines import FIELD, LINE, is_music

AT_LINE_START = r"(?<![^\r\n])"
NUMBER_LINE = r"[ \t\ufeff]*X *:"
BREAK = re.compile(rf"(?:\r(?!\n)|\n)(?=[ \t\f\xa0]*(?:[\r\n]|\Z)|{NUMBER_LINE})")
BLANKS = re.compile(r"(?:[ \t\f\xa0\r\n]*[\r\n])?\ufeff?")
NUMBER = re.compile(NUMBER_LINE)
KEY_LINE = re.compile(rf"{AT_LINE_START}[ \t]*K *:")
TITLE_LINE = re.compile(rf"{AT_LINE_START}[ \t]*T *:")
FIELD_LINE = re.compile(AT_LINE_START + FIELD.pattern)


class Extent(NamedTuple):
    start: int
    end: int
    stranded: int | None = None  # Where the rest of the tune lies, if a blank line cuts it off.


def paragraphs(text: str) -> Iterator[tuple[int, str]]:
    """Runs of lines that no blank line or X: line interrupts, each with its offset."""
    start = 0
    while (blanks := BLANKS.match(text, start)) and (start := blanks.end()) < len(text):
        found = BREAK.search(text, start)
        end = found.end() if found else len(text)
        yield start, text[start:end]
        start = end


def find_tunes(text: str) -> Iterator[Extent]:
    tune: Extent | None = None
    lacks_key = False
    for start, paragraph in paragraphs(text):
        key = KEY_LINE.search(paragraph)
        first = 0 if NUMBER.match(paragraph) else None
        if first is None and key and not lacks_key:
            # After a tune, a K: with no title is a change of key in music that has come adrift.
            is_tune = (
                TITLE_LINE.search(paragraph) if tune else not _only_sets_defaults(text, start, paragraph)
            )
            if is_tune and (field := FIELD_LINE.search(paragraph)):
                first = field.start()
        if first is not None:
            if tune:
                yield tune
            tune, lacks_key = Extent(start + first, start + len(paragraph)), not key
        elif tune and tune.stranded is None:
            music = (line.start() for line in LINE.finditer(paragraph) if is_music(line[0]))
            found = key.start() if key and lacks_key else next(music, None)
            if found is not None:
                tune = tune._replace(stranded=start + found)
    if tune:
        yield tune


def _only_sets_defaults(text: str, start: int, paragraph: str) -> bool:
    """Whether a paragraph has no music and a numbered tune comes next."""
    after = BLANKS.match(text, start + len(paragraph))
    has_music = any(is_music(line[0]) for line in LINE.finditer(paragraph))
    return not has_music and bool(after and NUMBER.match(text, after.end()))
