"""Training and measuring the chord networks. stored_harmony/N was written at format N: never remake it."""

import json
import random
import shutil
from math import log2
from pathlib import Path

import numpy as np
import pytest
import torch
from toys import tune_text

import abccont
from abccont.errors import DatasetError, ModelError, OutputError
from abccont.evaluation import harmony as measures
from abccont.harmony.networks import open_chord_model
from abccont.harmony.training import Design, FitNetwork, collate, piece_to_row, read_pieces, train_harmony
from abccont.recipe import TrainSettings

QUICK = TrainSettings(max_steps=60, batch_size=8, learning_rate=0.04, precision="fp32")
SMALL = Design(progression_width=8, fit_width=8, fits=2, progression=QUICK, fit=QUICK)
TONES = {"C": "CEGceg", "F": "FAcfa", "G": "DGBdgb", "Am": "CEAcea"}
STORED = sorted((Path(__file__).parent / "stored_harmony").iterdir())


def toy_sheet(number, key="C"):
    chance = random.Random(number)
    chords = chance.choices([*TONES], k=8)
    bars = (f'"{chord}"' + "".join(chance.choices(TONES[chord], k=8)) for chord in chords)
    return tune_text("|".join(bars) + "|]", number, key=key)


def sheets_of(folder, *texts):
    (folder / "sheets.abc").write_text("\n".join(texts))
    return measures.read_sheets([folder / "sheets.abc"])


@pytest.fixture(scope="module")
def toy_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chords")
    copy = toy_sheet(1, key="C#").replace("Toy 1", "A copy in another key")
    (folder / "toys.abc").write_text("\n".join([*map(toy_sheet, range(1, 41)), copy]))
    (folder / "hymn.abc").write_text(tune_text("[CEG]4 [CFA]4|[DGB]4 [EGc]4|]"))
    for split, numbers in (("test", (1, 2)), ("validation", (3, 4, 5))):
        (folder / "dataset" / split).mkdir(parents=True)
        (folder / "dataset" / split / "toys.abc").write_text("\n".join(map(toy_sheet, numbers)))
    sources = [str(folder / "toys.abc")], [str(folder / "hymn.abc")]
    train_harmony(*sources, folder / "run", folder / "dataset", SMALL)
    return folder / "run"


def test_held_out_tunes_and_their_copies_are_not_trained_on(toy_run):
    titles = [sheet.reading.tune.title for sheet in measures.read_sheets([toy_run / "train/toys.abc"])]
    assert titles == [f"Toy {number}" for number in range(6, 41)]
    counts = json.loads((toy_run / "harmony.json").read_text())["tunes"]
    assert counts == {"test": {"toys": 2}, "validation": {"toys": 3}, "train": {"toys": 35, "hymn": 1}}


def test_a_trained_model_beats_the_tonic_and_every_figure_is_reported(toy_run):
    figures = dict(measures.evaluate_harmony(toy_run, "test", "toys"))
    assert figures["Size"] == {"tunes": 2, "beats": 64}
    assert figures["harmonize"]["same chord"] > 0.7 > figures["Always the tonic"]["same chord"]
    assert figures["LSTM perplexity"]["a beat"] < 4
    assert figures["Bigram perplexity"]["a beat"] < 4


def test_numpy_gives_what_torch_gave(toy_run):
    model = open_chord_model(toy_run)
    sheets = measures.read_sheets([toy_run / "validation/toys.abc"])
    ours = measures.perplexities(sheets, lambda sheet: measures.lstm_chances(model, sheet))["a beat"]
    saved = json.loads((toy_run / "harmony.json").read_text())["validation_bits_per_beat"]
    assert log2(ours) == pytest.approx(saved["progression"], rel=0.01)
    fits = torch.nn.ModuleDict({name: FitNetwork(SMALL.fit_width) for name in model.fits}).eval()
    fits.load_state_dict({name: torch.tensor(model.weights[name]) for name in fits.state_dict()})
    row = piece_to_row(next(read_pieces(str(toy_run / "test/toys.abc"))))
    batch = {name: values for name, values in collate([row]).items() if name != "labels"}
    theirs = sum(network(**batch)[0].softmax(1) for network in fits.values()).detach() / len(fits)
    assert np.allclose(model.fit(row["melody"], row["places"]), theirs.numpy(), atol=1e-4)


def test_training_refuses_to_replace_a_run_or_to_learn_from_one_tune(toy_run, tmp_path):
    (tmp_path / "one.abc").write_text(toy_sheet(1))
    with pytest.raises(OutputError, match="already exists"):
        train_harmony([str(tmp_path / "one.abc")], [], toy_run)
    with pytest.raises(DatasetError, match="too few"):
        train_harmony([str(tmp_path / "one.abc")], [], tmp_path / "run")


def test_the_baselines_are_scored_by_the_beat(tmp_path):
    sheets = sheets_of(tmp_path, tune_text('A2|"D"DFAd "G/B"BGBd|"A7"ceA2 A2"D"d2|', key="D"))
    assert measures.accuracy(sheets, measures.always_the_tonic) == {"same chord": 3 / 8, "same triad": 3 / 8}
    assert measures.accuracy(sheets, measures.best_fitting_triad(2)) == {
        "same chord": 5 / 8,
        "same triad": 7 / 8,
    }


def test_perplexity_is_the_number_of_equal_choices(tmp_path):
    sheets = sheets_of(tmp_path, toy_sheet(1))
    found = measures.perplexities(sheets, lambda sheet: iter(np.full((len(sheet.beats), 72), 1 / 72)))
    assert found == pytest.approx({"a beat": 72, "a change": 71})
    assert np.allclose([row.sum() for row in measures.Bigram(sheets).chances(sheets[0], 1)], 1)


def test_generated_bars_are_measured_beside_the_written_ones(tmp_path):
    second = toy_sheet(2).partition("K:C\n")[2]
    figures = dict(measures.generated(sheets_of(tmp_path, toy_sheet(1) + second)))
    assert figures["Chord tones"]["written"] == 1
    assert figures["Chord tones"]["with --chords"] > figures["Chord tones"]["without"]
    assert figures["Symbols a bar"] == {"opening": 1, "written": 1, "generated": 1}


@pytest.mark.parametrize("folder", STORED, ids=lambda path: path.name)
def test_a_stored_model_harmonizes_as_it_did(folder):
    sheet = (folder / "harmonized.abc").read_text()
    assert abccont.harmonize(sheet, replace=True, model=folder) == sheet


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [("weights.npz", "PK", "damaged"), ("harmony.json", '{"version": 99}', "newer")],
)
def test_a_damaged_or_newer_model_is_refused(name, content, cause, tmp_path):
    shutil.copytree(STORED[0], tmp_path / "model")
    (tmp_path / "model" / name).write_text(content)
    with pytest.raises(ModelError, match=cause):
        abccont.harmonize(toy_sheet(1), model=tmp_path / "model")
