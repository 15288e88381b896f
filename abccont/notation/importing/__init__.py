"""MusicXML, kern and MIDI as tunes. Importing is slow, so what comes of each file is kept as ABC."""

import hashlib
import io
import os
import warnings
from contextlib import redirect_stderr, suppress
from pathlib import Path

from platformdirs import user_cache_path

from abccont.errors import NotationError, Place
from abccont.files import read_text, write_file
from abccont.notation.writer import write_tune
from abccont.score.tune import Tune

IMPORTER_VERSION = 2  # Raise it whenever the same file would give other ABC.
FORMAT_NAMES = {"musicxml": "MusicXML", "kern": "kern", "midi": "MIDI"}


def cache_folder() -> Path:
    return Path(os.environ.get("ABCCONT_CACHE") or user_cache_path("abccont")) / f"imports-{IMPORTER_VERSION}"


def import_as_abc(data: bytes, format: str, name: str) -> str:
    """The ABC for a file's bytes. A file that could not be read is remembered too."""
    digest = hashlib.sha256(data).hexdigest()
    abc_path, error_path = (
        cache_folder() / digest[:2] / f"{digest}.{format}.{end}" for end in ("abc", "error")
    )
    with suppress(OSError):
        return read_text(abc_path)
    with suppress(OSError):
        raise NotationError(read_text(error_path), Place(name))
    try:
        text = write_tune(import_tune(data, format, name))
    except NotationError as error:
        _remember(error_path, error.message)
        raise
    _remember(abc_path, text)
    return text


def import_tune(data: bytes, format: str, name: str) -> Tune:
    """Read a file's bytes as "musicxml", "kern" or "midi", without the cache."""
    from abccont.notation.importing.kern import kern_to_tune
    from abccont.notation.importing.midi import midi_to_tune
    from abccont.notation.importing.musicxml import musicxml_to_tune

    if not data.strip():
        raise NotationError("is empty; save it again from a music program", Place(name))
    try:
        # music21 remarks on every slur and pedal mark that it cannot place.
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            return {"musicxml": musicxml_to_tune, "kern": kern_to_tune, "midi": midi_to_tune}[format](data)
    except NotationError as error:
        raise type(error)(error.message, Place(name)) from error
    except MemoryError:
        raise
    except Exception as error:  # music21 meets a damaged file with whatever exception comes first.
        cause = " ".join(str(error).split())[:120] or type(error).__name__
        message = f"cannot be read as {FORMAT_NAMES[format]} ({cause}); save it again from a music program"
        raise NotationError(message, Place(name)) from error


def _remember(path: Path, text: str) -> None:
    with suppress(OSError):  # A full or read-only cache only costs time.
        write_file(path, text)
