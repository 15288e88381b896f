"""What the chord networks see and predict.

Every key is moved to C major or A minor, whichever has its third, so A dorian is A minor with F sharps. A chord's
class is its root's pitch class times the number of `MODEL_QUALITIES`, plus its quality.
"""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from abccont.harmony.beats import Beat, timed_notes
from abccont.harmony.chords import QUALITIES, Chord
from abccont.score.passage import Passage
from abccont.score.pitch import MODE_FIFTHS, Key

Table = NDArray[np.float32]

MODEL_QUALITIES = ("", "m", "7", "m7", "maj7", "dim")
NEAREST_QUALITY = {
    **dict.fromkeys(("aug", "6", "sus2", "sus4", "5"), ""),
    **dict.fromkeys(("aug7", "9", "7sus4"), "7"),
    **dict.fromkeys(("dim7", "m7b5"), "dim"),
    "m6": "m",
    "m9": "m7",
    "maj9": "maj7",
}
TRIADS = {"": "", "m": "m", "7": "", "m7": "m", "maj7": "", "dim": "dim"}
CLASSES = 12 * len(MODEL_QUALITIES)
NO_CLASS = CLASSES
# [class, pitch class], with an empty row for NO_CLASS.
TONES = np.array(
    [
        *(
            [(pitch - root) % 12 in QUALITIES[quality] for pitch in range(12)]
            for root in range(12)
            for quality in MODEL_QUALITIES
        ),
        [False] * 12,
    ],
    np.float32,
)
# In C, the flattest spelling of a root: Db, but C#m and D#dim.
FLATTEST_ROOT = {"": -5, "maj7": -5, "7": -4, "m": -3, "m7": -3, "dim": 0}
USUAL_ROOTS = range(-7, 12)  # From Cb to E#.
# The number of values of each feature of a beat's place. Larger values share the last.
PLACES = {
    "beat": 4 * 5,
    "is_compound": 2,
    "is_pickup": 2,
    "bar_of_eight": 8,
    "bars_left": 5,
    "is_minor": 2,
    "is_estimated": 2,
}
PLACE_WIDTH = sum(PLACES.values())
# Shares of a beat at which the melody is sampled. They meet each of four semiquavers, and each of three quavers.
MOMENTS = (0, 0.35, 0.6, 0.85)
# Pitch classes in each half of the beat, at each moment, in the bar, in the passage, and at its end.
NOTE_VIEWS = 2 + len(MOMENTS) + 3
MOTION_WIDTH = 5 * len(MOMENTS)
HEIGHT_SPREAD = 8  # Semitones.


class Melody(NamedTuple):
    """The top of a passage's first voice."""

    notes: Table  # [beat, NOTE_VIEWS, pitch class]. The first three views are those of `sounding`.
    motion: Table  # [beat, MOTION_WIDTH]: at each moment, a new note, a leap, a step, a rise, and the height.


def is_minor(key: Key) -> bool:
    return MODE_FIFTHS[key.mode] >= MODE_FIFTHS["dorian"]


def home_fifths(key: Key) -> int:
    """The signature of the major or minor key with the same tonic."""
    return key.tonic.fifths - MODE_FIFTHS["minor"] * is_minor(key)


def home_shifts(passage: Passage, beats: Sequence[Beat]) -> list[int]:
    """For each beat, the semitones from the networks' pitch classes to the passage's."""
    shifts = [7 * home_fifths(measure.key) % 12 for measure in passage]
    return [shifts[beat.measure] for beat in beats]


def chord_to_class(chord: Chord | None, shift: int) -> int:
    if chord is None:
        return NO_CLASS
    quality = MODEL_QUALITIES.index(NEAREST_QUALITY.get(chord.quality, chord.quality))
    return (chord.root_class - shift) % 12 * len(MODEL_QUALITIES) + quality


def class_to_chord(chord_class: int, key: Key) -> Chord:
    pitch_class, index = divmod(chord_class, len(MODEL_QUALITIES))
    flattest = FLATTEST_ROOT[MODEL_QUALITIES[index]]
    root = home_fifths(key) + flattest + (7 * pitch_class - flattest) % 12
    return Chord(root if root in USUAL_ROOTS else (root + 5) % 12 - 5, MODEL_QUALITIES[index])


