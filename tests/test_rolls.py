from xml.etree import ElementTree

import mido
import numpy as np
import pytest
from midi_files import heard, midi_file, played
from oracle import GOOD_FORMS, abc2midi, same_notes

from abccont.errors import AbccontError, OutputError
from abccont.notation.reader import parse_tune
from abccont.rolls.abc import roll_to_abc, round_roll
from abccont.rolls.midi import midi_to_roll, roll_to_midi
from abccont.rolls.output import write_rolls
from abccont.rolls.roll import Track, excerpt, join_notes, make_notes, note_steps
from abccont.rolls.songs import Song, read_songs, split_songs
from abccont.rolls.tunes import tune_to_roll

JIG = "X:1\nM:6/8\nL:1/8\nQ:3/8=100\nK:G\n%%MIDI program 73\n|:D|GAB c2d|e3 d2:|\n"


BAND = midi_file(
    [
        (0, mido.MetaMessage("time_signature", numerator=3, denominator=4)),
        (0, mido.MetaMessage("set_tempo", tempo=600_000)),
        (0, mido.Message("program_change", channel=2, program=33)),
    ],
    played(3, 97, 40, 2) + played(298, 590, 43, 2),
    played(0, 0, 36, 9) + played(151, 160, 38, 9),
    played(33, 66, 72) + played(67, 99, 74),
)


def in_meter(beats, unit):
    sign = mido.MetaMessage("time_signature", numerator=beats, denominator=unit)
    return midi_file([(0, sign), *played(0, 700, 60)], quarter=96)


def test_midi_keeps_its_timing_and_instruments_even_when_another_track_sets_them():
    roll = midi_to_roll(BAND)
    assert (roll.edges, roll.meters[0][:2], roll.tempos) == ((0, 300, 600), (3, 4), ((0, 100.0),))
    assert roll.tracks[0].notes.tolist() == [(3, 97, 40, 70), (298, 590, 43, 70)]
    assert heard(roll_to_midi(roll)) == heard(BAND)


def test_a_played_roll_is_rounded_for_abc():
    result = abc2midi(roll_to_abc(midi_to_roll(BAND)))
    assert not result.messages
    assert same_notes([(0, 40), (1440, 43), (0, 36), (720, 38), (160, 72), (320, 74)], result.notes)


def test_a_sequenced_roll_is_not_rounded():
    data = midi_file(played(0, 76, 60) + played(100, 140, 62) + played(144, 384, 64), quarter=96)
    exact = round_roll(midi_to_roll(data))
    assert exact.tracks[0].notes[["start", "end"]].tolist() == [(0, 19), (25, 35), (36, 96)]
    assert same_notes([(0, 60), (500, 62), (720, 64)], abc2midi(roll_to_abc(exact)).notes)


@pytest.mark.parametrize("path", [p for p in GOOD_FORMS if "file-header" not in p.name], ids=lambda p: p.stem)
def test_a_tune_keeps_its_notes_through_midi_and_abc(path):
    roll = next(read_songs([str(path)])).roll
    notes = [(round(480 * time), pitch) for time, pitch, _ in heard(roll_to_midi(roll))]
    assert len(notes) == len(join_notes(roll.tracks))
    assert same_notes(notes, abc2midi(roll_to_abc(roll)).notes)


def test_a_tune_is_played_with_its_repeats_tempo_and_instrument():
    roll = tune_to_roll(parse_tune(JIG))
    notes = heard(roll_to_midi(roll))
    assert same_notes([(round(480 * time), pitch) for time, pitch, _ in notes], abc2midi(JIG).notes)
    assert {program for *_, program in notes} == {73}
    assert roll.tempos == ((0, 150.0),)
    assert [2 * edge / roll.quarter for edge in roll.edges] == [0, 1, 7, 13, 19, 24]
    assert note_steps(roll, roll.tracks[0].notes, 6)[0][:3].tolist() == [5, 6, 7]
    assert midi_to_roll(roll_to_midi(roll)).meters == roll.meters


