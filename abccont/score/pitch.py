"""Spelled pitches, intervals and keys.

A step counts staff positions from C0, so middle C is 28 and `step % 7` is the letter, with C as 0.
"""

from functools import cache
from typing import NamedTuple

LETTERS = "CDEFGAB"
MIDDLE_C_STEP = 28
MIDI_PITCHES = range(128)
LETTER_SEMITONES = (0, 2, 4, 5, 7, 9, 11)
LETTER_FIFTHS = (0, 2, 4, -1, 1, 3, 5)
# How many fifths a mode's tonic lies above that of the major key with the same signature.
MODE_FIFTHS = {
    "lydian": -1,
    "major": 0,
    "mixolydian": 1,
    "dorian": 2,
    "minor": 3,
    "phrygian": 4,
    "locrian": 5,
}


class Interval(NamedTuple):
    steps: int
    semitones: int

    @property
    def fifths(self) -> int:
        """How far the interval moves a key signature: 1 for a fifth up, 0 for an octave."""
        return 7 * self.semitones - 12 * self.steps

    @property
    def inverse(self) -> "Interval":
        return Interval(-self.steps, -self.semitones)


class Pitch(NamedTuple):
    step: int
    alter: int = 0  # Semitones above the plain letter, whatever the key signature.

    @property
    def midi(self) -> int:
        return 12 * (self.step // 7 + 1) + LETTER_SEMITONES[self.step % 7] + self.alter

    @property
    def fifths(self) -> int:
        """Place on the line of fifths: C is 0, G is 1 and B flat is -2."""
        return LETTER_FIFTHS[self.step % 7] + 7 * self.alter


@cache
def pitch_to_midi(pitch: Pitch) -> int:
    """`Pitch.midi` for mapping over many pitches, at a third of the cost."""
    return pitch.midi


class Key(NamedTuple):
    fifths: int = 0  # Sharps in the signature, or flats if negative.
    mode: str = "major"
    accidentals: tuple[tuple[int, int], ...] = ()  # (letter, alter) that override it, as in K:D Phr ^f.

    @property
    def tonic(self) -> Pitch:
        """The tonic, on the staff octave that starts at middle C."""
        return fifths_to_pitch(self.fifths + MODE_FIFTHS[self.mode])

    @property
    def signature(self) -> tuple[int, ...]:
        """The alteration of each letter from C to B."""
        explicit = dict(self.accidentals)
        return tuple(
            explicit.get(letter, (self.fifths - place + 5) // 7) for letter, place in enumerate(LETTER_FIFTHS)
        )


def fifths_to_pitch(fifths: int) -> Pitch:
    return Pitch(MIDDLE_C_STEP + 4 * fifths % 7, (fifths + 1) // 7)


@cache
def spell(midi: int, key_fifths: int = 0) -> Pitch:
    """Name a MIDI pitch as is usual in a key: in C, the black notes are C#, Eb, F#, G# and Bb."""
    flattest = max(-10, min(key_fifths - 3, 3))
    named = fifths_to_pitch(flattest + (7 * midi - flattest) % 12)
    return Pitch(named.step + 7 * ((midi - named.midi) // 12), named.alter)


def semitones_to_interval(semitones: int, key_fifths: int = 0) -> Interval:
    """The interval of that size which leaves a key with the simplest signature. Octaves keep the key."""
    fifths = (key_fifths + 7 * semitones + 5) % 12 - 5 - key_fifths if semitones % 12 else 0
    return Interval((7 * semitones - fifths) // 12, semitones)


@cache
def transpose_pitch(pitch: Pitch, interval: Interval) -> Pitch:
    """Move a pitch and keep its spelling, unless that would need a triple sharp or flat."""
    step, midi = pitch.step + interval.steps, pitch.midi + interval.semitones
    alter = midi - Pitch(step).midi
    return Pitch(step, alter) if abs(alter) <= 2 else spell(midi)


def transpose_key(key: Key, interval: Interval) -> Key:
    moved = (
        transpose_pitch(Pitch(MIDDLE_C_STEP + letter, alter), interval) for letter, alter in key.accidentals
    )
    return Key(
        key.fifths + interval.fifths, key.mode, tuple((pitch.step % 7, pitch.alter) for pitch in moved)
    )
