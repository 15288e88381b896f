"""Reading and writing users' files.

Text is UTF-8 with any other byte escaped and line ends untouched, so what is read is written back as it was.
Every write is atomic: a killed program leaves the old file or the new one.
"""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from abccont.errors import LimitError, OutputError, Place

MAX_FILE_BYTES = 64 * 2**20


def read_limited(stream: IO[bytes], name: str) -> bytes:
    """All of a stream, unless it is larger than a file may be."""
    data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise LimitError(f"larger than {MAX_FILE_BYTES >> 20} MB; split it into smaller files", Place(name))
    return data


def bytes_to_text(data: bytes) -> str:
    return data.decode("utf-8-sig", "surrogateescape")


def text_to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def read_text(path: Path) -> str:
    with path.open("rb") as stream:
        return bytes_to_text(read_limited(stream, str(path)))


def refuse_existing(paths: Iterable[Path], overwrite: bool) -> None:
    """Stop, before any work is done, if a result would replace something."""
    for path in paths:
        if not overwrite and path.exists():
            raise OutputError("already exists; choose another name or pass --overwrite", Place(str(path)))


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A scratch name beside `path`. The file or folder made there takes its place if the block succeeds."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name[:100]}.{os.getpid()}.partial")
    try:
        yield scratch
        if scratch.is_dir() and path.is_dir():
            old = path.rename(scratch.with_suffix(".old"))
            scratch.rename(path)
            shutil.rmtree(old)
        else:
            scratch.replace(path)
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        scratch.unlink(missing_ok=True)


def write_file(path: Path, content: str | bytes) -> None:
    data = text_to_bytes(content) if isinstance(content, str) else content
    if path.exists() and not path.is_file():  # A pipe or a device must not be replaced by a file.
        path.write_bytes(data)
        return
    with staged(path) as scratch:
        scratch.write_bytes(data)
        if path.exists():
            shutil.copymode(path, scratch)


def refuse_foreign_folder(folder: Path, marker: str, overwrite: bool) -> None:
    """Let a result replace a folder only if that is empty, or is asked for and holds our `marker` file."""
    if folder.is_dir() and not any(folder.iterdir()):
        return
    if folder.exists() and not (folder / marker).is_file():
        raise OutputError("already exists and holds other files; choose a new folder", Place(str(folder)))
    refuse_existing([folder], overwrite)
