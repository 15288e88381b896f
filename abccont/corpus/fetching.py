"""Fetching the files that a list of sources names, each from one commit of a git repository."""

import re
import shutil
import subprocess
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from abccont.errors import DatasetError, Place
from abccont.files import bytes_to_text, read_text, staged


def fetch_sources(listing: Path, folder: Path, names: Sequence[str] = ()) -> Iterator[tuple[str, int]]:
    """Make a folder for each named source, or for all, unless it exists. Yields each with its number of files."""
    sources = tomllib.loads(read_text(listing))
    if unknown := set(names) - set(sources):
        raise DatasetError(f"has no {min(unknown)}; choose from {', '.join(sources)}", Place(str(listing)))
    for name in names or sources:
        if not (folder / name).exists():
            with staged(folder / name) as scratch:
                _fetch(sources[name], scratch)
        yield name, len(_files(folder / name))


def _files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def _fetch(source: dict[str, Any], folder: Path) -> None:
    folder.mkdir()
    for arguments in (
        ["init"],
        ["remote", "add", "origin", source["repository"]],
        ["sparse-checkout", "set", "--no-cone", *source["paths"]],
        ["fetch", "--depth=1", "--filter=blob:none", "origin", source["commit"]],
        ["-c", "core.autocrlf=false", "checkout", source["commit"]],
    ):
        result = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True, check=False)
        if result.returncode:
            raise DatasetError(
                f"git failed ({result.stderr.strip()}); try again", Place(source["repository"])
            )
    shutil.rmtree(folder / ".git")
    for path in _files(folder):
        text = bytes_to_text(path.read_bytes())
        if not re.search(source.get("keep", ""), text) or (
            "drop" in source and re.search(source["drop"], text)
        ):
            path.unlink()
