"""The figures of docs/loops.md: how well the detector separates, and how generated grooves compare with real ones."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import islice
from math import inf

import numpy as np
from scipy.sparse import csr_array

from abccont.errors import ConfigError, DatasetError
from abccont.evaluation.detection import area_under_curve
from abccont.evaluation.manifold import NAMES, NEIGHBOURS, NETWORKS, compare_samples, embed, embed_in_place
from abccont.loops.examples import TEXTURES, Grooves, distinct_grooves, labelled_stretches
from abccont.loops.generating import accepted
from abccont.loops.grooves import DRUMS, ROWS, STEPS
from abccont.loops.markov import MarkovGrooves
from abccont.loops.model import Detector, Generator
from abccont.loops.stretches import BARS, PAIRS, STRUCK, Cells, bar_similarities
from abccont.rolls.songs import Song, Splits
from abccont.score.similarity import COPYING_OVERLAP

Figures = dict[str, float | str]

RESAMPLES = 500
DRAWS = 10  # Of real and generated grooves, for each random network.
STRIDE_BARS = 2
# Fewer than a ball holds, so that every ball reaches another song. A song's own grooves are nearly equal.
GROOVES_A_SONG = NEIGHBOURS - 1


def autocorrelation(similarities: np.ndarray) -> np.ndarray:
    """The mean similarity of bars that lie so far apart, at the distance where that is highest."""
    lags = PAIRS[1] - PAIRS[0]
    return np.max([similarities[:, lags == lag].mean(1) for lag in range(1, BARS)], 0)


def measure_detector(detector: Detector, songs: Sequence[Song]) -> Iterator[Figures]:
    """AUCs of loops against the other stretches, with 95% intervals from resampling songs."""
    for texture in TEXTURES:
        similarities, is_loop, owners = labelled_stretches(songs, [texture])
        if is_loop.all() or not is_loop.any():
            continue
        scores = np.stack([detector.scores(similarities), -autocorrelation(similarities)])
        by_song = [np.flatnonzero(owners == song) for song in np.unique(owners)]
        draws = np.random.default_rng(0).integers(len(by_song), size=(RESAMPLES, len(by_song)))
        samples = [np.arange(len(owners)), *(np.concatenate([by_song[i] for i in draw]) for draw in draws)]
        ours, theirs = (
            np.array([area_under_curve(row[at][is_loop[at]], row[at][~is_loop[at]]) for at in samples])
            for row in scores
        )
        yield {
            "stretches of": texture,
            "loops": str(is_loop.sum()),
            "others": str((~is_loop).sum()),
            "detector": _with_interval(ours),
            "autocorrelation": _with_interval(theirs),
            "gain": _with_interval(ours - theirs),
            "median loop": float(np.median(scores[0, is_loop])),
            "median other": float(np.median(scores[0, ~is_loop])),
            "least SD": float(detector.offsets(similarities).std(0).min()),
        }


def _with_interval(values: np.ndarray) -> str:
    """The first value, with the interval of the others."""
    return "{:.2f} ({:.2f} to {:.2f})".format(values[0], *np.nanpercentile(values[1:], (2.5, 97.5)))


class Originals:
    """The grooves that a generator could have copied."""

    def __init__(self, grooves: Cells) -> None:
        self.drums, self.bass = (
            np.ascontiguousarray(part.reshape(len(part), -1).T) for part in _onsets(grooves)
        )

    def near_copies(self, grooves: Cells) -> np.ndarray:
        """Whether each has nearly the onsets of one original, in any key: by the mean of the two parts' F1."""
        drums, bass = _onsets(grooves)
        in_best_key = reduce(np.maximum, (_f1(np.roll(bass, shift, -1), self.bass) for shift in range(12)))
        return (_f1(drums, self.drums) + in_best_key).max(1) / 2 > COPYING_OVERLAP


def _onsets(grooves: Cells) -> tuple[np.ndarray, np.ndarray]:
    """[groove, step, row] of the drums, and of the bass with its octaves merged."""
    drums, bass = np.split(grooves.reshape(-1, STEPS, ROWS) == STRUCK, [DRUMS], -1)
    return drums.astype(np.float32), bass.reshape(len(bass), STEPS, -1, 12).max(2).astype(np.float32)


def _f1(onsets: np.ndarray, originals: np.ndarray) -> np.ndarray:
    """[groove, original]. `originals` has a column for each."""
    rows = onsets.reshape(len(onsets), -1)
    return 2 * (csr_array(rows) @ originals) / np.maximum(rows.sum(1)[:, None] + originals.sum(0), 1)


