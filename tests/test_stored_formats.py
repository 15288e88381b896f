"""What users have stored must open in every later release. stored/N was written at format N: never remake it."""

import json
from pathlib import Path

import pytest

import abccont
from abccont.corpus.dataset import read_pairs
from abccont.generation.continuer import Continuer

STORED = sorted((Path(__file__).parent / "stored").iterdir())


def bits_when_saved(folder):
    return json.loads((folder / "model/model.json").read_text())["validation_bits_per_note"]


@pytest.mark.parametrize("runtime", ["onnx", "torch"])
@pytest.mark.parametrize("folder", STORED, ids=lambda path: path.name)
def test_a_stored_model_scores_its_stored_dataset_as_it_did(folder, runtime):
    pairs = list(read_pairs(folder / "dataset", "validation"))
    notes = sum(len(measure.voices[0]) for _, target in pairs for measure in target)
    bits = sum(Continuer(folder / "model", runtime).bits(pairs))
    assert bits / notes == pytest.approx(bits_when_saved(folder), rel=1e-3)


@pytest.mark.parametrize("folder", STORED, ids=lambda path: path.name)
def test_a_stored_model_is_fine_tuned_with_a_stored_dataset_and_recipe(folder, tmp_path):
    stored = {"config": folder / "recipe.yaml", "start": folder / "model"}
    bits = abccont.train(folder / "dataset", tmp_path / "run", max_steps=1, **stored)
    assert bits == pytest.approx(bits_when_saved(folder), rel=0.1)
