"""Fetch the music that the shipped models learned from, as listed in data/sources.toml."""

import argparse
import sys
from pathlib import Path

from abccont.cli import report
from abccont.corpus.fetching import fetch_sources
from abccont.errors import AbccontError

LISTING = Path(__file__).parents[1] / "data/sources.toml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="the sources to fetch; the default is all")
    arguments = parser.parse_args()
    try:
        for name, files in fetch_sources(LISTING, arguments.folder, arguments.names):
            print(f"{name}: {files} files")
    except (AbccontError, OSError) as error:
        report(error)
        sys.exit(1)


if __name__ == "__main__":
    main()
