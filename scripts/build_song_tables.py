"""Count the forms, hook notes and words that `abccont song` draws on."""

import argparse
from pathlib import Path

from abccont.cli import reporting_errors
from abccont.files import refuse_existing
from abccont.songwriting.learning import write_tables

WORD_CHANGES = Path(__file__).parents[1] / "data/song_words.toml"


@reporting_errors()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("salami", type=Path, help="a folder of SALAMI's annotations")
    parser.add_argument("melodies", help="a book or folder of song melodies")
    parser.add_argument("lyrics", type=Path, help="a folder with a .txt file for each song")
    parser.add_argument("-o", "--out", type=Path, required=True)
    parser.add_argument("--overwrite", action="store_true")
    asked = parser.parse_args()
    refuse_existing([asked.out], asked.overwrite)
    write_tables(asked.salami, asked.melodies, asked.lyrics, WORD_CHANGES, asked.out)


if __name__ == "__main__":
    main()
