"""The user's own text for the first bars of a tune."""

import re
from collections.abc import Iterator
from itertools import accumulate, takewhile

from abccont.errors import OpeningError
from abccont.notation.lyrics import align_syllables
from abccont.notation.reading import Reading, VoiceLayout
from abccont.score.passage import count_bars, first_bars, measure_edges, one_pass, voice_to_passage
from abccont.score.tune import Voice

REST_OF_LINE = re.compile(r"[ \t]*(?:%[^\r\n]*)?(?:\r\n?|\n)")
BAR_REST = re.compile(r"^([ZX])[0-9]*")


def cut_text(reading: Reading, bars: int) -> str:
    """The first `bars` bars of every voice. Endings count once and are all kept."""
    counts = _bars_to_keep(reading, bars)
    voices, layout, text = reading.tune.voices, reading.layout, reading.text
    if all(count == len(voice.bars) for count, voice in zip(counts, voices, strict=True)):
        return text
    stops = [own.bars[count - 1].end for count, own in zip(counts, layout.voices, strict=True)]
    starts = [switch.offset for switch in layout.switches]
    pieces = [_header(reading, counts)]
    for (start, index, _), end in zip(layout.switches, [*starts[1:], len(text)], strict=True):
        stop = stops[index] if index >= 0 else max(stops)
        if end < stop:
            pieces.append(text[start:end])
        elif start < stop and index >= 0:
            pieces += _last_lines(reading, start, voices[index], layout.voices[index], counts[index])
    return "".join(pieces)


def _bars_to_keep(reading: Reading, bars: int) -> list[int]:
    """How many written bars of each voice hold the same stretch of music."""
    passages = [voice_to_passage(voice) for voice in reading.tune.voices]
    if bars < 1 or count_bars(passages[0]) < bars:
        found = count_bars(passages[0])
        raise OpeningError(f"cannot cut at bar {bars}: the tune has bars 1 to {found}", reading.place)
    ticks = measure_edges(first_bars(passages[0], bars))[-1]
    counts = []
    for voice, passage in zip(reading.tune.voices, passages, strict=True):
        edges = measure_edges(passage)
        measures = edges.index(ticks) if ticks in edges else len(first_bars(passage, bars))
        counts.append(one_pass(voice.bars)[measures - 1] + 1)
    return counts


def _header(reading: Reading, counts: list[int]) -> str:
    """The header, with an order of parts that stops before the first part cut away."""
    tune, span = reading.tune, reading.layout.part_order
    header = reading.text[: reading.layout.key_line.end]
    bars = tune.voices[0].bars
    gone = {bar.part[:1] for bar in bars} - {bar.part[:1] for bar in bars[: counts[0]]}
    order = "".join(takewhile(lambda part: part not in gone, tune.part_order))
    if not span or order == tune.part_order:
        return header
    if order:
        return header[: span.start] + order + header[span.end :]
    return header[: header.rindex("P", 0, span.start)] + header[span.end :].lstrip()


def _last_lines(reading: Reading, start: int, voice: Voice, layout: VoiceLayout, count: int) -> Iterator[str]:
    """From `start` to the end of a voice's last kept bar, and the words that go with it."""
    text, span = reading.text, layout.bars[count - 1]
    begin = max(start, span.start)  # A bar may be spread over two turns of its voice.
    before, bar = text[start:begin], text[begin : span.end]
    if layout.bars.count(span) > 1:
        bar = BAR_REST.sub(rf"\g<1>{layout.bars[:count].count(span)}", bar)
    music = bar.rstrip(":|[]")
    if not voice.bars[count - 1].line and music == bar:
        yield (before + bar).rstrip() + reading.newline
    elif bar.endswith(":") or layout.bars[count : count + 1] == (span,):
        # The dots on the right belong to the section that is cut away.
        last = voice.bars[count - 1]
        yield before + music + (":|" if last.closes_repeat else last.line) + reading.newline
    else:
        rest = REST_OF_LINE.match(text, span.end)
        yield before + bar + (rest[0] if rest else reading.newline)
    notes = [note for bar in voice.bars for note in bar.notes]
    bar_starts = list(accumulate((len(bar.notes) for bar in voice.bars), initial=0))
    for (begin, end), first_note in layout.lyrics:
        if begin > span.end and first_note < bar_starts[count]:
            aligned = align_syllables(text[begin:end], notes, first_note, bar_starts)
            length = max((match.end() for index, match in aligned if index < bar_starts[count]), default=0)
            yield text[text.rindex(":", 0, begin) - 1 : begin + length] + reading.newline
