"""Training a system that learns from whole songs, in one or more stages, in a run folder that can resume.

The system's module has `Recipe`, a `CompanionRecipe`, and `train(songs, recipe, run)`. That fits each network
with `run.fit`, and returns a function that writes the model's files to a folder and returns its manifest.
"""

import json
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

import transformers
from accelerate import PartialState
from safetensors.torch import load_model, save_model

from abccont.files import read_text, write_file
from abccont.recipe import TrainSettings, read_sections, recipe_to_yaml
from abccont.rolls.songs import read_songs, split_songs
from abccont.training.fitting import Job, check_settings, fit
from abccont.training.run import (
    CHECKPOINTS,
    Log,
    best_figure,
    close_run,
    may_resume,
    occupied,
    quieten,
    release,
)


@dataclass
class Run:
    folder: Path
    log: Log = field(default_factory=list)
    figures: dict[str, dict[str, float | None]] = field(default_factory=dict)

    def fit(self, stage: str, job: Job, settings: TrainSettings) -> None:
        """Leave the network with its best weights, on the CPU. A stage that was finished is only loaded."""
        checkpoints = self.folder / CHECKPOINTS / stage
        weights, finished = checkpoints.with_suffix(".safetensors"), checkpoints.with_suffix(".json")
        if finished.exists():
            load_model(job.network, weights)
            log = json.loads(read_text(finished))
        elif settings.max_steps == 0:
            log = []
        else:
            print(f"Training the {stage}", file=sys.stderr)
            log = fit(job, settings, checkpoints)
            PartialState().wait_for_everyone()
            if PartialState().is_main_process:
                save_model(job.network, str(weights))
                write_file(finished, json.dumps(log))
                shutil.rmtree(checkpoints)
        release(job)
        transformers.set_seed(settings.seed)  # What follows is the same whether the stage ran or was loaded.
        self.log += [{"stage": stage, **entry} for entry in log]
        self.figures[stage] = {job.figure or "bits per note": best_figure(job, log)}


def train_companion(
    system: ModuleType, sources: Sequence[str], folder: Path, config: Path, steps: int | None, overwrite: bool
) -> None:
    """`steps`, if given, is the length of every stage."""
    quieten()
    recipe = read_sections(config, system.Recipe)
    stages = {name: section for name, section in recipe if isinstance(section, TrainSettings)}
    if steps is not None:
        stages = {name: stage.model_copy(update={"max_steps": steps}) for name, stage in stages.items()}
        recipe = recipe.model_copy(update=stages)
    for stage in stages.values():
        check_settings(stage)
    songs = split_songs(read_songs(sources), **recipe.songs.model_dump())
    record = f"# Dataset {songs.digest}, from new weights\n{recipe_to_yaml(recipe)}"
    resuming = may_resume(folder, record, [*map(Path, sources)], overwrite)
    with occupied(folder, record, resuming, overwrite) as is_main:
        transformers.set_seed(next(iter(stages.values())).seed)
        run = Run(folder)
        save = system.train(songs, recipe, run)
        if is_main:
            facts = {"kind": recipe.system, "songs": recipe.songs.model_dump(), "digest": songs.digest}
            close_run(folder, run.log, facts | save(folder) | {"validation": run.figures})
            print(f"Saved {folder}; use it with: --model {folder}", file=sys.stderr)
