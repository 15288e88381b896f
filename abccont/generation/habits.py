"""How the author of an opening writes, so that the continuation can look the same."""

import re
from bisect import bisect_right
from collections import Counter
from typing import NamedTuple

from abccont.notation.lines import FIELD, LINE, NOT_NOTES
from abccont.notation.reading import Reading
from abccont.notation.style import Style

USUAL_BARS_A_LINE = 4


class Habits(NamedTuple):
    style: Style  # Each voice supplies its own unit length.
    bars_a_line: int
    bars_a_staff: int  # More than a line holds, if lines are joined with a backslash.
    spaces_bar_lines: bool
    names_voices_inline: bool
    interleaves_voices: bool


def find_habits(reading: Reading) -> Habits:
    layout = reading.layout
    lines = [
        (match.start(), NOT_NOTES.sub("", match[0]).rstrip())
        for match in LINE.finditer(reading.text, layout.key_line.end)
        if not FIELD.match(match[0])
    ]
    music = "\n".join(line for _, line in lines)

    def count(pattern: str) -> int:
        return len(re.findall(pattern, music))

    style = Style(
        rest="x" if music.count("x") > music.count("z") else "z",
        inner_lengths=count(r"[0-9/]-?\]") > count(r"\][0-9/]"),
        short_halves=count(r"(?<![0-9/])/(?![0-9/])") >= count(r"(?<![0-9/])/2"),
        broken_rhythm=count("[<>]") >= count("3/[24]"),
    )
    line_starts = [start for start, _ in lines]
    written = [(start, line) for start, line in lines if line]
    staff_starts = [
        start for (start, _), (_, above) in zip(written[1:], written, strict=False) if above[-1] != "\\"
    ]
    bars_a_line = _usual_bars(reading, line_starts)
    turns = [switch.offset for switch in layout.switches]
    return Habits(
        style,
        bars_a_line,
        max(bars_a_line, _usual_bars(reading, staff_starts)),
        2 * count(r" :?\|") > count(r"(?<![\n|])\|"),
        layout.switches[-1].is_inline,
        len({bisect_right(turns, span.start) for span in layout.voices[0].bars}) > 1,
    )


def _usual_bars(reading: Reading, starts: list[int]) -> int:
    """How many bars of the first voice usually lie between two of `starts`. Pickups do not count."""
    bars = zip(reading.tune.voices[0].bars, reading.layout.voices[0].bars, strict=True)
    counted = (
        span
        for bar, span in bars
        if min(bar.ending, default=1) == 1 and (not bar.meter or 2 * bar.ticks >= bar.meter.ticks)
    )
    sizes = list(Counter(bisect_right(starts, span.start) for span in counted).values())
    if len(sizes) < 2 and sum(sizes) < USUAL_BARS_A_LINE:
        return USUAL_BARS_A_LINE
    return max(sizes, key=Counter(sizes).__getitem__)
