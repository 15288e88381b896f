"""How a continuation joins its opening: what leads in, how it ends, and which repeat signs it takes.

abc2midi adds a short bar to the one played after it, provided that a double bar or repeat sign stands between
them. So the lead-in always makes up the opening's last bar, and a closing repeat leaves room for the pickup
that it returns to.
"""

from collections.abc import Sequence
from typing import NamedTuple

from abccont.notation.reading import VoiceLayout
from abccont.score.passage import Passage, one_pass, voice_to_passage
from abccont.score.playing import repeat_order
from abccont.score.tune import Bar, Voice


class Join(NamedTuple):
    lead_in: int  # Ticks before the first full bar.
    is_pickup: bool  # The lead-in starts a new section, rather than finishing a bar.
    shortfall: int  # Ticks that the last bar leaves out.
    opens_repeat: bool
    closes_repeat: bool


def find_join(voice: Voice, layout: VoiceLayout, bar_ticks: int) -> Join:
    bars, passage = voice.bars, voice_to_passage(voice)
    last = passage[-1]
    filled = last.start + last.ticks
    # A first ending with no second is skipped on the way out.
    is_short = filled < min(last.meter.ticks, bar_ticks) and repeat_order(bars)[-1] == len(bars) - 1
    lead_in = bar_ticks - filled if is_short else 0
    pickups = {measure.start for measure in passage if measure.start and measure.opens_section}
    is_pickup = is_short and (layout.opens_repeat or filled in pickups or bool(pickups and bars[-1].line))
    shortfall = lead_in if is_pickup else 0
    if layout.opens_repeat:
        return Join(lead_in, is_pickup, shortfall, False, True)
    if (repeat := _open_repeat(bars)) is not None:
        start = next(m.start for index, m in zip(one_pass(bars), passage, strict=True) if index >= repeat)
        return Join(lead_in, is_pickup, bar_ticks - start if 0 < start < bar_ticks else 0, False, True)
    repeats = _last_section_repeats(bars, passage)
    return Join(lead_in, is_pickup, shortfall, repeats, repeats)


def _open_repeat(bars: Sequence[Bar]) -> int | None:
    """The first bar of a repeat that the opening leaves open."""
    for index in reversed(range(len(bars))):
        if bars[index].closes_repeat:
            return index + 1 if index + 1 < len(bars) and 1 in bars[-1].ending else None
        if bars[index].opens_repeat:
            return index
    return 0 if 1 in bars[-1].ending else None


def _last_section_repeats(bars: Sequence[Bar], passage: Passage) -> bool:
    ends_on_pickup = len(bars) > 1 and passage[-1].start and passage[-1].opens_section
    return any(bar.closes_repeat or bar.ending for bar in bars[-2 if ends_on_pickup else -1 :])
