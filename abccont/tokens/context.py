"""The model's inputs for a batch of examples. Training and the search both get them here.

Each row holds a prompt, padded on the left so that all targets start in one column, and then the target so far.
The decoder is told when the next token falls, and is shown the last two tokens and the token at each echo.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from abccont.tokens.examples import Example
from abccont.tokens.timeline import ECHOES, TIME_FEATURES, Ints, Timeline, example_to_timeline
from abccont.tokens.vocabulary import PAD, Vocabulary

RECENT_TOKENS = 2
SHOWN_TOKENS = RECENT_TOKENS + ECHOES
DEPTHS = 8  # A token's depth is how many tokens of its word come before it.
# After the time features come the depth and, for the decoder, whether a note began exactly at each echo.
FEATURE_SIZES = (*TIME_FEATURES.values(), DEPTHS, *[2] * ECHOES)
FEATURE_OFFSETS = np.cumsum([0, *FEATURE_SIZES[:-1]])
FAR = 2**32  # Later than any onset.


class Prompts(NamedTuple):
    tokens: Ints  # [tune, token]
    features: Ints  # [tune, token, feature], as rows of one embedding table


class Steps(NamedTuple):
    shown: Ints  # [row, step, SHOWN_TOKENS]
    features: Ints  # [row, step, feature]


def pad_tokens(rows: Sequence[Sequence[int]], width: int = 0, left: bool = False) -> Ints:
    padded = np.full((len(rows), max(width, *map(len, rows))), PAD)
    for into, row in zip(padded, rows, strict=True):
        begin = len(into) - len(row) if left else 0
        into[begin : begin + len(row)] = row
    return padded


class Context:
    def __init__(self, examples: Sequence[Example], vocabulary: Vocabulary) -> None:
        timelines = [example_to_timeline(example) for example in examples]
        self.timeline = Timeline(*map(np.concatenate, zip(*timelines, strict=True)))
        self.origins = np.cumsum([0, *(len(timeline.voice) for timeline in timelines[:-1])])
        self.token_units = vocabulary.units
        # Column `end` has the onset and depth of the token that comes next.
        self.end = 0
        self.tokens, self.onsets, self.depths = np.zeros((3, len(examples), 1), np.int64)
        self.extend(pad_tokens([example.prompt for example in examples], RECENT_TOKENS, left=True))
        self.prompt_width = self.end

    @property
    def moments(self) -> Ints:
        """Each row's place in `timeline`."""
        return self.origins + self.onsets[:, self.end]

    @property
    def targets(self) -> Ints:
        return self.tokens[:, self.prompt_width : self.end]

    def extend(self, tokens: Ints) -> None:
        """Append [row, step] tokens."""
        begin, self.end = self.end, self.end + tokens.shape[1]
        if self.end >= self.tokens.shape[1]:
            room = ((0, 0), (0, self.end + 64 - self.tokens.shape[1]))
            self.tokens, self.depths = np.pad(self.tokens, room), np.pad(self.depths, room)
            self.onsets = np.pad(self.onsets, room, constant_values=FAR)
        units = self.token_units[tokens]
        counts = np.arange(1, tokens.shape[1] + 1)
        word_starts = np.where((units > 0) | (tokens == PAD), counts, -self.depths[:, begin, None])
        self.tokens[:, begin : self.end] = tokens
        self.onsets[:, begin + 1 : self.end + 1] = self.onsets[:, begin, None] + units.cumsum(1)
        self.depths[:, begin + 1 : self.end + 1] = counts - np.maximum.accumulate(word_starts, 1)

    def select(self, rows: Ints) -> None:
        """Keep these rows, in this order. A row may be named more than once."""
        self.origins = self.origins[rows]
        self.tokens, self.onsets, self.depths = self.tokens[rows], self.onsets[rows], self.depths[rows]

    def prompts(self) -> Prompts:
        columns = slice(self.prompt_width)
        return Prompts(self.tokens[:, columns], self._features(columns))

    def next_step(self) -> Steps:
        return self._steps(self.end, self.end + 1)

    def all_steps(self) -> Steps:
        """The inputs from which each token of the targets is predicted."""
        return self._steps(self.prompt_width, self.end)

    def _features(self, columns: slice, *more: NDArray[np.bool_]) -> Ints:
        timed = self.timeline.features[self.origins[:, None] + self.onsets[:, columns]]
        features = np.concatenate([timed, np.minimum(self.depths[:, columns, None], DEPTHS - 1), *more], 2)
        return features + FEATURE_OFFSETS[: features.shape[2]]

    def _steps(self, begin: int, end: int) -> Steps:
        times = self.timeline.echo_times[self.origins[:, None] + self.onsets[:, begin:end]]
        # Moving each row far past the one before lets one binary search serve them all.
        shifts = 2 * FAR * np.arange(len(times))[:, None]
        onsets = (self.onsets + shifts).ravel()
        wanted = np.maximum(times, 0) + shifts[:, None]
        last = np.searchsorted(onsets, wanted, "right") - 1
        # In an echoed chord, take the token at the depth now reached.
        at = np.minimum(last - self.depths.ravel()[last] + self.depths[:, begin:end, None], last)
        echoed = np.where(times >= 0, self.tokens.ravel()[at], PAD)
        recent = [self.tokens[:, begin - back : end - back, None] for back in range(1, RECENT_TOKENS + 1)]
        struck = (times >= 0) & (onsets[last] == wanted)
        return Steps(np.concatenate([*recent, echoed], 2), self._features(slice(begin, end), struck))
