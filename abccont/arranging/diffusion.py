"""The noise schedule and the DDIM sampler.

A clean row is one-hot over the instruments. Rows are kept as `signal` * clean + unit noise, which is the usual
noisy sample divided by its noise level, so a DDIM step with eta 0 just adds the predicted clean row.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from abccont.model.odds import Floats, softmax

# The notes of a line share their instrument, so it is settled at a far lower signal than one note could be.
SHIFT = 0.4
EARLIEST = 0.05


def signal_at(time: NDArray[np.floating]) -> Floats:
    """The ratio of signal to noise on a shifted cosine schedule. Time runs from 0, nearly clean, to 1."""
    return (SHIFT / np.tan(np.pi / 2 * (EARLIEST + (1 - EARLIEST) * time))).astype(np.float32)


def sample(denoise: Callable[[Floats, float], Floats], noise: Floats, steps: int) -> Floats:
    """The clean rows that DDIM reaches from `noise`. `denoise` gives their logits for noisy rows and a signal."""
    noisy = clean = noise
    for signal, following in pairwise(signal_at(np.linspace(1, 0, steps + 1))):
        clean = softmax(denoise(noisy, signal))
        noisy = noisy + (following - signal) * clean
    return clean
