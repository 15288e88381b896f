import json
import random
import shutil
import subprocess
import sys

import pytest
from oracle import BAD_FORMS, FORMS, GOOD_FORMS, abc2midi, our_notes, same_notes
from toys import random_bars, random_book, random_tune, refusal, run, tune_text

import abccont
from abccont.cli import TRAIN_EXTRA
from abccont.errors import ConfigError, ModelError, OpeningError
from abccont.files import read_text
from abccont.generation.continuer import Continuer
from abccont.generation.opening import read_opening
from abccont.notation.reader import parse_tune, read_book, read_first
from abccont.score.passage import count_bars, passage_to_sounds, tune_to_passage, voice_notes
from abccont.score.similarity import is_copy, is_looping, mean_pitch, overlap
from abccont.score.tune import QUARTER

JIG = read_text(FORMS / "good/pickup-jig.abc")
REEL = read_text(FORMS / "good/mode-dmix-cut-time.abc")
PIANO = read_text(FORMS / "good/midi2abc-piano.abc")
DUET = read_text(FORMS / "good/voices-block.abc")


def passage_in(text):
    return tune_to_passage(parse_tune(text))


def added(opening, result):
    return passage_in(result)[len(passage_in(opening)) :]


def assert_sound(opening, result, bars=8):
    """abc2midi has no new complaint, and plays as much more music as was asked for."""
    before, after = abc2midi(opening), abc2midi(result)
    assert after.messages <= before.messages
    new = added(opening, result)
    assert count_bars(new) == bars
    assert all(any(note.pitches for note in notes) for notes in new[-1].voices)
    if same_notes(our_notes(parse_tune(opening)), before.notes):
        assert same_notes(our_notes(parse_tune(result)), after.notes)


@pytest.fixture(params=["shipped", "untrained"])
def model(request):
    return None if request.param == "shipped" else request.getfixturevalue("untrained_model")


@pytest.mark.parametrize("path", GOOD_FORMS, ids=lambda path: path.stem)
def test_every_ordinary_form_is_continued_under_the_contract(path, model):
    reading = read_first(read_text(path))
    opening = read_opening(reading).text
    (result,) = abccont.suggest(opening, 1, model=model)
    assert result.startswith(opening)
    assert reading.text in result or "|]" not in reading.text
    assert_sound(opening, result)


@pytest.mark.parametrize("path", BAD_FORMS, ids=lambda path: path.stem)
def test_every_bad_form_gets_one_line(path, tmp_path):
    assert refusal(run("generate", path, "-o", tmp_path / "out.abc")).startswith(f"abccont: {path}")
    assert not any(tmp_path.iterdir())


def test_an_untrained_model_keeps_any_opening_valid(untrained_model):
    chance = random.Random(0)
    notes = ["C", "^f", "z", "[CEG]", "[_B,=Bd]", "c'", "G,,"]
    openings = []
    for units, key in zip(range(2, 14), ["C", "C#", "Cb", "F#m", "Bbdor", "D Phr ^f"] * 2, strict=True):
        bars = "|".join(random_bars(chance, chance.randint(1, 9), notes, (1, 2, 3), units))
        ending = chance.choice(["", f"[C-EG-]{units}|", f"^f{units}-|", "C"])
        openings.append(tune_text(f"[Ge]{units}|{bars}|{ending}", meter=f"{units}/8", key=key))
    for seed in range(3):
        results = abccont.continue_tunes(openings, model=untrained_model, seed=seed, beams=2, ending="tonic")
        for opening, result in zip(openings, results, strict=True):
            assert_sound(opening, result)
            last = [note for note in voice_notes(passage_in(result), 0) if note.pitches][-1]
            assert max(last.pitches).midi % 12 == passage_in(opening)[0].key.tonic.midi % 12


@pytest.mark.parametrize("bars", [1, 4, 12, 32])
def test_any_number_of_bars_can_be_asked_for(bars):
    assert_sound(REEL, result := abccont.continue_tune(REEL, bars=bars), bars)
    assert abc2midi(result).ticks > (8 + bars - 1) * 4 * 480


