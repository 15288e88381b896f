"""Measure a run of train_harmony.py on its held-out lead sheets, beside the baselines."""

import argparse
from pathlib import Path

from abccont.cli import reporting_errors
from abccont.evaluation.harmony import evaluate_harmony


@reporting_errors()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("source", help="the name of one source of lead sheets, such as nottingham")
    parser.add_argument("--split", choices=("validation", "test"), default="test")
    arguments = parser.parse_args()
    for name, figures in evaluate_harmony(arguments.run, arguments.split, arguments.source):
        print(f"{name}: " + ", ".join(f"{what} {round(value, 3)}" for what, value in figures.items()))


if __name__ == "__main__":
    main()
