"""A groove's codes as the prior sees them: beat by beat, with the drums' code before the bass's if there are two.

The codebooks are numbered on from each other, and the number after the last stands for "before the start".
"""

import numpy as np

from abccont.loops.grooves import STEPS

BEATS = STEPS // 4
ECHO_BEATS = (1, 2, 4, 8, 16)


def prior_inputs(codes: np.ndarray, places: np.ndarray, blank: int) -> dict[str, np.ndarray]:
    """What is known before each of `places` in [groove, place] codes.

    `shown` has the code just before, and the echoes: the same part's codes some beats earlier. `matches` says
    whether each of the last two codes equalled each of its own echoes.
    """
    lags = np.array(ECHO_BEATS) * (codes.shape[1] // BEATS)
    padded = np.pad(codes, ((0, 0), (0, 1)), constant_values=blank)

    def at(indices: np.ndarray) -> np.ndarray:
        return padded[:, np.maximum(indices, -1)]

    now = places[:, None]
    matches = [(at(now - back) == at(now - back - lags)) & (now >= back) for back in (1, 2)]
    return {
        "shown": at(now - np.append(1, lags)),
        "matches": np.concatenate(matches, -1).astype(np.float32),
        "places": np.tile(places, (len(codes), 1)),
    }
