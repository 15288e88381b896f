"""The shared training of the systems that learn from songs, on a toy system that learns the mean pitch."""

import json
from types import SimpleNamespace

import pytest
import torch
from toys import random_book

from abccont.errors import ConfigError
from abccont.recipe import TrainSettings, read_sections
from abccont.training.companion_recipe import CompanionRecipe
from abccont.training.companions import train_companion
from abccont.training.fitting import Job, fit

PLAIN = TrainSettings(optimizer="sgd", learning_rate=0.2, max_steps=30, max_gradient_norm=0, precision="fp32")


class Recipe(CompanionRecipe):
    first: TrainSettings = PLAIN
    second: TrainSettings = PLAIN


class Mean(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.mean = torch.nn.Parameter(torch.zeros(()))

    def forward(self, values):
        return (values - self.mean) ** 2 if self.training else (values - self.mean).abs()


def job(values):
    def collate(rows):
        return {"values": torch.tensor([row["value"] for row in rows])}

    rows = [{"value": float(value)} for value in values]
    return Job(Mean(), rows, [1] * len(rows), collate, rows, collate, figure="error")


def test_a_job_minimises_its_own_loss_and_reports_its_own_figure(tmp_path):
    whole, halves = job([1, 2, 2, 3]), job([1, 2, 2, 3])
    log = fit(whole, PLAIN.model_copy(update={"batch_size": 4}), tmp_path / "a")
    fit(halves, PLAIN.model_copy(update={"batch_size": 2, "accumulation": 2}), tmp_path / "b")
    assert whole.network.mean.item() == pytest.approx(2, abs=0.01)
    assert halves.network.mean.item() == pytest.approx(whole.network.mean.item(), abs=1e-5)
    assert [entry[whole.metric] for entry in log if whole.metric in entry] == [pytest.approx(0.5, abs=0.01)]


def test_a_run_resumes_after_its_finished_stages(tmp_path, capsys):
    (tmp_path / "songs.abc").write_text(random_book(8))
    (tmp_path / "toy.yaml").write_text("system: toy\nfirst:\n  batch_size: 4\n")
    stops = [KeyboardInterrupt]

    def train(songs, recipe, run):
        first = job([5] * len(songs.train))
        run.fit("first", first, recipe.first)
        if stops:
            raise stops.pop()
        run.fit("second", job([7]), recipe.second)
        return lambda folder: {"mean": first.network.mean.item()}

    system = SimpleNamespace(Recipe=Recipe, train=train)
    arguments = system, [str(tmp_path / "songs.abc")], tmp_path / "run", tmp_path / "toy.yaml", None, False
    with pytest.raises(KeyboardInterrupt):
        train_companion(*arguments)
    train_companion(*arguments)
    assert capsys.readouterr().err.count("Training the first") == 1
    manifest = json.loads((tmp_path / "run/model.json").read_text())
    assert (manifest["kind"], list(manifest["validation"])) == ("toy", ["first", "second"])
    assert manifest["mean"] == pytest.approx(5, abs=0.05)


def test_a_stage_keeps_its_own_defaults_and_refuses_unknown_settings(tmp_path):
    path = tmp_path / "toy.yaml"
    path.write_text("first:\n  batch_size: 4\n")
    assert read_sections(path, Recipe).first == PLAIN.model_copy(update={"batch_size": 4})
    path.write_text("first:\n  batch: 4\n")
    with pytest.raises(ConfigError, match=r"toy\.yaml:2: first\.batch: unknown"):
        read_sections(path, Recipe)
