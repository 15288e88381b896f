"""How a continuation joins its opening: what leads in, how it ends, and which repeat signs it takes.

abc2midi adds a short bar to the one played after it, provided that a double bar or repeat sign stands between
them. So the lead-in always makes up the opening's last bar, and a closing repeat leaves room for the pickup
that it returns to.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from abccont.notation.reading import Reading
from abccont.score.passage import Passage, one_pass, voice_to_passage
from abccont.score.playing import playing_order
from abccont.score.tune import Bar

# abc2midi does not see the repeat in ||:, |]: or :|:, so closing it would draw a warning or go back too far.
FUSED_OPENING = re.compile(r"(?<!:)\|[|\]]:|:\|:")


class Join(NamedTuple):
    lead_in: int  # Ticks before the first full bar.
    is_pickup: bool  # The lead-in starts a new section, rather than finishing a bar.
    shortfall: int  # Ticks that the last bar leaves out.
    opens_repeat: bool
    closes_repeat: bool


def find_join(reading: Reading, bar_ticks: int) -> Join:
    voice, layout = reading.tune.voices[0], reading.layout.voices[0]
    bars, passage = voice.bars, voice_to_passage(voice)
    measures = dict(zip(one_pass(bars), passage, strict=True))
    # The bar heard last is not the one written last after a lone first ending, or under P:ABA.
    heard = playing_order(voice, reading.tune.part_order)[-1] if bars[-1].line else len(bars) - 1
    last = measures.get(heard, passage[-1])
    filled = last.start + last.ticks
    lead_in = bar_ticks - filled if filled < min(last.meter.ticks, bar_ticks) else 0
    pickups = {measure.start for measure in passage if measure.start and measure.opens_section}
    has_pickup = filled in pickups or bool(pickups and bars[-1].line)
    is_pickup = bool(lead_in) and (has_pickup or layout.opens_repeat or heard < len(bars) - 1)
    shortfall = lead_in if is_pickup else 0
    if layout.opens_repeat:
        is_seen = not FUSED_OPENING.search(
            reading.text, layout.last_lines[0].start, layout.last_lines[-1].end
        )
        return Join(lead_in, is_pickup, shortfall, not is_seen, True)
    if (repeat := _open_repeat(bars)) is None:
        repeats = _last_section_repeats(bars, passage)
        return Join(lead_in, is_pickup, shortfall, repeats, repeats)
    section = [measure for index, measure in measures.items() if index >= repeat]
    is_fused = repeat and FUSED_OPENING.search(
        reading.text, layout.bars[repeat - 1].start, layout.bars[repeat].start
    )
    if is_fused or any(measure.is_faulty for measure in section):  # It would complain of each bad bar twice.
        return Join(lead_in, is_pickup, shortfall, False, False)
    start = section[0].start
    return Join(lead_in, is_pickup, bar_ticks - start if 0 < start < bar_ticks else 0, False, True)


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
