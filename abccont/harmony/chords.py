"""Chords, their symbols, and progressions as a user types them.

A root is a place on the line of fifths (C is 0, G is 1, B flat is -2), so it keeps its spelling. A symbol that says
more than `QUALITIES` can, such as C13b9, is read as the nearest chord that they have.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from abccont.errors import ConfigError
from abccont.score.pitch import LETTER_FIFTHS, LETTERS, fifths_to_pitch
from abccont.score.transposing import SIGN_ALTERS

# Semitones above the root, by the suffix that abc2midi knows the chord by.
QUALITIES = {
    "": (0, 4, 7),
    "m": (0, 3, 7),
    "7": (0, 4, 7, 10),
    "m7": (0, 3, 7, 10),
    "maj7": (0, 4, 7, 11),
    "dim": (0, 3, 6),
    "dim7": (0, 3, 6, 9),
    "m7b5": (0, 3, 6, 10),
    "aug": (0, 4, 8),
    "aug7": (0, 4, 8, 10),
    "6": (0, 4, 7, 9),
    "m6": (0, 3, 7, 9),
    "9": (0, 4, 7, 10, 2),
    "m9": (0, 3, 7, 10, 2),
    "maj9": (0, 4, 7, 11, 2),
    "sus2": (0, 2, 7),
    "sus4": (0, 5, 7),
    "7sus4": (0, 5, 7, 10),
    "5": (0, 7),
}
SYMBOL = re.compile(
    r"[ (]*+(?P<letter>[A-G])(?P<sign>[#b♯♭]?) ?(?P<suffix>"
    r"(?:(?P<major>[Mm]aj|ma(?!dd)|M|[Δ∆△^])|(?P<minor>min|mi|m|-)|(?P<dim>dim|[do°º])|(?P<half>[øØ])"
    r"|(?P<aug>aug|a(?!dd|lt)|\+))?"
    r"(?P<number>6/?9|1[13]|[245679])?"
    r"(?P<more>(?:sus[249]?|add1?[0-9]|maj7|M7|[#b♯♭+-]1?[0-9]|aug|alt|\+|[(,](?:1[13]|9)?|\)){0,8}?))"
    r"(?:/(?P<bass>[A-Ga-g])(?P<bass_sign>[#b♯♭+-]?))?[ )]*+"
)
NO_CHORD = re.compile(r"[ (]*+N\.? ?C\.?[ )]*+", re.IGNORECASE)
BASS_ALTERS = SIGN_ALTERS | {"+": 1, "-": -1}
SAME_AGAIN = ("/", "%", ".", "-")
MAX_CHORDS_A_BAR = 8


class Chord(NamedTuple):
    root: int
    quality: str = ""  # A key of QUALITIES.
    bass: int | None = None  # Of a slash chord.

    @property
    def root_class(self) -> int:
        return 7 * self.root % 12

    @property
    def pitch_classes(self) -> frozenset[int]:
        bass = () if self.bass is None else (7 * self.bass % 12,)
        return frozenset([*((self.root_class + tone) % 12 for tone in QUALITIES[self.quality]), *bass])

    @property
    def symbol(self) -> str:
        return note_name(self.root) + self.quality + ("" if self.bass is None else f"/{note_name(self.bass)}")


Progression = tuple[tuple[Chord, ...], ...]  # The chords of each bar, which share it evenly.


def note_name(fifths: int) -> str:
    step, alter = fifths_to_pitch(fifths)
    return LETTERS[step % 7] + "#" * alter + "b" * -alter


@lru_cache(1024)
def parse_chord(symbol: str) -> Chord | None:
    """None for any other text, since tune books put words such as "Fine" where symbols go."""
    if not (match := SYMBOL.fullmatch(symbol)):
        return None
    bass = _fifths(match["bass"], match["bass_sign"]) if match["bass"] else None
    return Chord(_fifths(match["letter"], match["sign"]), _quality(match), bass)


def _fifths(letter: str, sign: str) -> int:
    return LETTER_FIFTHS[LETTERS.index(letter.upper())] + 7 * BASS_ALTERS[sign]


def _quality(match: re.Match[str]) -> str:
    number, more = match["number"] or "", match["more"]
    seventh = {"7": "7", "9": "9", "11": "9", "13": "9"}.get(number, "")
    sixth = "6" * number.startswith("6")
    if match["half"] or (match["minor"] and re.search("[b♭-]5", more)):
        return "m7b5"
    if match["dim"]:
        return "dim7" if seventh else "dim"
    if match["aug"] or re.search(r"aug|[#♯+]5|\+$", more):
        return "aug7" if seventh else "aug"
    if "sus" in more or number in ("2", "4"):
        return "sus2" if "2" in number + more else "7sus4" if seventh else "sus4"
    if match["minor"]:
        return "m" + (seventh or sixth)
    if match["major"] and (seventh or not (number or match["major"].isascii())):
        return "maj" + (seventh or "7")
    return "5" if number == "5" else seventh or sixth


def _split_bars(text: str) -> list[str]:
    plain = re.sub(r'["\u201c\u201d]|,(?![^(]*\))', " ", text).replace("\u2013", "-").strip()
    if ":" in plain:
        raise ConfigError("chords cannot have repeat signs; write the bars out, or let them start again")
    if "|" in plain:
        lines = (line.strip().strip("[|]") for line in plain.splitlines() if line.strip())
        return [bar for line in lines for bar in re.split(r"\|[|\]]?", line)]
    words = plain.split()
    if len(words) % 2 and set(words[1::2]) == {"-"}:
        words = words[::2]
    if sign := next((word for word in words if word in SAME_AGAIN and word != "%"), None):
        raise ConfigError(
            f"'{sign}' could mean a beat or a bar of the chords; add bar lines, as in \"G / | D /\""
        )
    return words


def split_progression(text: str) -> tuple[tuple[str, ...], ...]:
    """The symbols of each bar of "G | Em / / C | %", as typed. In "G Em" or "G - Em", each chord has a bar."""
    bars: list[tuple[str, ...]] = []
    for piece in _split_bars(text) or [""]:
        words, before = piece.split(), bars[-1] if bars else ()
        symbols = [*before] if words == ["%"] else []
        for word in () if symbols else words or SAME_AGAIN[:1]:
            symbols += (symbols or before)[-1:] if word in SAME_AGAIN else [word]
        if wrong := next((symbol for symbol in symbols if not parse_chord(symbol)), None):
            raise ConfigError(f"'{wrong[:20]}' is not a chord; write ones such as G, Em, Bb7, F#dim or D/A")
        if not 0 < len(symbols) <= MAX_CHORDS_A_BAR:
            raise ConfigError(
                f'bar {len(bars) + 1} of the chords needs 1 to {MAX_CHORDS_A_BAR}; write "G | Em C | D7"'
            )
        bars.append(tuple(symbols))
    return tuple(bars)


def progression_to_text(progression: Sequence[Sequence[Chord]]) -> str:
    text = " | ".join(" ".join(chord.symbol for chord in bar) for bar in progression)
    return text if len(progression) > 1 else f"{text} |"
