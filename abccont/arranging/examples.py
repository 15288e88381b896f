"""Songs as mixtures with their true instruments, and the varied excerpts of them that the network learns from."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from abccont.arranging.features import STEPS, Ints, Mixture, notes_to_mixture, pitched_notes
from abccont.arranging.instruments import NO_INSTRUMENT, programs_to_instruments
from abccont.rolls.roll import Notes, Roll
from abccont.rolls.songs import Song

MAX_TRANSPOSITION = 4
TRACK_DROP_SHARE = 0.2
UNISON_SHARE = 0.3  # Of excerpts that keep a note which two instruments play together as two notes.
LEGATO_SHARE = 0.5
ARTICULATIONS = (1, 1, 1, 1, 0.85, 0.7)  # Of a track's lengths, which would otherwise give its song away.
STRETCHES = (1, 1, 1, 1, 2, 0.5)


class Example(NamedTuple):
    roll: Roll
    notes: Notes
    mixture: Mixture
    instruments: Ints
    tracks: Ints


def songs_to_examples(songs: Iterable[Song]) -> list[Example]:
    """Those with two of our instruments or more."""
    examples = []
    for _, roll in songs:
        notes, tracks = pitched_notes(roll)
        instruments = programs_to_instruments(np.array([track.program for track in roll.tracks]))[tracks]
        kept = instruments != NO_INSTRUMENT
        if len(np.unique(instruments[kept])) > 1:
            mixture = notes_to_mixture(roll, notes[kept])
            examples.append(Example(roll, notes[kept], mixture, instruments[kept], tracks[kept]))
    return examples


def opens_unison(mixture: Mixture) -> NDArray[np.bool_]:
    """Whether each note is the first with its onset and pitch."""
    return (np.diff(mixture.onsets, prepend=-1) != 0) | (np.diff(mixture.pitches, prepend=-1) != 0)


def draw_excerpt(
    example: Example, count: int, chance: np.random.Generator, varied: bool
) -> tuple[Mixture, Ints, Ints]:
    """Up to `count` notes in a row, with their instruments and tracks."""
    first = int(chance.integers(max(len(example.notes) - count, 0) + 1))
    chosen = np.arange(first, min(first + 4 * count, len(example.notes)))
    if varied:
        stays = chance.random(len(example.roll.tracks)) > TRACK_DROP_SHARE
        stays[example.tracks[first]] = True
        chosen = chosen[stays[example.tracks[chosen]]]
    is_new = opens_unison(example.mixture.take(chosen))
    if varied and chance.random() < UNISON_SHARE:
        is_new |= np.diff(example.instruments[chosen], prepend=-1) != 0
    chosen = chosen[is_new][:count]
    mixture = example.mixture.take(chosen)
    tracks = example.tracks[chosen]
    return _vary(mixture, tracks, chance) if varied else mixture, example.instruments[chosen], tracks


def _vary(mixture: Mixture, tracks: Ints, chance: np.random.Generator) -> Mixture:
    """In another key, and at times at another speed or with the full lengths that a score gives its notes."""
    onsets, lengths, pitches, places = mixture
    lengths = np.ceil(lengths * chance.choice(ARTICULATIONS, tracks.max() + 1)[tracks])
    if chance.random() < LEGATO_SHARE:
        grid = np.where(lengths > STEPS // 3, STEPS // 2, STEPS // 4)
        lengths = -(-(lengths - 2).clip(1) // grid) * grid
    stretch = chance.choice(STRETCHES)
    onsets, lengths, places = (np.ceil(stretch * times).astype(int) for times in (onsets, lengths, places))
    shift = chance.integers(-MAX_TRANSPOSITION, MAX_TRANSPOSITION + 1)
    return Mixture(onsets, lengths, pitches + shift, places)
