import json
import math
import random
import shutil
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path

import pytest
import torch
import transformers
import yaml
from safetensors.torch import load_file
from toys import (
    TINY,
    command_line,
    random_bars,
    random_book,
    random_tune,
    refusal,
    run,
    tune_text,
    write_recipe,
)

import abccont
from abccont.api import TRAINERS
from abccont.corpus.dataset import open_dataset, read_pairs
from abccont.errors import ConfigError, ModelError, OutputError
from abccont.evaluation.systems import open_system
from abccont.generation.continuer import Continuer
from abccont.notation.reader import parse_tune
from abccont.recipe import read_recipe, read_sections
from abccont.score.passage import passage_to_sounds, tune_to_passage
from abccont.score.tune import QUARTER
from abccont.training.companion_recipe import named_system
from abccont.training.jobs import continuation_job, training_rows
from abccont.training.loss import IGNORED, unlikelihood
from abccont.training.muon import orthogonalise
from abccont.training.sampling import Draws, LengthGroups

CONFIGS = Path(__file__).parents[1] / "configs"
OPENING = tune_text("CDEF G4|" * 8)
# One step of this moves the weights by exactly the gradient.
PLAIN_STEP = {
    "optimizer": "sgd",
    "learning_rate": 1,
    "warmup_share": 0,
    "weight_decay": 0,
    "max_gradient_norm": 0,
}


def flat(weights):
    return torch.cat([weights[name].flatten().float() for name in sorted(weights)])


