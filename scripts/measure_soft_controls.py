"""Print what --contrast and --register do to the default output: the table in docs/controls.md."""

import argparse

from abccont.cli import reporting_errors
from abccont.evaluation.controls import soft_control_effects
from abccont.evaluation.trials import cut_trials
from abccont.generation.continuer import Continuer


@reporting_errors()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tunes", nargs="+")
    parser.add_argument("--model")
    parser.add_argument("--limit", type=int, default=100)
    asked = parser.parse_args()
    openings = [trial.opening for trial in cut_trials(asked.tunes, asked.limit)[0]]
    for request, distance, rise in soft_control_effects(Continuer(asked.model), openings):
        print(f"{request}: distance from the opening {distance:.2f}, rise {rise:+.1f} semitones")


if __name__ == "__main__":
    main()
