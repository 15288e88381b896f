"""Humdrum kern. music21 reads each token, and the spines are followed here.

music21's own walk loses the notes of a spine that is split twice, which is common in piano music.
"""

import re
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from itertools import groupby
from typing import Any

from music21 import key, note
from music21.bar import Barline, Repeat
from music21.humdrum.spineParser import hdStringToNote, kernTandemToObject

from abccont.errors import NotationError
from abccont.files import bytes_to_text
from abccont.notation.importing.scores import Column, Item, columns_to_tune, quarters_to_ticks
from abccont.notation.importing.staves import check_size
from abccont.score.tune import Tune

MAX_MEGABYTES = 4
LYRIC_SPINES = ("**text", "**silbe")
SIGN = re.compile(r"\*(clef[A-G]|k\[|M\d+/\d|MM\d|[A-Ga-g][#-]?:$)")
ENGRAVING_MARKS = re.compile(r"[^ 0-9%.A-Ga-gr#\-\[_qQ]")


@dataclass
class _Spine:
    kind: str
    staff: int  # Counted from the bottom, as the spines are.
    verse: int = 0
    busy_until: Fraction = Fraction(0)
    is_ossia: bool = False


def kern_to_tune(data: bytes) -> Tune:
    check_size(data, MAX_MEGABYTES)
    text = bytes_to_text(data)
    walk = _Walk()
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if line.strip() and not line.startswith("!"):
            try:
                walk.read_line([token.strip() for token in re.split("\t+", line.strip())])
            except NotationError as error:
                raise NotationError(f"line {number} {error.message}") from error
    walk.close_bar()
    title, composer = (re.search(rf"!!!{code}(?:@\S*)?:([^\r\n]*)", text) for code in ("OTL", "COM"))
    return columns_to_tune(
        walk.columns,
        walk.names[::-1],
        title[1].strip() if title else "",
        composer[1].strip() if composer else "",
    )


