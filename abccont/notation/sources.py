"""Finding music in what a user names: files, folders, archives, standard input and music21's collections.

Nothing is unpacked to disk. A file that cannot be opened is still a source, and fails when it is read, so it
costs nothing that comes after it.
"""

import bz2
import gzip
import lzma
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import IO, Any

from abccont.errors import AbccontError, NotationError, Place
from abccont.files import bytes_to_text, read_limited

FORMATS = {
    ".abc": "abc",
    ".txt": "abc",
    ".xml": "musicxml",
    ".musicxml": "musicxml",
    ".mxl": "musicxml",
    ".krn": "kern",
    ".mid": "midi",
    ".midi": "midi",
}
DECOMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
ARCHIVE_SUFFIX = re.compile(r"\.(zip|tgz|tar(\.(gz|bz2|xz))?)$", re.IGNORECASE)
KEY_LINE = re.compile(rb"(?:\A|[\r\n])[ \t]*K:")
COLLECTION_PREFIX = "music21:"
# RuntimeError is zipfile's word for a password or an unknown compression.
UNPACKING_ERRORS = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@dataclass(frozen=True)
class Source:
    """One file of music. One on disk is read on demand; an archive's member carries its bytes."""

    name: str  # For messages.
    relative: Path  # Its place under the folder or archive that was named, without any .gz.
    path: Path | None = None
    packed: bytes = field(default=b"", repr=False)  # Compressed, so that a list of sources stays small.
    error: AbccontError | None = None

    @property
    def format(self) -> str:
        """One of the values of FORMATS. A file of unknown extension is taken for ABC."""
        return FORMATS.get(self.relative.suffix.lower(), "abc")

    def read_bytes(self) -> bytes:
        if self.error:
            raise self.error
        if self.path is None:
            return zlib.decompress(self.packed)
        return _read(partial(DECOMPRESSORS.get(self.path.suffix.lower(), open), self.path, "rb"), self.name)


def find_sources(inputs: Sequence[str]) -> Iterator[Source]:
    """The music in each input, in order of name; a tar archive is read once, in its own order."""
    paths = [None if name == "-" else _locate(name) for name in inputs]  # A typing slip stops all at once.
    for name, path in zip(inputs, paths, strict=True):
        if path is None:
            data = read_limited(sys.stdin.buffer, "<stdin>")
            yield Source("<stdin>", Path("stdin.abc"), packed=zlib.compress(data, 1))
        elif not is_collection(name):
            yield Source(name, _uncompressed(Path(path.name)), path)
        else:
            found = _folder(path, name.rstrip("/"), Path()) if path.is_dir() else _archive(path, name, Path())
            first = next(found, None)
            if first is None:
                raise NotationError(f"holds no music; looked for {' '.join(FORMATS)} files", Place(name))
            yield first
            yield from found


def is_collection(name: str) -> bool:
    """Whether an input is a folder or an archive, rather than one file or standard input."""
    return name != "-" and (_locate(name).is_dir() or bool(ARCHIVE_SUFFIX.search(name)))


def source_to_abc(source: Source) -> str:
    """The user's own text for ABC, and a tidy transcription of any other format."""
    data = source.read_bytes()
    if source.format == "abc":
        return bytes_to_text(data)
    from abccont.notation.importing import import_as_abc

    return import_as_abc(data, source.format, source.name)


def _locate(name: str) -> Path:
    if name and Path(name).exists():
        return Path(name)
    spec = find_spec("music21")  # Importing it would take most of a second.
    corpus = Path(spec.origin).parent / "corpus" if spec and spec.origin else None
    folders = corpus.iterdir() if corpus and corpus.is_dir() else ()
    collections = {folder.name: folder for folder in folders if folder.is_dir() and folder.name[0] != "_"}
    if name in collections:
        return collections[name]
    if not name.startswith(COLLECTION_PREFIX):
        raise NotationError("no such file or folder; check the name", Place(name))
    collection, _, inside = name.removeprefix(COLLECTION_PREFIX).partition("/")
    if collection not in collections or not (collections[collection] / inside).exists():
        raise NotationError(
            f"not in music21's corpus, which has {', '.join(sorted(collections))}", Place(name)
        )
    return collections[collection] / inside


def _uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in DECOMPRESSORS else path


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _is_music(source: Source) -> bool:
    if source.relative.suffix.lower() != ".txt":
        return True
    try:
        data = source.read_bytes()
    except AbccontError:
        return True  # The user should hear that it could not be read.
    return b"|" in data and KEY_LINE.search(data) is not None


def _folder(folder: Path, name: str, relative: Path, above: tuple[Path, ...] = ()) -> Iterator[Source]:
    above = (*above, folder.resolve())
    try:
        names = sorted(path.name for path in folder.iterdir() if not _is_hidden(path.name))
    except OSError as error:
        yield Source(name, relative / "folder", error=_unreadable(error, name))
        return
    for path in map(folder.joinpath, names):
        shown, inside = f"{name}/{path.name}", relative / path.name
        if path.is_dir():
            if path.resolve() not in above:  # A link may lead in a circle.
                yield from _folder(path, shown, inside, above)
        elif ARCHIVE_SUFFIX.search(path.name):
            yield from _archive(path, shown, relative / ARCHIVE_SUFFIX.sub("", path.name))
        elif _uncompressed(path).suffix.lower() in FORMATS:
            source = Source(shown, _uncompressed(inside), path)
            if _is_music(source):
                yield source


def _archive(path: Path, name: str, relative: Path) -> Iterator[Source]:
    try:
        for member, opener in _zip_members(path) if path.suffix.lower() == ".zip" else _tar_members(path):
            parts = [part for part in PurePosixPath(member.replace("\\", "/")).parts if part.strip("/.")]
            if any(map(_is_hidden, parts)) or Path(member).suffix.lower() not in FORMATS:
                continue
            shown, inside = "/".join([name, *parts]), relative.joinpath(*parts)
            try:
                source = Source(shown, inside, packed=zlib.compress(_read(opener, shown), 1))
            except AbccontError as error:
                source = Source(shown, inside, error=error)
            if _is_music(source):
                yield source
    except (*UNPACKING_ERRORS, tarfile.TarError) as error:
        yield Source(name, relative / path.name, error=_unreadable(error, name))


def _zip_members(path: Path) -> Iterator[tuple[str, Callable[[], Any]]]:
    with zipfile.ZipFile(path) as archive:
        for member in sorted(archive.infolist(), key=lambda member: member.filename):
            if not member.is_dir():
                yield member.filename, partial(archive.open, member)


def _tar_members(path: Path) -> Iterator[tuple[str, Callable[[], Any]]]:
    with tarfile.open(path) as archive:
        for member in archive:
            if member.isfile():
                yield member.name, partial(archive.extractfile, member)


def _read(opener: Callable[[], IO[bytes]], name: str) -> bytes:
    try:
        with opener() as stream:
            return read_limited(stream, name)
    except (*UNPACKING_ERRORS, tarfile.TarError) as error:
        raise _unreadable(error, name) from error


def _unreadable(error: Exception, name: str) -> NotationError:
    if isinstance(error, OSError) and error.strerror:
        return NotationError(f"cannot be read: {error.strerror}", Place(name))
    return NotationError(
        f"cannot be unpacked ({str(error).partition(':')[0]}); get a fresh copy", Place(name)
    )
