"""`prepare`: from sources to a dataset folder.

Pairs wait in a scratch file until the splits and the vocabulary are known, so memory holds only each tune's shape.
"""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from hashlib import blake2b
from itertools import groupby, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import datasets
import numpy as np
from datasets.arrow_writer import ArrowWriter

from abccont.corpus.cleaning import CleanTune, Removal, clean_sources
from abccont.corpus.dataset import COLUMNS, DATASET_VERSION, MANIFEST_FILE, PAIRS_FOLDER
from abccont.corpus.variants import SPLITS, assign_splits, group_variants
from abccont.errors import DatasetError, OutputError, Place
from abccont.files import refuse_foreign_folder, staged, text_to_bytes
from abccont.manifest import write_manifest
from abccont.model.folder import TRAINED_ON_FILE
from abccont.notation.sources import Source, find_sources
from abccont.parallel import core_count, in_processes
from abccont.progress import track
from abccont.recipe import PrepareSettings
from abccont.tokens.bpe import train_bpe
from abccont.tokens.vocabulary import Vocabulary

FILES_PER_TASK = 32  # At most. The first tasks are smaller, so that a few large files are shared out too.
BPE_SAMPLE_CHARACTERS = 20_000_000

Task = tuple[str, list[Source]]  # Files to read, with the source that holds them.
Tasks = Iterator[Task]


@dataclass(frozen=True)
class Summary:
    tunes: dict[str, int]  # Kept, by split.
    pairs: dict[str, int]
    tunes_by_source: list[int]  # In the order of tunes.csv.
    removed_tunes: dict[str, int]  # By reason.
    removed_pairs: dict[str, int]
    variant_groups: int
    vocabulary_size: int
    bpe_trainer: str


def prepare(
    sources: Sequence[str], folder: Path, settings: PrepareSettings, overwrite: bool = False
) -> Summary:
    refuse_foreign_folder(folder, MANIFEST_FILE, overwrite)
    for source in sources:
        if Path(source).resolve().is_relative_to(folder.resolve()):
            raise OutputError("lies inside the output folder; choose another -o", Place(source))
        if source != "-":
            next(find_sources([source]))  # Fail on a typing slip before any work.
    with staged(folder) as out:
        out.mkdir()
        with TemporaryDirectory(dir=out) as name:
            summary, digest = _build(_find_files(sources, folder), sources, out, Path(name), settings)
        content = {"digest": digest, **asdict(summary), "settings": settings.model_dump(mode="json")}
        write_manifest(out / MANIFEST_FILE, DATASET_VERSION, content)
    return summary


