"""The model's inputs for a batch of examples. Training and the search both get them here.

Each row holds a prompt, padded on the left so that all targets start in one column, and then the target so far.
The decoder is told when the next token falls, and is shown the last two tokens and the token at each main echo.
The copier is shown what every lag foretells, and how well that lag has foretold the latest tokens.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from abccont.tokens.atoms import STEPS
from abccont.tokens.examples import WINDOW_BARS, Example
from abccont.tokens.recall import Shorts, pack_places, recall
from abccont.tokens.timeline import (
    ECHO_BARS,
    ECHOES,
    LAGS,
    NEAR_ECHOES,
    TIME_FEATURES,
    Ints,
    Timeline,
    example_to_timeline,
)
from abccont.tokens.vocabulary import PAD, Vocabulary

RECENT_TOKENS = 2
SHOWN_TOKENS = RECENT_TOKENS + ECHOES
DEPTHS = 8  # A token's depth is how many tokens of its word come before it.
# After the time features come the depth and, for the decoder, whether a note began exactly at each echo.
FEATURE_SIZES = (*TIME_FEATURES.values(), DEPTHS, *[2] * ECHOES)
FEATURE_OFFSETS = np.cumsum([0, *FEATURE_SIZES[:-1]])
FAR = 2**32  # Later than any onset.

# A lag's mark for a token is 2 if it foretold the token, 1 if only the leap to it, and otherwise 0.
HIT = 2
# A lag's record is a number with these digits, lowest first: whether a note began exactly there, its mark at this
# point of the section before, and its latest marks. Its tally is the sum of more of them.
RECORD_DIGITS = (2, 3, 3, 3, 3, 3, 3)
TALLIED_TOKENS = 12
TALLIES = HIT * TALLIED_TOKENS + 1
_PLACES = np.cumprod(RECORD_DIGITS)[1:-1]
_READINGS = np.array(
    [[*[0] * (TALLIED_TOKENS - len(_PLACES)), *_PLACES[::-1]], [1] * TALLIED_TOKENS], np.float32
)
_SECTION_ECHO = NEAR_ECHOES + ECHO_BARS.index(WINDOW_BARS)
_ECHOED, _STEP, _STRUCK, _COLUMN = range(4)


class Prompts(NamedTuple):
    tokens: Ints  # [tune, token]
    features: Ints  # [tune, token, feature], as rows of one embedding table
    marks: NDArray[np.int8]  # [tune, token, lag]


class Steps(NamedTuple):
    shown: Ints  # [row, step, SHOWN_TOKENS]
    features: Ints  # [row, step, feature]
    # [row, step, 4, lag]: the token there, the staff step that its leap would now reach, the record and the tally.
    lags: Ints
    recalled: Shorts  # [row, step, 3, earlier token]; see `recall`.


def pad_tokens(rows: Sequence[Sequence[int]], width: int = 0, left: bool = False) -> Ints:
    padded = np.full((len(rows), max(width, *map(len, rows))), PAD)
    for into, row in zip(padded, rows, strict=True):
        begin = len(into) - len(row) if left else 0
        into[begin : begin + len(row)] = row
    return padded


class Context:
    def __init__(self, examples: Sequence[Example], vocabulary: Vocabulary) -> None:
        timelines = [example_to_timeline(example) for example in examples]
        slots = np.cumsum([0, *(len(timeline.time_at) for timeline in timelines[:-1])])
        timelines = [
            each._replace(slot=each.slot + first) for each, first in zip(timelines, slots, strict=True)
        ]
        self.timeline = Timeline(*map(np.concatenate, zip(*timelines, strict=True)))
        self.origins = np.cumsum([0, *(len(timeline.voice) for timeline in timelines[:-1])])
        self.lags = self.timeline.lags[:, None]
        self.places = pack_places(self.timeline.features)
        self.vocabulary = vocabulary
        # Column `end` has the onset and depth of the token that comes next.
        self.end = 0
        self.tokens, self.onsets, self.depths = np.zeros((3, len(examples), 1), np.int64)
        # The marks have a margin on the left, so that the first token has a tally too.
        self.marks = np.zeros((len(examples), TALLIED_TOKENS + 1, LAGS), np.int8)
        self.foretold = np.zeros((len(examples), 1, 4, NEAR_ECHOES + LAGS), np.int64)  # For column `end`.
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
            self.marks = np.pad(self.marks, (*room, (0, 0)))
        units = self.vocabulary.units[tokens]
        counts = np.arange(1, tokens.shape[1] + 1)
        word_starts = np.where((units > 0) | (tokens == PAD), counts, -self.depths[:, begin, None])
        self.tokens[:, begin : self.end] = tokens
        self.onsets[:, begin + 1 : self.end + 1] = self.onsets[:, begin, None] + units.cumsum(1)
        self.depths[:, begin + 1 : self.end + 1] = counts - np.maximum.accumulate(word_starts, 1)
        later = self._foretell(begin + 1, self.end + 1)
        foretold = np.concatenate([self.foretold, later[:, :-1]], 1)[..., NEAR_ECHOES:]
        echoed = foretold[:, :, _ECHOED]
        leapt = foretold[:, :, _STEP] == self.vocabulary.steps[tokens][..., None]
        marks = np.where(echoed == tokens[..., None], HIT, leapt) * (echoed != PAD)
        self.marks[:, TALLIED_TOKENS + begin : TALLIED_TOKENS + self.end] = marks
        self.foretold = later[:, -1:]

    def select(self, rows: Ints) -> None:
        """Keep these rows, in this order. A row may be named more than once."""
        for name in ("origins", "lags", "tokens", "onsets", "depths", "marks", "foretold"):
            setattr(self, name, getattr(self, name)[rows])

    def prompts(self) -> Prompts:
        columns = slice(self.prompt_width)
        marks = self.marks[:, TALLIED_TOKENS:][:, columns]
        return Prompts(self.tokens[:, columns], self._features(columns), marks)

    def next_step(self) -> Steps:
        return self._steps(self.end, self.end + 1, self.foretold)

    def all_steps(self) -> Steps:
        """The inputs from which each token of the targets is predicted."""
        return self._steps(self.prompt_width, self.end, self._foretell(self.prompt_width, self.end))

    def _features(self, columns: slice, *more: Ints) -> Ints:
        timed = self.timeline.features[self.origins[:, None] + self.onsets[:, columns]]
        features = np.concatenate([timed, np.minimum(self.depths[:, columns, None], DEPTHS - 1), *more], 2)
        return features + FEATURE_OFFSETS[: features.shape[2]]

    def _foretell(self, begin: int, end: int) -> Ints:
        """[row, step, 4, echo]: the echoed token, the step its leap reaches, whether it was struck, and its column."""
        timeline, width = self.timeline, self.tokens.shape[1]
        moments = self.origins[:, None] + self.onsets[:, begin:end]
        lagged = timeline.time_at[timeline.slot[moments][..., None] - self.lags]
        times = np.concatenate([timeline.near_echoes[moments], lagged], 2)
        # Moving each row far past the one before lets one binary search serve them all.
        rows = np.arange(len(times))[:, None]
        onsets = (self.onsets + 2 * FAR * rows).ravel()
        wanted = np.maximum(times, 0) + 2 * FAR * rows[:, None]
        last = onsets.searchsorted(wanted, "right") - 1
        # In an echoed chord, take the token at the depth now reached.
        at = np.minimum(last - self.depths.ravel()[last] + self.depths[:, begin:end, None], last)
        tokens, steps = self.tokens.ravel(), self.vocabulary.steps
        # A pickup after a whole bar takes over that bar's last slots, which must not show it the future.
        exists = (times >= 0) & (times < self.onsets[:, begin:end, None])
        foretold = np.empty((*moments.shape, 4, times.shape[2]), np.int64)
        foretold[:, :, _ECHOED] = echoed = tokens[at] * exists
        # Before a row's first token comes the spare column of another row, which is padding.
        reached = steps[self.tokens[:, begin - 1 : end - 1, None]] + steps[echoed] - steps[tokens[at - 1]]
        foretold[:, :, _STEP] = reached % STEPS * exists
        foretold[:, :, _STRUCK] = exists & (onsets[last] == wanted)
        foretold[:, :, _COLUMN] = (at % width + TALLIED_TOKENS) * exists
        return foretold

    def _steps(self, begin: int, end: int, foretold: Ints) -> Steps:
        recent = [self.tokens[:, begin - back : end - back, None] for back in range(1, RECENT_TOKENS + 1)]
        shown = np.concatenate([*recent, foretold[:, :, _ECHOED, :ECHOES]], 2)
        features = self._features(slice(begin, end), foretold[:, :, _STRUCK, :ECHOES])
        lags = foretold[..., NEAR_ECHOES:].copy()
        latest = self.marks[:, np.arange(begin, end)[:, None] + np.arange(TALLIED_TOKENS)]
        earlier = self.marks[np.arange(len(lags))[:, None], foretold[:, :, _COLUMN, _SECTION_ECHO]]
        lowest_digits = lags[:, :, _STRUCK] + 2 * earlier
        lags[:, :, 2:] = _READINGS @ latest
        lags[:, :, 2] += lowest_digits
        places = self.places[self.origins[:, None] + self.onsets[:, :end]]
        recalled = recall(
            self.tokens,
            self.vocabulary.steps,
            places,
            self.depths[:, :end],
            np.arange(begin, end),
            self.prompt_width,
        )
        return Steps(shown, features, lags, recalled)
