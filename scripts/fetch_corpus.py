"""Fetch the music that the shipped models learned from, as listed in data/sources.toml."""

import argparse
from pathlib import Path

from abccont.cli import reporting_errors
from abccont.corpus.fetching import fetch_sources

LISTING = Path(__file__).parents[1] / "data/sources.toml"


@reporting_errors()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="the sources to fetch; the default is all")
    arguments = parser.parse_args()
    for name, files in fetch_sources(LISTING, arguments.folder, arguments.names):
        print(f"{name}: {files} files")


if __name__ == "__main__":
    main()
