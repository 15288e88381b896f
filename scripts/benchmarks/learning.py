"""The CPU time that training takes to reach the original recipe's best validation loss, from the runs' logs.

A run is credited only at a validation that it logged, so its time is an upper bound.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from abccont.errors import AbccontError, Place
from abccont.model.folder import MANIFEST_FILE, RECIPE_FILE
from abccont.recipe import read_recipe
from benchmarks.measuring import ABCCONT, figure, print_header, print_row, run

LOG_FILE = "log.jsonl"
METRIC = "eval_bits_per_note"


class Validation(NamedTuple):
    bits: float
    cpu_seconds: float


def compare_training(work: Path, original: Path, ours: Sequence[Path], dataset: Path | None) -> None:
    runs = [_finished(work, path, dataset) for path in (original, *ours)]
    logs = [*map(_validations, runs)]
    for other in runs[1:]:
        if _validation_set(other) != _validation_set(runs[0]):
            reason = f"was validated on other pairs than {runs[0]}; train both on one dataset"
            raise AbccontError(reason, Place(str(other)))
    goal = min(logs[0])
    print_header(
        *("Run", "Best, bits per note", "Whole run, CPU s"),
        *(f"To {goal.bits:.3f} bits, CPU s", "The original's time over it"),
    )
    for folder, log in zip(runs, logs, strict=True):
        seconds = next((each.cpu_seconds for each in log if each.bits <= goal.bits), None)
        reached = (figure(seconds), figure(goal.cpu_seconds / seconds)) if seconds else ("not reached", "")
        print_row(folder.name, f"{min(log).bits:.3f}", figure(log[-1].cpu_seconds), *reached)


def _finished(work: Path, path: Path, dataset: Path | None) -> Path:
    """A run folder as it is. A recipe is trained on one thread, and its run is kept in the work folder."""
    if path.is_dir():
        return path
    if not dataset:
        raise AbccontError("is not a run folder; name one, or give --dataset to train this", Place(str(path)))
    folder = work / "runs" / dataset.resolve().name / path.stem
    if not (folder / MANIFEST_FILE).exists():
        run(*ABCCONT, "train", dataset, "-o", folder, "--config", path, variables={"OMP_NUM_THREADS": "1"})
    return folder


def _validations(folder: Path) -> list[Validation]:
    lines = (folder / LOG_FILE).read_text().splitlines() if (folder / LOG_FILE).exists() else []
    log = [Validation(each[METRIC], each["cpu_seconds"]) for each in map(json.loads, lines) if METRIC in each]
    if not log:
        raise AbccontError(f"has no validations in {LOG_FILE}; name a finished run", Place(str(folder)))
    return log


def _validation_set(folder: Path) -> tuple[str, int]:
    """The dataset's digest, which a run's recipe starts with, and how many of its pairs were used."""
    recipe = folder / RECIPE_FILE
    return recipe.read_text().partition(",")[0], read_recipe(recipe).train.max_validation_pairs
