"""From samples to arrangements. Instruments are chosen for the input's own notes, so none is lost or changed."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, pairwise

import numpy as np
from numpy.typing import NDArray

from abccont.arranging.arranger import Analysis, Arranger
from abccont.arranging.features import Ints, notes_to_mixture
from abccont.arranging.instruments import BASS, INSTRUMENTS, Ensemble
from abccont.arranging.phrases import find_melodies, find_phrases, find_sections, written_lines
from abccont.errors import NotationError
from abccont.model.odds import Floats, softmax
from abccont.rolls.roll import Notes, Roll

LEAST_IN_COMPASS = 0.75  # Of a phrase's notes, for an instrument to be given it.
MOST_OF_SECTION = 0.75  # Of its notes, for the instrument that has its melody.
# If one instrument leaves the others less than the first share of the notes, they are given the second.
LEAST_SHARE, HANDED_SHARE = 0.1, 0.25
TURNS = len(INSTRUMENTS) - 1  # All but the bass.
MAX_REPEATS = 100  # Seeds in a row that may give nothing new.


@dataclass(frozen=True)
class Piece:
    """All that the arrangements of a piece have in common. Phrases are numbered in order of their first notes."""

    analysis: Analysis
    phrases: Ints  # Of each note.
    bounds: list[int]  # The first phrase of each section, and then the number of phrases.
    melodies: Ints  # The top phrase of each section.
    playable: NDArray[np.bool_]  # [phrase, instrument]


def phrase_means(phrases: Ints, values: np.ndarray) -> Floats:
    """[note, instrument] as [phrase, instrument]."""
    sums = np.stack([np.bincount(phrases, column) for column in values.T], 1)
    return (sums / np.bincount(phrases)[:, None]).astype(np.float32)


def study(arranger: Arranger, roll: Roll, notes: Notes, voices: Ints) -> Piece:
    if len(notes) < 2:
        found = "only one pitched note" if len(notes) else "only drums"
        raise NotationError(f"has {found}; two instruments need at least two pitched notes")
    analysis = arranger.analyse(notes_to_mixture(roll, notes))
    sections = find_sections(roll, notes)
    phrases = find_phrases(analysis, sections, written_lines(roll, notes, voices))
    if not phrases.any():
        phrases[len(phrases) // 2 :] = 1
    bounds = [*phrases[np.unique(sections, return_index=True)[1]], phrases.max() + 1]
    in_compass = np.stack([np.isin(notes["pitch"], each.compass) for each in INSTRUMENTS], 1)
    playable = phrase_means(phrases, in_compass) >= LEAST_IN_COMPASS
    return Piece(analysis, phrases, bounds, find_melodies(notes, sections, phrases), playable)


def assign(arranger: Arranger, piece: Piece, ensemble: Ensemble, seed: int) -> Ints:
    """An instrument for each note.

    Noise alone often leads a short piece to the same result, so seeds also take turns to give the opening melody
    to each instrument, from the likeliest down. One that is likely to accompany it comes last. Later rounds of
    seeds do the same with the melody of the second section.
    """
    chance = np.random.default_rng(seed)
    allowed = piece.playable & ensemble
    allowed[allowed.sum(1) < 2] = ensemble  # Every phrase keeps a choice, whatever its pitches.
    prior = phrase_means(piece.phrases, softmax(piece.analysis.by_note(piece.analysis.prior)))
    odds = np.where(allowed, np.log(prior + 1e-9), -np.inf)
    lead = piece.melodies[0]
    backing = piece.phrases[(piece.phrases < piece.bounds[1]) & (piece.phrases != lead)]
    accompanist = odds[backing].argmax(1)
    openers = sorted(_soloists(odds[lead]), key=lambda each: 2 * np.sum(accompanist == each) > len(backing))
    allowed[lead] = np.arange(len(ensemble)) == openers[seed % len(openers)]
    if len(piece.melodies) > 1 and (turn := seed // TURNS % TURNS):
        answers = _soloists(odds[piece.melodies[1]])
        allowed[piece.melodies[1]] = np.arange(len(ensemble)) == answers[turn % len(answers)]
    rows = arranger.sample(piece.analysis, allowed[piece.phrases], chance)
    players = phrase_means(piece.phrases, rows).argmax(1)
    odds += chance.gumbel(size=len(ensemble))
    _bring_out_melodies(players, piece, odds)
    _hand_over(players, piece, odds)
    return players[piece.phrases]


def _soloists(odds: Floats) -> list[int]:
    """Who may play a melody, from the likeliest down. The bass may only if it is the likeliest."""
    likeliest, *others = np.argsort(-odds)[: np.isfinite(odds).sum()].tolist()
    return [likeliest, *(each for each in others if each != BASS)]


def _without(instrument: int, odds: Floats) -> Floats:
    return np.where(np.arange(len(INSTRUMENTS)) == instrument, -np.inf, odds)


def _bring_out_melodies(players: Ints, piece: Piece, odds: Floats) -> None:
    """Where a melody's instrument also has most of what accompanies it, part the two.

    The melody goes to whoever had the one before, if they are free. The opening one stays, and the rest moves.
    """
    sizes = np.bincount(piece.phrases)
    for section, (first, stop) in enumerate(pairwise(piece.bounds)):
        melody, phrases = piece.melodies[section], np.arange(first, stop)
        crowded = players[melody]
        rest = phrases[(players[phrases] == crowded) & (phrases != melody)]
        own, beside = np.array([sizes[melody], sizes[rest].sum()]) / sizes[phrases].sum()
        if own + beside <= MOST_OF_SECTION or beside < 1 - MOST_OF_SECTION:
            continue
        if section:
            choices = [players[piece.melodies[section - 1]], *_soloists(odds[melody])]
            free = (each for each in choices if each != crowded and np.isfinite(odds[melody, each]))
            players[melody] = next(free, crowded)
        else:
            players[rest] = _without(crowded, odds[rest]).argmax(1)


def _hand_over(players: Ints, piece: Piece, odds: Floats) -> None:
    """If one instrument has nearly all the notes, pass on the phrases that suit others best."""
    shares = np.bincount(piece.phrases) / len(piece.phrases)
    totals = np.bincount(players, shares)
    first = int(totals.argmax())
    if 1 - totals[first] >= LEAST_SHARE:
        return
    others = _without(first, odds)
    order = np.argsort(odds[:, first] - others.max(1))
    order = order[(players[order] == first) & (order != piece.melodies[0])]
    before = 1 - totals[first] + np.cumsum(shares[order]) - shares[order]
    handed = order[before < HANDED_SHARE]
    players[handed] = others[handed].argmax(1)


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
