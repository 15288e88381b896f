"""Grouping the variants of a tune, in any key, and keeping each group within one split.

Tunes are compared by `melody_shape`. Only tunes that share a short run of intervals are compared, and each with
a bounded number of others, so the work grows in step with the corpus.
"""

from collections.abc import Iterator, Sequence
from hashlib import blake2b

import numpy as np
from Levenshtein import distance
from numpy.typing import NDArray

SPLITS = ("train", "validation", "test")
RUN_INTERVALS = 7
RUNS_PER_TUNE = 64
NEIGHBOURS = 6  # Of the tunes that share a run, each meets only the next few.
MIN_SHARED_RUNS = 2
TUNES_AT_ONCE = 2_000  # Whose meetings are held in memory.
COMPARED_INTERVALS = 160
MIN_OPENING_INTERVALS = 32
# Unrelated dance tunes differ in about 70% of their intervals.
MAX_VARIANT_DISTANCE = 0.45
# Two excerpts of one piece that overlap by half share about this much, though they do not line up.
OVERLAPPING_SHARE = 0.3
MIXER = np.uint64(0x9E3779B97F4A7C15)


def _runs(shape: bytes) -> NDArray[np.uint64]:
    """A sample of the shape's runs: those with the lowest hashes, so that like tunes pick alike."""
    padded = np.frombuffer(shape.ljust(RUN_INTERVALS, b"\0"), np.uint8).astype(np.uint64)
    windows = np.lib.stride_tricks.sliding_window_view(padded, RUN_INTERVALS)
    hashes = (windows << np.arange(0, 8 * RUN_INTERVALS, 8, dtype=np.uint64)).sum(1) * MIXER
    return np.unique(hashes)[:RUNS_PER_TUNE].copy()


def _candidates(samples: Sequence[NDArray[np.uint64]]) -> Iterator[tuple[int, int, int]]:
    """Two tunes, and how many runs they were seen to share."""
    sizes = [*map(len, samples)]
    runs = np.concatenate(samples)
    order = np.argsort(runs, kind="stable")
    runs, tunes = runs[order], np.repeat(np.arange(len(samples), dtype=np.int32), sizes)[order]
    places = np.empty_like(order)  # Where each tune's runs now stand.
    places[order] = np.arange(len(order))
    for own in np.split(places, np.cumsum(sizes)[TUNES_AT_ONCE - 1 :: TUNES_AT_ONCE]):
        meetings = []
        for gap in range(1, NEIGHBOURS + 1):
            own = own[own + gap < len(runs)]
            own = own[runs[own + gap] == runs[own]]
            meetings.append(tunes[own].astype(np.int64) * len(samples) + tunes[own + gap])
        pairs, counts = np.unique(np.concatenate(meetings), return_counts=True)
        enough = counts >= MIN_SHARED_RUNS
        firsts, seconds = np.divmod(pairs[enough], len(samples))
        yield from zip(firsts.tolist(), seconds.tolist(), counts[enough].tolist(), strict=True)


def are_variants(first: bytes, second: bytes) -> bool:
    """Whether two shapes are close, as far as the shorter goes or over its first half."""
    common = min(len(first), len(second), COMPARED_INTERVALS)
    lengths = {common, max(common // 2, MIN_OPENING_INTERVALS)}
    for length in lengths:
        most = int(MAX_VARIANT_DISTANCE * length)
        if distance(first[:length], second[:length], score_cutoff=most) <= most:
            return True
    return False


def group_variants(shapes: Sequence[bytes]) -> list[int]:
    """For each tune, the index of the first tune in its group."""
    firsts: dict[bytes, int] = {}
    leaders = [firsts.setdefault(shape, index) for index, shape in enumerate(shapes)]

    def leader(tune: int) -> int:
        while leaders[tune] != tune:
            leaders[tune] = leaders[leaders[tune]]
            tune = leaders[tune]
        return tune

    distinct, tunes = list(firsts), list(firsts.values())
    samples = [_runs(shape) for shape in distinct]
    overlaps = [OVERLAPPING_SHARE * len(sample) for sample in samples]
    for a, b, shared in _candidates(samples) if samples else ():
        ours, theirs = leader(tunes[a]), leader(tunes[b])
        overlapping = shared >= overlaps[a] and shared >= overlaps[b]
        if ours != theirs and (overlapping or are_variants(distinct[a], distinct[b])):
            leaders[max(ours, theirs)] = min(ours, theirs)
    return [leader(tune) for tune in range(len(shapes))]


def assign_splits(
    shapes: Sequence[bytes], groups: Sequence[int], validation_share: float, test_share: float, seed: int
) -> list[str]:
    """A split for each tune. Groups are drawn by a hash of their music, so file names and order do not matter."""
    members: dict[int, list[int]] = {}
    for tune, group in enumerate(groups):
        members.setdefault(group, []).append(tune)

    def draw(tunes: list[int]) -> bytes:
        return blake2b(b"%d:" % seed + min(shapes[tune] for tune in tunes)).digest()

    waiting = sorted(members.values(), key=draw)
    splits = ["train"] * len(shapes)
    for split, share in (("validation", validation_share), ("test", test_share)):
        wanted = share * len(shapes)
        too_large = max(wanted / 2, min(map(len, waiting)))  # Such a group would be most of the split.
        for index in reversed(range(len(waiting))):
            if wanted > 0 and len(waiting) > 1 and len(waiting[index]) <= too_large:
                for tune in waiting.pop(index):
                    splits[tune] = split
                    wanted -= 1
    return splits
