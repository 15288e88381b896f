"""What each moment of an example means, as tables.

Serial time counts units in the order tokens are written: through the prompt and then the target, measure by
measure, and within a measure voice by voice. A token's onset in serial time is the sum of the lengths before it,
so one look-up gives its bar, beat and voice. The tables have one more row for the moment after the end.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from abccont.score.tune import Meter
from abccont.tokens.atoms import UNITS_PER_WHOLE
from abccont.tokens.examples import WINDOW_BARS, Example, Level, Span, Stage

Ints = NDArray[np.int64]

SEMIQUAVER = UNITS_PER_WHOLE // 16
# The number of values of each feature. Larger values share the last.
TIME_FEATURES = {
    "bar": WINDOW_BARS + 1,
    "semiquaver": 48,
    "within_semiquaver": SEMIQUAVER,
    "within_beat": 8,
    "semiquavers_left": 49,
    "meter": 2 * 49,
    "voice": 8,
    "voices_below": 8,
    "short_target": 2,
    "stage": len(Stage),
    "contrast": len(Level),
    "register": len(Level),
    "is_shifted": 2,
}
# An echo is an earlier moment that tends to predict this one. The near ones are the previous note of the voice and
# the voice above. The others lag by some bars, or by a beat. The main echoes are the near ones and the first lags.
NEAR_ECHOES = 2
ECHO_BARS = (1, 2, 4, 8)
ECHOES = NEAR_ECHOES + len(ECHO_BARS)
LAG_BARS = (*ECHO_BARS, 3, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 0.5, 1.5, 2.5, 3.5)
LAGS = len(LAG_BARS) + 1
NEVER = -1


class Timeline(NamedTuple):
    features: Ints  # [time, len(TIME_FEATURES)]
    near_echoes: Ints  # [time, NEAR_ECHOES]
    units_left: Ints  # [time], to the end of the voice's measure
    voice: Ints  # [time]
    opens_last_bar: NDArray[np.bool_]  # [time]
    in_last_measure: NDArray[np.bool_]  # [time]
    # Slots lay each voice out in bars of one length, so that a lag is a subtraction.
    slot: Ints  # [time]
    time_at: Ints  # [slot]
    lags: Ints  # [1, LAGS], in slots


def _bar_numbers(prompt: Sequence[Span], target: Sequence[Span]) -> list[int]:
    """Bars from 1 to 8 on each side, and 0 for a pickup. A short target skips its middle, so it still ends."""
    before = np.cumsum([not span.start for span in prompt])
    after = np.cumsum([not span.start for span in target])
    missing = WINDOW_BARS - after[-1]
    after = np.where(after > after[-1] // 2, after + missing, after)
    return np.clip([*(before + WINDOW_BARS - before[-1]), *after], 0, WINDOW_BARS).tolist()


def example_to_timeline(example: Example) -> Timeline:
    spans = [Span(*span) for span in (*example.prompt_spans, *example.target_spans)]
    starts, lengths, beats, beat_units = np.array(spans).T
    compound = np.array([Meter(span.beats, span.beat_unit).is_compound for span in spans])
    numbers = np.array(_bar_numbers(spans[: len(example.prompt_spans)], spans[len(example.prompt_spans) :]))
    voices = example.voices

    # A cell is one voice of one measure.
    cell_lengths = np.repeat(lengths, voices)
    cell_ends = np.cumsum(cell_lengths)
    cell = np.repeat(np.arange(len(cell_lengths)), cell_lengths)
    time = np.arange(len(cell))
    measure, voice = np.divmod(cell, voices)
    left = cell_ends[cell] - time
    opens_cell = left == lengths[measure]
    position = (starts + lengths)[measure] - left
    beat = np.maximum(UNITS_PER_WHOLE * np.where(compound, 3, 1) // beat_units, 1)
    semiquavers = np.minimum(16 * beats // beat_units, TIME_FEATURES["meter"] // 2 - 1)
    columns = [
        numbers[measure],
        position // SEMIQUAVER,
        position % SEMIQUAVER,
        position % beat[measure] // SEMIQUAVER,
        -(-left // SEMIQUAVER),
        (2 * semiquavers + compound)[measure],
        voice,
        voices - 1 - voice,
        np.full_like(time, np.count_nonzero(starts[len(example.prompt_spans) :] == 0) < WINDOW_BARS),
        *(np.full_like(time, told) for told in example[Example._fields.index("stage") :]),
    ]
    features = np.minimum(np.stack(columns, 1), np.array([*TIME_FEATURES.values()]) - 1)

    bar_slots = position.max() + 1
    lags = np.array([[*(bar_slots * np.array(LAG_BARS)), min(beat[-1], bar_slots)]], np.int64).clip(min=1)
    bar = np.cumsum(starts == 0)[measure]
    margin = lags.max()  # So that looking back stays within the voice.
    voice_slots = margin + (bar[-1] + 1) * bar_slots
    slot = voice * voice_slots + margin + bar * bar_slots + position
    time_at = np.full(voices * voice_slots, NEVER)
    time_at[slot] = time
    earlier_cell_end = np.concatenate([np.zeros(voices, int), cell_ends])[cell]
    near_echoes = [
        np.where(opens_cell, earlier_cell_end, time) - 1,
        np.where(voice > 0, time - lengths[measure], NEVER),
    ]
    opens_last_bar = opens_cell & (measure == np.flatnonzero(np.r_[True, starts[1:] == 0])[-1])
    tables = (features, np.stack(near_echoes, 1), left, voice, opens_last_bar, measure == len(spans) - 1)
    ended = [np.concatenate([table, np.zeros_like(table[:1])]) for table in tables]
    return Timeline._make([*ended, np.append(slot, margin), time_at, lags])
