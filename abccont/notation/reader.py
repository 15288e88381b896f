"""Reading ABC: a book of tunes, or a single one. docs/abc.md says what is read and how."""

from collections.abc import Iterator

from abccont.errors import NotationError, Place
from abccont.notation.body import TuneReader, read_file_header
from abccont.notation.book import Extent, find_tunes
from abccont.notation.reading import Fault, FileHeader, Reading, Unreadable, line_starts, offset_to_place
from abccont.score.tune import Tune

__all__ = ["Fault", "Reading", "Unreadable", "parse_tune", "read_again", "read_book", "read_first"]

STRANDED = (
    "a blank line above cuts this off from its tune; remove the blank line, or start a new tune with X:"
)


def read_book(text: str, name: str) -> Iterator[Reading | Unreadable]:
    """Each tune of a file in turn. Text with no tune gives one `Unreadable`."""
    file_header, line, counted = None, 1, 0
    for extent in find_tunes(text):
        file_header = file_header or read_file_header(text[: extent.start])
        line, counted = line + _count_lines(text, counted, extent.start), extent.start
        yield _read_tune(text, extent, Place(name, line), file_header)
    if not file_header:
        yield Unreadable(NotationError(_why_no_tune(text), Place(name)), Place(name, 1), 0, len(text))


def read_first(text: str, name: str = "<text>") -> Reading:
    """The first tune, or its error."""
    first = next(read_book(text, name))
    if isinstance(first, Unreadable):
        raise first.error
    return first


def parse_tune(text: str, name: str = "<text>") -> Tune:
    return read_first(text, name).tune


def read_again(reading: Reading, text: str) -> Reading:
    """An edited text of a tune, read under the same file header."""
    edited = _read_tune(text, Extent(0, len(text)), reading.place, reading.layout.file_header)
    if isinstance(edited, Unreadable):
        raise edited.error
    return edited


def _read_tune(book: str, extent: Extent, place: Place, file_header: FileHeader) -> Reading | Unreadable:
    start, end, adrift = extent
    text, stranded = book[start:end], None
    if adrift is not None:
        stranded = Fault(Place(place.file, place.line + _count_lines(book, start, adrift), 1), STRANDED, True)
    reader = TuneReader(text, file_header)
    try:
        tune, layout = reader.read()
    except NotationError as error:
        if stranded and not reader.offset and not reader.voice.notes:
            return Unreadable(NotationError(stranded.message, stranded.place), place, start, end)
        where = offset_to_place(reader.offset, line_starts(text[: reader.offset]), place)
        return Unreadable(type(error)(error.message, where), place, start, end)
    return Reading(tune, place, start, end, text, layout, tuple(reader.flaws), stranded)


def _count_lines(text: str, start: int, end: int) -> int:
    return text.count("\n", start, end) + text.count("\r", start, end) - text.count("\r\n", start, end)


def _why_no_tune(text: str) -> str:
    if "\0" in text:
        return "this has NUL bytes, so it is UTF-16 or not text at all; save it as UTF-8"
    if text.startswith("{\\rtf"):
        return "this is rich text (RTF); save it as plain text"
    if not text.strip():
        return "this is empty; write a tune in it"
    return "no tune found; a tune needs header lines such as X:1, M:4/4 and K:C, and then its notes"
