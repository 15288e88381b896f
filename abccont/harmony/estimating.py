"""Chords for a score that has no symbols, as music21 names what sounds on each beat."""

from collections.abc import Sequence
from functools import cache

from music21 import chord

from abccont.harmony.beats import Beat, notes_at
from abccont.harmony.chords import Chord, note_name, parse_chord
from abccont.score.passage import Passage

COMMON_NAMES = {
    "major triad": "",
    "minor triad": "m",
    "dominant seventh chord": "7",
    "incomplete dominant-seventh chord": "7",
    "minor seventh chord": "m7",
    "major seventh chord": "maj7",
    "diminished triad": "dim",
    "diminished seventh chord": "dim7",
    "half-diminished seventh chord": "m7b5",
    "augmented triad": "aug",
}


@cache
def name_chord(fifths: frozenset[int]) -> Chord | None:
    """Notes are places on the line of fifths. music21 is slow, and a corpus has only a few thousand such sets."""
    if len(fifths) < 2:
        return None
    named = chord.Chord([note_name(note).replace("b", "-") + "4" for note in sorted(fifths)])
    root = named.root()
    quality = COMMON_NAMES.get(named.commonName)
    if len(fifths) == 2:  # A sixth is named as the third that it inverts.
        quality = "" if named.isIncompleteMajorTriad() else "m" if named.isIncompleteMinorTriad() else None
    return None if quality is None else parse_chord(root.name.replace("-", "b") + quality)


def estimate_chords(passage: Passage, beats: Sequence[Beat]) -> list[Chord | None]:
    """What sounds on the beat; or halfway through it, after a suspension; or else the chord before."""

    def named(times: list[int]) -> list[Chord | None]:
        voices = [notes_at(passage, voice, times) for voice in range(len(passage[0].voices))]
        return [
            name_chord(frozenset([pitch.fifths for note in notes for pitch in note.pitches]))
            for notes in zip(*voices, strict=True)
        ]

    on_beats, halfway = named([b.time for b in beats]), named([b.time + b.ticks // 2 for b in beats])
    held = None
    return [held := first or second or held for first, second in zip(on_beats, halfway, strict=True)]
