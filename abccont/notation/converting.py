"""Any source as tidy ABC: all into one book, or a file for each into a folder."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, count
from pathlib import Path

from abccont.errors import AbccontError, NotationError, OutputError, Place
from abccont.files import refuse_existing, write_file
from abccont.notation.reader import Unreadable, read_book
from abccont.notation.sources import FORMATS, Source, find_sources, is_collection, source_to_abc
from abccont.notation.writer import write_tune
from abccont.progress import track
from abccont.score.transposing import transpose_tune

Report = Callable[[object], None]

REFERENCE_NUMBER = re.compile(r"\s*X *:\s*([0-9]{1,9})\b")
OTHER_OUTPUTS = (".wav", ".mp3", ".flac", ".ogg", ".svg", ".pdf", ".png", ".html", ".gz", ".zip")


def convert_sources(sources: Sequence[Source], semitones: int, report: Report) -> str:
    """One book of all the tunes that can be read. Each keeps its X: number, unless that is taken."""
    tunes: dict[int, str] = {}
    free = count(1)
    for source in track(sources, "Converting", len(sources)) if len(sources) > 1 else sources:
        try:
            book = source_to_abc(source)
        except AbccontError as error:
            report(error)
            continue
        for reading in read_book(book, source.name):
            if isinstance(reading, Unreadable):
                report(reading.error)
                continue
            for fault in reading.faults:
                if fault.is_grave:
                    report(fault)
            own = REFERENCE_NUMBER.match(reading.text)
            number = next(
                number for number in chain([int(own[1])] if own else [], free) if number not in tunes
            )
            try:
                tunes[number] = write_tune(transpose_tune(reading.tune, semitones), number)
            except NotationError as error:
                report(NotationError(error.message, reading.place))
    return "\n".join(tunes.values())


def convert_files(
    inputs: Sequence[str], output: str, semitones: int, overwrite: bool, report: Report
) -> None:
    """Write to a file if `output` ends in .abc or the input is one file, and otherwise to a folder."""
    plan = plan_outputs(inputs, output)
    refuse_existing(plan, overwrite)
    for path, sources in track(plan.items(), "Converting", len(plan)) if len(plan) > 1 else plan.items():
        problems: list[object] = []
        book = convert_sources(sources, semitones, problems.append)
        is_input = path.exists() and any(
            each.path and each.path.resolve() == path.resolve() for each in sources
        )
        if problems and is_input:
            problems.append(OutputError("left as it was, so as to lose none of its music", Place(str(path))))
        elif book:
            write_file(path, book)
        for problem in problems:
            report(problem)


def abc_names(sources: Sequence[Source]) -> list[Path]:
    """A different relative name ending in .abc for each source: a.abc, then a.mid.abc, then a.mid-2.abc.

    ABC files choose first, so that they keep their names. Names that differ only in case count as the same.
    """
    names: dict[int, Path] = {}
    choices: dict[Path, Iterator[Path]] = {}
    taken: set[str] = set()
    for index, source in sorted(
        enumerate(sources), key=lambda pair: pair[1].relative.suffix.lower() != ".abc"
    ):
        options = choices.setdefault(source.relative, _name_choices(source.relative))
        names[index] = next(name for name in options if str(name).casefold() not in taken)
        taken.add(str(names[index]).casefold())
    return [names[index] for index in range(len(sources))]


def _name_choices(relative: Path) -> Iterator[Path]:
    is_abc = relative.suffix.lower() == ".abc"
    yield relative if is_abc else relative.with_suffix(".abc")
    stem = relative.stem if is_abc else relative.name
    yield relative.with_name(f"{stem}.abc")
    yield from (relative.with_name(f"{stem}-{number}.abc") for number in count(2))


def plan_outputs(inputs: Sequence[str], output: str) -> dict[Path, list[Source]]:
    """The sources of each file to be written."""
    target, sources = Path(output), list(find_sources(inputs))
    is_folder = target.is_dir() or output.endswith("/")
    suffix = "" if is_folder else target.suffix.lower()
    if FORMATS.get(suffix, "abc") != "abc" or suffix in OTHER_OUTPUTS:
        raise OutputError("only ABC is written; end the name in .abc, or use abccont render", Place(output))
    if suffix in FORMATS or not (is_folder or len(inputs) > 1 or is_collection(inputs[0])):
        return {target: sources}
    if target.is_file():
        raise OutputError("is a file, and a folder is needed; choose another name", Place(output))
    sources = _without_results(sources, inputs, target)
    plan = {target / name: [source] for name, source in zip(abc_names(sources), sources, strict=True)}
    originals = {source.path.resolve() for source in sources if source.path}
    for path, (source,) in plan.items():
        if path.resolve() in originals and not (source.path and source.path.resolve() == path.resolve()):
            raise OutputError(
                "is an input, and another would replace it; choose another folder", Place(str(path))
            )
    return plan


def _without_results(sources: list[Source], inputs: Sequence[str], target: Path) -> list[Source]:
    """Leave out what an earlier run wrote to a folder inside an input folder."""
    inside = target.resolve()
    if not inside.is_dir() or any(Path(name).resolve().is_relative_to(inside) for name in inputs):
        return sources
    return [
        source for source in sources if not (source.path and source.path.resolve().is_relative_to(inside))
    ]
