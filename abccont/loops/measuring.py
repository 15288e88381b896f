"""The figures of docs/loops.md: how well the detector separates, and how generated grooves compare with real ones."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from math import inf

import numpy as np

from abccont.errors import ConfigError, DatasetError
from abccont.evaluation.detection import area_under_curve
from abccont.evaluation.manifold import NAMES, NEIGHBOURS, NETWORKS, compare_samples, embed
from abccont.loops.examples import TEXTURES, Grooves, distinct_grooves, labelled_stretches
from abccont.loops.generating import accepted
from abccont.loops.grooves import DRUMS, ROWS, STEPS, move_roots
from abccont.loops.markov import MarkovGrooves
from abccont.loops.model import LoopModel
from abccont.loops.stretches import BARS, PAIRS, STRUCK, Cells, bar_similarities
from abccont.rolls.songs import Song, Splits
from abccont.score.similarity import COPYING_OVERLAP

Figures = dict[str, float | str]

RESAMPLES = 500
DRAWS = 5  # Of real and generated grooves, for each random network.
# Fewer than a ball holds, so that every ball reaches another song. A song's own grooves are nearly equal.
GROOVES_A_SONG = NEIGHBOURS - 1


def autocorrelation(similarities: np.ndarray) -> np.ndarray:
    """The mean similarity of bars that lie so far apart, at the distance where that is highest."""
    lags = PAIRS[1] - PAIRS[0]
    return np.max([similarities[:, lags == lag].mean(1) for lag in range(1, BARS)], 0)


def measure_detector(model: LoopModel, songs: Sequence[Song]) -> Iterator[Figures]:
    """AUCs of loops against the other stretches, with 95% intervals from resampling songs."""
    for texture in TEXTURES:
        similarities, is_loop, owners = labelled_stretches(songs, [texture])
        scores = np.stack([model.scores(similarities), -autocorrelation(similarities)])
        by_song = [np.flatnonzero(owners == song) for song in np.unique(owners)]
        draws = np.random.default_rng(0).integers(len(by_song), size=(RESAMPLES, len(by_song)))
        samples = [
            np.arange(len(owners)),
            *(np.concatenate([by_song[song] for song in draw]) for draw in draws),
        ]
        areas = np.array(
            [
                [area_under_curve(row[at][is_loop[at]], row[at][~is_loop[at]]) for row in scores]
                for at in samples
            ]
        )
        figures: Figures = {
            "stretches of": texture,
            "loops": str(is_loop.sum()),
            "others": str((~is_loop).sum()),
        }
        columns = {"detector": areas[:, 0], "autocorrelation": areas[:, 1], "gain": areas[:, 0] - areas[:, 1]}
        for name, values in columns.items():
            figures[name] = "{:.2f} ({:.2f} to {:.2f})".format(
                values[0], *np.nanpercentile(values[1:], (2.5, 97.5))
            )
        yield figures | {
            "median loop": float(np.median(scores[0, is_loop])),
            "median other": float(np.median(scores[0, ~is_loop])),
            "least SD": float(model.offsets(similarities).std(0).min()),
        }


def near_copies(grooves: Cells, training: Cells) -> np.ndarray:
    """Whether one training groove has nearly the onsets of each, in any key: a mean F1 for bass and drums over 0.8."""
    ours, theirs = (move_roots(each) == STRUCK for each in (grooves, training))
    overlaps = np.zeros((len(ours), len(theirs)), np.float32)
    for part in (slice(DRUMS), slice(DRUMS, None)):
        a, b = (each[..., part].reshape(len(each), -1).astype(np.float32) for each in (ours, theirs))
        overlaps += a @ b.T / np.maximum(a.sum(1)[:, None] + b.sum(1), 1)
    return overlaps.max(1) > COPYING_OVERLAP


def _real_loops(songs: Sequence[Song], model: LoopModel) -> Grooves:
    """As in the paper, the grooves that the detector accepts."""
    cells, owners = distinct_grooves(songs, model.generator["stride_bars"])
    is_loop = model.scores(bar_similarities(cells)) <= model.threshold
    return Grooves(cells[is_loop], owners[is_loop])


def _few_of_each_song(grooves: Grooves, random: np.random.Generator) -> np.ndarray:
    own = (np.flatnonzero(grooves.songs == song) for song in np.unique(grooves.songs))
    return np.concatenate([random.permutation(indices)[:GROOVES_A_SONG] for indices in own])


def embed_in_place(cells: Cells, seed: int) -> np.ndarray:
    """[groove, 128] from a random network of the paper's shape. Unlike `embed`, it keeps where each thing happens."""
    random = np.random.default_rng(seed)
    signal = (cells > 0).astype(np.float32)
    for stride in (2, 4):
        padded = np.pad(signal, ((0, 0), (1, 1), (0, 0)))
        seen = np.concatenate([padded[:, tap : tap + signal.shape[1] : stride] for tap in range(3)], -1)
        signal = seen @ random.uniform(-1, 1, (seen.shape[-1], 8)).astype(np.float32)
        signal = np.maximum(signal, 0.2 * signal)
    return signal.reshape(len(signal), -1) @ random.uniform(-1, 1, (128, 128))


