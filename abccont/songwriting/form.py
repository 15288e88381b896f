"""The order of a song's sections.

A part is a kind of section, with one melody and one row of chords. A section is one appearance of a part.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from abccont.errors import ConfigError
from abccont.songwriting.tables import shipped_tables

PARTS = ("verse", "pre-chorus", "chorus", "bridge", "hook", "intro")  # In the order they are written.
SUNG_PARTS = PARTS[:4]
START, END = "start", "end"
MAX_SECTIONS = 32
MAX_WALKS = 20_000


class Section(NamedTuple):
    part: str
    number: int  # Among the sections of its part, from 1.

    @property
    def name(self) -> str:
        return f"{self.part}-{self.number}"

    @property
    def heading(self) -> str:
        return f"Verse {self.number}" if self.part == "verse" else self.part.capitalize()


def parse_form(text: str) -> list[Section]:
    parts = re.findall(r"[^\s,]+", text.lower())
    if unknown := [part for part in parts if part not in PARTS]:
        raise ConfigError(f"a form has no '{unknown[0]}'; choose from {', '.join(PARTS)}")
    if not 0 < len(parts) <= MAX_SECTIONS:
        raise ConfigError(f"a form cannot have {len(parts)} sections; give 1 to {MAX_SECTIONS}")
    return [Section(part, parts[: index + 1].count(part)) for index, part in enumerate(parts)]


def sample_forms(chance: np.random.Generator, sizes: range, repeats: int) -> Iterator[str]:
    """First-order Markov walks with a number of sections in `sizes`, of which `repeats` or more have come before."""
    counts = shipped_tables()["form"]
    urns = {part: list(Counter(following).elements()) for part, following in counts.items()}
    for _ in range(MAX_WALKS):
        walk = [START]
        while walk[-1] != END and len(walk) <= sizes.stop:
            urn = urns[walk[-1]]
            walk.append(urn[chance.integers(len(urn))])
        parts = walk[1:-1]
        has_shape = len(parts) in sizes and len(parts) - len(set(parts)) >= repeats
        if walk[-1] == END and has_shape and _is_song(parts):
            yield " ".join(parts)


def _is_song(parts: Sequence[str]) -> bool:
    """What a first-order walk cannot remember."""
    sung = [part for part in parts if part in SUNG_PARTS]
    return (
        sung[:1] in (["verse"], ["chorus"])
        and sung[-1] in ("verse", "chorus")
        and "verse" in sung
        and sung.count("chorus") >= 2
        and sung.count("bridge") <= 1
        and parts.count("hook") <= 2
        and ("chorus", "chorus") not in pairwise(parts[:-1])
        and "intro" not in parts[1:]
        and all(after == "chorus" for before, after in pairwise(parts) if before == "pre-chorus")
        and all(len(list(run)) <= 1 + (part in ("verse", "chorus")) for part, run in groupby(parts))
    )