def _find_files(sources: Sequence[str], folder: Path) -> Tasks:
    """A few files at a time, without the held-out tunes of an earlier dataset in `folder`."""
    earlier = folder.resolve() if folder.exists() else None
    for source in sources:
        files = (
            file
            for file in find_sources([source])
            if not (earlier and file.path and earlier in file.path.resolve().parents)
        )
        found = 0
        while task := list(islice(files, min(1 + found // FILES_PER_TASK, FILES_PER_TASK))):
            found += len(task)
            yield source, task


def _build(
    tasks: Tasks, sources: Sequence[str], out: Path, scratch: Path, settings: PrepareSettings
) -> tuple[Summary, str]:
    spool = scratch / "tunes.jsonl"
    shapes, fingerprints, removed = _clean(tasks, settings, spool, out / "removed.csv")
    groups = group_variants(shapes)
    if len(set(groups)) < 2:
        reasons = "".join(
            f"; {reason}: {count}" for reason, count in (removed["tune"] + removed["pair"]).items()
        )
        raise DatasetError(
            f"too few usable tunes ({len(set(groups))}{reasons}); give at least two of 16 bars or more",
            Place(", ".join(sources)),
        )
    splits = assign_splits(shapes, groups, settings.validation_share, settings.test_share, settings.seed)
    trained_on = {mark for mark, split in zip(fingerprints, splits, strict=True) if split == "train"}
    np.save(out / TRAINED_ON_FILE, np.array(sorted(trained_on), np.uint64))
    by_source = _write_tunes(spool, splits, groups, out)
    vocabulary, trainer = train_bpe(
        _write_words(spool, splits), settings.vocabulary_size, settings.bpe_trainer
    )
    vocabulary.save(out)
    pairs, repeats, digest = _write_pairs(spool, splits, vocabulary, out)
    if repeats:
        removed["pair"]["same as an earlier pair"] = repeats
    tunes = {split: splits.count(split) for split in SPLITS}
    removals = dict(removed["tune"]), dict(removed["pair"])
    return Summary(tunes, pairs, by_source, *removals, len(set(groups)), len(vocabulary), trainer), digest


def _clean_task(settings: PrepareSettings, task: Task) -> list[CleanTune | Removal]:
    return clean_sources(task[1], settings)


def _outcomes(tasks: Tasks, settings: PrepareSettings) -> Iterator[tuple[str, CleanTune | Removal]]:
    """What becomes of each tune, in order, with the source that it came from."""
    for (source, _), outcomes in in_processes(partial(_clean_task, settings), tasks, core_count()):
        yield from ((source, outcome) for outcome in outcomes)


@contextmanager
def _table(path: Path, *header: str) -> Iterator[Any]:
    """A function that adds a row to a CSV file. Text that a spreadsheet would run as a formula is quoted."""
    with path.open("a", encoding="utf-8", errors="surrogateescape", newline="") as stream:
        writer = csv.writer(stream)
        if not stream.tell():
            writer.writerow(header)
        yield lambda *cells: writer.writerow(re.sub(r"^(?=[=+\-@\t\r])", "'", str(cell)) for cell in cells)


def _removals(path: Path) -> Any:
    return _table(path, "what", "reason", "file", "line", "detail")


def _clean(
    tasks: Tasks, settings: PrepareSettings, spool: Path, report: Path
) -> tuple[list[bytes], list[int], dict[str, Counter[str]]]:
    shapes, fingerprints = [], []
    removed: dict[str, Counter[str]] = {"tune": Counter(), "pair": Counter()}
    with spool.open("w") as stream, _removals(report) as add_removal:
        for source, outcome in track(_outcomes(tasks, settings), "Reading"):
            if isinstance(outcome, Removal):
                removed[outcome.what][outcome.reason] += 1
                add_removal(outcome.what, outcome.reason, *outcome.place[:2], outcome.detail)
                continue
            shapes.append(outcome.shape)
            fingerprints.append(outcome.fingerprint)
            tune = {name: getattr(outcome, name) for name in ("place", "title", "abc", "rows")}
            print(json.dumps({"source": source, **tune}), file=stream)
    return shapes, fingerprints, removed


def _spooled(
    spool: Path, splits: Sequence[str], description: str
) -> Iterator[tuple[int, str, dict[str, Any]]]:
    with spool.open() as stream:
        for index, line in track(enumerate(stream), description, len(splits)):
            yield index, splits[index], json.loads(line)


def _write_tunes(spool: Path, splits: Sequence[str], groups: Sequence[int], out: Path) -> list[int]:
    """List every kept tune, and copy the held-out ones into a book for each source. Returns the sources' sizes."""
    sources = []
    with _table(out / "tunes.csv", "tune", "split", "group", "file", "line", "title") as add_tune:
        for index, split, tune in _spooled(spool, splits, "Listing"):
            add_tune(index, split, groups[index], *tune["place"][:2], tune["title"])
            sources.append(tune["source"])
            if split != "train":
                name = Path(tune["source"].removeprefix("music21:")).resolve().name.partition(".")[0]
                (out / split).mkdir(exist_ok=True)
                with (out / split / f"{name or 'tunes'}.abc").open("ab") as book:
                    book.write(text_to_bytes("\n".join(re.split(r"\r\n?|\n", tune["abc"].rstrip())) + "\n\n"))
    return [len(list(run)) for _, run in groupby(sources)]


def _write_words(spool: Path, splits: Sequence[str]) -> Path:
    """The training split's words, from evenly spaced tunes if there are very many."""
    words = spool.with_name("words.txt")
    spacing = 1 + spool.stat().st_size // (10 * BPE_SAMPLE_CHARACTERS)
    with words.open("w", encoding="utf-8") as stream:
        training = (tune for _, split, tune in _spooled(spool, splits, "Counting notes") if split == "train")
        for tune in islice(training, 0, None, spacing):
            for row in tune["rows"]:
                print(row["prompt"], row["target"], file=stream)
    return words


def _write_pairs(
    spool: Path, splits: Sequence[str], vocabulary: Vocabulary, out: Path
) -> tuple[dict[str, int], int, str]:
    """Save the pairs. Returns their counts, how many were repeats, and a digest of all of them."""
    paths = {split: str(spool.with_name(f"{split}.arrow")) for split in SPLITS}
    writers = {split: ArrowWriter(features=COLUMNS, path=path) for split, path in paths.items()}
    seen: set[bytes] = set()
    repeats = 0
    digest = blake2b(vocabulary.decode(range(len(vocabulary))).encode(), digest_size=16)
    with _removals(out / "removed.csv") as add_removal:
        for index, split, tune in _spooled(spool, splits, "Encoding"):
            for row in tune["rows"]:
                if row.pop("is_extra") and split != "train":
                    continue
                mark = blake2b(f"{row['prompt']}|{row['target']}".encode(), digest_size=8).digest()
                if mark in seen:
                    repeats += 1
                    add_removal("pair", "same as an earlier pair", *tune["place"][:2], "")
                    continue
                seen.add(mark)
                digest.update(mark + split.encode())
                prompt, target = vocabulary.encode(row["prompt"]), vocabulary.encode(row["target"])
                length = len(prompt) + len(target)
                writers[split].write(
                    {**row, "prompt": prompt, "target": target, "tune": index, "length": length}
                )
    counts = {}
    for split, writer in writers.items():
        counts[split] = writer.finalize()[0]
        writer.close()
    if not counts["train"] or not counts["validation"]:
        raise DatasetError("no pairs are left for training or for validation; add more tunes")
    datasets.disable_progress_bars()
    tables = {split: datasets.Dataset.from_file(paths[split]) for split in SPLITS if counts[split]}
    datasets.DatasetDict(tables).save_to_disk(str(out / PAIRS_FOLDER))
    return counts, repeats, digest.hexdigest()
