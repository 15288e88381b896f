import pytest

from abccont.notation.reader import parse_tune
from abccont.score.passage import (
    count_bars,
    first_bars,
    is_melody,
    last_bars,
    merge_voices,
    passage_to_sounds,
    passage_to_tune,
    tune_to_passage,
)
from abccont.score.tune import QUARTER


def passage_of(body):
    return tune_to_passage(parse_tune(f"X:1\nM:4/4\nL:1/4\nK:C\n{body}"))


def letters(passage):
    return "".join("CDEFGAB"[sound.pitch.step % 7] for sound in passage_to_sounds(passage))


def test_a_section_is_one_pass_with_its_last_ending():
    assert letters(passage_of("|:C4|1D4:|2E4:|3F4||G4|1A4:|2B4|]")) == "CFGB"


@pytest.mark.parametrize(
    ("body", "starts", "bars"),
    [("C|D4|E3:|F|G4|A3|]", [3, 0, 0, 3, 0, 0], 4), ("C4|D2||E2|F4|", [0, 0, 2, 0], 3), ("C4|D", [0, 0], 2)],
)
def test_pickups_and_second_halves_are_not_bars(body, starts, bars):
    passage = passage_of(body)
    assert [measure.start // QUARTER for measure in passage] == starts
    assert count_bars(passage) == bars
    assert not any(measure.is_faulty for measure in passage)


def test_a_section_starts_with_its_pickup():
    passage = passage_of("C|:D4|E3:|F|G4|A3|]")
    assert [measure.opens_section for measure in passage] == [True, False, False, True, False, False]
    assert (letters(first_bars(passage, 2)), letters(last_bars(passage, 2))) == ("CDE", "FGA")


def test_wrong_bars_are_marked():
    assert [measure.is_faulty for measure in passage_of("C4|D5|E2|F4|")] == [False, True, True, False]


def test_pitches_and_keys_are_those_that_sound():
    (measure,) = passage_of("[K:G transpose=-2 octave=-1]G4|")
    assert (measure.key.fifths, measure.voices[0][0].pitches[0].midi) == (-1, 53)


@pytest.mark.parametrize("second", ["E2||F2|G4|", "E4|", "E5|G4|"])
def test_every_voice_fills_the_bars_of_the_first(second):
    passage = passage_of(f"V:1\nC4|D4|\nV:2\n{second}")
    assert [[sum(note.ticks for note in notes) for notes in bar.voices] for bar in passage] == [
        [4 * QUARTER] * 2
    ] * 2


def test_merged_voices_sound_the_same():
    passage = passage_of("V:1\nc3 d-|d2 e2|\nV:2\nC2 D2|E4|")
    assert passage_to_sounds(merge_voices(passage)) == passage_to_sounds(passage)
    assert not is_melody(merge_voices(passage))
    assert is_melody(passage_of("C D E [FA]|G4|"))


def test_a_passage_survives_being_made_a_tune():
    passage = passage_of("V:1\nC|D4|E3||F|G4|]\nV:2\nz|B,4|C3||D|E4|]")
    assert tune_to_passage(passage_to_tune(passage)) == passage