def manifold_figures(real: Grooves, grooves: Cells, network: Callable[[Cells, int], np.ndarray]) -> Figures:
    """Means over random networks, and over draws of equally many real and generated grooves."""
    random, found = np.random.default_rng(0), []
    for seed in range(NETWORKS):
        ours, theirs = (network(each.reshape(-1, STEPS, ROWS), seed) for each in (real.cells, grooves))
        for _ in range(DRAWS):
            chosen = ours[_few_of_each_song(real, random)]
            measures = compare_samples(chosen, random.permutation(theirs)[: len(chosen)])
            found.append([measures[name].mean() for name in NAMES])
    return dict(zip(NAMES, np.mean(found, 0).tolist(), strict=True))


def describe(grooves: Cells, model: LoopModel) -> Figures:
    """Unique pitches counts drums too, and note density counts the steps of a bar on which anything sounds."""
    return {
        "loop score": float(model.scores(bar_similarities(grooves)).mean()),
        "unique pitches": float(grooves.any(2).sum(-1).mean()),
        "note density": float(grooves.any(3).sum(-1).mean()),
    }


def measure_generators(
    model: LoopModel,
    songs: Splits,
    split: str,
    count: int,
    temperatures: Sequence[float],
    chains: Sequence[tuple[int, float]],
) -> Iterator[Figures]:
    """A row for real grooves, the model at each temperature, and a chain of each (order, temperature)."""
    real, training = (_real_loops(part, model) for part in (getattr(songs, split), songs.train))
    copied = distinct_grooves(songs.train, 1).cells
    if len(_few_of_each_song(real, np.random.default_rng(0))) <= NEIGHBOURS:
        raise DatasetError(f"the {split} songs have too few grooves to compare with; add songs")

    def row(name: str, grooves: Cells) -> Figures:
        figures = describe(grooves, model) | manifold_figures(real, grooves, embed_in_place)
        pooled = manifold_figures(real, grooves, embed)
        figures |= {f"pooled {name}": pooled[name] for name in ("precision", "coverage")}
        return {"grooves": name, **figures, "near copies": float(near_copies(grooves, copied).mean())}

    def rows(name: str, sample: Callable[[int], Cells]) -> Iterator[Figures]:
        for label, threshold in ((name, inf), (f"{name}, with rejection", model.threshold)):
            drawn: list[int] = []

            def counted(size: int, drawn: list[int] = drawn) -> Cells:
                drawn.append(size)
                return sample(size)

            try:
                grooves = np.stack(list(islice(accepted(counted, model, threshold), count)))
                yield row(label, grooves) | {"kept": count / sum(drawn)}
            except ConfigError:
                yield {"grooves": label, "kept": 0.0}

    random = np.random.default_rng(0)
    own = {
        "grooves": f"{len(real.cells)} of {len(set(real.songs))} {split} songs",
        **describe(real.cells, model),
    }
    yield own | {"near copies": float(near_copies(real.cells, copied).mean())}
    yield row("training songs", random.permutation(training.cells)[:count])
    for warmth in temperatures or [model.generator["temperature"]]:
        yield from rows(
            f"model at {warmth}",
            lambda size, t=warmth: model.sample(size, t, model.generator["top_k"], random),
        )
    for order, warmth in chains:
        chain = MarkovGrooves(training.cells, order)
        yield from rows(
            f"Markov, order {order}, at {warmth}",
            lambda size, c=chain, t=warmth: model.in_some_key(c.sample(size, t, random), random),
        )
