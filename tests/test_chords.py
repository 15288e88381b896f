"""Chord symbols, typed progressions, and progressions drawn from the LSTM."""

import pytest
from music21 import harmony, key
from oracle import abc2midi
from toys import passage_of, tune_text

from abccont.errors import ConfigError
from abccont.harmony.beats import chord_tone_share, passage_to_beats
from abccont.harmony.chords import QUALITIES, parse_chord, progression_to_text, split_progression
from abccont.harmony.estimating import estimate_chords
from abccont.harmony.features import CLASSES, chord_to_class, class_to_chord, home_fifths
from abccont.harmony.progressions import sample_progression


def key_of(name):
    return passage_of("C8|", key=name)[0].key


@pytest.mark.parametrize("quality", sorted(QUALITIES.keys() - {"sus4"}))  # It plays that as a major triad.
def test_each_quality_has_the_tones_that_abc2midi_plays(quality):
    heard = abc2midi(tune_text(f'%%MIDI gchord c\n"Eb{quality}"z8|'), options=())
    assert not heard.messages
    assert {pitch % 12 for _, pitch in heard.notes} == parse_chord(f"Eb{quality}").pitch_classes


@pytest.mark.parametrize(
    ("typed", "theirs"),
    [
        ("F♯min", "F#m"),
        ("A-7", "Am7"),
        ("B♭Δ7", "B-maj7"),
        ("CM7", "Cmaj7"),
        ("Bø", "Bm7b5"),
        ("C#°7", "C#dim7"),
        ("Cd", "Cdim"),
        ("G+", "Gaug"),
        ("Dsus", "Dsus4"),
        ("(E7)", "E7"),
        ("D/f+", "D/F#"),
        ("C/Bb", "C/B-"),
    ],
)
def test_other_spellings_have_the_tones_that_music21_gives(typed, theirs):
    assert parse_chord(typed).pitch_classes == set(harmony.ChordSymbol(theirs).pitchClasses)


@pytest.mark.parametrize("text", ["Fine", "D.C.", "Chorus", "End", "Bass", "Ad lib", "1st", "", "N.C."])
def test_words_are_not_chords(text):
    assert parse_chord(text) is None


@pytest.mark.parametrize(
    "typed",
    [
        "G | D | Em | C",
        "|G|D|Em|C|]",
        "G D Em C",
        "G, D, Em, C",
        "G - D - Em - C",
        "G \u2013 D \u2013 Em \u2013 C",
        '"G" | "D" || "Em" | "C"',
        "| G | D |\r\n| Em | C |\n",
        "G | D\n\nEm | C",
    ],
)
def test_a_progression_may_be_typed_in_many_ways(typed):
    assert split_progression(typed) == (("G",), ("D",), ("Em",), ("C",))


def test_signs_hold_a_chord_or_repeat_a_bar():
    assert split_progression("G / / C | % | | D") == (("G", "G", "G", "C"),) * 2 + (("C",), ("D",))


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("", "bar 1"),
        ("G | H7", "'H7' is not a chord"),
        ("|: G | D :|", "repeat signs"),
        ("G / D / C", "a beat or a bar"),
        ("% | G", "bar 1"),
        ("G | " + "C D " * 5, "bar 2"),
    ],
)
def test_a_doubtful_progression_is_refused_with_its_cause(typed, cause):
    with pytest.raises(ConfigError, match=cause):
        split_progression(typed)


@pytest.mark.parametrize("name", ["C", "F#", "Gb", "Ebm", "G#m", "Ador", "Dmix"])
def test_every_class_has_a_symbol_that_reads_back_as_it(name):
    shift = 7 * home_fifths(key_of(name)) % 12
    symbols = [class_to_chord(each, key_of(name)).symbol for each in range(CLASSES)]
    assert [chord_to_class(parse_chord(symbol), shift) for symbol in symbols] == [*range(CLASSES)]


def test_chords_are_estimated_through_a_suspension_and_a_rest():
    passage = passage_of("[CEG]2 [CFA]2 [DGc][DGB] z2|[B,DFG]4 [A,Ec]4|")
    chords = estimate_chords(passage, passage_to_beats(passage))
    assert [chord.symbol for chord in chords] == ["C", "F", "G", "G", "G7", "G7", "Am", "Am"]


def test_chord_tones_are_counted_on_strong_beats_that_have_a_note_and_a_chord():
    assert chord_tone_share([passage_of('D8|"C"E2 D2 F4|"G7"F4 z4|c2 B2 d2 A2|')]) == 3 / 5


@pytest.mark.parametrize(("name", "theirs"), [("Eb", ("E-", "major")), ("Ador", ("A", "dorian"))])
def test_a_drawn_progression_has_roots_in_its_key_and_ends_as_asked(name, theirs):
    scale = [pitch.pitchClass for pitch in key.Key(*theirs).pitches]
    drawn = set()
    for seed in range(6):
        ending = ("tonic", "open")[seed % 2]
        bars = sample_progression(4, key_of(name), seed, starts_on_tonic=True, ending=ending)
        roots = [chord.root_class for bar in bars for chord in bar]
        assert len(roots) == 4
        assert set(roots) <= set(scale)
        assert roots[0] == scale[0]
        assert (roots[-1] == scale[0]) == (ending == "tonic")
        assert bars == sample_progression(4, key_of(name), seed, starts_on_tonic=True, ending=ending)
        drawn.add(progression_to_text(bars))
    assert len(drawn) > 3


@pytest.mark.parametrize(("name", "tonic"), [("Bloc", "Bm"), ("Dphr ^f", "D")])
def test_an_unusual_mode_still_has_a_tonic_chord(name, tonic):
    bars = sample_progression(4, key_of(name), 0, starts_on_tonic=True, ending="tonic")
    assert bars[0][0].symbol == bars[-1][-1].symbol == tonic
