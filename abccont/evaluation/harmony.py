"""How well chords are predicted, chosen and followed, on lead sheets that the networks have not seen.

Every written beat that has a written chord counts once. A slash chord's bass is ignored.
"""

from collections.abc import Callable, Iterator, Sequence
from math import exp
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from abccont.errors import OpeningError
from abccont.files import read_text
from abccont.generation.continuer import Continuer
from abccont.generation.opening import Opening, read_opening
from abccont.generation.options import Options
from abccont.generation.symbols import continue_symbols, write_given_chords
from abccont.harmony import features
from abccont.harmony.beats import (
    Beat,
    chord_tone_share,
    chords_at,
    passage_to_beats,
    read_symbols,
    share_beats,
    write_symbols,
)
from abccont.harmony.choosing import PROGRESSION_WEIGHT, choose_chords
from abccont.harmony.chords import Chord, progression_to_text
from abccont.harmony.features import CLASSES, NEAREST_QUALITY, NO_CLASS, TONES, TRIADS
from abccont.harmony.manner import Manner
from abccont.harmony.networks import ChordModel, open_chord_model
from abccont.harmony.sheets import tune_to_sheet
from abccont.notation.reader import Reading, read_book
from abccont.score.passage import Passage, count_bars, first_bars, tune_to_passage
from abccont.tokens.examples import WINDOW_BARS

Chords = Sequence[Chord | None]
# The chords of C major and A minor, in the order that settles a tie: the primary ones first.
MAJOR_TRIADS = (Chord(0), Chord(1), Chord(-1), Chord(3, "m"), Chord(2, "m"), Chord(4, "m"))
MINOR_TRIADS = (Chord(3, "m"), Chord(1), Chord(4), Chord(2, "m"), Chord(0), Chord(4, "m"), Chord(-1))
SMOOTHINGS = (0.1, 0.3, 1, 3, 10, 30)


class Sheet(NamedTuple):
    reading: Reading
    passage: Passage
    voice: int
    beats: list[Beat]
    chords: Chords

    @property
    def classes(self) -> NDArray[np.int64]:
        shifts = features.home_shifts(self.passage, self.beats)
        return np.array([*map(features.chord_to_class, self.chords, shifts)])


def read_sheets(paths: Sequence[Path]) -> list[Sheet]:
    sheets = []
    for reading in (each for path in paths for each in read_book(read_text(path), str(path))):
        if isinstance(reading, Reading):
            passage, voice = tune_to_sheet(reading.tune)
            beats = passage_to_beats(passage)
            chords = chords_at(read_symbols(passage, voice), [beat.time for beat in beats])
            sheets += [Sheet(reading, passage, voice, beats, chords)] * any(chords)
    return sheets


def harmonizer(model: ChordModel, weight: float = PROGRESSION_WEIGHT) -> Callable[[Sheet], Chords]:
    def choose(sheet: Sheet) -> Chords:
        bare = write_symbols(sheet.passage, {}, sheet.voice)
        (chosen,) = choose_chords(model, bare, sheet.voice, {}, range(len(bare)), Manner(), weight=weight)
        symbols = {time: chord.symbol for time, chord in chosen.items()}
        return chords_at(symbols, [beat.time for beat in sheet.beats])

    return choose


def always_the_tonic(sheet: Sheet) -> Chords:
    keys = (sheet.passage[beat.measure].key for beat in sheet.beats)
    return [Chord(key.tonic.fifths, "m" * features.is_minor(key)) for key in keys]


