"""Write a song for each seed, put it to abc2midi and abcm2ps, and count its chord tones beside real lead sheets'."""

import argparse
from pathlib import Path

from abccont.cli import reporting_errors
from abccont.evaluation.songs import report_songs, write_songs


@reporting_errors()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the songs go; plans that it already has are kept")
    parser.add_argument("real", nargs="*", help="files or folders of real lead sheets")
    parser.add_argument("--seeds", type=int, default=100, help="how many, counting from 0")
    parser.add_argument("--language-model", metavar="NAME")
    parser.add_argument("--no-lyrics", action="store_true")
    asked = parser.parse_args()
    words = {"language_model": asked.language_model, "no_lyrics": asked.no_lyrics}
    for line in report_songs([*write_songs(asked.folder, range(asked.seeds), **words)], asked.real):
        print(line)


if __name__ == "__main__":
    main()