@pytest.mark.parametrize(("processes", "accumulation"), [(1, 4), (2, 2)])
def test_a_split_batch_gives_the_gradient_of_one_large_batch(processes, accumulation, tiny_dataset, tmp_path):
    sizes = {"batch_size": 16 // processes // accumulation, "accumulation": accumulation}
    recipe = write_recipe(tmp_path / "r.yaml", {"dropout": 0}, max_steps=1, **sizes, **PLAIN_STEP)
    transformers.set_seed(0)
    job = continuation_job(open_dataset(tiny_dataset), read_recipe(recipe), None)
    batch = job.collate([Draws(job.rows)[row] for row in list(LengthGroups(job.lengths, 16, 0))[:16]])
    labels = batch.pop("labels")
    torch.nn.functional.cross_entropy(job.network(**batch).transpose(1, 2), labels).backward()
    gradient = flat({name: weight.grad for name, weight in job.network.named_parameters()})

    if processes == 1:
        abccont.train(tiny_dataset, tmp_path / "run", config=recipe)
    else:
        launch = ["-m", "torch.distributed.run", "--nproc_per_node", "2", "--rdzv-backend", "c10d"]
        launch += ["--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]
        train = command_line("train", tiny_dataset, "-o", tmp_path / "run", "--config", recipe)[1:]
        # The run is judged by what it saved, whatever becomes of a process as it shuts down.
        subprocess.run([sys.executable, *launch, *train], timeout=300)
    assert (tmp_path / "run/model.json").exists()
    moved = flat(job.network.state_dict()) - flat(load_file(tmp_path / "run/model.safetensors"))
    assert (moved - gradient).norm() < 0.005 * gradient.norm()  # Weights are saved in half precision.


def test_a_killed_run_resumes_to_the_same_weights(tiny_dataset, tmp_path):
    recipe = write_recipe(
        tmp_path / "r.yaml", max_steps=60, batch_size=8, checkpoint_steps=7, optimizer="muon"
    )
    abccont.train(tiny_dataset, tmp_path / "whole", config=recipe)
    killed = tmp_path / "killed"
    with subprocess.Popen(command_line("train", tiny_dataset, "-o", killed, "--config", recipe)) as process:
        while process.poll() is None and not (killed / "checkpoints/checkpoint-14").exists():
            time.sleep(0.002)
        process.kill()
    assert not (killed / "model.json").exists()
    with pytest.raises(OutputError, match="other data or settings"):
        abccont.train(tiny_dataset, killed, config=recipe, max_steps=61)
    first_log = (killed / "checkpoints/checkpoint-7/trainer_state.json").read_text()
    abccont.train(tiny_dataset, killed, config=recipe)
    assert (
        json.loads((killed / "log.jsonl").read_text().splitlines()[0])
        == json.loads(first_log)["log_history"][0]
    )
    assert (killed / "model.safetensors").read_bytes() == (tmp_path / "whole/model.safetensors").read_bytes()


def test_the_run_keeps_its_best_checkpoint_and_reports_its_bits_per_note(tiny_dataset, tmp_path):
    overfitting = {
        "max_steps": 60,
        "batch_size": 12,
        "checkpoint_steps": 20,
        "learning_rate": 0.02,
        "optimizer": "muon",
    }
    best = abccont.train(
        tiny_dataset, tmp_path / "run", config=write_recipe(tmp_path / "r.yaml", **overfitting)
    )
    log = [json.loads(line) for line in (tmp_path / "run/log.jsonl").read_text().splitlines()]
    assert best < [entry["eval_bits_per_note"] for entry in log if "eval_loss" in entry][-1] - 0.01
    pairs = list(read_pairs(tiny_dataset, "validation"))
    notes = sum(len(measure.voices[0]) for _, target in pairs for measure in target)
    assert sum(Continuer(tmp_path / "run").bits(pairs)) / notes == pytest.approx(best, rel=1e-3)
    assert (tmp_path / "run/loss.png").read_bytes().startswith(b"\x89PNG")


def test_the_original_architecture_learns_to_continue_rather_than_to_copy(tmp_path):
    def toy(number):
        """Low quavers are answered by high crotchets, and low crotchets by high minims."""
        chance, length = random.Random(number), 1 + number % 2
        bars = random_bars(chance, 8, "CDEFG", [length]) + random_bars(chance, 8, "cdefgab", [2 * length])
        return tune_text("|".join(bars) + "|]", number)

    (tmp_path / "toys.abc").write_text("\n".join(map(toy, range(80))))
    recipe = yaml.safe_load((CONFIGS / "original.yaml").read_text())
    recipe["prepare"] |= {"min_distance": 0}
    recipe["model"] |= TINY
    recipe["train"] |= {"max_steps": 150, "batch_size": 8, "accumulation": 1, "learning_rate": 0.005}
    (tmp_path / "r.yaml").write_text(
        yaml.safe_dump(recipe | {"train": recipe["train"] | {"precision": "fp32"}})
    )
    abccont.prepare(tmp_path / "toys.abc", tmp_path / "data", config=tmp_path / "r.yaml")
    abccont.train(tmp_path / "data", tmp_path / "run", config=tmp_path / "r.yaml")
    for number in (100, 101):
        passage = tune_to_passage(
            parse_tune(abccont.continue_tune(toy(number), model=tmp_path / "run", cut=8))
        )
        sounds = passage_to_sounds(passage[8:])
        assert min(sound.pitch.midi for sound in sounds) >= 72
        assert {sound.ticks for sound in sounds} == {QUARTER * (1 + number % 2)}


def test_fine_tuning_starts_from_the_model_and_keeps_its_tokens(tiny_model, tmp_path):
    (tmp_path / "other.abc").write_text(random_book(12).replace("K:C", "K:Cm"))
    abccont.prepare(tmp_path / "other.abc", tmp_path / "data")
    recipe = write_recipe(tmp_path / "r.yaml", learning_rate=1e-9, max_steps=1)
    bits = abccont.train(tmp_path / "data", tmp_path / "run", config=recipe, start=tiny_model)
    ((prompt, target),) = read_pairs(tmp_path / "data", "validation")
    notes = sum(len(measure.voices[0]) for measure in target)
    assert Continuer(tiny_model).bits([(prompt, target)])[0] / notes == pytest.approx(bits, rel=1e-3)
    assert (tmp_path / "run/tokenizer.json").read_bytes() == (tiny_model / "tokenizer.json").read_bytes()


def test_a_text_model_in_the_hubs_format_is_fine_tuned_and_runs_on_pytorch(tiny_dataset, tmp_path):
    config = transformers.T5Config(vocab_size=50, d_model=16, d_kv=8, d_ff=16, num_heads=2, num_layers=1)
    text_model = transformers.T5ForConditionalGeneration(config)
    text_model.save_pretrained(tmp_path / "t5")
    recipe = write_recipe(tmp_path / "r.yaml", learning_rate=1e-9, max_steps=2, batch_size=2)
    abccont.train(tiny_dataset, tmp_path / "run", config=recipe, start=tmp_path / "t5")
    name = "encoder.block.0.layer.0.SelfAttention.q.weight"
    assert torch.equal(
        load_file(tmp_path / "run/model.safetensors")[name], text_model.state_dict()[name].half()
    )
    assert len(parse_tune(abccont.continue_tune(OPENING, model=tmp_path / "run")).voices[0].bars) == 16


def test_a_model_that_names_its_own_code_is_refused(tiny_dataset, tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(ModelError):
        Continuer(folder, "torch")
    (folder / "model.json").unlink()
    with pytest.raises(ModelError):
        abccont.train(tiny_dataset, tmp_path / "run", start=folder)
    assert not (tmp_path / "ran").exists()


def test_train_overwrites_no_finished_run_and_no_other_folder(tiny_dataset, tiny_model, tmp_path):
    assert "--overwrite" in refusal(run("train", tiny_dataset, "-o", tiny_model))
    (tmp_path / "recipe.yaml").write_text("train: {}")
    for folder in (tmp_path, tiny_dataset, tiny_dataset.parent):
        with pytest.raises(OutputError):
            abccont.train(tiny_dataset, folder, overwrite=True)


def test_train_deletes_nothing_unasked_or_for_a_recipe_that_it_refuses(tiny_dataset, tmp_path, monkeypatch):
    folder = tmp_path / "run"
    folder.mkdir()
    (folder / "recipe.yaml").write_text("# Dataset of a run that was killed before its first checkpoint")
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(ModelError, match="has finished"):
        open_system(str(folder), print)
    abccont.train(tiny_dataset, folder, config=write_recipe(tmp_path / "r.yaml"), max_steps=0)
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(ConfigError, match="one process only"):
        abccont.train(
            tiny_dataset, folder, config=write_recipe(tmp_path / "r.yaml", cpu_minutes=1), overwrite=True
        )
    assert (folder / "notes.txt").exists()


def test_balancing_repeats_the_pairs_of_a_small_source(tmp_path):
    (tmp_path / "large.abc").write_text(random_book(40))
    (tmp_path / "small.abc").write_text("\n".join(map(random_tune, range(50, 60))))
    abccont.prepare([tmp_path / "large.abc", tmp_path / "small.abc"], tmp_path / "data")
    for balance, share in ((0, 0.2), (1, 0.5)):
        tunes = [row["tune"] for row in training_rows(open_dataset(tmp_path / "data"), balance)]
        assert sum(tune >= 40 for tune in tunes) / len(tunes) == pytest.approx(share, abs=0.06)


def test_unlikelihood_penalises_only_an_echo_that_the_real_tune_did_not_repeat():
    logits = torch.tensor([[[0.1, 0.2, 0.3, 0.4]] * 3]).log()
    shown = torch.tensor([[[1, 1, 1, 1, 3, 0, 0, 2]] * 3])
    penalty = unlikelihood(logits, torch.tensor([[3, 1, IGNORED]]), shown)
    assert float(penalty) == pytest.approx(-math.log(0.7) - math.log(0.6 * 0.7))


def test_muon_keeps_the_directions_of_a_matrix_and_evens_out_their_sizes():
    matrix = torch.randn(1, 24, 8, generator=torch.Generator().manual_seed(0)) * torch.arange(1, 9)
    left, _, right = torch.linalg.svd(matrix[0], full_matrices=False)
    assert torch.allclose(left.T @ orthogonalise(matrix)[0] @ right.T, torch.eye(8), atol=0.35)


@pytest.mark.parametrize("path", sorted(CONFIGS.rglob("*.yaml")), ids=lambda path: path.stem)
def test_a_shipped_recipe_is_valid_and_sets_something(path):
    if system := named_system(path, TRAINERS):
        assert read_sections(path, import_module(TRAINERS[system]).Recipe).system == system
    else:
        assert read_recipe(path) != read_recipe(None)
