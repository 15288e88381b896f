"""The statistical hook of "I Keep Counting" (Algomus, 2020).

Each note's length and its interval above the tonic are drawn independently of each other and of all other notes.
"""

import numpy as np

from abccont.score.pitch import Key, spell
from abccont.score.sounds import Sound
from abccont.score.tune import EIGHTH, Meter
from abccont.songwriting.melody import Melody
from abccont.songwriting.tables import shipped_tables

HOOK_BARS = 8
LOWEST = 54  # The published octave, F#3 to F4.
MAJOR_MODES = ("major", "lydian", "mixolydian")


def sample_hook(
    key: Key, meter: Meter, chance: np.random.Generator, bars: int = HOOK_BARS, middle: int = 60
) -> Melody:
    """Moved by octaves to lie around the MIDI pitch `middle`. A note that would cross a bar line stops there."""
    lowest = LOWEST + 12 * ((middle - LOWEST) // 12)
    tables = shipped_tables()["hook"]
    bar = meter.ticks // EIGHTH
    lengths, intervals = (
        chance.choice(len(counts), bars * bar, p=np.divide(counts, sum(counts))).tolist()
        for counts in (tables["quavers"], tables["major" if key.mode in MAJOR_MODES else "minor"])
    )
    sounds, onset = [], 0
    while onset < bars * bar:
        length = min(lengths.pop(), bar - onset % bar)
        midi = lowest + (key.tonic.midi + intervals.pop() - lowest) % 12
        sounds.append(Sound(EIGHTH * onset, spell(midi, key.fifths), EIGHTH * length))
        onset += length
    return Melody(tuple(sounds), bars)


def come_to_rest(hook: Melody, meter: Meter) -> Melody:
    """With one held note in the last bar, which leaves room for the singer's pickup."""
    *sounds, last = (sound for sound in hook.sounds if sound.onset <= (hook.bars - 1) * meter.ticks)
    return hook._replace(sounds=(*sounds, last._replace(ticks=EIGHTH * -(-meter.ticks // (2 * EIGHTH)))))
