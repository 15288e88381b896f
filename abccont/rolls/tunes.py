"""Rolls from tunes, as they are played: with repeats written out, and without ornaments or chord symbols."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import gcd

from abccont.notation.importing.staves import DRUM_CHANNEL
from abccont.rolls.roll import DEFAULT_TEMPO, Roll, Track, check_notes, make_notes
from abccont.score.passage import clef_interval
from abccont.score.pitch import transpose_key
from abccont.score.playing import play, playing_order
from abccont.score.tune import QUARTER, Bar, Meter, Tune, Voice

TEMPO = re.compile(r"((?:[0-9]{1,4}/[1-9][0-9]{0,3} *)+)= *([0-9]{1,4})|^ *([0-9]{1,4}) *$")
PROGRAM = re.compile(r"MIDI *=? *program +(?:[0-9]{1,2} +)?([0-9]{1,3})\b")
CHANNEL = re.compile(r"MIDI *=? *channel +([0-9]{1,2})\b")


def tune_to_roll(tune: Tune) -> Roll:
    """A track for each voice that has notes. Bars in free time count as 4/4."""
    played = play(tune)
    check_notes(sum(map(len, played)))
    orders = ([voice.bars[i] for i in playing_order(voice, tune.part_order)] for voice in tune.voices)
    bars = max(orders, key=lambda bars: sum(bar.ticks for bar in bars))
    starts = list(accumulate((bar.ticks for bar in bars), initial=0))
    pulse = gcd(
        QUARTER // 4, *starts, *(time for each in played for s in each for time in (s.onset, s.ticks))
    )
    tracks = []
    for voice, sounds in zip(tune.voices, played, strict=True):
        if sounds:
            notes = make_notes(
                [sound.onset // pulse for sound in sounds],
                [(sound.onset + sound.ticks) // pulse for sound in sounds],
                [sound.pitch.midi for sound in sounds],
            )
            is_drum = _midi_setting(CHANNEL, tune, voice) == DRUM_CHANNEL
            tracks.append(Track(notes, _midi_setting(PROGRAM, tune, voice) % 128, is_drum, voice.name))
    whole = list(_whole_bars(bars))
    edges = (*(starts[index] // pulse for index in whole), starts[-1] // pulse)
    tempos = {0: DEFAULT_TEMPO}
    for start, fields in [(0, tune.fields), *zip(starts, (bar.fields for bar in bars), strict=False)]:
        for name, text in fields:
            if name == "Q" and (tempo := _read_tempo(text, tune.unit_length)):
                tempos[start // pulse] = tempo
    meters = tuple(bars[index].meter or Meter(4, 4) for index in whole)
    key = transpose_key(bars[0].key, clef_interval(bars[0]))
    return Roll(tuple(tracks), QUARTER // pulse, edges, meters, tuple(tempos.items()), key, tune.title, True)


def _whole_bars(bars: Sequence[Bar]) -> Iterator[int]:
    """The indices of the written bars, but for those that complete the one before."""
    missing = 0
    for index, bar in enumerate(bars):
        if bar.ticks and bar.ticks != missing:
            yield index
            missing = bar.meter.ticks - bar.ticks if bar.meter else 0
        elif bar.ticks:
            missing = 0


def _midi_setting(pattern: re.Pattern[str], tune: Tune, voice: Voice) -> int:
    """The number in the voice's first such %%MIDI line, or else the header's, or 0."""
    own = (field for bar in voice.bars for field in bar.fields)
    found = (pattern.match(text) for name, text in (*own, *tune.fields) if name == "I")
    return next((int(match[1]) for match in found if match), 0)


def _read_tempo(text: str, unit_length: int) -> float:
    """Quarter notes a minute, or 0 for a tempo in words alone. A bare number counts unit lengths."""
    match = TEMPO.search(re.sub('"[^"]*"', "", text))
    if not match:
        return 0
    if match[3]:
        return int(match[3]) * unit_length / QUARTER
    beat = sum(int(top) / int(bottom) for top, bottom in re.findall("([0-9]+)/([0-9]+)", match[1]))
    return 4 * beat * int(match[2])
