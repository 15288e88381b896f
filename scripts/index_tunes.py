"""Write a finished run's index of training tunes anew: python scripts/index_tunes.py DATASET RUN [--from MODEL]."""

import argparse
from pathlib import Path

from abccont.cli import reporting_errors
from abccont.corpus.dataset import open_dataset
from abccont.model.folder import open_model
from abccont.training.indexing import index_dataset


@reporting_errors()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument("--from", dest="start", help="the model that the run was fine-tuned from")
    asked = parser.parse_args()
    folder = open_model(asked.run).path
    index_dataset(open_dataset(asked.dataset), asked.start).save(folder)


if __name__ == "__main__":
    main()
