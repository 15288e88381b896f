"""Print the figures of docs/loops.md for a loop model and the songs that it was trained on."""

import argparse
from collections.abc import Iterable

from abccont.cli import reporting_errors
from abccont.evaluation.tables import align_rows
from abccont.loops.measuring import Figures, measure_detector, measure_generators
from abccont.loops.model import Detector, Generator
from abccont.rolls.songs import model_songs


def show(table: Iterable[Figures]) -> None:
    rows = list(table)
    names = list(max(rows, key=len, default=["nothing to measure"]))
    cells = ([row.get(name, "") for name in names] for row in rows)
    print(
        align_rows([names, *([c if isinstance(c, str) else f"{c:.3f}" for c in row] for row in cells)]),
        end="\n\n",
    )


def setting(text: str) -> tuple[int, float]:
    number, _, temperature = text.partition(":")
    return int(number), float(temperature or 1)


@reporting_errors()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("songs", nargs="+")
    parser.add_argument("--model", help="a run folder; the default is the shipped model")
    parser.add_argument("--split", choices=("validation", "test"), default="test")
    parser.add_argument("--only", choices=("detector", "generator"))
    parser.add_argument("--count", type=int, default=500, help="grooves from each generator")
    parser.add_argument("--samplings", type=setting, nargs="*", default=[], metavar="TOP_K:TEMPERATURE")
    parser.add_argument(
        "--chains", type=setting, nargs="*", default=[(4, 0.3), (16, 0.5)], metavar="ORDER:TEMPERATURE"
    )
    asked = parser.parse_args()
    detector = Detector(asked.model)
    songs = model_songs(detector.folder.manifest, asked.songs)
    if asked.only != "generator":
        show(measure_detector(detector, getattr(songs, asked.split)))
    if asked.only != "detector":
        choices = asked.split, asked.count, asked.samplings, asked.chains
        show(measure_generators(detector, Generator(asked.model), songs, *choices))


if __name__ == "__main__":
    main()
