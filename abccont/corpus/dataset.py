"""The prepared dataset's folder. docs/training.md lists its files."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import datasets
from pyarrow import ArrowException

from abccont.errors import DatasetError, Place
from abccont.manifest import read_manifest
from abccont.progress import track
from abccont.score.passage import Passage
from abccont.tokens.examples import Example, example_to_passages
from abccont.tokens.vocabulary import Vocabulary

DATASET_VERSION = 1
MANIFEST_FILE = "dataset.json"
PAIRS_FOLDER = "pairs"
REMEDY = "make it with 'abccont prepare'"

_TOKENS = datasets.Sequence(datasets.Value("uint16"))
_SPANS = datasets.Sequence(datasets.Sequence(datasets.Value("int32")))
COLUMNS = datasets.Features(
    {
        "prompt": _TOKENS,
        "target": _TOKENS,
        "prompt_spans": _SPANS,
        "target_spans": _SPANS,
        **dict.fromkeys(("voices", "stage", "contrast", "register"), datasets.Value("uint8")),
        # The tune's row in tunes.csv, the target's notes, chords and rests, and the tokens on both sides.
        **dict.fromkeys(("tune", "notes", "length"), datasets.Value("int32")),
    }
)


@dataclass(frozen=True)
class Prepared:
    folder: Path
    manifest: dict[str, Any]
    vocabulary: Vocabulary
    splits: datasets.DatasetDict


def open_dataset(folder: Path) -> Prepared:
    manifest = read_manifest(folder / MANIFEST_FILE, DATASET_VERSION, DatasetError, REMEDY)
    try:
        splits = datasets.load_from_disk(str(folder / PAIRS_FOLDER))
    except (OSError, ValueError, ArrowException) as error:
        raise DatasetError(f"damaged; {REMEDY}", Place(str(folder / PAIRS_FOLDER))) from error
    return Prepared(folder, manifest, Vocabulary.load(folder), splits)


def row_to_example(row: dict[str, Any]) -> Example:
    return Example(**{name: row[name] for name in Example._fields if name in COLUMNS})


def read_pairs(folder: Path, split: str, max_tokens: float = math.inf) -> Iterator[tuple[Passage, Passage]]:
    """Each prompt and target of a split, moved to the model's key and register. Past a limit, they are thinned."""
    prepared = open_dataset(folder)
    if split not in prepared.splits:
        return
    rows = prepared.splits[split]
    spacing = 1 + int(rows.data["length"].to_numpy().sum() // max_tokens)
    for row in track(rows.select(range(0, len(rows), spacing)), "Pairs"):
        yield example_to_passages(row_to_example(row), prepared.vocabulary)
