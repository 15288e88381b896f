"""Print the figures of docs/controls.md for a model and the dataset that it was trained on."""

import argparse
from pathlib import Path

from abccont.cli import reporting_errors
from abccont.evaluation.controls import flagged_shares, redo_effects
from abccont.model.folder import open_model
from abccont.model.runtime import Model


@reporting_errors()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("dataset", type=Path)
    parser.add_argument(
        "--targets", type=int, default=2000, help="for the originality check, from each split"
    )
    parser.add_argument("--spans", type=int, default=400, help="to redo")
    asked = parser.parse_args()
    model = Model(open_model(asked.model))
    if model.tune_index:
        for name, (share, count) in flagged_shares(model.tune_index, asked.dataset, asked.targets).items():
            print(f"{name}: {share:.1%} of {count} flagged")
    for way, measures in redo_effects(model, asked.dataset, asked.spans).items():
        for name, (value, error, count) in measures.items():
            print(f"{way}: {name}: {value:.3f} ± {error:.3f} over {count}")


if __name__ == "__main__":
    main()
