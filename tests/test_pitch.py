import pytest
from hypothesis import given
from hypothesis import strategies as st
from music21 import key, pitch

from abccont.score.pitch import (
    LETTERS,
    MODE_FIFTHS,
    Key,
    Pitch,
    semitones_to_interval,
    spell,
    transpose_key,
    transpose_pitch,
)

pitches = st.builds(Pitch, st.integers(14, 49), st.integers(-1, 1))
fifths = st.integers(-7, 7)
semitones = st.integers(-24, 24)


def name(spelled):
    return LETTERS[spelled.step % 7] + "#" * spelled.alter + "-" * -spelled.alter


@given(pitches)
def test_midi_numbers_agree_with_music21(spelled):
    assert spelled.midi == pitch.Pitch(f"{name(spelled)}{spelled.step // 7}").midi


@pytest.mark.parametrize("mode", MODE_FIFTHS)
def test_signatures_and_tonics_agree_with_music21(mode):
    for sharps in range(-7, 8):
        ours = Key(sharps, mode)
        theirs = key.Key(name(ours.tonic), mode)
        assert theirs.sharps == sharps
        altered = {name(Pitch(letter, alter)) for letter, alter in enumerate(ours.signature) if alter}
        assert altered == {each.name for each in theirs.alteredPitches}


@given(st.integers(0, 127), fifths)
def test_spelling_keeps_the_pitch(midi, sharps):
    assert spell(midi, sharps).midi == midi


@given(pitches, semitones, fifths)
def test_transposing_moves_the_sound_and_can_be_undone(spelled, size, sharps):
    interval = semitones_to_interval(size, sharps)
    moved = transpose_pitch(spelled, interval)
    assert moved.midi == spelled.midi + size
    if moved.step == spelled.step + interval.steps:
        assert transpose_pitch(moved, interval.inverse) == spelled


@given(semitones, fifths)
def test_a_transposed_key_has_a_simple_signature_and_the_right_tonic(size, sharps):
    moved = transpose_key(Key(sharps), semitones_to_interval(size, sharps))
    assert abs(moved.fifths) <= 6 or size % 12 == 0
    assert (moved.tonic.midi - Key(sharps).tonic.midi - size) % 12 == 0
