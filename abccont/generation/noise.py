"""Gumbel noise for the stochastic search.

Drawing afresh for every token of every beam would cost more than the rest of the search. Instead each row reads a
stretch of one long table, at a place that moves by a random stride of the row's own.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from abccont.model.runtime import Floats
from abccont.tokens.timeline import Ints

PLACES = 2**17 - 1  # A prime, so that every stride visits them all.


@cache
def _stretches(tokens: int) -> Floats:
    table = np.random.default_rng(0).gumbel(size=PLACES + tokens).astype(np.float32)
    return sliding_window_view(table, tokens)


class Noise:
    def __init__(self, chances: Sequence[np.random.Generator], beams: int, tokens: int) -> None:
        self.tokens = tokens
        drawn = np.array([chance.integers(1, PLACES, (2, beams)) for chance in chances], np.int64)
        self.places, self.strides = drawn.reshape(-1, 2, beams).swapaxes(0, 1)

    def draw(self, tunes: Ints) -> Floats | None:
        """[row, token] for the beams of these tunes, or None if they have no random streams."""
        if not len(self.places):
            return None
        self.places = (self.places + self.strides) % PLACES
        return _stretches(self.tokens)[self.places[tunes].ravel()]
