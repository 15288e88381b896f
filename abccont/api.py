"""The Python API, which `abccont` exports. Each function imports what it needs when it is first called."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from abccont.corpus.prepare import Summary

PathLike = str | Path


def prepare(
    sources: PathLike | Sequence[PathLike],
    folder: PathLike,
    *,
    config: PathLike | None = None,
    overwrite: bool = False,
) -> "Summary":
    """Make a dataset from files, folders, archives or `music21:NAME`. Returns the counts."""
    from abccont.corpus.prepare import prepare
    from abccont.recipe import read_recipe

    names = [sources] if isinstance(sources, str | Path) else sources
    recipe = read_recipe(Path(config) if config else None)
    return prepare([*map(str, names)], Path(folder), recipe.prepare, overwrite)


def train(
    dataset: PathLike,
    run: PathLike,
    *,
    config: PathLike | None = None,
    start: PathLike | None = None,
    max_steps: int | None = None,
    overwrite: bool = False,
) -> float | None:
    """Train a model, or resume an unfinished run. Returns the best validation loss in bits per note."""
    from abccont.recipe import read_recipe

    recipe = read_recipe(Path(config) if config else None)
    if max_steps is not None:
        recipe = recipe.model_copy(update={"train": recipe.train.model_copy(update={"max_steps": max_steps})})
    from abccont.training.run import run_training

    return run_training(Path(dataset), Path(run), recipe, str(start) if start else None, overwrite)