def _real_loops(songs: Sequence[Song], detector: Detector) -> Grooves:
    """As in the paper, the grooves that the detector accepts."""
    cells, owners = distinct_grooves(songs, STRIDE_BARS)
    is_loop = detector.scores(bar_similarities(cells)) <= detector.threshold
    return Grooves(cells[is_loop], owners[is_loop])


def _few_of_each_song(grooves: Grooves, random: np.random.Generator) -> list[int]:
    own = (np.flatnonzero(grooves.songs == song) for song in np.unique(grooves.songs))
    return [index for indices in own for index in random.permutation(indices)[:GROOVES_A_SONG]]


def manifold_figures(
    real: Grooves, grooves: Cells, network: Callable[[Cells, int], np.ndarray]
) -> dict[str, np.ndarray]:
    """Each measure in each random network, over draws of equally many real and generated grooves."""
    found = np.zeros((len(NAMES), NETWORKS))
    for seed in range(NETWORKS):
        ours, theirs = (network(each.reshape(-1, STEPS, ROWS), seed) for each in (real.cells, grooves))
        for draw in range(DRAWS):
            random = np.random.default_rng([seed, draw])  # Every generator meets the same real grooves.
            chosen = ours[_few_of_each_song(real, random)]
            measures = compare_samples(chosen, random.permutation(theirs)[: len(chosen)])
            found[:, seed] += [measures[name].mean() / DRAWS for name in NAMES]
    return dict(zip(NAMES, found, strict=True))


def describe(grooves: Cells, detector: Detector) -> Figures:
    """Unique pitches counts drums too, and note density counts the steps of a bar on which anything sounds."""
    scores = detector.scores(bar_similarities(grooves))
    return {
        "loop score": float(scores.mean()),
        "accepted": float(np.mean(scores <= detector.threshold)),
        "unique pitches": float(grooves.any(2).sum(-1).mean()),
        "note density": float(grooves.any(3).sum(-1).mean()),
    }


def measure_generators(
    detector: Detector,
    generator: Generator,
    songs: Splits,
    split: str,
    count: int,
    samplings: Sequence[tuple[int, float]],
    chains: Sequence[tuple[int, float]],
) -> Iterator[Figures]:
    """Rows for real loops, the model at each (top-k, temperature), and a chain of each (order, temperature)."""
    real, training = (_real_loops(part, detector) for part in (getattr(songs, split), songs.train))
    originals, random = Originals(distinct_grooves(songs.train, 1).cells), np.random.default_rng(0)
    if min(count, len(_few_of_each_song(real, random))) <= NEIGHBOURS:
        raise DatasetError(f"too few {split} or generated loops to compare; add songs, or raise the count")

    def row(name: str, grooves: Cells) -> Figures:
        copies = float(originals.near_copies(grooves).mean())
        figures = {"loops": name, **describe(grooves, detector), "near copies": copies}
        if grooves is not real.cells:
            for measure, values in manifold_figures(real, grooves, embed_in_place).items():
                figures[measure] = f"{values.mean():.3f} ±{values.std(ddof=1) / NETWORKS**0.5:.3f}"
            pooled = manifold_figures(real, grooves, embed)
            figures |= {f"pooled {measure}": pooled[measure].mean() for measure in ("precision", "coverage")}
        return figures

    def rows(name: str, sample: Callable[[int], Cells]) -> Iterator[Figures]:
        for label, threshold in ((name, inf), (f"{name}, with rejection", detector.threshold)):
            try:
                yield row(label, np.stack(list(islice(accepted(sample, detector, threshold), count))))
            except ConfigError:
                yield {"loops": label, "accepted": "too few"}

    def walk(chain: MarkovGrooves, temperature: float, size: int) -> Cells:
        return generator.in_some_key(chain.sample(size, temperature, random), random)

    yield row(f"{len(real.cells)} of {len(set(real.songs))} {split} songs", real.cells)
    if split == "test" and len(others := _real_loops(songs.validation, detector).cells) > NEIGHBOURS:
        yield row("validation songs", others)
    yield row("training songs", random.permutation(training.cells)[:count])
    for top_k, warmth in samplings or [(generator.top_k, generator.temperature)]:
        sample = partial(generator.sample, temperature=warmth, top_k=top_k, random=random)
        yield from rows(f"model, top {top_k}, at {warmth}", sample)
    for order, warmth in chains:
        chain = MarkovGrooves(training.cells, order)
        yield from rows(f"Markov, order {order}, at {warmth}", partial(walk, chain, warmth))
