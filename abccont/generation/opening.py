"""An opening that can be continued, and the empty bars that its continuation must fill.

docs/abc.md states the contract that this module and `appending` keep.
"""

import re
from dataclasses import dataclass

from abccont.errors import OpeningError, Place
from abccont.generation.cutting import cut_text
from abccont.generation.joining import Join, find_join
from abccont.notation.limits import MAX_BARS
from abccont.notation.reader import read_again
from abccont.notation.reading import Reading
from abccont.score.passage import Measure, Passage, first_bars, last_bars, one_pass, tune_to_passage
from abccont.score.pitch import semitones_to_interval, transpose_key
from abccont.score.playing import playing_order
from abccont.score.tune import WHOLE, Meter, Tune
from abccont.tokens.examples import WINDOW_BARS, why_oversized

FINEST_LENGTH = WHOLE // 64  # What is left of a bar must be a multiple of this.
# What to put before the last stroke of a single bar line. abc2midi reads :|| as a repeat and a single line.
DOUBLED = {"|": "|", ":||": " |"}

# abc2midi takes the invisible bar line for a chord after a decoration, and misses a repeat sign joined to it.
MISREAD_BAR_LINE = re.compile(r"[.~H-Wh-w]\[\|\]|\[\|\]:")


@dataclass(frozen=True)
class Opening:
    passage: Passage
    text: str  # The user's text, cut if asked, with only the repairs that abc2midi needs.
    place: Place
    reading: Reading  # Of `text`.
    meter: Meter  # In force at the end.
    join: Join


def read_opening(reading: Reading, cut: int | None = None) -> Opening:
    """The tune, or its first `cut` bars, made ready to be continued."""
    original = reading
    if cut is not None:
        try:
            text = cut_text(reading, cut)
        except OpeningError:
            _refuse_grave_faults(reading, reading)
            raise
        if text != reading.text:
            reading = read_again(reading, text)
    _refuse_grave_faults(reading, original)
    meter = _final_meter(reading)
    _refuse_uneven_voices(reading)
    join = find_join(reading, meter.ticks)
    _refuse_unfinished_bar(reading, meter, join)
    if (text := _repair(reading, join)) != reading.text:
        reading = read_again(reading, text)
    return Opening(tune_to_passage(reading.tune), text, original.place, reading, meter, join)


def plan_continuation(opening: Opening, bars: int) -> Passage:
    """The measures to fill: any lead-in, and then `bars` bars. Each has an empty tuple for each voice."""
    voices = opening.reading.tune.voices
    room = MAX_BARS - 1 - max(len(voice.bars) for voice in voices)
    if not 0 < bars <= room:
        raise OpeningError(f"cannot add {bars} bars; ask for 1 to {room:,}", opening.place)
    join, meter, layout = opening.join, opening.meter, opening.reading.layout.voices[0]
    _, key, clef, _ = layout.context
    key = transpose_key(key, semitones_to_interval(clef.shift, key.fifths))
    plan = [Measure(((),) * len(voices), meter, meter.ticks, 0, key)] * bars
    plan[-1] = plan[-1]._replace(ticks=meter.ticks - join.shortfall)
    if join.lead_in:
        plan.insert(0, plan[0]._replace(ticks=join.lead_in, start=meter.ticks - join.lead_in))
    last = voices[0].bars[-1]
    follows_pickup = opening.passage[-1].start and opening.passage[-1].opens_section
    has_break = last.closes_repeat or last.line in ("||", "|]") or layout.opens_repeat or join.opens_repeat
    plan[0] = plan[0]._replace(opens_section=join.is_pickup or (has_break and not follows_pickup))
    if reason := why_oversized(last_bars(opening.passage, WINDOW_BARS), first_bars(tuple(plan), WINDOW_BARS)):
        raise OpeningError(reason, opening.place)
    return tuple(plan)


def has_symbols(tune: Tune) -> bool:
    """Whether anything stands where chord symbols go. Only then is the chord model worth importing."""
    notes = (note for voice in tune.voices for bar in voice.bars for note in bar.notes)
    return any(note.marks.chord_symbols for note in notes if note.marks)


