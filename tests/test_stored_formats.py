"""What users have stored must open in every later release. stored/N was written at format N: never remake it."""

import json
from pathlib import Path

import pytest

import abccont
from abccont.corpus.dataset import read_pairs
from abccont.generation.continuer import Continuer

STORED = sorted((Path(__file__).parent / "stored").glob("[0-9]*"))
DATASET = STORED[0] / "dataset"  # Its format has not changed, and every stored model learned from it.


def bits_when_saved(folder):
    return json.loads((folder / "model/model.json").read_text())["validation_bits_per_note"]


@pytest.mark.parametrize("runtime", ["onnx", "torch"])
@pytest.mark.parametrize("folder", STORED, ids=lambda path: path.name)
def test_a_stored_model_scores_its_stored_dataset_as_it_did(folder, runtime):
    pairs = list(read_pairs(DATASET, "validation"))
    notes = sum(len(measure.voices[0]) for _, target in pairs for measure in target)
    bits = sum(Continuer(folder / "model", runtime).bits(pairs))
    assert bits / notes == pytest.approx(bits_when_saved(folder), rel=1e-3)


@pytest.mark.parametrize("folder", STORED, ids=lambda path: path.name)
def test_a_stored_model_is_fine_tuned_with_a_stored_dataset_and_recipe(folder, tmp_path):
    stored = {"config": STORED[0] / "recipe.yaml", "start": folder / "model"}
    bits = abccont.train(DATASET, tmp_path / "run", max_steps=1, **stored)
    assert bits == pytest.approx(bits_when_saved(folder), rel=0.1)
