"""The figures of docs/arranging.md.

Each song is reduced as for a piano: its tracks become one, and a note that several instruments strike together
becomes one note, for which any of them is a right answer. Every system is given only that reduction.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from abccont.arranging.arranger import Arranger
from abccont.arranging.assigning import assign, study
from abccont.arranging.examples import Example, opens_unison, songs_to_examples
from abccont.arranging.features import LENGTH_EDGES, Ints, notes_to_mixture
from abccont.arranging.instruments import INSTRUMENTS, NAMES, names_to_ensemble
from abccont.arranging.parts import part_clashes, share_out
from abccont.errors import DatasetError
from abccont.progress import track
from abccont.rolls.midi import midi_to_roll, roll_to_midi
from abccont.rolls.roll import Notes, Roll, Track, join_notes
from abccont.rolls.songs import Song
from abccont.score.pitch import MIDI_PITCHES

KINDS = len(INSTRUMENTS)
MODEL, BASELINE = "arranger", "pitch ranges"
RESAMPLES = 10_000


class Reduction(NamedTuple):
    roll: Roll
    notes: Notes
    truth: NDArray[np.bool_]  # [note, instrument]
    tracks: Ints


class Scores(NamedTuple):
    """Of one system on one song, as shares of the notes. All but diversity are means over its samples."""

    recovered: float
    inconsistency: float
    diversity: float
    continuity: float


def reduce(example: Example) -> Reduction:
    firsts = np.flatnonzero(opens_unison(example.mixture))
    truth = np.logical_or.reduceat(np.eye(KINDS, dtype=bool)[example.instruments], firsts)
    notes = example.notes[firsts]
    return Reduction(example.roll._replace(tracks=(Track(notes),)), notes, truth, example.tracks[firsts])


def _pitch(song: Reduction) -> Ints:
    return song.notes["pitch"]


def _pitch_and_length(song: Reduction) -> Ints:
    lengths = np.digitize(notes_to_mixture(song.roll, song.notes).lengths, LENGTH_EDGES)
    return lengths * len(MIDI_PITCHES) + song.notes["pitch"]


def fit_table(songs: Sequence[Reduction], key: Callable[[Reduction], Ints]) -> Callable[[Reduction], Ints]:
    """The rule that gives each key the instrument most often right for it. Keys never seen go by their pitch."""
    counts = np.zeros((len(LENGTH_EDGES) + 1, len(MIDI_PITCHES), KINDS))
    for song in songs:
        np.add.at(counts.reshape(-1, KINDS), key(song), song.truth)
    best = (counts + counts.sum(0) / counts.sum()).argmax(-1).ravel()
    return lambda song: best[key(song)]


def inconsistency(notes: Notes, arrangement: Roll) -> float:
    """Notes lost, changed or invented in the written MIDI file, as a share of those given."""

    def counted(notes: Notes, quarter: int) -> Counter[tuple[float, ...]]:
        return Counter((start / quarter, end / quarter, *rest) for start, end, *rest in notes.tolist())

    read = midi_to_roll(roll_to_midi(arrangement))
    given, found = counted(notes, arrangement.quarter), counted(join_notes(read.tracks), read.quarter)
    return ((given - found) + (found - given)).total() / len(notes)


def score(song: Reduction, samples: Sequence[Ints]) -> Scores:
    order = np.argsort(song.tracks, kind="stable")
    in_one_track = np.diff(song.tracks[order]) == 0
    by_sample = [
        (
            song.truth[np.arange(len(each)), each].mean(),
            inconsistency(song.notes, part_clashes(share_out(song.roll, song.notes, each))),
            (np.diff(each[order]) == 0)[in_one_track].mean(),
        )
        for each in samples
    ]
    recovered, errors, continuity = np.mean(by_sample, 0)
    diversity = np.mean([(one != other).mean() for one, other in combinations(samples, 2)] or [0])
    return Scores(recovered, errors, float(diversity), continuity)


def measure(
    arranger: Arranger, taught: Sequence[Song], held: Sequence[Song], seeds: int
) -> tuple[dict[str, list[Scores]], list[int]]:
    """Each system's scores on each held-out song, and the songs' numbers of notes."""
    known, songs = ([*map(reduce, songs_to_examples(part))] for part in (taught, held))
    if not songs:
        raise DatasetError("no held-out song has two kinds of instrument; train with more songs")
    rules = {
        BASELINE: fit_table(known, _pitch),
        "pitch ranges, fitted to these songs": fit_table(songs, _pitch),
        "pitch and length": fit_table(known, _pitch_and_length),
    }
    chance, ensemble = np.random.default_rng(0), names_to_ensemble(NAMES)
    scores = defaultdict(list)
    for song in track(songs, "Arranging", len(songs)):
        piece = study(arranger, song.roll, song.notes, np.zeros(len(song.notes), int))
        samples = [assign(arranger, piece, ensemble, seed) for seed in range(seeds)]
        scores[MODEL].append(score(song, samples))
        free = np.ones(song.truth.shape, bool)
        raw = [arranger.sample(piece.analysis, free, np.random.default_rng(seed)) for seed in range(seeds)]
        scores["its network alone"].append(score(song, [rows.argmax(1) for rows in raw]))
        for name, rule in rules.items():
            scores[name].append(score(song, [rule(song)]))
        scores["random"].append(score(song, [*chance.integers(KINDS, size=(2, len(song.notes)))]))
    return scores, [len(song.notes) for song in songs]


def score_rows(scores: dict[str, list[Scores]], sizes: Sequence[int]) -> Iterator[list[str]]:
    """A table over all the notes, with one column in which each song counts the same."""
    yield ["system", *Scores._fields, "recovered, mean of songs"]
    for name, songs in scores.items():
        figures = (*np.average(songs, 0, sizes), np.mean([song.recovered for song in songs]))
        yield [name, *(f"{figure:.3f}" if figure else "0" for figure in figures)]


def describe_lead(scores: dict[str, list[Scores]], sizes: Sequence[int]) -> str:
    """The arranger's lead over the baseline, with a 95% interval from resampling the songs."""
    ours, theirs = (np.array([song.recovered for song in scores[name]]) for name in (MODEL, BASELINE))
    weights = np.array(sizes)
    drawn = np.random.default_rng(0).integers(len(sizes), size=(RESAMPLES, len(sizes)))
    low, high = np.quantile(np.average((ours - theirs)[drawn], 1, weights[drawn]), (0.025, 0.975))
    return (
        f"Lead over {BASELINE} on {sum(sizes):,} notes: {np.average(ours - theirs, weights=weights):.3f} "
        f"(95% interval {low:.3f} to {high:.3f}); ahead on {np.sum(ours > theirs)} of {len(sizes)} songs"
    )
