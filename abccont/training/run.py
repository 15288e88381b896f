"""A run folder from start to finish: claiming it, resuming in it, and turning it into a model folder."""

import gc
import io
import json
import math
import os
import shutil
import sys
from pathlib import Path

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


def run_training(
    dataset: Path, run: Path, recipe: Recipe, start: str | None, overwrite: bool
) -> float | None:
    """Train to the end, and return the best validation loss in bits per note, or None after no steps."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    check_settings(recipe.train)
    prepared = open_dataset(dataset)
    # A run resumes only under the same record.
    record = (
        f"# Dataset {prepared.manifest['digest']}, from {start or 'new weights'}\n{recipe_to_yaml(recipe)}"
    )
    resuming = _may_resume(run, record, [dataset, *([locate_model(start)] if start else [])], overwrite)
    transformers.set_seed(recipe.train.seed)
    job = (text_job if recipe.model.is_text else continuation_job)(prepared, recipe, start)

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

    log = fit(job, recipe.train, run / CHECKPOINTS) if recipe.train.max_steps != 0 else []
    best = min((entry[METRIC] for entry in log if METRIC in entry), default=None)
    if processes.is_main_process:
        _finish(run, job, recipe, log, best)
    gc.collect()  # The trainer's wrappers should go before the process group that they use.
    processes.wait_for_everyone()  # If another process failed on its way out, torchrun would kill the one saving.
    processes.destroy_process_group()
    return best


def _may_resume(run: Path, record: str, inputs: list[Path], overwrite: bool) -> bool:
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
        remedy = "repeat the command that began it, or pass --overwrite"
        raise OutputError(f"holds an unfinished run of other data or settings; {remedy}", Place(str(run)))
    return earlier == record and not overwrite


def _finish(run: Path, job: Job, recipe: Recipe, log: list[dict[str, float]], best: float | None) -> None:
    extract_model_from_parallel(job.network, keep_fp32_wrapper=False).cpu().eval()
    manifest = job.save(run) | {
        "search": recipe.generate.model_dump(exclude_none=True),
        "parameters": sum(parameter.numel() for parameter in job.network.parameters()),
        "validation_bits_per_note": best and round(best, 4),
    }
    write_file(run / "log.jsonl", "".join(json.dumps(entry) + "\n" for entry in log))
    write_file(run / "loss.png", _plot(log))
    write_manifest(run / MANIFEST_FILE, MODEL_VERSION, manifest)
    shutil.rmtree(run / CHECKPOINTS, ignore_errors=True)
    quality = f" at {best:.3f} bits per note" if best else ", untrained"
    use = "evaluate --systems" if recipe.model.is_text else "generate --model"
    print(f"Saved {run}{quality}; use it with: abccont {use} {run}", file=sys.stderr)


def _plot(log: list[dict[str, float]]) -> bytes:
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
