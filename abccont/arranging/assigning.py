"""From samples to arrangements. Instruments are chosen for the input's own notes, so none is lost or changed."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from abccont.arranging.arranger import Analysis, Arranger
from abccont.arranging.diffusion import Floats, softmax
from abccont.arranging.features import Ints, notes_to_mixture
from abccont.arranging.instruments import BASS, Ensemble
from abccont.arranging.phrases import find_phrases, find_sections, written_lines
from abccont.errors import NotationError
from abccont.rolls.roll import Notes, Roll

# If one instrument leaves the others less than the first share of the notes, they are given the second.
LEAST_SHARE, HANDED_SHARE = 0.1, 0.25
MAX_REPEATS = 100  # Seeds in a row that may give nothing new.


@dataclass(frozen=True)
class Piece:
    """All that the arrangements of a piece have in common."""

    analysis: Analysis
    phrases: Ints
    lead: int  # The phrase that opens the melody.

    def by_phrase(self, values: Floats) -> Floats:
        """[note, instrument] as the means for [phrase, instrument]."""
        sums = np.stack([np.bincount(self.phrases, column) for column in values.T], 1)
        return sums / np.bincount(self.phrases)[:, None]


def study(arranger: Arranger, roll: Roll, notes: Notes, voices: Ints) -> Piece:
    if len(notes) < 2:
        found = "only one pitched note" if len(notes) else "only drums"
        raise NotationError(f"has {found}; two instruments need at least two pitched notes")
    analysis = arranger.analyse(notes_to_mixture(roll, notes))
    sections = find_sections(roll, notes)
    phrases = find_phrases(analysis, sections, written_lines(roll, notes, voices))
    if not phrases.any():
        phrases[len(phrases) // 2 :] = 1
    pitches = notes["pitch"][sections == 0]
    heights = np.bincount(phrases[sections == 0], np.maximum(pitches - np.median(pitches), 0))
    return Piece(analysis, phrases, int(heights.argmax()))


def assign(arranger: Arranger, piece: Piece, ensemble: Ensemble, seed: int) -> Ints:
    """An instrument for each note.

    Noise alone often leads a short piece to the same result, so seeds also take turns to give the opening melody
    to each instrument, from the likeliest down. The bass has a turn only if it is the likeliest.
    """
    chance = np.random.default_rng(seed)
    odds = np.log(piece.by_phrase(softmax(piece.analysis.by_note(piece.analysis.prior))) + 1e-9)
    odds[:, ~ensemble] = -np.inf
    likeliest, *others = np.argsort(-odds[piece.lead])[: ensemble.sum()]
    openers = [likeliest, *(each for each in others if each != BASS)]
    opener = openers[seed % len(openers)]
    is_lead = (piece.phrases == piece.lead)[:, None]
    allowed = np.where(is_lead, np.arange(len(ensemble)) == opener, ensemble)
    players = piece.by_phrase(arranger.sample(piece.analysis, allowed, chance)).argmax(1)
    _hand_over(players, piece, odds + chance.gumbel(size=odds.shape))
    return players[piece.phrases]


def _hand_over(players: Ints, piece: Piece, odds: Floats) -> None:
    """If one instrument has nearly all the notes, move to a second the phrases that suit that best."""
    shares = np.bincount(piece.phrases) / len(piece.phrases)
    totals = np.bincount(players, shares, odds.shape[1])
    first = totals.argmax()
    if 1 - totals[first] >= LEAST_SHARE:
        return
    second = next(
        each for each in np.argsort(-(shares @ softmax(odds))) if each != first and odds[0, each] > -np.inf
    )
    order = np.argsort(odds[:, first] - odds[:, second])
    order = order[(players[order] == first) & (order != piece.lead)]
    before = 1 - totals[first] + np.cumsum(shares[order]) - shares[order]
    players[order[before < HANDED_SHARE]] = second


def different_assignments(arranger: Arranger, piece: Piece, ensemble: Ensemble, seed: int) -> Iterator[Ints]:
    """Those of `seed` and the seeds after it, without repeats, for as long as new ones come."""
    seen: set[bytes] = set()
    newest = seed
    for each in count(seed):
        instruments = assign(arranger, piece, ensemble, each)
        if (key := instruments.astype(np.int8).tobytes()) not in seen:
            seen.add(key)
            newest = each
            yield instruments
        elif each - newest >= MAX_REPEATS:
            return
