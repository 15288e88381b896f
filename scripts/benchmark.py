"""Time abccont beside its peers, and print Markdown tables. It needs the [bench] extra; see docs/speed.md."""

import argparse
import os
from pathlib import Path

from abccont.cli import reporting_errors

PEERS = ("transformers", "CTranslate2")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the inputs and for scratch files")
    rows = parser.add_subparsers(dest="row", required=True)

    def add_row(name: str, text: str, **sizes: int) -> argparse.ArgumentParser:
        row = rows.add_parser(name, help=text, description=text)
        for size, default in sizes.items():
            row.add_argument(f"--{size}", type=int, default=default, help=f"default {default}")
        return row

    row = add_row("inputs", "Build what the others read.", pieces=182_000, bars=16, prompts=10_000)
    row.add_argument("--pieces-from", metavar="SOURCE", help="a contest's training files")
    row.add_argument("--prompts-from", metavar="SOURCE", help="a contest's test files")
    row.add_argument("--melodies-from", metavar="SOURCE", help="tunes, such as music21:ryansMammoth")
    cores = os.cpu_count() or 1
    row = add_row("decoding", "The search beside its peers.", singles=6, batch=32, cores=cores, repeats=2)
    row.add_argument("--models", nargs="+", default=["melody", "polyphony", "6M"], help="or run folders")
    row.add_argument("--peers", nargs="*", default=PEERS, choices=PEERS)
    return parser.parse_args()


@reporting_errors()
def main() -> None:
    options = vars(parse_arguments())
    from benchmarks import decoding, inputs

    rows = {"inputs": inputs.build_inputs, "decoding": decoding.compare_decoding}
    rows[options.pop("row")](**options)


if __name__ == "__main__":
    main()
