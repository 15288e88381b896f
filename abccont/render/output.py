"""A file of ABC to files of MIDI, audio or scores, according to the extension asked for.

The programs are given the user's own text, one tune at a time, and only once our reader has found it sound
and within the limits.
"""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from abccont.errors import AbccontError, ConfigError, Place, RenderError
from abccont.files import refuse_existing, write_file
from abccont.notation.book import find_tunes
from abccont.notation.lines import FIELD
from abccont.notation.reader import Reading, Unreadable, read_book
from abccont.notation.reading import LINE_END
from abccont.progress import track
from abccont.render.audio import FILE_TYPES, find_soundfont, midi_to_audio
from abccont.render.engraving import engrave_image, engrave_pages, pages_to_document
from abccont.render.midi import play_abc
from abccont.render.programs import find_program

MIDI_SUFFIXES = (".mid", ".midi")
DOCUMENT_SUFFIXES = (".pdf", ".ps")
SUFFIXES = (*MIDI_SUFFIXES, *FILE_TYPES, ".svg", *DOCUMENT_SUFFIXES)
# The lines of a file header that are settings for every tune, rather than a preface.
SHARED_SETTING = re.compile(r"U:|(?:%%|I:)(?!\s*(?:text\b|center|begin|end|sep|vskip|newpage))")
MAX_SHARED_SETTINGS = 200
ERROR = re.compile(r"Error(?: in line-char (\d+)-\d+ )?: *(.*)")
Converter = Callable[[str], tuple[bytes, tuple[str, ...]]]


class Rendered(NamedTuple):
    path: Path
    complaints: tuple[RenderError, ...]  # Each kind of error that the program reported and carried on past.


def render(abc: str, out: Path, overwrite: bool = False, soundfont: Path | None = None) -> list[Path]:
    """Write a tune as `out`, or the tunes of a book as out-1, out-2 and so on.

    If any tune is bad, its error is raised after the others have been written.
    """
    results = list(render_book(abc, "<text>", Path(out), overwrite, soundfont))
    for result in results:
        if isinstance(result, AbccontError):
            raise result
    return [result.path for result in results if isinstance(result, Rendered)]


def render_book(
    text: str,
    name: str,
    out: Path,
    overwrite: bool = False,
    soundfont: Path | None = None,
    position: int | None = None,
) -> Iterator[Rendered | AbccontError]:
    """What became of each tune, or only of the one at `position`, counting from 1."""
    convert = _converter(out, soundfont)
    starts = [extent.start for extent in find_tunes(text)] or [0]
    tunes = read_book(text, name)
    paths = [out] if position else numbered_paths(out, len(starts))
    if position:
        if not 1 <= position <= len(starts):
            raise ConfigError(f"has no tune {position}; choose --tune from 1 to {len(starts)}", Place(name))
        tunes = islice(tunes, position - 1, position)
    refuse_existing(paths, overwrite)
    settings = list(filter(SHARED_SETTING.match, LINE_END.split(text[: starts[0]])))[:MAX_SHARED_SETTINGS]
    for path, tune in track(zip(paths, tunes, strict=True), "Rendering", len(paths)):
        if isinstance(tune, Unreadable):
            yield tune.error
        elif fault := tune.grave_fault:
            yield RenderError(fault.message, fault.place)
        else:
            yield _render_tune(tune, settings, convert, path)


def numbered_paths(out: Path, count: int) -> list[Path]:
    if count == 1:
        return [out]
    return [out.with_stem(f"{out.stem}-{number:0{len(str(count))}}") for number in range(1, count + 1)]


def _converter(out: Path, soundfont: Path | None) -> Converter:
    """What turns one tune into the bytes of `out`. Whatever it will need is looked for now."""
    suffix = out.suffix.lower()
    if suffix not in SUFFIXES:
        raise ConfigError(f"the name must end in one of {' '.join(SUFFIXES)}", Place(str(out)))

    def draw(abc: str) -> tuple[bytes, tuple[str, ...]]:
        pages, messages = engrave_image(abc) if suffix == ".svg" else engrave_pages(abc)
        return pages[0].encode() if suffix == ".svg" else pages_to_document(pages, suffix), messages

    def play(abc: str) -> tuple[bytes, tuple[str, ...]]:
        midi, messages = play_abc(abc)
        return midi_to_audio(midi, suffix, font) if midi and font else midi, messages

    is_score = suffix in (".svg", *DOCUMENT_SUFFIXES)
    find_program("abcm2ps" if is_score else "abc2midi")
    if suffix in DOCUMENT_SUFFIXES:
        find_program("rsvg-convert")
    font = find_soundfont(soundfont) if suffix in FILE_TYPES else None
    return draw if is_score else play


def _render_tune(
    tune: Reading, settings: list[str], convert: Converter, path: Path
) -> Rendered | AbccontError:
    header = ["X:1", *settings, *tune.layout.inherited]
    try:
        content, messages = convert("\n".join([*header, *map(_plain_line, LINE_END.split(tune.text))]))
    except AbccontError as error:
        return type(error)(error.message, tune.place)
    lines: dict[str, int] = {}  # Where in the user's file each error first comes.
    for found in filter(None, map(ERROR.match, messages)):
        lines.setdefault(found[2], tune.place.line + max(0, int(found[1] or 0) - len(header) - 1))
    complaints = tuple(RenderError(why, Place(tune.place.file, line)) for why, line in lines.items())
    if not content:
        return RenderError(f"abc2midi cannot play this ({complaints[0].message})", complaints[0].place)
    write_file(path, content)
    return Rendered(path, complaints)


def _plain_line(line: str) -> str:
    """A line as both programs expect it: fields start in the first column, and the tune has one number."""
    line = line.replace("\xa0", " ")
    if field := FIELD.match(line):
        return "%" if field[1] == "X" else f"{field[1]}:{line[field.end() :]}"
    return line
