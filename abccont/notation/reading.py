"""What the reader makes of one tune: the music, its faults, and where things stand in the text.

Offsets in a layout count from the start of the tune's own text.
"""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from abccont.errors import NotationError, Place
from abccont.notation.bar_faults import bar_length_faults, repeat_faults
from abccont.notation.notes import Spelling
from abccont.score.pitch import Key
from abccont.score.tune import Clef, Meter, Tune

LINE_END = re.compile(r"\r\n?|\n")


class Span(NamedTuple):
    start: int
    end: int


class Fault(NamedTuple):
    place: Place
    message: str
    is_grave: bool = False  # Players will not hear what was meant, so the tune is not continued.

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"


class Flaw(NamedTuple):
    """A fault that is still known by its offset."""

    offset: int
    message: str
    is_grave: bool = False


class FileHeader(NamedTuple):
    """The defaults that the top of a file gives to all its tunes."""

    meter: str | None = None
    unit_length: str | None = None
    reach: str = "pitch"
    fields: tuple[tuple[str, str], ...] = ()


class Context(NamedTuple):
    meter: Meter | None
    key: Key
    clef: Clef
    unit_length: int


class LyricLine(NamedTuple):
    words: Span
    first_note: int  # Counted through the voice.


class VoiceLayout(NamedTuple):
    bars: tuple[Span, ...]  # From the first note to the end of the bar line. The bars of Z4 share one span.
    lyrics: tuple[LyricLine, ...]
    # The rest describes the end of the voice.
    context: Context
    spelling: Spelling
    last_lines: tuple[Span, ...]  # The bar lines after the last note.
    opens_repeat: bool  # They end with |: or ::.
    part: str  # A label after the last note.
    is_in_overlay: bool


class Switch(NamedTuple):
    """A place where the text turns to a voice."""

    offset: int
    voice: int  # An index into the tune's voices, or -1 for one that has no notes.
    is_inline: bool


class Layout(NamedTuple):
    voices: tuple[VoiceLayout, ...]
    switches: tuple[Switch, ...]
    has_number: bool
    has_meter: bool
    inherited: tuple[str, ...]  # The lines of the file header that decide how this tune sounds.
    key_line: Span  # The last line of the header.
    part_order: Span | None  # The value of the header's P: field.
    file_header: FileHeader
    open_block: str  # "text" if the tune ends inside %%begintext.


@dataclass(frozen=True)
class Reading:
    tune: Tune
    place: Place
    start: int
    end: int
    text: str  # The book's text from `start` to `end`.
    layout: Layout
    flaws: tuple[Flaw, ...]
    stranded: Fault | None = None  # Music that a blank line cuts off from the tune.

    @cached_property
    def faults(self) -> tuple[Fault, ...]:
        """All that is wrong but can be read past, in the order of the text."""
        flaws = list(self.flaws)
        for voice, layout in zip(self.tune.voices, self.layout.voices, strict=True):
            needs_openings = bool(voice.id or self.tune.part_order)
            found = (*bar_length_faults(voice.bars), *repeat_faults(voice.bars, needs_openings))
            flaws += (Flaw(layout.bars[bar].start, message) for bar, message in found)
        faults = [Fault(self.locate(flaw.offset), flaw.message, flaw.is_grave) for flaw in sorted(set(flaws))]
        return (*faults, self.stranded) if self.stranded else tuple(faults)

    @property
    def grave_fault(self) -> Fault | None:
        """The first that makes the notes other than those that were meant."""
        return next((fault for fault in self.faults if fault.is_grave), None)

    @property
    def newline(self) -> str:
        match = LINE_END.search(self.text)
        return match[0] if match else "\n"

    @cached_property
    def _line_starts(self) -> list[int]:
        return line_starts(self.text)

    def locate(self, offset: int) -> Place:
        return offset_to_place(offset, self._line_starts, self.place)


def standalone(text: str, source: Reading) -> str:
    """A version of `source` with an X: line, and with what it takes from the top of its book in its own header."""
    layout, newline = source.layout, source.newline
    inherited = "".join(line + newline for line in layout.inherited)
    number = "" if layout.has_number else f"X:1{newline}"
    return number + text[: layout.key_line.start] + inherited + text[layout.key_line.start :]


class Unreadable(NamedTuple):
    error: NotationError
    place: Place
    start: int
    end: int


def line_starts(text: str) -> list[int]:
    return [0, *(match.end() for match in LINE_END.finditer(text))]


def offset_to_place(offset: int, starts: list[int], first_line: Place) -> Place:
    line = bisect_right(starts, offset) - 1
    return Place(first_line.file, first_line.line + line, offset - starts[line] + 1)
