"""A prompt and its target as the ABC text that the text baselines read and write.

Both are in the key and register in which the main model sees them, with no titles, ornaments or repeats.
A cue line after the prompt holds what the main model is told of a target: its meter and, in a comment, its
stage, its bars, and the lengths of its pickup and last bar. So a baseline pays bits for none of that.
"""

import re
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from abccont.notation.writer import write_meter, write_tune
from abccont.score.passage import Passage, count_bars, passage_to_tune
from abccont.score.pitch import LETTERS, Key
from abccont.score.tune import EIGHTH

KEY_LINE = "K:C\n"
BAR_LINE = re.compile(r"\|+")
FIELD_OR_LETTER = re.compile(r"(\[[A-Z]:[^]]*|^[A-Z]:.*|[A-Ga-g][,']*)", re.MULTILINE)
# Every staff step from the bottom up, with an octave to spare at each end.
STAFF = [
    *(letter + "," * octaves for octaves in range(5, -1, -1) for letter in LETTERS),
    *(letter + "'" * octaves for octaves in range(5) for letter in LETTERS.lower()),
]


class TextPair(NamedTuple):
    prompt: str  # With its header and the cue.
    target: str


def write_passage(passage: Passage) -> tuple[str, str]:
    """The header without its X: line, and the music up to a plain last bar line."""
    plain = tuple(measure._replace(key=Key(), opens_section=False) for measure in passage)
    header, _, music = write_tune(passage_to_tune(plain)).partition(KEY_LINE)
    return header.partition("\n")[2] + KEY_LINE, music.replace("|]", "|").rstrip()


def write_prompt(prompt: Passage, plan: Passage, stage: int) -> str:
    """The text that asks for the measures of `plan`."""
    pickup, last = (Fraction(ticks, EIGHTH) for ticks in (plan[0].start and plan[0].ticks, plan[-1].ticks))
    cue = f"M:{write_meter(plan[0].meter)}%{stage:d},{count_bars(plan)},{pickup},{last}"
    return f"{''.join(write_passage(prompt))}\n{cue}\n"


def write_pair(prompt: Passage, target: Passage, stage: int) -> TextPair:
    return TextPair(write_prompt(prompt, target, stage), write_passage(target)[1])


def shift_pair(pair: TextPair, steps: int) -> TextPair:
    """The notes moved along the staff with their accidentals, and the cue marked, as for the main model."""
    moves = _staff_moves(steps)
    prompt, target = (
        "".join([moves.get(part, part) for part in FIELD_OR_LETTER.split(text)]) for text in pair
    )
    return TextPair(prompt.replace("%", "%+"), target)


@cache
def _staff_moves(steps: int) -> dict[str, str]:
    return {STAFF[step]: STAFF[step + steps] for step in range(7, len(STAFF) - 7)}


def cut_after_bar_lines(text: str, count: int) -> str:
    """The text up to that many bar lines, or all of it if it has fewer."""
    ends = [match.end() for match in BAR_LINE.finditer(text)]
    return text[: ends[count - 1]] if len(ends) >= count else text
