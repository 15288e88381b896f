"""Finding, generating and training loops. The songs are made with mido, and results are read with it."""

import io
import json
import random
import shutil
import subprocess
import sys
from itertools import combinations, islice
from pathlib import Path

import mido
import numpy as np
import pytest
import yaml
from midi_files import heard, midi_file, played
from oracle import abc2midi
from sklearn.metrics import roc_auc_score
from toys import random_bars, refusal, run, tune_text

import abccont
from abccont.errors import ConfigError, DatasetError, ModelError
from abccont.loops.examples import given_loops, labelled_stretches
from abccont.loops.finding import rank_stretches
from abccont.loops.generating import accepted, generate_loops
from abccont.loops.grooves import find_grooves, groove_to_roll, move_roots, root_rows
from abccont.loops.markov import MarkovGrooves
from abccont.loops.measuring import Originals, measure_detector, measure_generators
from abccont.loops.model import Detector, Generator, sample_rows
from abccont.loops.stretches import bar_similarities, find_stretches
from abccont.rolls.abc import roll_to_abc
from abccont.rolls.midi import midi_to_roll, roll_to_midi
from abccont.rolls.songs import model_songs, read_songs, split_songs

CONFIGS = Path(__file__).parents[1] / "configs"
STORED = sorted((Path(__file__).parent / "stored/loops").iterdir())
STEP, BAR = 24, 384  # In pulses.
BASS = 33
TINY = {
    "system": "loops",
    "songs": {"validation_share": 0.2, "test_share": 0.2},
    "generator": {"channels": 24, "codebook": 64, "code_width": 8, "embedding": 16, "width": 24},
    "train_autoencoder": {"max_steps": 60},
    "train_detector": {"max_steps": 120},
    "train_vqvae": {"max_steps": 160, "batch_size": 8, "learning_rate": 0.02, "precision": "fp32"},
    "train_prior": {"max_steps": 30, "batch_size": 8, "learning_rate": 0.02, "precision": "fp32"},
}


def band_bars(seed, count):
    """Each a list of (sixteenth, sixteenths, pitch, channel)."""
    chance = random.Random(seed)
    return [
        [
            (step, 2, chance.choice((36, 39, 41, 43, 46)), 0)
            for step in (0, *chance.sample(range(2, 16, 2), 3))
        ]
        + [(step, 1, chance.choice((36, 38, 42)), 9) for step in (0, *chance.sample(range(2, 16, 2), 4))]
        for _ in range(count)
    ]


def band_file(bars, shift=0, jitter=0, signs=()):
    chance = random.Random(0)
    events = [(0, mido.Message("program_change", program=BASS))]
    events += [(time, mido.MetaMessage("time_signature", numerator=beats)) for time, beats in signs]
    for index, bar in enumerate(bars):
        for step, steps, pitch, channel in bar:
            start = max(index * BAR + step * STEP + chance.randint(-jitter, jitter), 0)
            end = index * BAR + (step + steps) * STEP - jitter
            events += played(start, end, pitch + shift * (channel == 0), channel)
    return midi_file(events, quarter=4 * STEP)


def song_bars(seed):
    """Bars 7 to 22 go round a riff of two bars, and the rest never repeat."""
    bars = band_bars(seed, 18)
    return bars[:6] + bars[6:8] * 8 + bars[8:]


def groove(bars, **options):
    return next(find_grooves(midi_to_roll(band_file(bars, **options)), 1))


def loop_scores(rolls, model=None):
    """Of files as they are written and read again."""
    stretches = (find_stretches(midi_to_roll(roll_to_midi(roll))) for roll in rolls)
    return Detector(model).scores(np.stack([only.similarities for (only,) in stretches]))


@pytest.fixture(scope="module")
def songs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("songs")
    for seed in range(15):
        (folder / f"{seed}.mid").write_bytes(band_file(song_bars(seed)))
    return folder


def train(songs, folder, recipe, **options):
    folder.with_suffix(".yaml").write_text(yaml.safe_dump(recipe))
    abccont.train(songs, folder, config=folder.with_suffix(".yaml"), **options)
    return folder


@pytest.fixture(scope="module")
def tiny_loops(songs, tmp_path_factory):
    return train(songs, tmp_path_factory.mktemp("loops") / "run", TINY)


def test_similarities_count_the_cells_in_which_bars_differ():
    bars = band_bars(0, 8)
    sounds = [
        {(at + held, pitch, channel): not held for at, steps, pitch, channel in bar for held in range(steps)}
        for bar in bars
    ]
    counts = [sum(a.get(cell) != b.get(cell) for cell in a | b) for a, b in combinations(sounds, 2)]
    (stretch,) = find_stretches(midi_to_roll(band_file(bars)))
    assert stretch.similarities == pytest.approx(1 - np.array(counts) / max(counts), abs=1e-6)


