"""A run folder from start to finish: claiming it, resuming in it, and turning it into a model folder."""

import gc
import io
import json
import math
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from accelerate import PartialState
from accelerate.utils import extract_model_from_parallel
from matplotlib.figure import Figure

from abccont.corpus.dataset import open_dataset
from abccont.errors import OutputError, Place
from abccont.files import read_text, refuse_foreign_folder, write_file
from abccont.manifest import write_manifest
from abccont.model.folder import MANIFEST_FILE, MODEL_VERSION, RECIPE_FILE, locate_model
from abccont.recipe import Recipe, recipe_to_yaml
from abccont.training.fitting import METRIC, Job, check_settings, fit, process_count
from abccont.training.jobs import continuation_job
from abccont.training.text_jobs import text_job

CHECKPOINTS = "checkpoints"

Log = list[dict[str, Any]]


def run_training(
    dataset: Path, run: Path, recipe: Recipe, start: str | None, overwrite: bool
) -> float | None:
    """Train to the end, and return the best validation loss in bits per note, or None after no steps."""
    quieten()
    check_settings(recipe.train)
    prepared = open_dataset(dataset)
    # A run resumes only under the same record.
    origin = f"{prepared.manifest['digest']}, from {start or 'new weights'}, in format {MODEL_VERSION}"
    record = f"# Dataset {origin}\n{recipe_to_yaml(recipe)}"
    resuming = may_resume(run, record, [dataset, *([locate_model(start)] if start else [])], overwrite)
    transformers.set_seed(recipe.train.seed)
    job = (text_job if recipe.model.is_text else continuation_job)(prepared, recipe, start)
    with occupied(run, record, resuming, overwrite) as is_main:
        log = fit(job, recipe.train, run / CHECKPOINTS) if recipe.train.max_steps != 0 else []
        best = best_figure(job, log)
        if is_main:
            _finish(run, job, recipe, log, best)
    return best


def quieten() -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()


def best_figure(job: Job, log: Log) -> float | None:
    return min((entry[job.metric] for entry in log if job.metric in entry), default=None)


@contextmanager
def occupied(run: Path, record: str, resuming: bool, overwrite: bool) -> Iterator[bool]:
    """Claim the folder, and keep the processes together. Yields whether this is the one that saves."""
    on_cpu = not torch.cuda.is_available()
    if on_cpu and process_count() > 1:
        os.environ["ACCELERATE_USE_CPU"] = "true"
    processes = PartialState(cpu=on_cpu)
    processes.wait_for_everyone()
    if processes.is_main_process and not resuming:
        if overwrite:
            shutil.rmtree(run, ignore_errors=True)
        write_file(run / RECIPE_FILE, record)
    processes.wait_for_everyone()
    yield processes.is_main_process
    gc.collect()  # The trainer's wrappers should go before the process group that they use.
    processes.wait_for_everyone()  # If another process failed on its way out, torchrun would kill the one saving.
    processes.destroy_process_group()


def may_resume(run: Path, record: str, inputs: list[Path], overwrite: bool) -> bool:
    for path in inputs:
        if path.exists() and path.resolve().is_relative_to(run.resolve()):
            raise OutputError("would be lost with the run folder; choose another -o", Place(str(path)))
    if overwrite or (run / MANIFEST_FILE).exists() or not (run / RECIPE_FILE).exists():
        refuse_foreign_folder(run, RECIPE_FILE, overwrite)
    if not (run / RECIPE_FILE).exists():
        return False
    earlier = read_text(run / RECIPE_FILE)
    if not earlier.startswith("# Dataset "):
        raise OutputError("already exists and holds other files; choose a new folder", Place(str(run)))
    if earlier != record and not overwrite and any((run / CHECKPOINTS).glob("*")):
        remedy = "repeat the command that began it, with the same release, or pass --overwrite"
        raise OutputError(f"holds an unfinished run of other data or settings; {remedy}", Place(str(run)))
    return earlier == record and not overwrite


def release(job: Job) -> None:
    """Take the trainer's wrappers off the network, and leave it ready to be used or saved."""
    extract_model_from_parallel(job.network, keep_fp32_wrapper=False).cpu().eval()


def close_run(run: Path, log: Log, manifest: dict[str, Any]) -> None:
    """Make it a model folder, once the model's own files are there."""
    write_file(run / "log.jsonl", "".join(json.dumps(entry) + "\n" for entry in log))
    write_manifest(run / MANIFEST_FILE, MODEL_VERSION, manifest)
    shutil.rmtree(run / CHECKPOINTS, ignore_errors=True)


def _finish(run: Path, job: Job, recipe: Recipe, log: Log, best: float | None) -> None:
    release(job)
    manifest = job.save(run) | {
        "search": recipe.generate.model_dump(exclude_none=True),
        "parameters": sum(parameter.numel() for parameter in job.network.parameters()),
        "validation_bits_per_note": best and round(best, 4),
    }
    write_file(run / "loss.png", _plot(log))
    close_run(run, log, manifest)
    quality = f" at {best:.3f} bits per note" if best else ", untrained"
    use = "evaluate --systems" if recipe.model.is_text else "generate --model"
    print(f"Saved {run}{quality}; use it with: abccont {use} {run}", file=sys.stderr)


def _plot(log: Log) -> bytes:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    curves = (("loss", 1 / math.log(2), "training, per token", ""), (METRIC, 1, "validation, per note", "o"))
    for key, scale, label, marker in curves:
        entries = [entry for entry in log if key in entry]
        axes.plot([e["step"] for e in entries], [e[key] * scale for e in entries], marker=marker, label=label)
    axes.set(xlabel="optimiser step", ylabel="bits")
    axes.legend()
    axes.grid(alpha=0.3)
    stream = io.BytesIO()
    figure.savefig(stream, format="png")
    return stream.getvalue()
