"""Faults that show only once a voice is read: wrong bar lengths, and repeat signs without a partner.

A short bar is right if it is the first or the last, or if a bar played next to it makes it up: the two
halves of a bar split by a repeat sign, or the end of a section and the pickup that the repeat returns to.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import pairwise

from abccont.score.playing import repeat_order
from abccont.score.tune import WHOLE, Bar, Meter

UNCLOSED = "this repeat is never closed; add :| at its end"


def describe_length(ticks: int, meter: Meter) -> str:
    beats = Fraction(ticks * meter.beat_unit, WHOLE)
    length = f"{beats}/{meter.beat_unit}" if beats.denominator == 1 else Fraction(ticks, WHOLE)
    return f"lasts {length} where the meter is {meter.beats}/{meter.beat_unit}"


def bar_length_faults(bars: Sequence[Bar]) -> Iterator[tuple[int, str]]:
    """The index of each faulty bar, with what is wrong."""
    lengths = [bar.ticks for bar in bars]
    excused = {0, len(bars) - 1}
    closing = {index for index, bar in enumerate(bars) if bar.closes_repeat or bar.line in ("||", "|]")}
    for before, after in {*pairwise(repeat_order(bars)), *pairwise(range(len(bars)))}:
        meter = bars[before].meter
        is_break = before in closing or bars[after].opens_repeat or bars[after].ending or bars[after].part
        if meter and is_break and lengths[before] + lengths[after] == meter.ticks:
            excused |= {before, after}
    for index, (bar, ticks) in enumerate(zip(bars, lengths, strict=True)):
        if bar.meter is None:
            continue
        if ticks > bar.meter.ticks:
            yield index, f"this bar {describe_length(ticks, bar.meter)}; shorten it or add a bar line"
        elif ticks < bar.meter.ticks and index not in excused:
            yield index, f"this bar {describe_length(ticks, bar.meter)}; add the missing notes or rests"
        if any(sum(note.ticks for note in overlay) != ticks for overlay in bar.overlays):
            yield index, "the notes after & do not last as long as the bar; correct their lengths"


def repeat_faults(bars: Sequence[Bar], needs_openings: bool) -> Iterator[tuple[int, str]]:
    """Repeats that are not played as they look. With voices or parts, only the first may go without its |:."""
    opened: int | None = None
    is_first = True
    for index, bar in enumerate(bars):
        is_first |= needs_openings and bool(bar.part)
        if bar.opens_repeat:
            if opened is not None:
                yield opened, UNCLOSED
            opened = index
        if bar.closes_repeat:
            is_unopened = opened is None and not is_first and min(bar.ending, default=1) == 1
            if is_unopened and (needs_openings or bar.ending):
                yield index, "this repeat has no opening sign, so players pass over it; add |: at its start"
            opened, is_first = None, False
    if opened is not None:
        yield opened, UNCLOSED
