"""Training and measuring the arranger, on toy songs whose instruments pitch alone does not tell apart."""

from pathlib import Path

import numpy as np
import pytest

import abccont
from abccont.arranging.arrangements import arrange
from abccont.arranging.arranger import Arranger
from abccont.arranging.examples import songs_to_examples
from abccont.arranging.instruments import NAMES, names_to_ensemble
from abccont.arranging.measuring import BASELINE, MODEL, inconsistency, measure, reduce, score
from abccont.arranging.training import Recipe
from abccont.errors import ConfigError, DatasetError, ModelError
from abccont.notation.reader import parse_tune
from abccont.recipe import read_sections
from abccont.rolls.roll import Track, join_notes
from abccont.rolls.songs import model_songs
from abccont.rolls.tunes import tune_to_roll

ROOT = Path(__file__).parents[1]
TINY = """system: arranger
model: {width: 16, heads: 1, layers: 1, denoiser_width: 8, denoiser_rounds: 1, dropout: 0}
train: {batch_size: 4, learning_rate: 0.03, max_steps: 40}
"""


def duet(number, programs=(73, 48)):
    """A flute in quavers and strings in minims, over the same pitches."""
    chance = np.random.default_rng(number)
    text = f"X:{number}\nM:4/4\nL:1/8\nK:C\n"
    for voice, program, length in zip((1, 2), programs, (1, 4), strict=True):
        bars = chance.choice([f"{name}{length}" for name in "CDEFGABcdefg"], (8, 8 // length))
        text += f"V:{voice}\n%%MIDI program {program}\n" + "".join("".join(bar) + "|" for bar in bars) + "\n"
    return text


def train(folder, songs):
    (folder / "songs.abc").write_text("\n".join(songs))
    (folder / "tiny.yaml").write_text(TINY)
    abccont.train(folder / "songs.abc", folder / "run", config=folder / "tiny.yaml")
    return Arranger(folder / "run")


def test_a_trained_arranger_beats_pitch_ranges_on_held_out_songs(tmp_path):
    arranger = train(tmp_path, map(duet, range(1, 15)))
    songs = model_songs(arranger.folder.manifest, [str(tmp_path / "songs.abc")])
    scores, _ = measure(arranger, songs.train, songs.test, seeds=1)
    ours, theirs = (np.mean([song.recovered for song in scores[name]]) for name in (MODEL, BASELINE))
    assert 0.75 < theirs < 0.9 < ours  # Four notes in five are the flute's.
    assert not any(song.inconsistency for song in scores[MODEL])


def test_songs_for_one_instrument_are_refused(tmp_path):
    with pytest.raises(DatasetError, match="two kinds of instrument"):
        train(tmp_path, [duet(number, (0, 1)) for number in range(1, 9)])


def test_scores_of_a_song_that_can_be_counted_by_hand():
    text = "X:1\nL:1/4\nK:C\nV:1\n%%MIDI program 73\ncdef|\nV:2\n%%MIDI program 33\nC2 e2|\n"
    song = reduce(songs_to_examples([(None, tune_to_roll(parse_tune(text)))])[0])
    assert song.notes["pitch"].tolist() == [60, 72, 74, 76, 77]
    right, other = np.array([4, 0, 0, 0, 0]), np.array([4, 0, 0, 4, 2])  # Either may have the shared e.
    assert score(song, [right]) == (1, 0, 0, 1)
    assert score(song, [right, other]) == pytest.approx((0.9, 0, 0.4, 2 / 3))
    assert inconsistency(song.notes, song.roll._replace(tracks=(Track(song.notes[1:]),))) == 0.2


def test_the_recipes_are_valid_and_the_shipped_model_is_the_small_one():
    paths = "configs/arranger", "configs/arranger-published", "abccont/pretrained/arranger/recipe"
    small, published, shipped = (read_sections(ROOT / f"{path}.yaml", Recipe) for path in paths)
    assert small == shipped
    assert published.train.batch_size * published.train.accumulation == 512
    assert published.train.cpu_minutes is None


def test_heads_that_do_not_divide_the_width_are_refused(tmp_path):
    (tmp_path / "r.yaml").write_text("system: arranger\nmodel: {heads: 5}\n")
    with pytest.raises(ConfigError, match=r"r\.yaml:2: model: .*multiple of heads"):
        read_sections(tmp_path / "r.yaml", Recipe)


def test_a_stored_model_of_format_1_still_arranges():
    roll = tune_to_roll(parse_tune(duet(99)))
    (result,) = arrange(Arranger(ROOT / "tests/stored/arranger"), roll, names_to_ensemble(NAMES))
    assert join_notes(result.tracks).tolist() == join_notes(roll.tracks).tolist()
    assert [track.name for track in result.tracks] == ["winds", "strings"]


def test_another_kind_of_model_is_refused():
    with pytest.raises(ModelError, match="another kind of model"):
        Arranger(ROOT / "abccont/pretrained/melody")
