"""A beam search for the chords that both follow each other well and score well on their beats."""

from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from abccont.harmony.features import CLASSES, MODEL_QUALITIES, NO_CLASS, TRIADS, Table, move_classes
from abccont.harmony.networks import ChordModel

BEAMS = 8
LEAST_CHANCE = 1e-9
RATE_WEIGHT = 5.0  # Nats for the square of how many symbols there are too many or too few.


class Step(NamedTuple):
    """One beat."""

    place: Table
    shift: int
    scores: Table  # [class], in nats.
    may_change: bool
    # For keeping to a rate: whether a held chord is written again, and the symbols there should be by now.
    restates: bool = False
    symbols_due: float | None = None


@cache
def _folding(qualities: frozenset[str]) -> Table:
    own = [MODEL_QUALITIES.index(name if name in qualities else TRIADS[name]) for name in MODEL_QUALITIES]
    kept = np.array([name in qualities for name in MODEL_QUALITIES])
    return np.kron(np.eye(12), np.eye(len(own))[own] * kept).astype(np.float32)


def log_chances(chances: Table, qualities: Collection[str]) -> Table:
    """With the chance of each seventh that is not among `qualities` given to its triad."""
    return np.log(np.maximum(chances @ _folding(frozenset(qualities)), LEAST_CHANCE))


def decode(
    model: ChordModel, steps: Sequence[Step], qualities: Collection[str], weight: float, beams: int = BEAMS
) -> list[int]:
    """A class for each beat, or NO_CLASS before the first that may change. `weight` is that of the progression."""
    previous, totals, symbols = np.array([NO_CLASS]), np.zeros(1), np.zeros(1, np.int64)
    state, shift = model.progression.start(), 0
    trail: list[tuple[NDArray[np.int64], NDArray[np.int64]]] = []
    for step in steps:
        if not trail and not step.may_change:
            continue
        if step.shift != shift:
            previous, shift = move_classes(previous, shift - step.shift), step.shift
        chances, state = model.next_chords(previous, step.place, state)
        scores = totals[:, None] + weight * log_chances(chances, qualities) + step.scores
        parents = np.arange(len(previous))
        if step.may_change:
            merits: NDArray[np.floating] = scores
            written = symbols[:, None] + np.zeros(CLASSES, np.int64)
            if step.symbols_due is not None:
                written += (np.arange(CLASSES) != previous[:, None]) | step.restates
                merits = scores - RATE_WEIGHT * (written - step.symbols_due) ** 2
            best = _best_unlike(merits.ravel(), (written * CLASSES + np.arange(CLASSES)).ravel(), beams)
            parents, previous = np.divmod(best, CLASSES)
            symbols, state = written[parents, previous], state[:, :, parents]
        totals = scores[parents, previous]
        trail.append((parents, previous))
    due = next((step.symbols_due for step in reversed(steps) if step.symbols_due is not None), 0)
    row, classes = (totals - RATE_WEIGHT * (symbols - due) ** 2).argmax(), []
    for parents, chosen in reversed(trail):
        classes.append(int(chosen[row]))
        row = parents[row]
    return [NO_CLASS] * (len(steps) - len(trail)) + classes[::-1]


def _best_unlike(merits: NDArray[np.floating], kinds: NDArray[np.int64], count: int) -> NDArray[np.int64]:
    """Only the best of each kind, or the beams would soon differ in nothing but their distant past."""
    order = np.argsort(-merits, kind="stable")[: count * count]
    best = order[np.sort(np.unique(kinds[order], return_index=True)[1])[:count]]
    return best[np.isfinite(merits[best])]


def only(chord_class: int) -> Table:
    """Scores that leave no other choice."""
    return np.where(np.arange(CLASSES) == chord_class, 0, -np.inf).astype(np.float32)
