"""Music in the form that a page's player (templates/player.js) takes, which is far smaller than audio."""

from collections.abc import Iterable

from abccont.score.sounds import Sound
from abccont.score.tune import QUARTER

Clip = list[tuple[float, float, int]]  # Each note's onset and length in seconds, and its MIDI pitch.


def ticks_to_seconds(ticks: int, tempo: float) -> float:
    """To the millisecond, at a tempo in quarter notes a minute."""
    return round(60 * ticks / (QUARTER * tempo), 3)


def sounds_to_clip(sounds: Iterable[Sound], tempo: float) -> Clip:
    return sorted(
        (ticks_to_seconds(onset, tempo), ticks_to_seconds(ticks, tempo), pitch.midi)
        for onset, pitch, ticks in sounds
    )
