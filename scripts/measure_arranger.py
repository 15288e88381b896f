"""Print the figures of docs/arranging.md for an arranger and the songs that it was trained on."""

import argparse

from abccont.arranging.arranger import Arranger
from abccont.arranging.measuring import describe_lead, measure, score_rows
from abccont.cli import reporting_errors
from abccont.evaluation.tables import align_rows
from abccont.rolls.songs import model_songs


@reporting_errors()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("songs", nargs="+")
    parser.add_argument("--model", help="a run folder; the default is the shipped model")
    parser.add_argument("--split", choices=("validation", "test"), default="test")
    parser.add_argument("--seeds", type=int, choices=range(2, 17), default=4, metavar="2-16")
    asked = parser.parse_args()
    arranger = Arranger(asked.model)
    songs = model_songs(arranger.folder.manifest, asked.songs)
    scores, sizes = measure(arranger, songs.train, getattr(songs, asked.split), asked.seeds)
    print(align_rows(list(score_rows(scores, sizes))))
    print(describe_lead(scores, sizes))


if __name__ == "__main__":
    main()
