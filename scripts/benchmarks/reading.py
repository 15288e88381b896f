"""Reading ABC beside music21, each into its own objects, from the same files of one tune each.

A call is timed after the imports and one other file. A whole process includes its imports, and ours is
`abccont check`, which also looks for faults. A file that music21 gives up on costs it only the time until then.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from abccont.notation.reader import parse_tune
from benchmarks.inputs import first_files, read_texts
from benchmarks.measuring import ABCCONT, call, figure, print_header, print_row, run, timed

KINDS = {"melodies": "Melodies", "pieces": "Contest pieces"}
WARM_UP = "X:1\nM:4/4\nL:1/8\nK:G\nGABc [dB]2-[dB]2|\n"


def compare_reading(work: Path, sizes: Sequence[int]) -> None:
    print_header("Input", "Files", "What is timed", "abccont, s", "music21, s", "Its time over ours")
    for kind, name in KINDS.items():
        for size in sizes:
            folder = first_files(work, kind, size)
            theirs = call(time_music21, folder)
            for way, own, other in (
                ("The calls", call(time_ours, folder).result, theirs.result),
                ("Whole process", run(*ABCCONT, "check", folder, may_fail=True).seconds, theirs.seconds),
            ):
                print_row(name, f"{size:,}", way, *map(figure, (own, other, other / own)))


def _seconds(read: Callable[[str], object], folder: str) -> float:
    texts = read_texts(folder)
    read(WARM_UP)

    def read_all() -> None:
        for text in texts:
            read(text)

    return timed(read_all)[0]


def time_ours(folder: str) -> float:
    return _seconds(parse_tune, folder)


def time_music21(folder: str) -> float:
    from music21 import converter, exceptions21

    def read(text: str) -> None:
        with suppress(exceptions21.Music21Exception):
            converter.parseData(text, format="abc")

    return _seconds(read, folder)
