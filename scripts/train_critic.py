"""Add a critic to a finished run, so that generate ranks its beams by how real they seem."""

import argparse
from pathlib import Path

from abccont.cli import reporting_errors
from abccont.generation.critic_training import train_critic


@reporting_errors()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument("--pairs", type=int, default=20_000, help="how many real pairs to learn from")
    parser.add_argument("--overwrite", action="store_true", help="replace the run's critic")
    arguments = parser.parse_args()
    bits = train_critic(arguments.dataset, arguments.run, arguments.pairs, arguments.overwrite)
    print(f"The critic needs {bits:.3f} bits to call a validation passage real or not; guessing needs 0.918")


if __name__ == "__main__":
    main()
