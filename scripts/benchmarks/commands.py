"""Every other command as a whole process, on a small and a large input. Making the inputs is not timed."""

import json
import random
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from abccont.cli import report
from abccont.errors import AbccontError
from abccont.files import write_file
from benchmarks.inputs import first_files, read_texts
from benchmarks.measuring import ABCCONT, USAGE_COLUMNS, print_header, print_row, run

PIECE_BARS = 16
LISTENING_PAIRS = 12
Maker = Callable[[Path, int, Path], object]  # From the work folder, a size and an empty folder to {input}.


def _melodies(work: Path, size: int, scratch: Path) -> Path:
    return first_files(work, "melodies", size)


def _pieces(work: Path, size: int, scratch: Path) -> Path:
    return first_files(work, "pieces", size)


def _book(work: Path, size: int, scratch: Path) -> Path:
    tunes = read_texts(first_files(work, "melodies", size))
    write_file(scratch / "book.abc", "\n\n".join(tune.rstrip() for tune in tunes))
    return scratch / "book.abc"


def _midi(work: Path, bars: int, scratch: Path) -> Path:
    """Contest pieces end to end, under the header of the first."""
    first, *others = read_texts(first_files(work, "pieces", bars // PIECE_BARS))
    music = (line for piece in others for line in piece.splitlines() if line.endswith("|"))
    write_file(scratch / "long.abc", "\n".join([first, *music]))
    run(*ABCCONT, "render", scratch / "long.abc", "-o", scratch / "long.mid")
    return scratch / "long.mid"


def _dataset(work: Path, size: int, scratch: Path) -> Path:
    run(*ABCCONT, "prepare", first_files(work, "pieces", size), "-o", scratch / "dataset")
    return scratch / "dataset"


def _answers(work: Path, listeners: int, scratch: Path) -> Path:
    """A listening test's key, and answers drawn at random."""
    from abccont.evaluation import listening_files as files

    chance, folder = random.Random(0), scratch / "answers"
    key = files.Key("test", tuple(files.KeyEntry(str(n), "model", n % 2) for n in range(LISTENING_PAIRS)))
    write_file(folder / "key.json", files.key_to_json(key))

    def rating() -> dict[str, object]:
        musicality, style = chance.choices(files.SCALE, k=2)
        return files.Rating(musicality, style, computer=chance.random() < 0.5)._asdict()

    header = {"format": files.ANSWERS_FORMAT, "version": files.VERSION, "test": key.test, "saved": ""}
    for listener in range(listeners):
        answers = [
            {"preferred": chance.randrange(2), "known": False, "versions": [rating(), rating()]}
            for _ in key.pairs
        ]
        content = header | {"listener": listener, "background": "none", "answers": answers}
        write_file(folder / f"{listener}.json", json.dumps(content))
    return folder


def _form(work: Path, sections: int, scratch: Path) -> str:
    parts = ("verse", "chorus", "verse", "pre-chorus", "chorus", "bridge")
    return " ".join(parts[section % len(parts)] for section in range(sections))


def _number(work: Path, size: int, scratch: Path) -> int:
    return size


# The command line, what the sizes count, what makes the input, and the sizes.
CASES: tuple[tuple[str, str, Maker, tuple[int, int]], ...] = (
    ("check {input}", "contest pieces", _pieces, (1, 3_000)),
    ("convert {input} -o {out}/", "contest pieces", _pieces, (1, 1_000)),
    ("convert {input} -o {out}.abc", "bars of MIDI", _midi, (16, 1_024)),
    ("render {input} -o {out}.mid", "melodies", _book, (1, 500)),
    ("render {input} -o {out}.svg", "melodies", _book, (1, 100)),
    ("render {input} -o {out}.wav", "melodies", _book, (1, 5)),
    ("evaluate {input} --systems real,model,copy", "melodies", _melodies, (20, 200)),
    ("listen build {input} -o {out}.html", "melodies", _melodies, (20, 700)),
    ("listen score {input}/key.json {input}", "listeners", _answers, (3, 300)),
    ("train {input} -o {out} --max-steps 1", "contest pieces", _dataset, (100, 3_000)),
    ("harmonize {input} -o {out}.abc", "melodies", _book, (1, 300)),
    ("song --form {input} --no-lyrics --seed 0 -o {out}.abc", "sections", _form, (2, 32)),
    ("loops find {input}", "bars of MIDI", _midi, (64, 1_024)),
    ("loops generate -n {input} -o {out}.mid", "loops", _number, (1, 100)),
    ("arrange {input} -o {out}.mid", "bars of MIDI", _midi, (16, 512)),
)
LISTS_FAULTS = "check"  # With exit status 1.


def time_commands(work: Path, only: Sequence[str], small: bool) -> None:
    """A command that fails is reported, and the others still run."""
    names = {case[0].split()[0] for case in CASES}
    if unknown := set(only) - names:
        raise AbccontError(f"there is no row for {min(unknown)}; choose from {', '.join(sorted(names))}")
    print_header("Command", "Input", "Size", *USAGE_COLUMNS)
    failures = 0
    for line, unit, make, sizes in CASES:
        if only and line.split()[0] not in only:
            continue
        for size in sizes[:1] if small else sizes:
            try:
                cells = _time_command(work, line, make, size)
            except AbccontError as error:
                report(error)
                cells, failures = ("failed", "", ""), failures + 1
            print_row(f"`{line.format(input='IN', out='OUT')}`", unit, f"{size:,}", *cells)
    if failures:
        raise AbccontError(f"{failures} of the commands failed")


def _time_command(work: Path, line: str, make: Maker, size: int) -> tuple[str, str, str]:
    with TemporaryDirectory(dir=work) as scratch:
        made = make(work, size, Path(scratch))
        words = [word.format(input=made, out=Path(scratch, "out")) for word in line.split()]
        return run(*ABCCONT, *words, may_fail=words[0] == LISTS_FAULTS).cells
