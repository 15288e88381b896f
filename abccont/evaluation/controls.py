"""Measuring the originality check, `--redo` and the soft controls."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from statistics import mean, stdev

from abccont.corpus.dataset import open_dataset, row_to_example
from abccont.corpus.filters import note_distance
from abccont.errors import OpeningError
from abccont.files import read_text
from abccont.generation.continuer import Continuer
from abccont.generation.fitting_in import find_slots
from abccont.generation.opening import Opening
from abccont.generation.options import CONTRASTS, REGISTERS, Options, choose_search
from abccont.generation.originality import nearest_tune
from abccont.generation.redo import (
    OWN_WEIGHT,
    REDO_BEAMS,
    bars_to_span,
    find_phrase,
    likelihoods,
    sample_bars,
)
from abccont.model.runtime import Model
from abccont.model.tune_index import TuneIndex
from abccont.notation.reader import Reading, read_book
from abccont.progress import track
from abccont.score.passage import Passage, transpose_passage, tune_to_passage, voice_notes
from abccont.score.pitch import Interval, Pitch
from abccont.score.similarity import mean_pitch, overlap
from abccont.tokens.examples import example_to_passages

MINOR_THIRD = Interval(2, 3)
HIDDEN_BARS = ((3, 4), (11, 12))
LEAP_SEMITONES = 7


def flagged_shares(index: TuneIndex, dataset: Path, most: int) -> dict[str, tuple[float, int]]:
    """The share of real targets that count as reproductions, and how many were tried."""
    prepared, chance = open_dataset(dataset), random.Random(0)

    def pairs(split: str) -> list[tuple[Passage, Passage]]:
        rows = prepared.splits[split]
        picked = chance.sample(range(len(rows)), min(most, len(rows)))
        return [example_to_passages(row_to_example(rows[at]), prepared.vocabulary) for at in picked]

    def share(tried: Sequence[tuple[Passage, Passage]]) -> tuple[float, int]:
        nearest = (nearest_tune(index, target, prompt) for prompt, target in tried)
        return mean(bool(found and found.is_reproduction) for found in nearest), len(tried)

    training = pairs("train")
    return {
        "training": share(training),
        "training, transposed": share([(a, transpose_passage(b, MINOR_THIRD)) for a, b in training]),
        "training, one note changed": share([(a, _change_a_note(b, chance)) for a, b in training]),
        "validation": share(pairs("validation")),
    }


def _change_a_note(passage: Passage, chance: random.Random) -> Passage:
    places = [
        (bar, at) for bar, m in enumerate(passage) for at, note in enumerate(m.voices[0]) if note.pitches
    ]
    if not places:
        return passage
    bar, at = chance.choice(places)
    notes, *others = passage[bar].voices
    moved = notes[at]._replace(pitches=(Pitch(max(notes[at].pitches).step + 1, 0),), ties=())
    changed = passage[bar]._replace(voices=((*notes[:at], moved, *notes[at + 1 :]), *others))
    return (*passage[:bar], changed, *passage[bar + 1 :])


def redo_effects(model: Model, dataset: Path, most: int) -> dict[str, dict[str, tuple[float, float, int]]]:
    """For each way to choose among the same candidates, each measure's mean, standard error and count."""
    books = sorted((dataset / "validation").glob("*.abc"))
    tunes = [tune for book in books for tune in read_book(read_text(book), book.name)]
    random.Random(0).shuffle(tunes)
    trials = (
        trial
        for tune in tunes
        if isinstance(tune, Reading)
        for bars in HIDDEN_BARS
        for trial in _trial(model, tune, bars)
    )
    values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for choices, hidden, following in track(islice(trials, most), "Redoing", most):
        for way, bars in {**choices, "the hidden bars": hidden}.items():
            leap = abs(_top_line(bars)[-1] - following)
            values[way]["overlap with the hidden bars"].append(overlap(bars, hidden))
            values[way]["same last note"].append(_top_line(bars)[-1] == _top_line(hidden)[-1])
            values[way]["leap past a fifth into the next bar"].append(leap > LEAP_SEMITONES)
    values["gain from the right side"] = {
        name: [both - left for both, left in zip(own, values["left only, likeliest"][name], strict=True)]
        for name, own in values["both sides"].items()
    }
    return {
        way: {
            name: (mean(all_), stdev(all_) / len(all_) ** 0.5, len(all_)) for name, all_ in measures.items()
        }
        for way, measures in values.items()
    }


def _top_line(passage: Passage) -> list[int]:
    return [max(pitch.midi for pitch in note.pitches) for note in voice_notes(passage, 0) if note.pitches]


def _trial(
    model: Model, reading: Reading, bars: Sequence[int]
) -> Iterator[tuple[dict[str, Passage], Passage, int]]:
    """Each way's choice, the hidden bars and the pitch after them. Nothing if the tune does not have those."""
    tune = tune_to_passage(reading.tune)
    try:
        span = bars_to_span(reading, tune, bars)
        slots = [find_slots(reading, voice, tune, span) for voice in range(len(tune[0].voices))]
    except OpeningError:
        return
    phrase, hidden = find_phrase(tune, span), tune[span.start : span.stop]
    following = _top_line(tune[span.stop : span.stop + 1])
    if phrase.span != span or not following or not _top_line(hidden):
        return
    search = choose_search(Options(beams=REDO_BEAMS), model.folder)
    if found := [bars for bars in sample_bars(model, phrase, slots, Options(), search) if _top_line(bars)]:
        scores = dict(zip(found, likelihoods(model, phrase, found), strict=True))
        choices = {
            "left only, first sample": found[0],
            "left only, likeliest": max(found, key=lambda bars: scores[bars][0]),
            "both sides": max(found, key=lambda bars: OWN_WEIGHT * scores[bars][0] + scores[bars][1]),
        }
        yield choices, hidden, following[0]


def soft_control_effects(
    continuer: Continuer, openings: Sequence[Opening]
) -> Iterator[tuple[str, float, float]]:
    """For no wish and for each one, the results' mean distance from the opening and rise in semitones."""
    requests = {"default": Options()}
    requests |= {f"contrast {level}": Options(contrast=level) for level in CONTRASTS}
    requests |= {f"register {level}": Options(register=level) for level in REGISTERS}
    for name, options in requests.items():
        results = zip(openings, continuer.compose(openings, options), strict=True)
        pairs = [(opening.passage, result[0]) for opening, result in results if isinstance(result, list)]
        rise = mean(mean_pitch(new) - mean_pitch(old) for old, new in pairs)
        yield name, mean(note_distance(old, new) for old, new in pairs), rise
