"""Plain measurements of one passage. One that the passage gives nothing to measure is NaN."""

from itertools import groupby, pairwise
from math import nan
from statistics import fmean

from abccont.score.passage import Passage, count_bars, is_melody, passage_to_sounds
from abccont.score.pitch import LETTER_SEMITONES, Key
from abccont.score.sounds import Sound

# The just ratio of each interval from the unison to the major seventh, as MIDI Toolbox's gradus takes them.
JUST_RATIOS = (
    *((1, 1), (16, 15), (9, 8), (6, 5), (5, 4), (4, 3)),
    *((45, 32), (3, 2), (8, 5), (5, 3), (16, 9), (15, 8)),
)


def ratio_gradus(numerator: int, denominator: int) -> int:
    """Euler's degree of a reduced ratio: one more than the sum of p - 1 over the prime factors of both."""
    product, degree, prime = numerator * denominator, 1, 2
    while product > 1:
        if product % prime:
            prime += 1
        else:
            product //= prime
            degree += prime - 1
    return degree


def top_line(sounds: list[Sound]) -> list[Sound]:
    """The melody: the highest sound of each onset, unless a higher one is still held."""
    line: list[Sound] = []
    for onset, struck in groupby(sounds, lambda sound: sound.onset):
        top = max(struck, key=lambda sound: sound.pitch.midi)
        if not line or line[-1].onset + line[-1].ticks <= onset or line[-1].pitch.midi <= top.pitch.midi:
            line.append(top)
    return line


def gradus(passage: Passage) -> float:
    """The mean gradus suavitatis of the melody's intervals, each reduced to less than an octave."""
    degrees = [ratio_gradus(*ratio) for ratio in JUST_RATIOS]
    pitches = [sound.pitch.midi for sound in top_line(passage_to_sounds(passage))]
    return fmean(degrees[abs(b - a) % 12] for a, b in pairwise(pitches)) if len(pitches) > 1 else nan


def key_pitch_classes(key: Key) -> set[int]:
    return {
        (semitones + alter) % 12 for semitones, alter in zip(LETTER_SEMITONES, key.signature, strict=True)
    }


def out_of_key_share(passage: Passage, key: Key) -> float:
    """The share of struck pitches that the key signature lacks, however they are spelled."""
    scale = key_pitch_classes(key)
    sounds = passage_to_sounds(passage)
    return fmean(sound.pitch.midi % 12 not in scale for sound in sounds) if sounds else nan


def final_chord(sounds: list[Sound]) -> list[int]:
    """The MIDI pitches that sound at the last onset, lowest first."""
    return sorted(sound.pitch.midi for sound in sounds if sound.onset + sound.ticks > sounds[-1].onset)


def ends_on_tonic(passage: Passage, key: Key) -> bool:
    """Whether a melody's last note, or the bass of other music's last chord, is the tonic."""
    chord = final_chord(passage_to_sounds(passage))
    return bool(chord) and (chord[-1 if is_melody(passage) else 0] - key.tonic.midi) % 12 == 0


def unique_pitches(passage: Passage) -> float:
    """Distinct pitches in a bar, on average."""
    counts = [
        len({pitch.midi for notes in measure.voices for note in notes for pitch in note.pitches})
        for measure in passage
        if not measure.start
    ]
    return fmean(counts) if counts else nan


def note_density(passage: Passage) -> float:
    """Moments in a bar at which something is struck, on average. A pickup's are counted too."""
    bars = count_bars(passage)
    return len({sound.onset for sound in passage_to_sounds(passage)}) / bars if bars else nan


def count_notes(passage: Passage) -> int:
    """Notes, chords and rests in all voices. Each piece of a tied note counts."""
    return sum(len(notes) for measure in passage for notes in measure.voices)