def test_a_note_tied_over_the_end_is_carried_on(model):
    opening = tune_text("C2E2 G4|[C4-E4^G4-]  [C4-^G4-]|")
    sounds = passage_to_sounds(passage_in(abccont.continue_tune(opening, model=model)))
    held = [sound for sound in sounds if sound.onset == 4 * QUARTER and sound.ticks > 4 * QUARTER]
    assert [sound.pitch.midi for sound in held] == [60, 68]


def test_each_voice_stays_near_its_own_range(untrained_model):
    new = added(DUET, abccont.continue_tune(DUET, model=untrained_model))
    for voice in range(2):
        old, young = (
            [p.midi for n in voice_notes(part, voice) for p in n.pitches] for part in (passage_in(DUET), new)
        )
        assert min(old) - 4 <= min(young) <= max(young) <= max(old) + 4


def test_a_melody_stays_a_melody(untrained_model):
    notes = voice_notes(added(REEL, abccont.continue_tune(REEL, model=untrained_model)), 0)
    assert max(len(note.pitches) for note in notes) == 1


def test_an_opening_denser_than_the_context_still_gets_all_its_bars():
    bars = random_bars(random.Random(0), 8, ["[C,G,CEGce]/", "[D,A,DFAdf]/", "[B,,G,DGBdg]/"], [1], 16)
    opening = tune_text("|\n".join(bars) + "|")
    assert_sound(opening, abccont.continue_tune(opening, beams=1))


def test_the_texture_chooses_the_model():
    chosen = [Continuer().model_for(passage_in(text)).folder.path.name for text in (JIG, PIANO, DUET)]
    assert chosen == ["melody", "polyphony", "polyphony"]


def test_the_seed_alone_decides_the_music():
    first = abccont.continue_tune(JIG, seed=5)
    assert abccont.continue_tunes([REEL, JIG, DUET], seed=5)[1] == first
    assert abccont.continue_tune(JIG, seed=6) != first


def test_only_the_last_eight_bars_are_read():
    def continuation(start):
        opening = tune_text(f"{start}|" + REEL.partition("Dmix\n")[2].strip(), meter="C|", key="Dmix")
        return passage_to_sounds(added(opening, abccont.continue_tune(opening)))

    assert continuation("D8") == continuation("FGAF D4")


def test_candidates_differ_and_neither_loop_nor_copy():
    candidates = [added(REEL, result) for result in abccont.suggest(REEL, 5)]
    assert len(candidates) == 5
    assert not any(is_looping(new) or is_copy(passage_in(REEL), new) for new in candidates)
    assert all(overlap(a, b) <= 0.7 for index, a in enumerate(candidates) for b in candidates[:index])


@pytest.mark.parametrize(("ending", "is_tonic"), [("tonic", True), ("open", False)])
def test_the_ending_and_the_range_bind(ending, is_tonic, model):
    for result in abccont.suggest(JIG, 6, model=model, ending=ending, range="E4:A4"):
        pitches = [pitch for onset, pitch in abc2midi(result).notes if onset >= 49 * 240]
        assert set(pitches) <= set(range(64, 70))
        assert (pitches[-1] == 67) == is_tonic


@pytest.mark.parametrize(
    ("opening", "options", "reason"),
    [
        (JIG, {"ending": "tonic", "range": "A4:D5"}, "has no note for an ending"),
        (JIG, {"ending": "open", "range": "G4:G4"}, "has no note for an ending"),
        (tune_text("C4 C,4-|"), {"range": "whistle"}, "tied to a note outside"),
        (JIG, {"range": "B5:D4"}, "runs downwards"),
        (JIG, {"range": "tuba"}, "write D4:B5"),
        (JIG, {"bars": 0}, "bars cannot be 0"),
    ],
)
def test_an_impossible_request_is_refused_with_the_reason(opening, options, reason):
    with pytest.raises((OpeningError, ConfigError), match=reason):
        abccont.continue_tune(opening, **options)


def test_the_soft_controls_move_the_music():
    def mean(measure, **options):
        return sum(measure(added(REEL, result)) for result in abccont.suggest(REEL, 12, **options)) / 12

    def likeness(new):
        return overlap(passage_in(REEL), new)

    assert mean(mean_pitch, register="lower") + 2 < mean(mean_pitch, register="higher")
    assert mean(likeness, contrast="high") + 0.1 < mean(likeness, contrast="low")


