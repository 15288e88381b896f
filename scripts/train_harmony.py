"""Train the chord networks that harmonize, generate and song use."""

import argparse
from pathlib import Path

from abccont.cli import reporting_errors
from abccont.harmony.training import train_harmony


@reporting_errors()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--lead-sheets", nargs="+", required=True, help="music with chord symbols")
    parser.add_argument("--scores", nargs="+", default=[], help="music whose chords music21 is to estimate")
    parser.add_argument(
        "--held-out", type=Path, help="a prepared dataset, whose held-out tunes stay held out"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace the run")
    arguments = parser.parse_args()
    bits = train_harmony(
        arguments.lead_sheets,
        arguments.scores,
        arguments.run,
        arguments.held_out,
        overwrite=arguments.overwrite,
    )
    print("Validation bits a beat: " + ", ".join(f"{name} {value:.3f}" for name, value in bits.items()))


if __name__ == "__main__":
    main()
