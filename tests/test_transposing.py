import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import abc2midi, our_notes, same_notes
from strategies import tunes

from abccont.errors import NotationError
from abccont.notation.reader import parse_tune
from abccont.notation.writer import write_tune
from abccont.score.pitch import Interval
from abccont.score.transposing import transpose_chord_symbol, transpose_tune

HEADER = "X:1\nM:4/4\nL:1/8\n"


@settings(max_examples=30)
@given(tunes(), st.integers(-14, 14))
def test_every_note_moves_by_the_semitones_in_abc2midi(tune, semitones):
    heard = abc2midi(write_tune(transpose_tune(tune, semitones)))
    assert same_notes([(onset, pitch + semitones) for onset, pitch in our_notes(tune)], heard.notes)
    assert not heard.messages


@settings(max_examples=30)
@given(tunes(), st.integers(-14, 14))
def test_there_and_back_sounds_the_same(tune, semitones):
    assert our_notes(transpose_tune(transpose_tune(tune, semitones), -semitones)) == our_notes(tune)


def test_keys_graces_overlays_and_chord_symbols_move_too():
    tune = parse_tune(HEADER + 'K:DPhr ^f\n"D7/F#"{c}F8 & D8 "Gm" |]')
    assert write_tune(transpose_tune(tune, 2)).endswith('K:EPhr ^g\n"E7/G#"{d}G8 & E8 "Am" |]\n')


def test_tie_holds_across_a_change_of_key():
    tune = parse_tune(HEADER + "K:C\nD8-|[K:D]D8|E8|]")
    assert abc2midi(write_tune(transpose_tune(tune, 6))).notes == [(0, 68), (3840, 70)]


@pytest.mark.parametrize(
    ("symbol", "expected"),
    [
        ("Bb", "C"),
        ("Em7b5", "F#m7b5"),
        ("Cadd9", "Dadd9"),
        ("Adim", "Bdim"),
        ("D/f+", "E/g+"),
        ("G/bb", "A/c"),
        ("C6/9", "D6/9"),
        ("G(Em)", "A(F#m)"),
        ("(A7)", "(B7)"),
        ("C;Am", "D;Bm"),
        ("G D7", "A E7"),
        ("B#", "D"),
        ("Fine", "Fine"),
        ("D.C.", "D.C."),
        ("Coda", "Coda"),
        ("DC", "DC"),
        ("Cd", "Dd"),
        ("Da Capo", "Da Capo"),
        ("bad", "bad"),
    ],
)
def test_chord_symbols_move_and_words_do_not(symbol, expected):
    assert transpose_chord_symbol(symbol, Interval(1, 2)) == expected


def test_notes_may_not_leave_the_range_of_midi():
    with pytest.raises(NotationError, match="range"):
        transpose_tune(parse_tune(HEADER + "K:C\nc'''8|"), 24)