def move_classes(classes: NDArray[np.int64], semitones: int) -> NDArray[np.int64]:
    return np.where(classes == NO_CLASS, NO_CLASS, (classes + semitones * len(MODEL_QUALITIES)) % CLASSES)


def place_features(passage: Passage, beats: Sequence[Beat], is_estimated: bool = False) -> Table:
    """[beat, PLACE_WIDTH]. `is_estimated` marks the chords of a full score, which change more often."""
    sections = np.cumsum([measure.opens_section for measure in passage])
    bars = np.cumsum([0, *(not measure.start for measure in passage)])
    firsts, lasts = (bars[np.searchsorted(sections, sections, side)] for side in ("left", "right"))
    of_measures = [
        (m.meter.is_compound, m.start > 0, (bar - first - 1) % 8, last - bar, is_minor(m.key), is_estimated)
        for m, bar, first, last in zip(passage, bars[1:], firsts, lasts, strict=True)
    ]
    values = []
    for beat in beats:
        of = beat.of if beat.of <= 4 else 4 - beat.of % 2
        place = beat.place if beat.of <= 4 else beat.place * of // beat.of if beat.is_strong else 1
        values.append((5 * (of - 1) + place + 1, *of_measures[beat.measure]))
    sizes = np.array([*PLACES.values()])
    table = np.zeros((len(beats), PLACE_WIDTH), np.float32)
    np.put_along_axis(table, np.minimum(values, sizes - 1) + sizes.cumsum() - sizes, 1, 1)
    return table


def sounding(passage: Passage, beats: Sequence[Beat], voice: int, is_top: bool) -> Table:
    """[beat, 3, pitch class] of a voice's top notes, or of all others: on the beat, and for how much of each half."""
    table = np.zeros((len(beats), 3, 12), np.float32)
    times, shifts = [beat.time for beat in beats], home_shifts(passage, beats)
    for onset, note in timed_notes(passage, voice):
        heights = sorted([pitch.midi for pitch in note.pitches], reverse=True)
        heights = heights[:1] if is_top else heights[0 if voice else 1 :]
        index, end = bisect_right(times, onset) - 1, onset + note.ticks
        while heights and index < len(beats) and times[index] < end:
            half = beats[index].ticks / 2
            begin, stop = max(onset - times[index], 0) / half, min((end - times[index]) / half, 2)
            shares = (begin == 0, max(min(stop, 1) - begin, 0), max(stop - max(begin, 1), 0))
            for height in heights:
                table[index, :, (height - shifts[index]) % 12] += shares
            index += 1
    return table


def melody_features(passage: Passage, beats: Sequence[Beat]) -> Melody:
    own = sounding(passage, beats, 0, is_top=True)
    measures = [beat.measure for beat in beats]
    bars = np.zeros((len(passage), 12), np.float32)
    np.add.at(bars, measures, own[:, 1:].sum(1))
    bars /= np.maximum(bars.sum(1, keepdims=True), 1) / 2
    onsets, notes = zip(*timed_notes(passage, 0), strict=True)
    moments = [beat.time + int(share * beat.ticks) for beat in beats for share in MOMENTS]
    heard = np.searchsorted(onsets, moments, "right") - 1
    heights = np.array([max((pitch.midi for pitch in note.pitches), default=0) for note in notes])[heard]
    sounds = np.array([bool(note.pitches) for note in notes])[heard]
    sampled = (
        np.eye(12)[(heights - np.repeat(home_shifts(passage, beats), len(MOMENTS))) % 12] * sounds[:, None]
    )
    whole = np.tile([np.sqrt(own[:, 1:].sum(1).mean(0)), sampled[sounds][-1:].sum(0)], (len(beats), 1, 1))
    views = [own, sampled.reshape(len(beats), -1, 12)[:, 1:], bars[measures, None], whole]
    moves = np.diff(heights, prepend=heights[0]) * (sounds & np.roll(sounds, 1))
    level = sounds * (heights - heights.sum() / max(sounds.sum(), 1)) / HEIGHT_SPREAD
    motion = [np.diff(heard, prepend=-1) > 0, abs(moves) > 2, np.isin(abs(moves), (1, 2)), moves > 0, level]
    return Melody(
        np.concatenate(views, 1, dtype=np.float32),
        np.stack(motion, 1, dtype=np.float32).reshape(len(beats), -1),
    )
