"""`generate` on files: where each result goes, shards, resuming, MIDI and the manifest."""

import json
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from abccont.errors import AbccontError, ConfigError, OutputError, Place
from abccont.files import read_text, refuse_existing, text_to_bytes, write_file
from abccont.generation.batching import POOL_SIZE
from abccont.generation.books import Book, Outcome, continue_books, splice
from abccont.generation.continuer import Continuer
from abccont.generation.options import Options
from abccont.generation.page import Page
from abccont.model.tune_index import INDEX_FILE
from abccont.notation.converting import plan_outputs
from abccont.notation.reading import standalone
from abccont.notation.sources import Source, find_sources, source_to_abc
from abccont.progress import track
from abccont.render.midi import play_abc
from abccont.render.output import numbered_paths, render
from abccont.render.programs import find_program

MANIFEST_VERSION = 1
POOL_CHARACTERS = 50_000  # A pool's files are written when all are finished, so a kill loses this much.
NO_NEAREST: dict[str, Any] = {"title": None, "bars": [], "is_reproduction": False}


@dataclass(frozen=True)
class Destination:
    output: str | None = None  # A file or folder, or None for standard output.
    midi: bool = False
    shard: str | None = None  # "I/N"
    manifest: Path | None = None
    overwrite: bool = False
    page: Path | None = None


class Task(NamedTuple):
    source: Source
    path: Path | None


class Tally(NamedTuple):
    continued: int  # Tunes.
    failed: int
    kept: int  # Files that an earlier run had finished.
    notices: Sequence[str] = ()


def generate_files(
    inputs: Sequence[str],
    continuer: Continuer,
    options: Options,
    destination: Destination,
    report: Callable[[object], None],
) -> Tally:
    """Continue every tune in the inputs. Each failure goes to `report`, and costs nothing else."""
    tasks, kept = _plan(inputs, destination)
    page = destination.page and Page(destination.page, destination.overwrite)
    continued = failed = 0
    unchecked: set[Path] = set()
    with ExitStack() as stack:
        if destination.manifest:
            _start_manifest(destination.manifest, tasks, kept, destination.overwrite)
            manifest = stack.enter_context(destination.manifest.open("a", buffering=1))
        results = _results(tasks, continuer, options)
        for task, text, outcomes in track(results, "Files", len(tasks)) if len(tasks) > 1 else results:
            errors = [outcome.error for outcome in outcomes if outcome.error]
            done = len(outcomes) - len(errors)
            if done:
                errors += _deliver(task, text, outcomes, destination, options, follows=continued > 0)
            finished = [outcome for outcome in outcomes if outcome.versions]
            for outcome in finished:
                if page:
                    page.add(outcome.versions)
                if (model := outcome.versions[0].model).tune_index is None:
                    unchecked.add(model.folder.path)
            for error in errors:
                report(error)
            continued, failed = continued + done, failed + len(errors)
            if destination.manifest:
                status = "failed" if not done else "partial" if errors else "done"
                nearest = [entry for outcome in finished for entry in _nearest_tunes(outcome)]
                manifest.write(_entry(task, status, tunes=done, errors=[*map(str, errors)], nearest=nearest))
    notices = [f"{path} has no {INDEX_FILE}, so originality was not checked" for path in sorted(unchecked)]
    if page and continued:
        page.write()
        notices += filter(None, [page.notice])
    return Tally(continued, failed, len(kept), notices)


def _nearest_tunes(outcome: Outcome) -> Iterator[dict[str, Any]]:
    for rank, version in enumerate(outcome.versions, 1):
        if version.model.tune_index:
            nearest = version.likeness._asdict() if version.likeness else NO_NEAREST
            yield {"line": outcome.line, "rank": rank, **nearest}


