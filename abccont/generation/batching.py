"""Sharing work out into batches that waste little on padding and fit in memory."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

POOL_SIZE = 256  # Openings that are read, and sorted by length, together.
BATCH_TOKENS = 16_000  # Over all beams.


def in_batches(
    items: Sequence[Item],
    kind: Callable[[Item], Any],
    size: Callable[[Item], int],
    work: Callable[[list[Item]], Iterable[Result]],
) -> list[Result]:
    """Apply `work` to batches of one kind and of like size. Results come in the order of the items."""
    batches: dict[Any, list[list[int]]] = {}
    for index in sorted(range(len(items)), key=lambda index: size(items[index])):
        own = batches.setdefault(kind(items[index]), [[]])
        if own[-1] and (len(own[-1]) + 1) * size(items[index]) > BATCH_TOKENS:
            own.append([])
        own[-1].append(index)
    results: dict[int, Result] = {}
    for batch in (batch for own in batches.values() for batch in own):
        results.update(zip(batch, work([items[index] for index in batch]), strict=True))
    return [results[index] for index in range(len(items))]