@pytest.mark.parametrize("jitter", [0, 5])
def test_only_what_is_played_twice_in_a_row_is_labelled_a_loop(jitter):
    a, b, c = (band_bars(seed, 8) for seed in range(3))
    stretches = find_stretches(midi_to_roll(band_file(a + b + b + c + a, jitter=jitter)))
    assert [stretch.first for stretch in stretches if stretch.is_repeated] == [8, 16]


def test_find_puts_the_riff_first_and_writes_its_notes(tmp_path):
    bars = song_bars(100)
    (tmp_path / "song.mid").write_bytes(band_file(bars))
    result = run("loops", "find", tmp_path / "song.mid", "--top", 1, "-o", tmp_path / "best.mid")
    _, (_, _, is_loop, _, span, time, _) = (line.split() for line in result.stdout.decode().splitlines())
    first, last = map(int, span.split("-"))
    assert is_loop == "yes"
    assert 7 <= first <= 15
    assert time == f"0:{2 * (first - 1):02}"
    assert sorted(heard((tmp_path / "best.mid").read_bytes()), key=str) == sorted(
        heard(band_file(bars[first - 1 : last])), key=str
    )


def test_stretches_of_a_song_are_ranked_and_never_overlap(songs):
    found = rank_stretches(read_songs([str(songs)]), Detector(), 100, pytest.fail)
    assert [each.score for each in found] == sorted(each.score for each in found)
    assert len({each.place for each in found}) == 15
    assert all(abs(a.first_bar - b.first_bar) >= 8 for a, b in combinations(found, 2) if a.place == b.place)


def test_a_jig_is_counted_as_played_and_without_its_pickup(tmp_path):
    bars = random_bars(random.Random(0), 8, units=6)
    (tmp_path / "jig.abc").write_text(tune_text(f"D|:{'|'.join(bars)}:|", meter="6/8"))
    found = rank_stretches(read_songs([str(tmp_path / "jig.abc")]), Detector(), 9, pytest.fail)
    assert 1 <= found[0].first_bar <= 9
    whole, cut = (
        abc2midi(text) for text in (tune_text("|".join(bars * 2), meter="6/8"), roll_to_abc(found[0].roll))
    )
    start = (found[0].first_bar - 1) * 1440
    assert cut.notes == [(time - start, pitch) for time, pitch in whole.notes if 0 <= time - start < 8 * 1440]
    assert not cut.messages


def test_each_bad_file_is_named_with_its_cause_and_the_rest_are_ranked(tmp_path):
    good = band_file(song_bars(0))
    changing = [(bar * 7 * 96 + late * 96, beats) for bar in range(20) for late, beats in ((0, 3), (3, 4))]
    causes = {
        "changing.mid": (band_file(song_bars(0), signs=changing), "changing meters are not supported"),
        "cut.mid": (good[:200], "damaged"),
        "short.mid": (band_file(band_bars(0, 3)), "only 3 of the 8 bars"),
        "silent.mid": (band_file([]), "no notes"),
        "sparse.mid": (band_file([*band_bars(0, 2), [], []] * 4), "choose a fuller piece"),
    }
    for name, (data, _) in {**causes, "whole.mid": (good, "")}.items():
        (tmp_path / name).write_bytes(data)
    result = run("loops", "find", tmp_path)
    for line, (name, (_, words)) in zip(result.stderr.decode().splitlines(), causes.items(), strict=True):
        assert name in line
        assert words in line
    assert result.returncode == 1
    assert b"whole.mid" in result.stdout


def test_a_groove_keeps_its_notes_and_its_closing_rest():
    bars = band_bars(1, 8)
    bars[-1] = [note for note in bars[-1] if note[0] < 8]
    data = roll_to_midi(groove_to_roll(groove(bars), 120, ""))
    assert sorted(heard(data), key=str) == sorted(heard(band_file(bars)), key=str)
    assert mido.MidiFile(file=io.BytesIO(data)).length == pytest.approx(16)


def test_centred_grooves_are_the_same_in_any_key():
    low, high = (groove(band_bars(2, 8), shift=shift)[None] for shift in (0, 5))
    assert np.array_equal(move_roots(low), move_roots(high))
    assert np.array_equal(move_roots(low, root_rows(high)), high)


def test_sampling_follows_temperature_and_top_k():
    chances = np.tile(np.float32([0.1, 0.6, 0, 0.3]), (20_000, 1))
    for temperature, top_k, weights in ((1, 9, [1, 6, 0, 3]), (0.5, 2, [0, 36, 0, 9])):
        drawn = sample_rows(chances, temperature, top_k, np.random.default_rng(0))
        assert np.bincount(drawn) / len(drawn) == pytest.approx(np.divide(weights, sum(weights)), abs=0.01)


