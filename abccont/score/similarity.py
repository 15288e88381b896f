"""How alike bars and passages are, by their notes and never by their spelling."""

from hashlib import blake2b
from itertools import pairwise

from abccont.score.passage import Measure, Passage, measure_edges, passage_to_sounds, pitch_total
from abccont.score.pitch import pitch_to_midi

# A continuation loops if at most half its bars are distinct, and copies if it overlaps its opening this much.
LOOPING_SHARE = 0.5
COPYING_OVERLAP = 0.8


def bar_identity(measure: Measure) -> tuple[tuple[tuple[frozenset[int], int], ...], ...]:
    """Equal for two measures exactly when they have the same pitches and lengths in each voice."""
    return tuple(
        tuple([(frozenset(map(pitch_to_midi, note.pitches)), note.ticks) for note in notes])
        for notes in measure.voices
    )


def distinct_share(passage: Passage) -> float:
    """Distinct bars as a share of all bars. Pickups do not count."""
    bars = [bar_identity(measure) for measure in passage if not measure.start]
    return len(set(bars)) / len(bars) if bars else 1.0


def is_looping(passage: Passage) -> bool:
    return distinct_share(passage) <= LOOPING_SHARE


def onset_points(passage: Passage) -> set[tuple[int, int]]:
    """(onset in ticks, MIDI pitch) of every sound, timed from the first downbeat."""
    downbeat = measure_edges(passage)[1] if passage and passage[0].start else 0
    return {(sound.onset - downbeat, sound.pitch.midi) for sound in passage_to_sounds(passage)}


def overlap(first: Passage, second: Passage) -> float:
    """F1 of onsets and pitches when the two are played from their first downbeats together."""
    ours, theirs = onset_points(first), onset_points(second)
    return 2 * len(ours & theirs) / max(len(ours) + len(theirs), 1)


def is_copy(opening: Passage, continuation: Passage) -> bool:
    return overlap(opening, continuation) > COPYING_OVERLAP


def mean_pitch(passage: Passage) -> float:
    """Mean MIDI pitch of the notes, or 0 if there are none."""
    total, count = pitch_total(passage)
    return total / max(count, 1)


def melody_shape(passage: Passage) -> bytes:
    """The intervals along the top of the first voice, the same in any key or rhythm. Repeats count once."""
    tops = [
        max(map(pitch_to_midi, note.pitches))
        for measure in passage
        for note in measure.voices[0]
        if note.pitches
    ]
    return bytes((after - before) % 256 for before, after in pairwise(tops) if after != before)


def fingerprint(passage: Passage) -> int:
    """64 bits that identify a tune's melody."""
    return shape_to_fingerprint(melody_shape(passage))


def shape_to_fingerprint(shape: bytes) -> int:
    return int.from_bytes(blake2b(shape, digest_size=8).digest())
