"""How much each recent token's past resembles the present, so that a motif can return anywhere.

A token's likeness is a number with these digits, lowest first:
- how many tokens before it, and how many leaps, match those just written;
- whether it fell on another part of the beat, the same part, or the same part of the bar;
- whether it was in this voice, whether it was as deep in its word, and whether it is in the target.
"""

from math import prod

import numpy as np
from numpy.typing import NDArray

from abccont.tokens.atoms import STEPS
from abccont.tokens.timeline import TIME_FEATURES, Ints
from abccont.tokens.vocabulary import PAD

Shorts = NDArray[np.int16]

RECALLED_TOKENS = 256
MATCHED_TOKENS, MATCHED_LEAPS = 5, 3
LIKENESS_DIGITS = (MATCHED_TOKENS + 1, MATCHED_LEAPS + 1, 3, 2, 2, 2)
NOTHING = prod(LIKENESS_DIGITS)  # The likeness of padding.
_, _LEAPS, _BEAT, _VOICE, _DEPTH, _TARGET = np.cumprod([1, *LIKENESS_DIGITS[:-1]]).astype(np.int16)

# A place packs these features into bits from these, and then whether the token begins its word.
_FIRST_BITS = {"semiquaver": 0, "within_semiquaver": 6, "within_beat": 10, "voice": 13}
_PACKING = np.array([2 ** _FIRST_BITS[name] if name in _FIRST_BITS else 0 for name in TIME_FEATURES])
_IN_WORD = 2**16


def _likeness_of_places() -> Shorts:
    """Indexed by the bits in which two places differ."""
    voice, beat, bar = np.ogrid[:8, :128, :64]
    timed = _VOICE * (voice == 0) + _BEAT * (beat == 0) * (1 + (bar == 0))
    return np.array([timed + _DEPTH, timed], np.int16).ravel()


_PLACE_LIKENESS = _likeness_of_places()


def pack_places(features: Ints) -> Ints:
    return features @ _PACKING


def _matched(line: Shorts, count: int, most: int) -> NDArray[np.int8]:
    """For each of the last `count` items, how many of those before it match the end of the line."""
    matches = line[..., -count - 1 : -1] == line[..., -1, None]
    lengths, ones = matches.astype(np.int8), matches.view(np.int8)
    for back in range(2, most + 1):
        matches &= line[..., -count - back : -back] == line[..., -back, None]
        lengths += ones
    return lengths


def recall(
    tokens: Ints, token_steps: Ints, places: Ints, depths: Ints, now: Ints, prompt_width: int
) -> Shorts:
    """[row, step, 3, earlier token]: its likeness, itself, and the staff step that its leap would now reach.

    `now` holds the steps' columns. The last column of `tokens` is padding.
    """
    count = min(RECALLED_TOKENS, int(now[-1]))
    columns = np.maximum(now[:, None] + np.arange(-count - MATCHED_TOKENS, 0), -1)
    line, steps = (array.astype(np.int16).take(columns, 1) for array in (tokens, token_steps[tokens]))
    leaps = steps[..., 1:] - steps[..., :-1]
    columns, earlier = columns[:, -count:], line[..., -count:]
    places = (places + _IN_WORD * (depths > 0)).astype(np.int32)
    recalled = np.empty((*line.shape[:2], 3, count), np.int16)
    likeness = _PLACE_LIKENESS.take(places.take(columns, 1) ^ places[:, now, None])
    likeness += _matched(line, count, MATCHED_TOKENS) + _LEAPS * _matched(leaps, count, MATCHED_LEAPS)
    likeness += _TARGET * (columns >= prompt_width)
    recalled[:, :, 0] = np.where(earlier == PAD, NOTHING, likeness)
    recalled[:, :, 1] = earlier
    recalled[:, :, 2] = np.minimum(np.maximum(steps[..., -1:] + leaps[..., -count:], 0), STEPS - 1)
    return recalled
