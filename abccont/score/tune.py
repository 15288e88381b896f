"""A tune as it is written: voices of bars of notes, with repeats not played out.

Lengths are integer ticks, `WHOLE` to a whole note, and are what sounds: tuplets and broken rhythm are
already applied. Pitches are as written, and a bar's clef says how far from that they sound.
The types are named tuples because a corpus holds millions of them and tuples are the quickest to make.
"""

from typing import NamedTuple

from abccont.score.pitch import Key, Pitch

# Divisible by 1024ths and by tuplets of up to 16 notes.
WHOLE = 2**10 * 3**3 * 5 * 7 * 11 * 13
QUARTER = WHOLE // 4
EIGHTH = WHOLE // 8


class Meter(NamedTuple):
    beats: int
    beat_unit: int
    groups: tuple[int, ...] = ()  # (2, 3) for the additive M:2+3/8.
    symbol: str = ""  # "C" or "C|" if written so.

    @property
    def ticks(self) -> int:
        """Length of a full bar."""
        return WHOLE * self.beats // self.beat_unit

    @property
    def is_compound(self) -> bool:
        return self.beats % 3 == 0 and self.beats > 3


class Clef(NamedTuple):
    name: str = ""  # Without any octave mark, such as "bass"; empty if the tune names none.
    octave_mark: int = 0  # -1 for treble-8.
    octave: int = 0
    transpose: int = 0  # Semitones.

    @property
    def shift(self) -> int:
        """Semitones from the written letters to the sound."""
        return 12 * (self.octave or self.octave_mark) + self.transpose


class Marks(NamedTuple):
    """What is attached to a note without taking time. Models never see it."""

    chord_symbols: tuple[str, ...] = ()  # Without the quotes.
    annotations: tuple[str, ...] = ()  # With their placement sign, such as "^Gently".
    decorations: tuple[str, ...] = ()  # As written, such as "~" or "!trill!".
    grace: tuple["Note", ...] = ()
    grace_is_slashed: bool = False
    slurs_opened: int = 0
    slurs_closed: int = 0
    syllables: tuple[str, ...] = ()  # One a verse, as in a w: line: "har-", "bour", "_", or "" for none.


class Note(NamedTuple):
    """A note, a chord, or with no pitches a rest."""

    pitches: tuple[Pitch, ...]
    ticks: int
    ties: tuple[Pitch, ...] = ()  # Pitches held into the next note, which has them in the same spelling.
    marks: Marks | None = None


class Bar(NamedTuple):
    """The notes between two bar lines, so a pickup and each half of a split bar are bars too."""

    notes: tuple[Note, ...]
    meter: Meter | None  # None in free time.
    key: Key = Key()
    clef: Clef = Clef()
    opens_repeat: bool = False
    closes_repeat: bool = False
    line: str = "|"  # The closing bar line without repeat dots: "|", "||", "|]", or "" if there is none.
    ending: tuple[int, ...] = ()  # The passes on which it is played, set on every bar of an ending.
    part: str = ""  # The label of the part that starts here.
    overlays: tuple[tuple[Note, ...], ...] = ()
    line_marks: Marks | None = None  # What stands just before the closing bar line, such as !fine!.
    fields: tuple[tuple[str, str], ...] = ()  # Other fields met in or before it, such as ("Q", "1/4=90").

    @property
    def ticks(self) -> int:
        return sum([note.ticks for note in self.notes])


class Voice(NamedTuple):
    bars: tuple[Bar, ...]
    id: str = ""  # Empty in a tune with no V: field.
    name: str = ""


class Tune(NamedTuple):
    voices: tuple[Voice, ...]
    title: str = ""
    unit_length: int = EIGHTH
    part_order: str = ""  # One letter for each part played, such as "AABA".
    fields: tuple[tuple[str, str], ...] = ()  # The header's other fields in order, such as ("R", "jig").
