"""From a contest's test folder to a checked zip of answers and their MIDI. Run it again to resume."""

import argparse
from pathlib import Path

from abccont.cli import report, reporting_errors
from abccont.generation.continuer import Continuer
from abccont.generation.options import Options
from abccont.generation.submission import make_submission


@reporting_errors()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", type=Path, help="the test folder")
    parser.add_argument("archive", type=Path, help="such as entry.zip; the answers are kept in entry/")
    parser.add_argument("--model", help="a run folder; the default is the shipped models")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.archive.suffix != ".zip":
        parser.error("the archive's name must end in .zip")
    continuer, options = Continuer(arguments.model), Options(seed=arguments.seed)
    count = make_submission(arguments.prompts, arguments.archive, continuer, options, report)
    print(f"Checked {count} answers and wrote {arguments.archive}")


if __name__ == "__main__":
    main()
