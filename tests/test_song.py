"""Whole songs and their plans. Nothing here depends on which notes or chords the shipped models choose."""

import io
import shutil
import subprocess
import sys
import wave
from collections import Counter
from itertools import islice, pairwise
from pathlib import Path

import mido
import numpy as np
import pytest
from oracle import GOOD_FORMS, abc2midi
from toys import refusal, run, tune_text

import abccont
from abccont.cli import TRAIN_EXTRA
from abccont.errors import AbccontError, ConfigError, SongError
from abccont.evaluation.songs import chord_tones, report_songs, sheet_faults, write_songs
from abccont.files import read_text
from abccont.notation.reader import parse_tune
from abccont.render import play_abc
from abccont.score.tune import EIGHTH, Meter
from abccont.songwriting import chording, shortlists, stages
from abccont.songwriting.form import SUNG_PARTS, sample_forms
from abccont.songwriting.hook import sample_hook
from abccont.songwriting.learning import count_forms, count_hook_notes
from abccont.songwriting.plan import Plan, parse_key
from abccont.songwriting.stages import complete, write_candidates
from abccont.songwriting.tables import shipped_tables

STORED = sorted((Path(__file__).parent / "stored/song").iterdir())
PLAN = """\
version = 1
title = "Ferry"  # A working title.
key = "G"
form = "verse chorus verse chorus"

[chords]
verse = "G | D"
chorus = "C G | Dadd9 G"

[melody]
verse = "D2 | G2 A2 B2 G2 | A4 z4"
chorus = "c2 c2 B4 | A2 F2 G2 z2"

[words]
verse-1 = "The ferry leaves at nine"
verse-2 = "And I am on the quay"
chorus = "Carry me over there"
"""
LYRICS = """\
The kettle sings, the window's grey
I watch the boats go by

[Chorus]
Carry me over the water
Carry me home

The harbour lights are coming on
And gulls begin to cry
"""


def assert_sound(song):
    assert sheet_faults(Plan(song.plan), song.abc) == {"abc2midi": [], "abcm2ps": [], "syllables": []}


def heard(abc):
    return [pitch for _, pitch in abc2midi(abc).notes]


def test_a_plan_is_played_as_it_is_written_with_pickups_in_the_bar_before():
    song = abccont.build_song(PLAN)
    half = "G2 A2 B2 G2 | A4 z4 | c2 c2 B4 | A2 F2 G2"
    assert abc2midi(song.abc).notes == abc2midi(tune_text(f"D2 | {half} D2 | {half} z2 |]", key="G")).notes
    assert song.plan == PLAN
    assert [line for line in song.abc.splitlines() if line.startswith("P:")] == [
        f"P:{heading}" for heading in ("Verse 1", "Chorus", "Verse 2", "Chorus")
    ]
    assert_sound(song)


def test_a_pickup_with_no_room_gets_a_bar_of_its_own():
    song = abccont.build_song(PLAN.replace("A2 F2 G2 z2", "A2 F2 GFGA"))
    assert heard(song.abc) == 2 * heard(tune_text("DGABGA ccBAFGFGA", meter="none", key="G"))
    assert_sound(song)


def test_transposing_moves_notes_and_chords_and_a_low_song_takes_the_bass_clef():
    song = abccont.build_song(PLAN.replace('key = "G"', 'key = "G"\ntranspose = -14'))
    assert heard(song.abc) == [pitch - 14 for pitch in heard(abccont.build_song(PLAN).abc)]
    assert "K:F clef=bass" in song.abc
    assert '"Cadd9"' in song.abc
    assert_sound(song)


def test_a_sheet_renders_as_a_score_and_as_audio_with_accompaniment(tmp_path):
    abc = abccont.build_song(PLAN).abc
    (score,), (audio,) = (abccont.render_tune(abc, tmp_path / name) for name in ("song.svg", "song.wav"))
    assert all(f">{text}<" in score.read_text() for text in ("Ferry", "Chorus", "Dadd9", "leaves"))
    with wave.open(str(audio)) as sound:
        assert sound.getnframes() / sound.getframerate() > 8 * 4 * 60 / 96
    track = mido.MidiFile(file=io.BytesIO(play_abc(abc).midi)).tracks[-1]
    first_bar = [event.note % 12 for event in track if event.type == "note_on"][:8]
    assert set(first_bar) == {7, 11, 2}


def test_the_check_of_a_sheet_sees_a_lost_syllable_and_a_long_bar():
    plan, abc = Plan(PLAN), abccont.build_song(PLAN).abc
    assert sheet_faults(plan, abc.replace(" nine", " *"))["syllables"][0] == "nine"
    assert sheet_faults(plan, abc.replace("B4", "B6"))["abc2midi"]
    assert sheet_faults(plan, abc.replace(" nine", " nine ten eleven"))["abcm2ps"]