def test_a_time_signature_in_64ths_places_the_bars():
    roll = midi_to_roll(in_meter(63, 64))
    assert roll.edges == midi_to_roll(roll_to_midi(roll)).edges == (0, 378, 756)
    assert abc2midi(roll_to_abc(roll)).notes == [(0, 60)]


def test_a_silent_last_bar_is_read_back_from_midi():
    roll = tune_to_roll(parse_tune("X:1\nM:4/4\nL:1/4\nK:C\n" + "CDEF|" * 7 + "z4|\n"))
    assert len(midi_to_roll(roll_to_midi(roll)).meters) == 8


def test_a_meter_and_a_tempo_that_midi_cannot_hold_become_ones_that_it_can():
    data = roll_to_midi(tune_to_roll(parse_tune("X:1\nM:6/256\nL:1/128\nQ:1/4=1\nK:C\nCDE|\n")))
    assert [pitch for _, pitch, _ in heard(data)] == [60, 62, 64]
    roll = midi_to_roll(data)
    assert (roll.meters[0][:2], round(roll.tempo_at(0))) == ((3, 128), 4)


def test_a_chord_name_in_curly_quotes_is_not_taken_for_a_note(tmp_path):
    (tmp_path / "a.abc").write_text(JIG.replace("GAB", "\u201cG\u201dGAB"), encoding="utf-8")
    problems = []
    assert not list(read_songs([str(tmp_path / "a.abc")], problems.append))
    assert "word processor" in str(problems[0])


def test_an_excerpt_takes_a_note_that_is_struck_just_before_it():
    (bass,) = excerpt(midi_to_roll(BAND), 1, 1).tracks
    assert bass.notes.tolist() == [(0, 290, 43, 70)]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "is empty"),
        (b"RIFF" * 20, "not a MIDI file"),
        (BAND[:-20], "cut short"),
        (BAND[:12] + b"\0\0" + BAND[14:], "damaged"),
        (BAND[:12] + b"\xe7\x28" + BAND[14:], "SMPTE"),
        (midi_file([]), "no notes"),
        (in_meter(3, 256), "time signature"),
        (in_meter(0, 4), "time signature"),
        (midi_file(played(0, 10**8, 60)), "10,000 bars"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, data, words):
    (tmp_path / "bad.mid").write_bytes(data)
    problems = []
    assert not list(read_songs([str(tmp_path / "bad.mid")], problems.append))
    assert "bad.mid" in str(problems[0]) and words in str(problems[0])


def test_versions_of_a_song_share_a_split_whatever_their_order():
    def song(name, pitches):
        times = 100 * np.arange(len(pitches))
        track = Track(make_notes(times, times + 90, pitches))
        return Song(name, midi_to_roll(BAND)._replace(tracks=(track,)))

    tunes = np.random.default_rng(0).integers(50, 80, (20, 80))
    songs = [song(n, each) for n, tune in enumerate(tunes) for each in (tune, tune[20:] + 3)]
    splits = split_songs(songs)
    assert [len({song.place for song in part}) for part in splits] == [15, 2, 3]
    assert [len(part) for part in splits] == [30, 4, 6]
    assert split_songs(songs[::-1]).digest == splits.digest
    with pytest.raises(AbccontError, match="too few"):
        split_songs(songs[:4])


def test_files_are_numbered_and_never_replaced_unasked(tmp_path):
    rolls = [midi_to_roll(BAND)._replace(title="<a> & b\x01\udce9")] * 2
    assert [path.name for path in write_rolls(rolls, tmp_path / "a.mid", False)] == ["a-1.mid", "a-2.mid"]
    with pytest.raises(OutputError, match="already exists"):
        write_rolls(rolls, tmp_path / "a.mid", False)
    (picture,) = write_rolls(rolls, tmp_path / "a.svg", False)
    assert "<a> & b" in "".join(ElementTree.parse(picture).getroot().itertext())
