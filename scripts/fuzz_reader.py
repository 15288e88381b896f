"""Feed the reader damaged ABC, and continue whatever it accepts. Stops at the first crash or hang."""

import argparse
import resource
import sys
from pathlib import Path

from abccont.cli import reporting_errors
from abccont.evaluation.fuzzing import fuzz
from abccont.files import write_file
from abccont.notation.reader import read_book
from abccont.notation.sources import find_sources, source_to_abc

MEMORY_CAP = 2**30


@reporting_errors()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="+", help="ABC files or folders to start from")
    parser.add_argument("--seconds", type=float, default=600, help="of processor time")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--save", type=Path, help="where to write a text that fails")
    arguments = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    books = [source_to_abc(source) for source in find_sources(arguments.inputs) if source.format == "abc"]
    seeds = [book[tune.start : tune.end] for book in books for tune in read_book(book, "")]
    counts, failure = fuzz(seeds, arguments.seconds, arguments.seed)
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
    if failure:
        if arguments.save:
            write_file(arguments.save, failure.text)
        sys.exit(f"{failure.traceback}\nThe text: {failure.text[:2000]!r}")
    print("No crash or hang.")


if __name__ == "__main__":
    main()