def test_a_file_comes_back_byte_for_byte_with_midi_beside_it(tmp_path):
    source = FORMS / "good/crlf-latin1-title.abc"
    assert run("generate", source, "-o", tmp_path / "out.abc", "--midi").returncode == 0
    result = (tmp_path / "out.abc").read_bytes()
    assert result.startswith(source.read_bytes())
    assert result.count(b"\n") == result.count(b"\r\n")
    assert (tmp_path / "out.mid").read_bytes().startswith(b"MThd")
    assert run("generate", "-", stdin=source.read_bytes()).stdout == result
    assert "--overwrite" in refusal(run("generate", source, "-o", tmp_path / "out.abc", "--seed", 1))
    assert (tmp_path / "out.abc").read_bytes() == result


def test_one_bad_tune_costs_nothing_else_in_its_book():
    bad = tune_text("[CE|", 7)
    result = run(
        "generate",
        "-",
        "-n",
        2,
        "--cut",
        4,
        stdin=f"A preface\n\n{bad}\n{random_tune(2)}\nThe end\n".encode(),
    )
    text = result.stdout.decode()
    assert result.returncode == 1
    assert b"<stdin>:8:1:" in result.stderr
    assert text.startswith(f"A preface\n\n{bad}\nX:2\n")
    assert text.endswith("\n\nThe end\n")
    assert [line for line in text.splitlines() if line.startswith("X:")] == ["X:7", "X:2", "X:3"]
    assert [len(reading.tune.voices[0].bars) for reading in list(read_book(text, ""))[1:]] == [12, 12]


def test_a_folder_resumed_or_sharded_gives_the_same_files(tmp_path):
    def files(name):
        return {
            path.relative_to(tmp_path / name): path.read_bytes() for path in (tmp_path / name).rglob("*.*")
        }

    (tmp_path / "in/more").mkdir(parents=True)
    for number, name in enumerate(["1.abc", "2.ABC", "more/3.abc", "4.abc"]):
        (tmp_path / "in" / name).write_text(random_tune(number, bars=8))
    (tmp_path / "in/0.abc").write_text("nothing")
    whole = ("generate", tmp_path / "in", "-o", tmp_path / "whole", "--manifest", tmp_path / "log.jsonl")
    assert run(*whole).returncode == 1
    expected = files("whole")
    assert set(expected) == {path for path in files("in") if path.name != "0.abc"}

    (tmp_path / "whole/2.ABC").unlink()
    assert b"Kept 3 files" in run(*whole).stderr
    entries = [json.loads(line) for line in (tmp_path / "log.jsonl").read_text().splitlines()]
    assert sorted(entry["status"] for entry in entries) == ["done"] * 4 + ["failed"]
    run("generate", tmp_path / "in", "-o", tmp_path / "shards", "--shard", "2/2")
    assert len(files("shards")) == 2
    run("generate", tmp_path / "in", "-o", tmp_path / "shards", "--shard", "1/2")
    assert files("whole") == files("shards") == expected


def test_a_folder_is_not_continued_onto_itself(tmp_path):
    (tmp_path / "a.abc").write_text(random_book(1))
    assert "--overwrite" in refusal(run("generate", tmp_path, "-o", tmp_path))


@pytest.mark.parametrize("name", ["model.json", "tokenizer.json", "step.onnx", "encoder.onnx"])
def test_a_damaged_model_is_named(name, tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    (folder / name).write_text("{")
    with pytest.raises(ModelError, match=f"{name}: damaged"):
        abccont.continue_tune(JIG, model=folder)


def test_a_model_of_a_later_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "model.json").write_text('{"version": 99}')
    with pytest.raises(ModelError, match="upgrade abccont"):
        Continuer(tmp_path)


def test_the_base_install_continues_and_says_what_training_needs():
    def without_extra(*arguments):
        hidden = TRAIN_EXTRA - {"pydantic"}  # Typer may bring that itself.
        hide = f"import sys, abccont.cli as c; sys.modules.update(dict.fromkeys({hidden})); c.main()"
        return subprocess.run(
            [sys.executable, "-c", hide, *arguments], input=JIG.encode(), capture_output=True
        )

    assert without_extra("generate", "-").stdout.decode() == abccont.continue_tune(JIG)
    assert b"prepare" in without_extra("--help").stdout
    assert "pip install '.[train]'" in refusal(without_extra("train", "data", "-o", "run"))
