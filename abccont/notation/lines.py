"""The kinds of line in an ABC file, and the tokens of a line of music.

A line ends at LF, CR or CRLF and nowhere else. No pattern here looks further than the next sign of its own
kind, so scanning stays linear.
"""

import re

from abccont.notation.notes import DECORATION, LENGTH, NOTE

LINE = re.compile(r"[^\r\n]+")
# "A:|" and "G::" at the start of a line are music.
FIELD = re.compile(r"[ \t]*(?![A-Ga-gzxZ]:[|:])([A-Za-z+])(?::|(?<=[KLMTVX]) +:)[ \t]*")
COMMENT = re.compile(r"(?<!\\)%")
BAR_LINE = r"(?:\.?\||\[\||:(?=[:|\]]))[|:\]]*"
PASSES = r"[0-9]+(?:[,-][0-9]+)*"
QUOTED = r'"(?:\\"(?=[aeiouAEIOUy][^"]*")|[^"])*"'
INLINE_FIELD = r"\[[A-Za-z]:[^\[\]]*\]"
TOKEN = re.compile(
    "|".join(
        (
            NOTE,
            r"[ \t]+",
            f"{BAR_LINE}(?:{PASSES})?",
            f"[zx]{LENGTH}",
            r"\([0-9]+(?::[0-9]*){0,2}",
            QUOTED,
            DECORATION,
            r">{1,3}|<{1,3}",
            r"\{[^{}|]*\}",
            INLINE_FIELD,
            rf"\[{PASSES}",
            rf'\[[^\[\]|"]*\]{LENGTH}',
            r"[ZX][0-9]*",
            r"y[0-9/]*",
            r"%.*",
            r".",
        )
    )
)
NOT_NOTES = re.compile(rf"{QUOTED}|![^!]*!|\+[^+]*\+|{INLINE_FIELD}|%.*")
PROSE_LETTER = re.compile(r"[h-tw]")


def strip_comment(value: str) -> str:
    return (COMMENT.split(value, 1)[0] if "%" in value else value).rstrip()


def is_prose(line: str, symbols: str = "") -> bool:
    """Whether a line has words rather than notes. `symbols` are the letters that U: fields have defined."""
    if "|" in line:
        return False
    return sum(letter not in symbols for letter in PROSE_LETTER.findall(NOT_NOTES.sub("", line))) > 1


def is_music(line: str) -> bool:
    """Whether a line outside any tune is surely notes and bar lines."""
    if "|" not in line or FIELD.match(line):
        return False
    bare = NOT_NOTES.sub("", line[:1000])
    return "|" in bare and len(re.findall("[A-Ga-gz]", bare)) > 10 * len(PROSE_LETTER.findall(bare))
