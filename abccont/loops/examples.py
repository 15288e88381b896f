"""What the networks learn from and are measured on. Whatever a song has twice is taken once."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from abccont.errors import NotationError
from abccont.loops.grooves import ROWS, STEPS_A_BAR, find_grooves, rhythm_section
from abccont.loops.stretches import (
    BARS,
    PAIRS,
    STRUCK,
    Cells,
    bar_similarities,
    find_stretches,
    roll_to_cells,
    steady_runs,
)
from abccont.progress import track
from abccont.rolls.roll import Roll
from abccont.rolls.songs import Song, skip

SHORT_LOOP_BARS = (1, 2, 4)
# The ways to hear a song, each as one or more rolls. Whole pieces seldom repeat exactly, but their parts do.
TEXTURES: dict[str, Callable[[Roll], Iterable[Roll]]] = {
    "whole pieces": lambda roll: [roll],
    "bass and drums": lambda roll: [rhythm_section(roll)],
    "single tracks": lambda roll: (roll._replace(tracks=(each,)) for each in roll.tracks),
}


class Labelled(NamedTuple):
    similarities: NDArray[np.float32]  # [stretch, 28]
    is_loop: NDArray[np.bool_]
    songs: NDArray[np.int64]  # The index of each one's song.


class Grooves(NamedTuple):
    cells: Cells
    songs: NDArray[np.int64]


def labelled_stretches(songs: Sequence[Song], textures: Iterable[str] = tuple(TEXTURES)) -> Labelled:
    """A stretch is a loop if its song plays it twice in a row anywhere."""
    similarities, is_loop, owners = [], [], []
    for index, song in enumerate(track(songs, "Cutting stretches", len(songs))):
        rolls = (roll for name in textures for roll in TEXTURES[name](song.roll))
        stretches = [stretch for roll in rolls for stretch in find_stretches(roll)]
        loops = {stretch.identity for stretch in stretches if stretch.is_repeated}
        for identity, stretch in {stretch.identity: stretch for stretch in stretches}.items():
            similarities.append(stretch.similarities)
            is_loop.append(identity in loops)
            owners.append(index)
    table = np.array(similarities, np.float32).reshape(-1, len(PAIRS[0]))
    return Labelled(table, np.array(is_loop, bool), np.array(owners, int))


def given_loops(songs: Sequence[Song]) -> NDArray[np.float32]:
    """The similarities of files that are loops. One of 1, 2 or 4 bars is repeated, and a longer one is cut."""
    similarities = []
    for song in songs:
        runs = (roll_to_cells(run) for _, run in steady_runs(song.roll))
        cells = max(runs, key=len, default=np.zeros((0, 1, 1), np.uint8))
        bars = 1 + max(np.flatnonzero((cells == STRUCK).any((1, 2))), default=0)  # The last note may ring on.
        cells = cells if len(cells) in SHORT_LOOP_BARS or not len(cells) % BARS else cells[:bars]
        if len(cells) in SHORT_LOOP_BARS:
            cells = np.tile(cells, (BARS // len(cells), 1, 1))
        if len(cells) < BARS:
            skip(
                NotationError(
                    f"has {len(cells)} full bars in a row; a loop has 1, 2, 4, or 8 or more", song.place
                )
            )
        similarities += [
            bar_similarities(cells[end - BARS : end]) for end in range(BARS, len(cells) + 1, BARS)
        ]
    return np.array(similarities, np.float32).reshape(-1, len(PAIRS[0]))


def distinct_grooves(songs: Sequence[Song], stride_bars: int) -> Grooves:
    found = {
        groove.tobytes(): index
        for index, song in enumerate(track(songs, "Cutting grooves", len(songs)))
        for groove in find_grooves(song.roll, stride_bars)
    }
    cells = np.frombuffer(b"".join(found), np.uint8).reshape(-1, BARS, STEPS_A_BAR, ROWS)
    return Grooves(cells, np.array(list(found.values()), int))
