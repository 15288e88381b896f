"""The chords of one part, as the text that a plan holds: drawn from the LSTM, or chosen to fit its melody."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from abccont.harmony.beats import share_bar
from abccont.harmony.choosing import choose_chords
from abccont.harmony.chords import Progression, parse_chord, progression_to_text
from abccont.harmony.manner import Manner
from abccont.harmony.networks import shipped_chord_model
from abccont.harmony.progressions import sample_progression
from abccont.notation.bar_writer import beat_edges
from abccont.score.pitch import Key
from abccont.score.tune import Meter
from abccont.songwriting.melody import Melody, melody_to_passage

LEADING_PARTS = ("intro", "pre-chorus", "bridge")  # They end off the tonic.
QUALITIES = ("", "m", "7")
DRAWS = 24


def draw_chords(part: str, bars: int, key: Key, meter: Meter, chance: np.random.Generator) -> str:
    """The second half of a longer part starts as the first did, so that a line can return."""

    def draw(count: int, after: Progression, ending: str) -> Progression:
        starts_home = not after and part in ("verse", "intro", "hook")
        seed = int(chance.integers(2**63))
        return after + sample_progression(
            count - len(after),
            key,
            seed,
            meter=meter,
            after=after,
            starts_on_tonic=starts_home,
            ending=ending,
            qualities=QUALITIES,
        )

    for _ in range(DRAWS):
        half = draw(bars // 2, (), "open") if bars >= 8 and not bars % 4 else ()
        drawn = draw(bars, half + half[: bars // 4], "open" if part in LEADING_PARTS else "tonic")
        roots = [bar[0].root for bar in drawn]
        # A part should not start on the dominant, nor reach its last chord early.
        if roots[0] != key.tonic.fifths + 1 and roots[-2:-1] != roots[-1:]:
            break
    return progression_to_text(drawn)


def fit_chords(melody: Melody, key: Key, meter: Meter, count: int) -> list[str]:
    """Up to `count` harmonisations, best first."""
    passage = melody_to_passage(melody, meter, key)
    pickup = min(melody.sounds[0].onset, 0)
    found = choose_chords(
        shipped_chord_model(), passage, 0, {}, range(len(passage)), Manner(most_a_bar=2), count
    )
    return [
        symbols_to_text({pickup + time: chord.symbol for time, chord in chords.items()}, melody.bars, meter)
        for chords in found
    ]


def time_chords(chords: Sequence[Sequence[str]], bars: int, meter: Meter, start: int = 0) -> dict[int, str]:
    """Symbols by their time, going round again as needed."""
    symbols = {}
    for number in range(bars):
        bar = chords[number % len(chords)]
        for onset, before, symbol in zip(share_bar(meter, len(bar)), ["", *bar], bar, strict=False):
            if symbol != before:
                symbols[start + number * meter.ticks + onset] = symbol
    return symbols


def symbols_to_text(symbols: Mapping[int, str], bars: int, meter: Meter) -> str:
    """The reverse of `time_chords`. A symbol between two beats moves to the later."""
    onsets = sorted(time for time, symbol in symbols.items() if parse_chord(symbol))
    beats, written = beat_edges(meter)[:-1], []
    for start in range(0, bars * meter.ticks, meter.ticks):
        held = {
            beat: symbols[onsets[max(bisect_right(onsets, start + beat) - 1, 0)]].replace(" ", "")
            for beat in beats
        }
        changes = {beat for before, beat in pairwise(beats) if held[before] != held[beat]}
        shares = next(
            own for count in range(len(beats)) if changes <= set(own := share_bar(meter, count + 1))
        )
        written.append(" ".join(held[beat] for beat in shares))
    return " | ".join(written) + " |" * (bars == 1)