def _refuse_grave_faults(reading: Reading, original: Reading) -> None:
    """Stop at a fault that is still there after the cut, and name its place in the user's file."""
    messages = {flaw.message for flaw in reading.flaws if flaw.is_grave}
    if reading.stranded:
        messages.add(reading.stranded.message)
    for fault in (*original.faults, *reading.faults) if messages else ():
        if fault.message in messages:
            raise OpeningError(fault.message, fault.place)
    if found := MISREAD_BAR_LINE.search(reading.text):
        message = "abc2midi would misplay what follows this [|]; write | instead, or remove it"
        raise OpeningError(message, reading.locate(found.start()))
    if not any(note.pitches for voice in reading.tune.voices for bar in voice.bars for note in bar.notes):
        raise OpeningError("the opening has only rests; give it some notes", reading.place)


def _final_meter(reading: Reading) -> Meter:
    meters = [layout.context.meter for layout in reading.layout.voices]
    if not meters[0] or not all(meters):
        raise OpeningError("M:none has no bars to count; give a meter such as M:4/4", reading.place)
    if any(meter and meter.ticks != meters[0].ticks for meter in meters):
        raise OpeningError("the voices end in different meters; give each the same M: field", reading.place)
    if not reading.layout.has_meter:
        lengths = [bar.ticks for bar in reading.tune.voices[0].bars]
        inner = lengths[1:-1] or lengths[-1:]
        if 2 * inner.count(WHOLE) <= len(inner):
            raise OpeningError("there is no M: line and the bars are not in 4/4; add one", reading.place)
    return meters[0]


def _refuse_uneven_voices(reading: Reading) -> None:
    tune = reading.tune
    if len(tune.voices) == 1:
        return
    lead = tune.voices[0]
    written = [sum(voice.bars[index].ticks for index in one_pass(voice.bars)) for voice in tune.voices]
    played = [
        sum(voice.bars[index].ticks for index in playing_order(voice, tune.part_order))
        for voice in tune.voices
    ]
    for index, voice in enumerate(tune.voices):
        if written[index] != written[0]:
            longer = "longer" if written[index] > written[0] else "shorter"
            message = f"voice {voice.id} is {longer} than voice {lead.id}; make them end together"
        elif played[index] != played[0]:
            message = f"voice {voice.id} is not repeated like voice {lead.id}; give both the same signs"
        else:
            continue
        raise OpeningError(message, reading.locate(reading.layout.voices[index].bars[-1].start))


def _refuse_unfinished_bar(reading: Reading, meter: Meter, join: Join) -> None:
    for voice, layout in zip(reading.tune.voices, reading.layout.voices, strict=True):
        last = voice.bars[-1]
        if not last.line and last.ticks > (last.meter or meter).ticks:
            message = "the last bar is too long for the meter; shorten it or add the missing bar lines"
        elif layout.is_in_overlay and join.lead_in:
            message = "the last bar stops inside an & overlay; finish the bar"
        elif any(ticks % FINEST_LENGTH for ticks in (join.lead_in, join.shortfall, meter.ticks)):
            message = "what is left of the last bar is not a whole number of 1/64 notes; finish the bar"
        else:
            continue
        raise OpeningError(message, reading.locate(layout.bars[-1].start))


def _repair(reading: Reading, join: Join) -> str:
    layout, text, newline = reading.layout, reading.text, reading.newline
    insertions = [] if layout.has_number else [(0, f"X:1{newline}")]
    insertions += [(layout.key_line.start, line + newline) for line in layout.inherited]
    if join.lead_in:
        lines = (span for voice in layout.voices for span in voice.last_lines)
        insertions += [
            (end - 1, DOUBLED[sign]) for start, end in lines if (sign := text[start:end]) in DOUBLED
        ]
    edges = [0, *sorted(offset for offset, _ in insertions), len(text)]
    added = [*(addition for _, addition in sorted(insertions, key=lambda pair: pair[0])), ""]
    return "".join(text[start:end] + new for start, end, new in zip(edges, edges[1:], added, strict=False))