class _Walk:
    """The state between two lines of a file. Times are in quarter notes."""

    def __init__(self) -> None:
        self.columns: list[Column] = []
        self.names: list[str] = []
        self.spines: list[_Spine] = []
        self.staves: list[list[Item]] = []
        self.signatures: dict[int, int] = {}  # Sharps, by staff.
        self.time = self.bar_start = Fraction(0)
        self.ending: tuple[int, ...] = ()

    def read_line(self, tokens: list[str]) -> None:
        if not self.spines:
            self._open_spines(tokens)
        elif len(tokens) != len(self.spines):
            raise NotationError(f"has {len(tokens)} fields for {len(self.spines)} spines; check its tabs")
        elif tokens[0].startswith("="):
            self._read_bar_line(tokens[0])
        elif tokens[0].startswith("*"):
            for spine, token in zip(self.spines, tokens, strict=True):
                self._read_interpretation(spine, token)
            self._rearrange(tokens)
        else:
            self._read_data(tokens)

    def close_bar(self) -> None:
        self.columns.append(
            Column(self.staves[::-1], quarters_to_ticks(self.time - self.bar_start), self.ending)
        )
        self.staves = [[] for _ in self.names]
        self.bar_start = self.time

    def _add(self, staff: int, element: Any, length: Fraction = Fraction(0)) -> None:
        start = self.time - self.bar_start
        self.staves[staff].append(Item(quarters_to_ticks(start), quarters_to_ticks(start + length), element))

    def _open_spines(self, tokens: list[str]) -> None:
        if self.names:
            raise NotationError("comes after the end of the piece; put each piece in a file of its own")
        if "**kern" not in tokens or not all(token.startswith("**") for token in tokens):
            raise NotationError("should name the spines, with **kern among them and tabs between")
        verse = 0
        for kind in tokens:
            if kind == "**kern":
                self.names.append("")
                self.staves.append([])
            verse = 0 if kind == "**kern" else verse + (kind in LYRIC_SPINES)
            self.spines.append(_Spine(kind, max(len(self.names) - 1, 0), verse))

    def _read_bar_line(self, token: str) -> None:
        if token == "=-":  # Unseen and uncounted: a place where the line may break.
            return
        self.close_bar()
        if re.search(r":[|!]", token):
            self._add(0, Repeat("end"))
        elif re.search(r"==|\|[|!]", token):
            self._add(0, Barline("final" if "==" in token else "double"))
        if re.search(r"[|!]:", token):
            self._add(0, Repeat("start"))

    def _read_interpretation(self, spine: _Spine, token: str) -> None:
        if token.startswith("**"):
            spine.kind = token
        elif spine.kind != "**kern":
            return
        elif token.startswith('*I"'):
            self.names[spine.staff] = token[3:]
        elif token.startswith(("*S/", "*S-", "*Xstrophe")):
            spine.is_ossia = token in ("*S/ossia", "*S/sic")
        elif token.startswith("*>") and "[" not in token:
            label = re.fullmatch(r"\*>(?:\D+([1-9])|([1-9])\w\w ending)", token)  # A1 is A's first ending.
            self.ending = (int(label[1] or label[2]),) if label else ()
        elif SIGN.match(token) and (sign := _sign(token)) is not None:
            if isinstance(sign, key.Key):  # It gives the mode, but the signature is what is printed.
                if self.signatures.get(spine.staff, sign.sharps) != sign.sharps:
                    return
            elif isinstance(sign, key.KeySignature):
                self.signatures[spine.staff] = sign.sharps
            self._add(spine.staff, sign)

    def _rearrange(self, tokens: list[str]) -> None:
        """Split, join, swap, add and end spines."""
        swapped = [spine for spine, token in zip(self.spines, tokens, strict=True) if token == "*x"]
        spines = []
        for token, pairs in groupby(zip(self.spines, tokens, strict=True), lambda pair: pair[1]):
            run = [spine for spine, _ in pairs]
            if token == "*v":
                spines.append(replace(run[0], is_ossia=all(spine.is_ossia for spine in run)))
            elif token == "*x":
                spines += (swapped.pop() for _ in run)
            elif token != "*-":
                spines += (replace(spine) for spine in run for _ in range(1 + (token in ("*^", "*+"))))
        self.spines = spines

    def _read_data(self, tokens: list[str]) -> None:
        takes_time = False
        for spine, token in zip(self.spines, tokens, strict=True):
            if token == ".":
                continue
            if spine.kind in LYRIC_SPINES:
                syllabic = "begin" if token.endswith("-") else "end"
                self._add(spine.staff, note.Lyric(token, spine.verse, applyRaw=True, syllabic=syllabic))
            elif spine.kind == "**kern" and (heads := _heads(ENGRAVING_MARKS.sub("", token))):
                takes_time = True
                spine.busy_until = self.time + heads[0][0]
                for length, head in () if spine.is_ossia else heads:
                    self._add(spine.staff, head, length)
        if takes_time:
            self.time = min(spine.busy_until for spine in self.spines if spine.busy_until > self.time)


@lru_cache(maxsize=4096)
def _sign(token: str) -> Any:
    try:
        return kernTandemToObject(token)
    except Exception:  # A clef or meter that music21 does not know changes no note.
        return None


@lru_cache(maxsize=2**14)
def _heads(token: str) -> list[tuple[Fraction, Any]]:
    """The length and music21 note of each head of a chord. Grace notes have none."""
    heads: list[tuple[Fraction, Any]] = []
    for word in token.split():
        has_length = re.search(r"\d", word)
        if "q" in word.lower() or not (has_length or heads):
            continue
        if not re.search("[A-Ga-gr]", word):
            word += "r"
        head = hdStringToNote(word)
        heads.append((Fraction(head.duration.quarterLength) if has_length else heads[0][0], head))
    return heads
