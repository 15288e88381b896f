"""Time abccont beside its peers, and print Markdown tables. It needs the [bench] extra; see docs/speed.md."""

import argparse
import compileall
from importlib import import_module
from pathlib import Path

from benchmarks.measuring import CONFIGS

import abccont
from abccont.cli import reporting_errors
from abccont.parallel import core_count

PEERS = ("transformers", "CTranslate2")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the inputs and for scratch files")
    rows = parser.add_subparsers(metavar="ROW", required=True)

    def add_row(name: str, function: str, text: str, **sizes: int | list[int]) -> argparse.ArgumentParser:
        row = rows.add_parser(name, help=text, description=text)
        row.set_defaults(function=function)
        for size, default in sizes.items():
            many = "*" if isinstance(default, list) else None
            flag = "--" + size.replace("_", "-")
            row.add_argument(flag, type=int, nargs=many, default=default, help=f"default {default}")
        return row

    sizes = {"pieces": 182_000, "bars": 16, "prompts": 10_000}
    row = add_row("inputs", "inputs.build_inputs", "Build what the others read.", **sizes)
    row.add_argument("--pieces-from", metavar="SOURCE", help="a contest's training files")
    row.add_argument("--prompts-from", metavar="SOURCE", help="a contest's test files")
    row.add_argument("--melodies-from", metavar="SOURCE", help="tunes, such as music21:ryansMammoth")

    add_row("start", "starting.compare_starts", "One tune beside importing transformers.", tunes=7, repeats=3)

    sizes = {"singles": 6, "batch": 32, "cores": core_count(), "repeats": 2}
    row = add_row("decoding", "decoding.compare_decoding", "The search beside its peers.", **sizes)
    row.add_argument("--models", nargs="+", default=["melody", "polyphony", "6M"], help="or run folders")
    row.add_argument("--peers", nargs="*", default=PEERS, choices=PEERS)

    add_row("reading", "reading.compare_reading", "Reading ABC beside music21.", sizes=[10, 700])

    lists = {"sizes": [18_200, 182_000], "api_sizes": [182, 1_820]}
    add_row("prepare", "scaling.scale_prepare", "Preparing ever more contest pieces.", **lists)

    lists = {"sizes": [1_000, 10_000], "api_sizes": [10, 100]}
    row = add_row("generate", "scaling.scale_generate", "Continuing ever more files.", **lists)
    row.add_argument(
        "--kind", choices=("prompts", "openings"), default="prompts", help="openings are melodies"
    )

    row = add_row("training", "learning.compare_training", "Learning beside the original recipe.")
    either = "a finished run, or a recipe to train"
    row.add_argument("--original", type=Path, default=CONFIGS / "baselines/original.yaml", help=either)
    row.add_argument("--ours", type=Path, nargs="+", default=[CONFIGS / "quick.yaml"], help=either)
    row.add_argument("--dataset", type=Path, help="a prepared dataset, for the recipes")

    row = add_row("commands", "commands.time_commands", "Every other command.")
    row.add_argument("only", nargs="*", metavar="COMMAND", help="such as check or loops; the default is all")
    row.add_argument("--small", action="store_true", help="leave out the large inputs")
    return parser.parse_args()


@reporting_errors()
def main() -> None:
    options = vars(parse_arguments())
    compileall.compile_dir(Path(abccont.__file__).parent, quiet=1)  # As pip did for the peers.
    module, _, function = options.pop("function").partition(".")
    getattr(import_module(f"benchmarks.{module}"), function)(**options)


if __name__ == "__main__":
    main()