def _plan(inputs: Sequence[str], destination: Destination) -> tuple[list[Task], list[Task]]:
    """The files to continue, and those that are finished already."""
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", destination.shard or "1/1")
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ConfigError(f"shard cannot be '{destination.shard}'; write I/N with I from 1 to N, such as 1/4")
    shard = slice(int(match[1]) - 1, None, int(match[2]))
    named = [
        Path(path).resolve() for path in (destination.output, destination.manifest, destination.page) if path
    ]
    if len(set(named)) < len(named):
        raise ConfigError("the output, the manifest and the page need different names")
    for name in inputs:
        if Path(name).resolve() in named[bool(destination.output) :]:
            raise OutputError("is an input; give the manifest or the page another name", Place(name))
    if destination.midi:
        if not destination.output:
            raise ConfigError("--midi writes beside the result; name that with -o")
        find_program("abc2midi")
    if not destination.output:
        return [Task(source, None) for source in find_sources(inputs)][shard], []
    plan = plan_outputs(inputs, destination.output)
    if sources := plan.get(Path(destination.output)):
        if len(sources) > 1:
            raise OutputError(
                "is one file, and there are several inputs; name a folder", Place(destination.output)
            )
        refuse_existing(plan, destination.overwrite)
    tasks = [Task(sources[0], path) for path, sources in plan.items()][shard]
    if destination.overwrite:
        return tasks, []
    for source, path in tasks:
        if source.path and path and path.exists() and path.samefile(source.path):
            refuse_existing([path], overwrite=False)
    is_kept = [bool(task.path and task.path.exists()) for task in tasks]
    return (
        [task for task, kept in zip(tasks, is_kept, strict=True) if not kept],
        [task for task, kept in zip(tasks, is_kept, strict=True) if kept],
    )


def _results(
    tasks: Sequence[Task], continuer: Continuer, options: Options
) -> Iterator[tuple[Task, str, list[Outcome]]]:
    """Each file's text and outcomes. Small files are continued many at a time."""
    pool: list[tuple[Task, Book]] = []
    characters = 0
    for number, task in enumerate(tasks, 1):
        try:
            pool.append((task, Book(task.source.name, source_to_abc(task.source))))
            characters += len(pool[-1][1].text)
        except AbccontError as error:
            yield task, "", [Outcome(0, 0, 0, error=error)]
        if len(pool) == POOL_SIZE or characters > POOL_CHARACTERS or number == len(tasks):
            outcomes = continue_books(continuer, [book for _, book in pool], options)
            if len(tasks) == 1:
                outcomes = track(outcomes, "Tunes")
            for index, own in groupby(outcomes, lambda outcome: outcome.book):
                yield pool[index][0], pool[index][1].text, list(own)
            pool, characters = [], 0


def _deliver(
    task: Task, text: str, outcomes: list[Outcome], destination: Destination, options: Options, follows: bool
) -> list[AbccontError]:
    """Write one file's result, and return what went wrong."""
    book = splice(text, outcomes, options.only_new)
    if task.path is None:
        sys.stdout.buffer.write(text_to_bytes("\n" * follows + book))
        sys.stdout.buffer.flush()
        return []
    errors = []
    if destination.midi:  # First, because a resumed run takes the ABC file to mean that all is done.
        versions = [
            version.only_new() if options.only_new else standalone(version.text, version.source)
            for outcome in outcomes
            for version in outcome.versions
        ]
        for version, path in zip(
            versions, numbered_paths(task.path.with_suffix(".mid"), len(versions)), strict=True
        ):
            try:
                # A run killed between the two files has left this very MIDI.
                if destination.overwrite or not path.exists() or path.read_bytes() != play_abc(version).midi:
                    render(version, path, destination.overwrite)
            except AbccontError as error:
                errors.append(type(error)(error.message, Place(str(path))))
    write_file(task.path, book)
    return errors


def _entry(task: Task, status: str, **details: Any) -> str:
    output = str(task.path) if task.path and status != "failed" else None
    entry = {"version": MANIFEST_VERSION, "input": task.source.name, "output": output, "status": status}
    return json.dumps(entry | details) + "\n"


def _start_manifest(path: Path, tasks: Sequence[Task], kept: Sequence[Task], overwrite: bool) -> None:
    """Begin it with what earlier runs said of every file but those that are still to do."""
    lines: dict[str, str] = {}
    for line in read_text(path).splitlines(keepends=True) if path.is_file() and not overwrite else ():
        try:
            entry = json.loads(line)
            lines[entry["input"]] = line.rstrip("\n") + "\n"
            if entry["status"] != "failed" and not kept:  # It is another batch's.
                refuse_existing([path], overwrite)
        except (ValueError, KeyError, TypeError):
            if line.endswith("\n") or not lines:  # A kill can cut only the last line short.
                refuse_existing([path], overwrite)
    for task in tasks:
        lines.pop(task.source.name, None)
    for task in kept:
        lines.setdefault(task.source.name, _entry(task, "kept"))
    write_file(path, "".join(lines.values()))
