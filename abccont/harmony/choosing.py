"""Choosing the chords of a passage, from how they fit its notes and how they follow each other."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby

import numpy as np

from abccont.harmony import features
from abccont.harmony.beats import OFF_BEAT, Beat, chords_at, passage_to_beats, share_beats, timed_notes
from abccont.harmony.chords import Chord, parse_chord
from abccont.harmony.decoding import Step, decode, log_chances, only
from abccont.harmony.features import CLASSES, MODEL_QUALITIES, TONES, Table
from abccont.harmony.manner import Manner
from abccont.harmony.networks import ChordModel
from abccont.score.passage import Passage

PROGRESSION_WEIGHT = 0.4
# Nats for a beat of melody that is foreign to a chord, and for a fourth tone, which would otherwise hide more.
FOREIGN_COST, SEVENTH_COST = 0.5, 0.1
# Nats for each note under the melody that is foreign to a chord, and for each of its tones that nobody plays.
CLASH_COST, UNPLAYED_COST = 5.0, 1.5
FULL_SCORE_NOTES = 2.0  # Under the melody, on average.
# Nats that a further version pays, on each beat, for the root that an earlier version has there.
SAME_ROOT_COST = 0.9
TRIES_A_VERSION = 4
ROOTS = np.arange(CLASSES) // len(MODEL_QUALITIES)


def choose_chords(
    model: ChordModel,
    passage: Passage,
    voice: int,
    given: Mapping[int, str],
    measures: Collection[int],
    manner: Manner,
    count: int = 1,
    weight: float = PROGRESSION_WEIGHT,
) -> list[dict[int, Chord]]:
    """Up to `count` different sets of chords to write on notes of `voice` in these measures, by time, best first.

    The `given` symbols lie in other measures, and hold until the first beat that may take a new one.
    """
    beats = passage_to_beats(passage)
    scores, places = _fit(model, passage, beats, manner)
    is_open = _open_beats(passage, voice, beats, measures, manner)
    shifts, fixed = features.home_shifts(passage, beats), chords_at(given, [beat.time for beat in beats])
    steps, bars = [], 0
    for at, beat in enumerate(beats):
        step = Step(places[at], shifts[at], scores[at], is_open[at])
        if is_open[at]:
            bars += not beat.place
            # With a rate to keep, the chords are a continuation's, which must start with one.
            is_first = bool(manner.symbols_a_bar) and bars == 1 and not beat.place
            later = [place for place in manner.places or () if beat.place < place < beat.of]
            done = bars - len(later) / len(manner.places or [0])
            due = manner.symbols_a_bar and manner.symbols_a_bar * done
            step = step._replace(restates=is_first or beat.place in manner.restated, symbols_due=due)
        elif fixed[at] and (not at or fixed[at] != fixed[at - 1] or beat.time in given):
            step = step._replace(scores=only(features.chord_to_class(fixed[at], shifts[at])), may_change=True)
        steps.append(step)
    restated = {beat.time for beat, step in zip(beats, steps, strict=True) if step.restates}
    versions: list[dict[int, Chord]] = []
    for _ in range(1 + TRIES_A_VERSION * (count - 1)):
        classes = np.array(decode(model, steps, manner.qualities, weight))
        chords = {
            beat.time: features.class_to_chord(int(classes[at]), passage[beat.measure].key)
            for at, beat in enumerate(beats)
            if is_open[at]
        }
        version = dict(_worth_writing(chords, given, restated))
        versions += [version] * (version not in versions)
        if len(versions) == count:
            break
        # The steps hold views of these rows.
        scores -= SAME_ROOT_COST * (classes[:, None] // len(MODEL_QUALITIES) == ROOTS)
    return versions


def _worth_writing(
    chords: Mapping[int, Chord], given: Mapping[int, str], restated: Collection[int]
) -> Iterator[tuple[int, Chord]]:
    """Those that differ from the chord in force, or that stand at one of the `restated` times."""
    held = None
    for time in sorted([*chords, *given]):
        chord = chords.get(time) or parse_chord(given[time])
        sound = chord and (chord.root_class, chord.quality, chord.bass)
        if time in chords and (sound != held or time in restated):
            yield time, chords[time]
        held = sound


def _fit(model: ChordModel, passage: Passage, beats: Sequence[Beat], manner: Manner) -> tuple[Table, Table]:
    """[beat, class] scores, and the beats' places. Only the rules see the notes under the melody."""
    voices = range(len(passage[0].voices))
    under = np.sum([features.sounding(passage, beats, voice, is_top=False) for voice in voices], 0).mean(1)
    places = features.place_features(passage, beats, under.sum(1).mean() >= FULL_SCORE_NOTES)
    melody = features.melody_features(passage, beats)
    scores = log_chances(_pool_like_bars(model.fit(melody, places), melody.notes, beats), manner.qualities)
    top, tones = melody.notes[:, :3].mean(1), TONES[:CLASSES].T
    clashes = (FOREIGN_COST * top + CLASH_COST * np.minimum(under, 1)) @ (1 - tones)
    fullness = np.minimum(under.sum(1, keepdims=True) / FULL_SCORE_NOTES, 1)
    unplayed = UNPLAYED_COST * fullness * ((under + top == 0) @ tones)
    return scores - clashes - unplayed - SEVENTH_COST * (tones.sum(0) - 3), places


def _pool_like_bars(chances: Table, notes: Table, beats: Sequence[Beat]) -> Table:
    """Halfway to the mean of all bars with the same notes, since a bar that returns tends to keep its chords."""
    alike: dict[bytes, list[list[int]]] = {}
    for _, group in groupby(range(len(beats)), lambda at: beats[at].measure):
        rows = [*group]
        alike.setdefault(notes[rows].tobytes(), []).append(rows)
    for bars in alike.values():
        own = chances[np.array(bars)]
        chances[np.array(bars)] = (own + own.mean(0)) / 2
    return chances


def _open_beats(
    passage: Passage, voice: int, beats: Sequence[Beat], measures: Collection[int], manner: Manner
) -> list[bool]:
    """Where a new symbol may stand: at the start of a note or rest, but in no pickup and no silent bar."""
    onsets = {time for time, _ in timed_notes(passage, voice)}
    takes_symbols = [
        index in measures
        and not (measure.start and measure.opens_section)
        and any(note.pitches for notes in measure.voices for note in notes)
        for index, measure in enumerate(passage)
    ]

    def is_allowed(beat: Beat) -> bool:
        if manner.most_a_bar:
            return beat.place in share_beats(beat.of, min(manner.most_a_bar, beat.of))
        return beat.place != OFF_BEAT and (manner.places is None or beat.place in manner.places)

    return [takes_symbols[beat.measure] and beat.time in onsets and is_allowed(beat) for beat in beats]