def best_fitting_triad(per_bar: int) -> Callable[[Sheet], Chords]:
    """For each share of a bar, the key's triad that covers most of the melody. Notes on beats count twice."""

    def choose(sheet: Sheet) -> Chords:
        heard = features.sounding(sheet.passage, sheet.beats, 0, is_top=True)
        starts = [
            at
            for at, beat in enumerate(sheet.beats)
            if not at or beat.place in share_beats(beat.of, min(per_bar, beat.of))
        ]
        chords: list[Chord] = []
        for start, own in zip(starts, np.split(heard, starts[1:]), strict=True):
            key = sheet.passage[sheet.beats[start].measure].key
            triads = MINOR_TRIADS if features.is_minor(key) else MAJOR_TRIADS
            classes = [features.chord_to_class(triad, 0) for triad in triads]
            best = classes[(TONES[classes] @ own.sum((0, 1))).argmax()]
            chords += [features.class_to_chord(best, key)] * len(own)
        return chords

    return choose


def accuracy(sheets: Sequence[Sheet], choose: Callable[[Sheet], Chords]) -> dict[str, float]:
    """The shares of beats with the written root and quality, and with the written triad."""

    def triad(chord: Chord) -> str:
        return TRIADS[NEAREST_QUALITY.get(chord.quality, chord.quality)]

    matches = [
        (ours.quality == written.quality, triad(ours) == triad(written))
        if ours and ours.root_class == written.root_class
        else (False, False)
        for sheet in sheets
        for written, ours in zip(sheet.chords, choose(sheet), strict=True)
        if written
    ]
    return dict(zip(("same chord", "same triad"), np.mean(matches, 0).tolist(), strict=True))


def lstm_chances(model: ChordModel, sheet: Sheet) -> Iterator[NDArray[np.floating]]:
    """For each beat, the chance of each class given the written chords before it."""
    state, places = model.progression.start(), features.place_features(sheet.passage, sheet.beats)
    for previous, place in zip(np.r_[NO_CLASS, sheet.classes], places, strict=False):
        chances, state = model.next_chords(previous[None], place, state)
        yield chances[0]


class Bigram:
    """Counts of a chord after the one before, by mode and by the beat's place, backed off to fewer conditions."""

    def __init__(self, sheets: Sequence[Sheet]) -> None:
        self.counts: dict[tuple[int, ...], NDArray[np.float64]] = {}
        for sheet in sheets:
            for context, chord in zip(self._contexts(sheet), sheet.classes, strict=True):
                for length in range(len(context) + 1) if chord != NO_CLASS else ():
                    self.counts.setdefault(context[:length], np.zeros(CLASSES))[chord] += 1

    @staticmethod
    def _contexts(sheet: Sheet) -> Iterator[tuple[int, ...]]:
        for previous, beat in zip([NO_CLASS, *sheet.classes.tolist()], sheet.beats, strict=False):
            strength = 2 if not beat.place else beat.is_strong
            yield previous, strength, features.is_minor(sheet.passage[beat.measure].key)

    def chances(self, sheet: Sheet, smoothing: float) -> Iterator[NDArray[np.floating]]:
        for context in self._contexts(sheet):
            chances = np.full(CLASSES, 1 / CLASSES)
            for length in range(len(context) + 1):
                if (counts := self.counts.get(context[:length])) is not None:
                    chances = (counts + smoothing * chances) / (counts.sum() + smoothing)
            yield chances

    def best_smoothing(self, validation: Sequence[Sheet]) -> float:
        def cost(smoothing: float) -> float:
            return perplexities(validation, lambda sheet: self.chances(sheet, smoothing))["a beat"]

        return min(SMOOTHINGS, key=cost)


def perplexities(
    sheets: Sequence[Sheet], predict: Callable[[Sheet], Iterator[NDArray[np.floating]]]
) -> dict[str, float]:
    """Of each beat's chord, and of a new chord once it is known that there is a change."""
    beats, changes = [], []
    for sheet in sheets:
        classes = sheet.classes
        for previous, chord, chances in zip(np.r_[NO_CLASS, classes], classes, predict(sheet), strict=False):
            if chord != NO_CLASS:
                beats.append(chances[chord])
                if previous not in (chord, NO_CLASS):
                    changes.append(chances[chord] / np.delete(chances, previous).sum())
    return {"a beat": exp(-np.log(beats).mean()), "a change": exp(-np.log(changes).mean())}


