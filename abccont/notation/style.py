"""The habits in which two spellings of the same notes differ."""

from dataclasses import dataclass

from abccont.score.tune import EIGHTH


@dataclass(frozen=True)
class Style:
    unit_length: int = EIGHTH  # Ticks of the L: field in force.
    rest: str = "z"  # Or the invisible "x".
    inner_lengths: bool = False  # [C2E2] rather than [CE]2.
    short_halves: bool = True  # C/ rather than C/2.
    broken_rhythm: bool = True  # A>B rather than A3/2B/.
    every_accidental: bool = False  # A sign on every note, so nothing depends on the key or on earlier notes.
