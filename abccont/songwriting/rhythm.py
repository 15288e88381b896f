"""Rhythms to sing: lines that end on a held note and a breath, with stressed syllables on strong beats.

A bar is made of feet, each starting on a strong beat: two halves in 4/4 and 6/8, and one foot in 3/4. A line
strings stock cells over its feet. Times in this module are in quavers, unless they are called ticks.
"""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise
from math import log
from typing import NamedTuple

import numpy as np

from abccont.notation.bar_writer import beat_edges
from abccont.score.tune import EIGHTH, Meter

# For a foot of each length: the onsets of each cell, and how readily it is used.
CELLS: dict[int, dict[tuple[int, ...], float]] = {
    2: {(0,): 3, (0, 1): 2},
    3: {(0, 2): 10, (0,): 2, (0, 1, 2): 3},
    4: {(0, 2): 10, (0,): 2, (0, 3): 5, (0, 2, 3): 4, (0, 1, 2): 3, (0, 1, 2, 3): 1.5},
    6: {
        (0, 4): 10,
        (0, 2, 4): 6,
        (0, 3, 4): 4,
        (0,): 1.5,
        (0, 4, 5): 2,
        (0, 2, 3, 4): 1,
        (0, 2, 3, 4, 5): 0.2,
    },
}
UPBEATS: dict[tuple[int, ...], float] = {(): 5, (-1,): 4, (-2,): 6, (-2, -1): 1}
NEVER = 1e-300
# The onsets of a line's last foot. The later ones suit a word such as "morning".
CLOSES: dict[tuple[int, ...], float] = {(0,): 10, (0, 2): 0.7, (0, 1): 0.3}
LINE_BARS = {1: 4, 2: 2, 3: 2, 4: 1}  # By the feet in a bar.
LONGEST_UPBEAT = 2
LATE_START = 0.05  # Of a cell that drops its first note.
HELD_AND_BREATH = 3  # The least time from a line's last note to the next line.
STRESS_WEIGHT = 3.5
CROWDED_ENDING, EARLY_ENDING = 6.0, 12.0
MAX_LINE_SYLLABLES = 40


class Beat(NamedTuple):
    """A note without its pitch."""

    onset: int  # Ticks from the part's first downbeat.
    ticks: int


class Way(NamedTuple):
    merit: float
    onsets: tuple[int, ...]


