"""`generate` on files: where each result goes, shards, resuming, MIDI and the manifest."""

import json
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from abccont.errors import AbccontError, ConfigError, OutputError, Place
from abccont.files import read_text, refuse_existing, text_to_bytes, write_file
from abccont.generation.continuer import Continuer
from abccont.generation.options import Options
from abccont.generation.page import Page
from abccont.generation.pools import Extras, Result, continue_sources
from abccont.model.tune_index import INDEX_FILE
from abccont.notation.converting import plan_outputs
from abccont.notation.sources import Source, find_sources
from abccont.progress import track
from abccont.render.midi import play_abc
from abccont.render.output import numbered_paths, render
from abccont.render.programs import find_program

MANIFEST_VERSION = 1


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
        extras = Extras(destination.midi, bool(destination.manifest), bool(page))
        results = continue_sources([task.source for task in tasks], continuer, options, extras)
        pairs = zip(tasks, stack.enter_context(closing(results)), strict=True)
        for task, result in track(pairs, "Files", len(tasks)) if len(tasks) > 1 else pairs:
            errors, done = result.errors, result.tunes
            if done:
                errors += _deliver(task, result, destination, follows=continued > 0)
            if page:
                for versions in result.versions:
                    page.add(versions)
            for error in errors:
                report(error)
            continued, failed = continued + done, failed + len(errors)
            unchecked |= result.unchecked
            if destination.manifest:
                status = "failed" if not done else "partial" if errors else "done"
                details = {"tunes": done, "errors": [*map(str, errors)], "nearest": result.nearest}
                manifest.write(_entry(task, status, **details))
    notices = [f"{path} has no {INDEX_FILE}, so originality was not checked" for path in sorted(unchecked)]
    if page and continued:
        page.write()
        notices += filter(None, [page.notice])
    return Tally(continued, failed, len(kept), notices)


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


def _deliver(task: Task, result: Result, destination: Destination, follows: bool) -> list[AbccontError]:
    """Write one file's result, and return what went wrong."""
    if task.path is None:
        sys.stdout.buffer.write(text_to_bytes("\n" * follows + result.text))
        sys.stdout.buffer.flush()
        return []
    errors = []
    if destination.midi:  # First, because a resumed run takes the ABC file to mean that all is done.
        paths = numbered_paths(task.path.with_suffix(".mid"), len(result.singles))
        for version, path in zip(result.singles, paths, strict=True):
            try:
                # A run killed between the two files has left this very MIDI.
                if destination.overwrite or not path.exists() or path.read_bytes() != play_abc(version).midi:
                    render(version, path, destination.overwrite)
            except AbccontError as error:
                errors.append(type(error)(error.message, Place(str(path))))
    write_file(task.path, result.text)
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
