"""Compare our reading of ABC, and what `convert` writes, with abc2midi. Lists each tune that differs."""

import argparse
from collections import Counter

from abccont.cli import reporting_errors
from abccont.evaluation.agreement import compare_with_abc2midi
from abccont.notation.reader import read_book
from abccont.notation.sources import find_sources, source_to_abc
from abccont.progress import track


@reporting_errors()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "inputs", nargs="+", help="ABC files, folders, or collections such as music21:miscFolk"
    )
    sources = (source for source in find_sources(parser.parse_args().inputs) if source.format == "abc")
    books = ((source.name, source_to_abc(source)) for source in sources)
    tunes = ((reading, book) for name, book in books for reading in read_book(book, name))
    counts: Counter[str] = Counter()
    for reading, book in track(tunes, "Comparing"):
        counts["all"] += 1
        if agreement := compare_with_abc2midi(reading, book):
            counts["clean"] += 1
            for side, difference in agreement._asdict().items():
                counts[side] += not difference
                if difference:
                    print(f"{reading.place}: {side}: {difference}")
    print(f"{counts['all']} tunes, of which abc2midi plays {counts['clean']} without a message")
    for side in ("reader", "writer"):
        print(f"{side}: {counts[side]} agree ({counts[side] / max(counts['clean'], 1):.2%})")


if __name__ == "__main__":
    main()