def test_chord_tones_are_counted_on_strong_beats():
    # G B | A and a rest | c B | A G, under G, D, C G, and D G.
    assert chord_tones([Plan(PLAN)]) == {"our model": [True] * 7}
    assert chord_tones([Plan(PLAN.replace('"G | D"', '"Am | D"'))])["our model"][:3] == [False, False, True]


def test_seeds_give_different_sound_songs_and_the_same_seed_the_same(tmp_path):
    songs = [*write_songs(tmp_path, range(4), no_lyrics=True)]
    report = [*report_songs(songs, [])]
    assert report[0] == "Different lead sheets: 4 of 4"
    assert {"No message from abc2midi: 4", "No message from abcm2ps: 4"} <= set(report)
    assert np.mean(chord_tones(plan for plan, _ in songs)["our model"]) > 0.75
    assert abccont.write_song(seed=3, no_lyrics=True).abc == read_text(tmp_path / "3.abc")


@pytest.mark.parametrize(
    ("key", "meter", "voice", "bounds"),
    [
        ("F#m", "3/4", "A3:C5", (57, 72)),
        ("Eb", "6/8", "G2:C4", (43, 60)),
        ("Ddor", "2/4", "C4:C5", (60, 72)),
        ("A", "12/8", "Bb3:E5", (58, 76)),
        ("Dphr ^f", "7/8", "Bb3:E5", (58, 76)),
        ("Em", "3/2", "Bb3:E5", (58, 76)),
    ],
)
def test_a_chorus_returns_the_same_and_within_the_singers_range(key, meter, voice, bounds):
    song = abccont.write_song(key=key, meter=meter, range=voice, form="chorus chorus", no_lyrics=True)
    pitches = heard(song.abc)
    assert pitches == 2 * pitches[: len(pitches) // 2]
    assert bounds[0] <= min(pitches) < max(pitches) <= bounds[1]
    assert_sound(song)


def test_forms_keep_the_published_constraints_and_follow_the_counts():
    forms = [form.split() for form in islice(sample_forms(np.random.default_rng(0), range(5, 11), 4), 100)]
    assert all(5 <= len(form) <= 10 and len(form) - len(set(form)) >= 4 for form in forms)
    assert len({*map(tuple, forms)}) > 40
    after_verse = Counter(after for form in forms for before, after in pairwise(form) if before == "verse")
    assert after_verse.most_common(1)[0][0] == "chorus"


def test_the_statistical_hook_follows_its_table_in_the_published_octave():
    chance = np.random.default_rng(0)
    hooks = [sample_hook(parse_key("D"), Meter(4, 4), chance) for _ in range(60)]
    sounds = [sound for hook in hooks for sound in hook.sounds]
    assert all(sum(sound.ticks for sound in hook.sounds) == 64 * EIGHTH for hook in hooks)
    assert all(54 <= sound.pitch.midi <= 65 and sound.ticks >= EIGHTH for sound in sounds)
    drawn = np.bincount([(sound.pitch.midi - 62) % 12 for sound in sounds], minlength=12) / len(sounds)
    counts = shipped_tables()["hook"]["major"]
    assert drawn == pytest.approx(np.divide(counts, sum(counts)), abs=0.03)


def test_naming_a_hook_puts_one_in_the_form_and_chooses_its_writer():
    sampled, composed = (
        Plan(abccont.write_song(seed=1, hook=hook, sections="5", repeats=1, no_lyrics=True).plan)
        for hook in ("statistical", "model")
    )
    assert {stage for stage, text in sampled.choices.items() if composed.choices[stage] != text} == {
        "melody.hook"
    }


def test_tables_are_counted_from_annotations_and_melodies(tmp_path):
    labels = ["Silence", "Intro", "Verse", "Chorus", "Solo", "Verse", "Chorus", "Outro", "End"]
    (tmp_path / "a_functions.txt").write_text("".join(f"{at}.0\t{x}\n" for at, x in enumerate(labels)))
    (tmp_path / "b_functions.txt").write_text("0.0\tIntro\n1.0\tTheme\n")
    assert count_forms(tmp_path) == {
        "start": {"intro": 1},
        "intro": {"verse": 1},
        "verse": {"chorus": 2},
        "chorus": {"hook": 1, "end": 1},
        "hook": {"verse": 1},
    }
    (tmp_path / "a.abc").write_text(tune_text("d2 Bd G4|]", key="G") + "\n" + tune_text("c4 A4|]", 2))
    assert count_hook_notes(str(tmp_path / "a.abc")) == {
        "quavers": [0, 2, 1, 0, 3, 0, 0, 0, 0],
        "major": [1, 0, 0, 0, 1, 0, 0, 2, 0, 0, 0, 0],
        "minor": [1, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0],
    }


def test_a_song_grows_from_an_opening_with_its_chords_key_and_tempo():
    opening = 'X:1\nT:Mine\nM:3/4\nL:1/4\nQ:1/4=100\nK:F\nC | "F"F G A | "Gm"B2 d | "C7"c B G | "F"A2\n'
    song = abccont.write_song(opening=opening, form="verse chorus", no_lyrics=True)
    plan, notes = Plan(song.plan), abc2midi(opening).notes
    assert abc2midi(song.abc).notes[: len(notes)] == notes
    assert plan.choices["chords.verse"].startswith("F | Gm | C7 | F")
    assert (plan.settings.title, plan.settings.tempo, plan.melody("verse").bars) == ("Mine", 100, 8)
    assert_sound(song)


def test_an_openings_words_stay_under_their_notes():
    words = "w:A-ma-zing_ grace how sweet the sound that saved a_ wretch like me_"
    opening = tune_text(f"D2|G4 BG|B4 A2|G4 E2|D4 D2|G4 BG|B4 A2|d6-|d4|]\n{words}", meter="3/4", key="G")
    song = abccont.write_song(opening=opening, form="verse", language_model="")

    def syllables(abc):
        notes = (note for bar in parse_tune(abc).voices[0].bars for note in bar.notes if note.pitches)
        return [note.marks.syllables for note in notes]

    assert syllables(song.abc) == syllables(opening)


@pytest.mark.parametrize("path", GOOD_FORMS[::4], ids=lambda path: path.stem)
def test_any_opening_gives_a_sound_song_or_a_reason(path):
    try:
        song = abccont.write_song(opening=read_text(path), form="verse verse", no_lyrics=True)
    except AbccontError as error:
        assert error.place
    else:
        assert_sound(song)


def test_own_lyrics_set_the_form_and_get_a_note_a_syllable():
    song = abccont.write_song(lyrics=LYRICS, meter="4/4")
    plan = Plan(song.plan)
    assert [s.part for s in plan.sections if s.part in SUNG_PARTS] == ["verse", "chorus"] * 2
    assert [len(plan.melody(part).sounds) for part in ("verse", "chorus")] == [8 + 6, 8 + 4]
    assert_sound(song)


@pytest.mark.parametrize("meter", ["4/4", "6/4"])
def test_a_line_of_one_word_is_held(meter):
    song = abccont.write_song(lyrics="Oh", meter=meter, form="verse")
    assert len(heard(song.abc)) == 1
    assert_sound(song)


@pytest.mark.parametrize("stage", ["form", "phrase", "chords.verse", "melody.chorus"])
def test_a_draw_changes_one_stage_to_a_candidate_that_is_not_struck(stage):
    plan = Plan(PLAN)
    offered = shortlists.list_candidates(plan, stage).offered
    assert len(offered) == len(set(offered)) > 2
    shortlists.strike(plan, stage, range(1, len(offered) - 1))
    drawn = set()
    for _ in range(3):
        plan = Plan(plan.text)
        shortlists.draw(plan, stage)
        drawn.add(plan.choices[stage])
    assert drawn == set(offered[-2:])
    assert plan.choices.items() >= (Plan(PLAN).choices | {stage: plan.choices[stage]}).items()
    assert "# A working title." in plan.text


def test_a_choice_that_is_deleted_is_not_filled_with_a_struck_candidate():
    plan = Plan(PLAN)
    shortlists.list_candidates(plan, "chords.verse")
    offered = plan.shortlists["chords.verse"].offered
    (upcoming,) = write_candidates(plan, [("chords.verse", len(offered) + 1)])
    plan.keep_shortlist(
        "chords.verse",
        plan.shortlists["chords.verse"]._replace(offered=[*offered, upcoming], struck=[len(offered) + 1]),
    )
    plan = Plan(plan.text.replace('verse = "G | D"\n', ""))
    assert "chords.verse" not in plan.choices
    complete(plan)
    assert plan.choices["chords.verse"] != upcoming


def test_own_material_stays_a_candidate_after_a_draw_and_a_change_of_chords():
    plan = Plan(PLAN)
    shortlists.draw(plan, "melody.verse")
    plan = Plan(plan.text.replace('"G | D"', '"Em | Am"'))
    with pytest.raises(SongError, match="list them first"):
        shortlists.pick(plan, "melody.verse", 2)
    assert shortlists.list_candidates(plan, "melody.verse").offered[0] == "D2 | G2 A2 B2 G2 | A4 z4"


def test_a_section_added_to_the_form_is_written_and_all_else_stays():
    song = abccont.build_song(PLAN.replace("verse chorus verse", "verse bridge chorus verse"))
    before, after = Plan(PLAN).choices, Plan(song.plan).choices
    assert {stage for stage in after if after[stage] != before.get(stage)} == {
        "form",
        "chords.bridge",
        "melody.bridge",
    }
    assert_sound(song)


@pytest.mark.parametrize("folder", STORED, ids=lambda path: path.name)
def test_a_stored_plan_builds_its_song_without_any_model(folder, monkeypatch):
    for module, name in ((stages, "_shipped_model"), (stages, "_lyricist"), (chording, "sample_progression")):
        monkeypatch.delattr(module, name)
    text = read_text(folder / "song.plan.toml")
    song = abccont.build_song(text)
    assert song.plan == text
    assert parse_tune(song.abc).voices == parse_tune(read_text(folder / "song.abc")).voices
    plan = Plan(text)
    shortlists.draw(plan, "melody.chorus")
    _, offered, struck, _ = plan.shortlists["melody.chorus"]
    assert struck and offered.index(plan.choices["melody.chorus"]) + 1 not in struck


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "version = 2", "upgrade abccont"),
        ("version = 1", "", "not a song's plan"),
        ('key = "G"', "key = G", "check the quotes"),
        ('key = "G"', 'key = "H"', "key cannot be 'H'"),
        ('key = "G"', 'tempi = "G"', "a plan has no tempi"),
        ('key = "G"', 'tempo = "fast"', "a whole number"),
        ('key = "G"', 'meter = "1/16"', "cannot be in '1/16'"),
        ("verse chorus verse", "verse coda verse", "no 'coda'"),
        ("G | D", "G | X", "chords.verse: 'X' is not a chord"),
        ("c2 c2 B4 |", "c2 c2 B4 | c2 c2 B6 |", "melody.chorus: .*bar"),
        ("Carry me", "la " * 35, "words.chorus: .* do not fit"),
        ("[words]", "[candidates.form]\nstruck = [3]\n[words]", "is damaged"),
    ],
)
def test_a_slip_in_a_plan_is_named(old, new, message):
    with pytest.raises(AbccontError, match=message):
        abccont.build_song(PLAN.replace(old, new))


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"lyrics": LYRICS}, ConfigError, "exclude each other"),
        ({"range": "C4:G4"}, ConfigError, "less than an octave"),
        ({"sections": "2"}, SongError, "allow more sections"),
        ({"opening": tune_text("C8|"), "key": "D"}, ConfigError, "the opening sets the key"),
        ({"opening": tune_text("C8|" * 8), "form": "chorus"}, SongError, "no place for your melody.verse"),
    ],
)
def test_settings_that_cannot_be_met_are_refused(settings, error, message):
    with pytest.raises(error, match=message):
        abccont.write_song(no_lyrics=True, **settings)