@cache
def foot_edges(meter: Meter) -> tuple[int, ...]:
    """The ticks at which each foot of a bar starts, and then its end."""
    if meter.beat_unit >= 8 or meter.groups:
        return beat_edges(meter)
    if meter.is_compound:
        return beat_edges(meter)[::3]
    halves, odd = divmod(meter.ticks // EIGHTH, 4)
    lengths = [4 + odd, *[4] * (halves - 1)] if halves else [odd]
    return tuple(EIGHTH * edge for edge in accumulate(lengths, initial=0))


def can_be_sung(meter: Meter) -> bool:
    lengths = [end - start for start, end in pairwise(foot_edges(meter))]
    return len(lengths) in LINE_BARS and all(
        not ticks % EIGHTH and ticks // EIGHTH in CELLS for ticks in lengths
    )


def beat_strength(onset: int, ticks: int, meter: Meter) -> float:
    """From 1 on a downbeat to -1 between beats."""
    place = onset % meter.ticks
    if place in foot_edges(meter):
        return 0.8 if place else 1.0
    if meter.beat_unit < 8 and not place % (2 * EIGHTH):
        return 0.2 if ticks < 2 * EIGHTH else -0.5  # A quaver here outweighs the one after it.
    return -1.0


def line_bars(meter: Meter, syllables: int = 0) -> int:
    """Four feet or more, and as many again for each time that the syllables overflow them."""
    return LINE_BARS[len(foot_edges(meter)) - 1] * max(1, -(-syllables // line_syllables(meter)))


def line_syllables(meter: Meter) -> int:
    """The most that a line of the usual length takes without hurry."""
    feet = [min((end - start) // EIGHTH, 4) for start, end in pairwise(foot_edges(meter))]
    return sum(feet) * LINE_BARS[len(feet)] * 2 // 3


def sample_rhythm(lines: Sequence[Sequence[float]], meter: Meter, chance: np.random.Generator) -> list[Beat]:
    """A note for each syllable, given as its stress from -1 to 1. Alternate lines tend to share their rhythm."""
    bar = meter.ticks // EIGHTH
    seeds = chance.integers(2**63, size=2)
    found: list[list[int]] = []
    start, room = 0, bar
    for index, stresses in enumerate(lines):
        bars = line_bars(meter, len(stresses))
        endings = _lines(stresses, bars, room, meter, np.random.default_rng(seeds[index % 2]))
        if index == len(lines) - 1:
            # It had better reach the last chord, and leave room for the pickup of whichever section follows.
            earliest, latest = (bars - 1) * bar, bars * bar - HELD_AND_BREATH - LONGEST_UPBEAT
            endings = [
                Way(merit - EARLY_ENDING * (own[-1] < earliest) - CROWDED_ENDING * (own[-1] > latest), own)
                for merit, own in endings
            ]
        found.append([start + onset for onset in max(endings).onsets])
        start += bars * bar
        room = start - found[-1][-1] - HELD_AND_BREATH
    beats = []
    for onsets, following in zip(found, [*(line[0] for line in found[1:]), start], strict=True):
        gap = following - onsets[-1]
        gap -= LONGEST_UPBEAT * (following == start and gap >= HELD_AND_BREATH + LONGEST_UPBEAT)
        held, to_line = gap - (1 if gap <= 4 else 2), bar - onsets[-1] % bar
        held = to_line + 2 if held >= to_line + 2 else min(held, to_line)
        ends = [*onsets[1:], onsets[-1] + (held - 1 if held in (5, 7) else held)]
        beats += [Beat(EIGHTH * at, EIGHTH * (end - at)) for at, end in zip(onsets, ends, strict=True)]
    return beats


def _lines(
    stresses: Sequence[float], bars: int, room: int, meter: Meter, chance: np.random.Generator
) -> list[Way]:
    """For each foot that the line can end on, the best onsets after random noise. An upbeat may take up `room`."""
    bar, count = meter.ticks // EIGHTH, len(stresses)
    edges = [at * bar + edge // EIGHTH for at in range(bars) for edge in foot_edges(meter)[:-1]] + [
        bars * bar
    ]

    def extend(
        ways: dict[int, Way], cells: dict[tuple[int, ...], float], start: int, end: int
    ) -> dict[int, Way]:
        """The best way to each number of syllables, one cell further."""
        best: dict[int, Way] = {}
        for (cell, weight), noise in zip(cells.items(), chance.gumbel(size=len(cells)), strict=True):
            onsets = tuple(start + onset for onset in cell)
            strengths = [
                beat_strength(EIGHTH * a, EIGHTH * (b - a), meter) for a, b in pairwise([*onsets, end])
            ]
            for used, way in ways.items():
                fit = sum(a * b for a, b in zip(stresses[used:], strengths, strict=False))
                merit, total = way.merit + log(weight) + noise + STRESS_WEIGHT * fit, used + len(cell)
                if total <= count and (total not in best or merit > best[total].merit):
                    best[total] = Way(merit, way.onsets + onsets)
        return best

    # Crowded upbeats keep their place in the random stream, so that alternate lines draw the same cells.
    longest = min(room, LONGEST_UPBEAT)
    upbeats = {
        cell: weight if -min(cell, default=0) <= longest and (cell != (-2,) or meter.beat_unit < 8) else NEVER
        for cell, weight in UPBEATS.items()
    }
    ways = extend({0: Way(0, ())}, upbeats, 0, 0)
    finished = []
    for foot, (start, end) in enumerate(pairwise(edges)):
        closes = {cell: w for cell, w in CLOSES.items() if start + cell[-1] + HELD_AND_BREATH <= edges[-1]}
        if way := extend(ways, closes, start, edges[-1]).get(count):
            idle_feet = len(edges) - 2 - foot
            finished.append(Way(way.merit + (2 * idle_feet if idle_feet < 2 else -2 * idle_feet), way.onsets))
        cells = CELLS[end - start]
        further = extend(ways, cells, start, end)
        if not foot:
            late = {cell[1:]: weight * LATE_START for cell, weight in cells.items() if cell[1:]}
            for used, way in extend({0: Way(log(UPBEATS[()]), ())}, late, start, end).items():
                further[used] = max(further.get(used, way), way)
        ways = further
    return finished
