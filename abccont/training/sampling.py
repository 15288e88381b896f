"""The order of training rows. It depends only on the seed, the epoch and the size of a whole optimiser step."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from torch.utils.data import Dataset, Sampler

STEPS_SORTED_TOGETHER = 50


class Draws(Dataset[dict[str, Any]]):
    """Rows by an index that also carries the epoch, and that seeds their augmentation as `draw`."""

    def __init__(self, rows: Sequence[dict[str, Any]]) -> None:
        self.rows = rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return {**self.rows[index % len(self.rows)], "draw": index}


class LengthGroups(Sampler[int]):
    """Shuffled steps of rows of like length. The last step is filled up with repeats."""

    def __init__(self, lengths: Sequence[int], step_size: int, seed: int) -> None:
        self.lengths = np.asarray(lengths)
        self.step_size = step_size
        self.seed = seed
        self.epoch = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return -(-len(self.lengths) // self.step_size) * self.step_size

    def __iter__(self) -> Iterator[int]:
        chance = np.random.default_rng([self.seed, self.epoch])
        order = np.resize(chance.permutation(len(self.lengths)), len(self))
        pools = np.arange(len(order)) // (STEPS_SORTED_TOGETHER * self.step_size)
        steps = order[np.lexsort((self.lengths[order], pools))].reshape(-1, self.step_size)
        return iter((chance.permutation(steps).ravel() + self.epoch * len(self.lengths)).tolist())