def test_the_commands_list_strike_pick_and_rebuild(tmp_path):
    plan, sheet = tmp_path / "song.plan.toml", tmp_path / "song.abc"
    shutil.copy(STORED[0] / "song.plan.toml", plan)
    listed = run("song", "list", plan, "melody.chorus").stdout.decode().splitlines()
    assert run("song", "strike", plan, "melody.chorus", 5).stdout.decode().splitlines()[4].startswith("x 5")
    assert (
        run("song", "pick", plan, "melody.chorus", 2).stdout.decode().splitlines()[1] == "*" + listed[1][1:]
    )
    assert run("song", "build", plan, "-o", sheet).returncode == 0
    assert sheet.read_text() == abccont.build_song(plan.read_text()).abc != read_text(STORED[0] / "song.abc")


def test_the_base_install_writes_a_song_and_never_replaces_a_plan(tmp_path):
    def song(*arguments):
        hidden = TRAIN_EXTRA - {"pydantic"}
        hide = f"import sys, abccont.cli as c; sys.modules.update(dict.fromkeys({hidden})); c.main()"
        command = [sys.executable, "-c", hide, "song", "--form", "chorus", *arguments]
        return subprocess.run(command, capture_output=True, cwd=tmp_path)

    assert "pip install '.[lyrics]'" in refusal(song("-o", "a.abc"))
    assert song("-o", "a.abc", "--no-lyrics").returncode == 0
    (tmp_path / "a.abc").unlink()
    assert "a.plan.toml: already exists" in refusal(song("-o", "a.abc", "--no-lyrics"))
    assert [path.name for path in tmp_path.iterdir()] == ["a.plan.toml"]
