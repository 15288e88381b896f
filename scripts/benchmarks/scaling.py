"""`prepare` and `generate` on a large folder, beside themselves on its first files. Each is a whole process."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import abccont
from benchmarks.inputs import first_files, read_texts
from benchmarks.measuring import (
    ABCCONT,
    CONFIGS,
    USAGE_COLUMNS,
    Usage,
    call,
    figure,
    print_header,
    print_row,
    run,
)

RECIPE = CONFIGS / "contest.yaml"
Way = Callable[[Path, Path], tuple[Usage, int]]  # From a folder to another. It also counts what it made.


def scale_prepare(work: Path, sizes: Sequence[int], api_sizes: Sequence[int]) -> None:
    def pairs(dataset: Path) -> int:
        return sum(json.loads((dataset / "dataset.json").read_text())["pairs"].values())

    def command(folder: Path, out: Path) -> tuple[Usage, int]:
        return run(*ABCCONT, "prepare", folder, "-o", out, "--config", RECIPE), pairs(out)

    def api(folder: Path, out: Path) -> tuple[Usage, int]:
        return call(prepare_folder, folder, out), pairs(out)

    ways = {"`abccont prepare`": (command, sizes), "`abccont.prepare`": (api, api_sizes)}
    _print_table(work, "pieces", "Pairs kept", ways)


def scale_generate(work: Path, kind: str, sizes: Sequence[int], api_sizes: Sequence[int]) -> None:
    def command(folder: Path, out: Path) -> tuple[Usage, int]:
        return run(*ABCCONT, "generate", folder, "-o", out, may_fail=True), len(list(out.iterdir()))

    def api(folder: Path, out: Path) -> tuple[Usage, int]:
        usage = call(continue_folder, folder)
        return usage, usage.result

    ways = {"`abccont generate`": (command, sizes), "`continue_tunes`": (api, api_sizes)}
    _print_table(work, kind, "Continued", ways)


def prepare_folder(folder: str, out: str) -> None:
    abccont.prepare(folder, out, config=RECIPE)


def continue_folder(folder: str) -> int:
    return len(abccont.continue_tunes(read_texts(folder)))


def _print_table(work: Path, kind: str, made: str, ways: Mapping[str, tuple[Way, Sequence[int]]]) -> None:
    folders = {size: first_files(work, kind, size) for _, sizes in ways.values() for size in sizes}
    print_header("Way", "Files", made, *USAGE_COLUMNS, "Files a second", "Time over the row above")
    for name, (way, sizes) in ways.items():
        above = None
        for size in sizes:
            with TemporaryDirectory(dir=work) as scratch:
                usage, count = way(folders[size], Path(scratch, "out"))
            growth = figure(usage.seconds / above) if above else ""
            print_row(name, f"{size:,}", f"{count:,}", *usage.cells, figure(size / usage.seconds), growth)
            above = usage.seconds
