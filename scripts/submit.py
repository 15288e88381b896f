"""From a contest's test folder to a checked zip of answers and their MIDI. Run it again to resume."""

import argparse
import sys
from pathlib import Path

from abccont.cli import report
from abccont.errors import AbccontError
from abccont.generation.continuer import Continuer
from abccont.generation.options import Options
from abccont.generation.submission import make_submission


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", type=Path, help="the test folder")
    parser.add_argument("archive", type=Path, help="such as entry.zip; the answers are kept in entry/")
    parser.add_argument("--model", help="a run folder; the default is the shipped models")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.archive.suffix != ".zip":
        parser.error("the archive's name must end in .zip")
    try:
        continuer, options = Continuer(arguments.model), Options(seed=arguments.seed)
        count = make_submission(arguments.prompts, arguments.archive, continuer, options, report)
    except (AbccontError, OSError) as error:
        report(error)
        sys.exit(1)
    print(f"Checked {count} answers and wrote {arguments.archive}")


if __name__ == "__main__":
    main()
