"""Making a model's index of training tunes from a prepared dataset."""

import csv
import re
from array import array
from collections import defaultdict
from pathlib import Path

import numpy as np

from abccont.corpus.dataset import REMEDY, Prepared, row_to_example
from abccont.errors import DatasetError, Place
from abccont.model.folder import locate_model
from abccont.model.tune_index import TuneIndex, find_figures
from abccont.progress import track
from abccont.tokens.examples import Stage, example_to_passages

STOCK_GROUPS = 12  # A figure in this many unrelated tunes is stock. Variants of one tune count once.
TITLE_CHARACTERS = 100


def index_dataset(prepared: Prepared, start: str | Path | None = None) -> TuneIndex:
    """The index of the training split, together with that of the model that training starts from."""
    listing, rows = _read_listing(prepared.folder / "tunes.csv"), prepared.splits["train"]
    by_tune: dict[int, array[int]] = defaultdict(lambda: array("I"))  # Sets would take 20 times the memory.
    for row in track(rows, "Indexing", len(rows)):
        if row["stage"] != Stage.REVERSED:  # Its bars are those of the pair before it.
            prompt, target = example_to_passages(row_to_example(row), prepared.vocabulary)
            by_tune[row["tune"]].extend(figure.fingerprint for figure in find_figures(prompt + target))
    by_group: dict[str, array[int]] = defaultdict(lambda: array("I"))
    for tune, own in by_tune.items():
        by_group[listing[tune][0]] += own
    once_a_group = np.fromiter((mark for own in by_group.values() for mark in set(own)), np.uint32)
    marks, counts = np.unique(once_a_group, return_counts=True)
    stock = set(marks[counts >= STOCK_GROUPS].tolist())
    index = TuneIndex.build(((listing[tune][1], own) for tune, own in by_tune.items()), stock)
    earlier = TuneIndex.load(locate_model(start)) if start else None
    return index.merge(earlier) if earlier else index


def _read_listing(path: Path) -> list[tuple[str, str]]:
    """Each tune's group of variants and its title. One with no title goes by its file's name and line."""
    csv.field_size_limit(2**24)
    try:
        with path.open(encoding="utf-8", errors="replace", newline="") as stream:
            return [
                (
                    row["group"],
                    re.sub(r"^'(?=[=+\-@])", "", row["title"])[:TITLE_CHARACTERS]
                    or f"{Path(row['file']).name}:{row['line']}",
                )
                for row in csv.DictReader(stream)
            ]
    except (OSError, KeyError, TypeError, csv.Error) as error:
        raise DatasetError(f"damaged or missing; {REMEDY}", Place(str(path))) from error