def _second_phrases(sheets: Sequence[Sheet]) -> Iterator[tuple[Opening, Passage, str]]:
    """Each tune's first 8 bars, its next 8, and their chords, if it has them all."""
    for sheet in sheets:
        whole = tune_to_passage(sheet.reading.tune)
        real = first_bars(whole[len(first_bars(whole, WINDOW_BARS)) :], WINDOW_BARS)
        beats = passage_to_beats(real)
        bars: list[list[Chord | None]] = []
        for beat, chord in zip(beats, chords_at(read_symbols(real), [b.time for b in beats]), strict=True):
            bars += [[chord] * beat.of] * (not beat.place)
            if bars and beat.place > 0:
                bars[-1][beat.place :] = [chord] * (beat.of - beat.place)
        if count_bars(real) == len(bars) == WINDOW_BARS and all(map(all, bars)):
            try:
                opening = read_opening(sheet.reading, WINDOW_BARS)
            except OpeningError:
                continue
            yield opening, real, progression_to_text([[*filter(None, bar)] for bar in bars])


def generated(sheets: Sequence[Sheet]) -> Iterator[tuple[str, dict[str, float]]]:
    """Bars 9 to 16 as written and as generated: how they fit the written chords, and how many symbols they get."""
    phrases, continuer = [*_second_phrases(sheets)], Continuer()
    unled = continuer.compose([opening for opening, _, _ in phrases], Options())
    fits, rates = [], []
    for (opening, real, chords), free in zip(phrases, unled, strict=True):
        options = Options(chords=chords)
        (led,) = continuer.compose([opening], options)
        if isinstance(led, list) and isinstance(free, list):
            fits.append((real, led[0], write_given_chords(opening, free[0], options)))
            passages = opening.passage, real, continue_symbols(opening, free[0])
            rates.append([len(read_symbols(passage)) / WINDOW_BARS for passage in passages])
    if not fits:
        return
    shares = map(chord_tone_share, zip(*fits, strict=True))
    yield "Bars 9-16", {"tunes": len(fits)}
    yield "Chord tones", dict(zip(("written", "with --chords", "without"), shares, strict=True))
    yield (
        "Symbols a bar",
        dict(zip(("opening", "written", "generated"), np.mean(rates, 0).tolist(), strict=True)),
    )
    gaps = abs(np.array(rates)[:, 1:] - np.array(rates)[:, :1]).mean(0).tolist()
    yield "Difference from the opening's", dict(zip(("written", "generated"), gaps, strict=True))


def evaluate_harmony(run: Path, split: str, source: str) -> Iterator[tuple[str, dict[str, float]]]:
    """Named rows of figures for the held-out lead sheets of one source in a run."""
    model, sheets = open_chord_model(run), read_sheets([run / split / f"{source}.abc"])
    yield "Size", {"tunes": len(sheets), "beats": sum(sum(map(bool, sheet.chords)) for sheet in sheets)}
    choosers = {
        "harmonize": harmonizer(model),
        "The fit alone": harmonizer(model, weight=0),
        "Best-fitting triad, a bar": best_fitting_triad(1),
        "Best-fitting triad, half a bar": best_fitting_triad(2),
        "Always the tonic": always_the_tonic,
    }
    for name, choose in choosers.items():
        yield name, accuracy(sheets, choose)
    training, validation = (
        read_sheets(sorted((run / name).glob("*.abc"))) for name in ("train", "validation")
    )
    bigram = Bigram(training)
    smoothing = bigram.best_smoothing(validation)
    yield "LSTM perplexity", perplexities(sheets, lambda sheet: lstm_chances(model, sheet))
    yield "Bigram perplexity", perplexities(sheets, lambda sheet: bigram.chances(sheet, smoothing))
    yield from generated(sheets)