def test_generate_needs_no_pytorch_and_replaces_nothing(tmp_path):
    code = (  # Typer itself may need pydantic.
        "import sys; from abccont.cli import TRAIN_EXTRA, main; "
        "sys.modules.update(dict.fromkeys(TRAIN_EXTRA - {'pydantic'})); main()"
    )
    arguments = ["loops", "generate", "-n", "2", "--tempo", "96", "-o", tmp_path / "loop.mid"]
    subprocess.run([sys.executable, "-c", code, *arguments], check=True, capture_output=True)
    files = {path: path.read_bytes() for path in sorted(tmp_path.iterdir())}
    assert [path.name for path in files] == ["loop-1.mid", "loop-2.mid"]
    for path, data in files.items():
        assert mido.MidiFile(path).length == pytest.approx(20)
        parts = {(int(time // 4), program) for time, _, program in heard(data)}
        assert {program for _, program in parts} == {BASS, "drums"}
        assert {bar for bar, program in parts if program == "drums"} == set(range(8))
    assert "already exists" in refusal(run(*arguments, "--seed", 1))
    assert all(path.read_bytes() == data for path, data in files.items())


def test_python_generates_loops_and_finds_them_again(tmp_path):
    paths = abccont.generate_loops(tmp_path / "new.mid", count=2, seed=3, tempo=96)
    assert [mido.MidiFile(path).length for path in paths] == pytest.approx([20, 20])
    (best,) = abccont.find_loops(paths, tmp_path / "best.mid", top=1)
    assert (best.first_bar, best.is_loop) == (1, True)
    assert heard((tmp_path / "best.mid").read_bytes()) == heard(Path(best.place.file).read_bytes())
    with pytest.raises(ConfigError, match="-n is 0"):
        abccont.generate_loops(tmp_path / "none.mid", count=0)
    (tmp_path / "empty.mid").touch()
    with pytest.raises(abccont.AbccontError, match="is empty"):
        abccont.find_loops(tmp_path)


def test_a_loop_sounds_the_same_as_abc_and_as_midi():
    for roll in generate_loops(8, temperature=1.5, max_score=np.inf):
        result = abc2midi(roll_to_abc(roll))
        assert not result.messages
        notes = [(round(time * 480), pitch) for time, pitch, _ in heard(roll_to_midi(roll))]
        assert result.notes == notes


def test_a_seed_fixes_the_loops_however_many_are_asked_for():
    many, few, other = ([*map(roll_to_midi, generate_loops(*asked))] for asked in ((40, 1), (2, 1), (2, 2)))
    assert many[:2] == few
    assert len({*many, *other}) == 42


def test_rejection_keeps_only_what_the_detector_accepts():
    kept, unsifted = (generate_loops(24, temperature=1.2, max_score=most) for most in (None, np.inf))
    assert loop_scores(kept).max() <= Detector().threshold < loop_scores(unsifted).max()


@pytest.mark.parametrize(("pitches", "kept"), [((36, 41), 1), ((36, 36), 0)], ids=["repeat", "drone"])
def test_rejection_passes_no_repeat_or_drone_and_gives_up(pitches, kept):
    same = groove([[(0, 8, pitch, 0), (0, 1, 36, 9)] for pitch in pitches] * 4)
    grooves = accepted(lambda size: np.stack([same] * size), Detector(), np.inf)
    assert len(list(islice(grooves, kept))) == kept
    with pytest.raises(ConfigError, match="in a row were rejected"):
        next(grooves)


@pytest.mark.parametrize("option", [{"temperature": 0}, {"top_k": 0}, {"max_score": np.nan}, {"tempo": 1}])
def test_an_impossible_option_is_named(option):
    with pytest.raises(ConfigError, match="--" + next(iter(option)).replace("_", "-")):
        generate_loops(**option)


def test_near_copies_are_found_in_any_key():
    bars = band_bars(0, 8)
    tried = [groove(bars, shift=3), groove(bars[:7] + bars[:1]), groove(band_bars(1, 8))]
    assert Originals(groove(bars)[None]).near_copies(np.stack(tried)).tolist() == [True, True, False]


def test_a_long_chain_replays_the_one_groove_that_it_knows():
    known = move_roots(groove(band_bars(0, 8))[None])
    assert np.array_equal(MarkovGrooves(known, 16).sample(1, 1, np.random.default_rng(0)), known)


def test_a_trained_detector_separates_held_out_songs_and_is_measured_rightly(songs, tiny_loops):
    detector = Detector(tiny_loops)
    held_out = model_songs(detector.folder.manifest, [str(songs)]).test
    similarities, is_loop, _ = labelled_stretches(held_out, ["whole pieces"])
    area = roc_auc_score(~is_loop, detector.scores(similarities))
    figures = next(measure_detector(detector, held_out))
    assert area > 0.9
    assert figures["detector"].startswith(f"{area:.2f}")
    assert figures["least SD"] > 0.001
    with pytest.raises(DatasetError, match="not the model's songs"):
        model_songs(detector.folder.manifest, [str(path) for path in songs.glob("?.mid")])


def test_a_trained_generator_plays_what_its_songs_play(tiny_loops):
    notes = [
        note
        for roll in generate_loops(8, model=tiny_loops, max_score=np.inf)
        for note in heard(roll_to_midi(roll))
    ]
    assert {pitch for _, pitch, program in notes if program == "drums"} <= {36, 38, 42, 51}
    assert np.mean([time % 0.5 == 0 for time, _, _ in notes]) > 0.95


def test_generators_are_measured_beside_real_loops(songs):
    splits = split_songs(read_songs([str(songs)]), test_share=0.45)
    table = measure_generators(Detector(), Generator(), splits, "test", 12, [(30, 1)], [(32, 1)])
    rows = {row["loops"]: row for row in table}
    assert rows["training songs"]["near copies"] == 1
    assert rows["model, top 30, at 1"]["near copies"] == 0
    assert rows["model, top 30, at 1, with rejection"]["accepted"] == 1


def test_short_loop_files_are_repeated_and_odd_ones_are_named(tmp_path, capsys):
    riff = band_bars(0, 2)
    ringing = [riff[0], [*riff[1], (15, 3, 60, 0)]]
    for name, bars in {"a": riff, "b": riff * 8, "c": ringing, "d": band_bars(0, 3)}.items():
        (tmp_path / f"{name}.mid").write_bytes(band_file(bars))
    similarities = given_loops(list(read_songs([str(tmp_path)])))
    assert similarities.tolist() == [[1 - (b - a) % 2 for a, b in combinations(range(8), 2)]] * 4
    assert "d.mid: has 3 full bars" in capsys.readouterr().err


def test_a_folder_of_loops_replaces_the_normal_class(tmp_path):
    def shaped(seed, form):
        bars = band_bars(seed, 8)
        return [bars[int(index)] for index in form]

    (tmp_path / "loops").mkdir()
    for seed in range(20):
        (tmp_path / f"loops/{seed}.mid").write_bytes(band_file(shaped(seed, "00011122")))
    recipe = yaml.safe_load((CONFIGS / "my-loops.yaml").read_text())
    mine = train(tmp_path / "loops", tmp_path / "run", recipe, max_steps=100)
    tried = bar_similarities(np.stack([groove(shaped(99, form)) for form in ("00011122", "01010101")]))
    assert (Detector(mine).scores(tried).argmin(), Detector().scores(tried).argmin()) == (0, 1)
    own, shipped = (generate_loops(model=model, max_score=np.inf)[0] for model in (mine, None))
    assert roll_to_midi(own) == roll_to_midi(shipped)
    with pytest.raises(DatasetError, match=r"set detector\.normal to files"):
        train(tmp_path / "loops", tmp_path / "wrong", TINY)


def test_the_published_recipe_trains_and_samples(songs, tmp_path):
    recipe = yaml.safe_load((CONFIGS / "loops-published.yaml").read_text())
    recipe["train_vqvae"]["batch_size"] = 2  # The prior shares this section.
    recipe["generator"]["width"] = 32
    generator = Generator(train(songs, tmp_path / "run", recipe, max_steps=1))
    assert generator.length == 32
    assert generator.sample(3, 1, 30, np.random.default_rng(0)).shape == (3, 8, 16, 57)


@pytest.mark.parametrize("name", ["detector.onnx", "prior.onnx", "model.json"])
def test_a_damaged_model_is_named(tmp_path, name):
    folder = shutil.copytree(STORED[0] / "model", tmp_path / "model")
    (folder / name).write_text('{"version": 1, "kind": "loops"}')
    with pytest.raises(ModelError, match=f"{name}: damaged"):
        generate_loops(model=folder)


@pytest.mark.parametrize("folder", STORED, ids=lambda path: path.name)
def test_a_stored_model_gives_the_loop_that_it_gave(folder):
    """stored/loops/N was written at format N: never remake it."""
    (roll,) = generate_loops(model=folder / "model", max_score=np.inf)
    stored = json.loads((folder / "seed-0.json").read_text())
    assert [list(note) for note in heard(roll_to_midi(roll))] == stored["notes"]
    assert loop_scores([roll], folder / "model") == pytest.approx([stored["score"]], rel=1e-3)
