"""Making new bars follow chords: a lean on the search's odds, and an order for what it finds.

Symbols are timed from the start of the target, and name written pitches.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from abccont.generation.constraints import CACHED_VOCABULARIES
from abccont.harmony.beats import OFF_BEAT, chords_at, passage_to_beats, strong_beat_fits, timed_notes
from abccont.harmony.chords import QUALITIES, Chord
from abccont.model.runtime import Floats
from abccont.score.passage import Passage, measure_edges, transpose_passage
from abccont.score.pitch import LETTER_SEMITONES, Interval, Pitch
from abccont.tokens.atoms import UNIT_TICKS, UNITS_PER_WHOLE, Hold, measure_units
from abccont.tokens.timeline import Ints
from abccont.tokens.vocabulary import Vocabulary

# Nats against a note that is no tone of its chord: for each strong and each weak beat on which it sounds, and
# for each beat of its length.
STRONG_COST, WEAK_COST, LENGTH_COST = 2.0, 0.7, 1.0
MAX_COST = 5.0
LOWER_VOICE_SCALE = 2.0  # They spell the harmony out.
# Against a note that contradicts the chord, as G does under E7, and for the G sharp that the model does not expect.
FALSE_RELATION_COST, ALTERED_TONE_BONUS = 6.0, 1.5
# Against a note that lasts into the next chord, whose symbol needs a note to stand on.
OVERRUN_COST = 30.0
GOOD_FIT = 0.8  # A share of strong beats.
# On the line of fifths, the tone that lies so many semitones above C in a chord on C.
TONE_FIFTHS = {0: 0, 2: 2, 3: -3, 4: 4, 5: -1, 6: -6, 7: 1, 8: 8, 9: 3, 10: -2, 11: 5}
NATURALS = range(-1, 6)


class Moments(NamedTuple):
    """Tables over serial time."""

    chord: Ints  # An index into the search's chords.
    room: Ints  # Units until the next symbol.
    cost_before: Floats  # The running sum of what a foreign note costs.


class Guide:
    """The chords of one search. It is called as the request's `lean`."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        plan: Passage,
        symbols: Mapping[int, str],
        written: Interval,
        home: Interval,
        voice: int = 0,
    ) -> None:
        """`written` and `home` lead from the plan's pitches to those of the symbols and of the model.

        The symbols will stand on `voice`.
        """
        self.symbols, self.written, self.voice = symbols, written, voice
        onsets = sorted(symbols)
        chords = [None, *chords_at(symbols, onsets)]
        tables = [_token_tables(vocabulary, chord, home.fifths - written.fifths) for chord in chords]
        self.foreign, self.odds = np.array(tables).swapaxes(0, 1)  # [chord, token]
        self.moments = _moments(plan, onsets)
        self.units = vocabulary.units
        # A token that leaves its chord's length to the next is taken for a quaver.
        self.lengths = np.where(self.units > 0, self.units, UNITS_PER_WHOLE // 8)
        self.sounds = _token_classes(vocabulary).any(1)

    def __call__(self, times: Ints) -> Floats:
        chord, room, cost_before = self.moments
        now = np.minimum(times, len(chord) - 1)
        ends = np.minimum(now[:, None] + self.lengths, len(chord))
        costs = np.minimum(cost_before[ends] - cost_before[now, None], MAX_COST) * (chord[now, None] > 0)
        # What foreign notes lose goes to the chord's tones, so that rests and short notes gain nothing by it.
        refund = -np.log(0.5 + 0.5 * np.exp(-costs)) * self.sounds
        overruns = self.units > room[now, None]
        odds = self.odds[chord[now]] + refund - costs * self.foreign[chord[now]] - OVERRUN_COST * overruns
        return odds.astype(np.float32)

    def order(self, found: Sequence[Passage], kept: Passage = ()) -> list[int]:
        """The indices of those that fit well, as they were, and then of the rest by their fit.

        Any that has no note for a symbol to stand on, as a triplet can cause, comes last. `kept` are the measures
        of the target that lie before them.
        """

        def merit(index: int) -> tuple[bool, float]:
            passage = transpose_passage(kept + found[index], self.written)
            fits = strong_beat_fits(passage, self.symbols)
            has_notes = self.symbols.keys() <= dict(timed_notes(passage, self.voice)).keys()
            return has_notes, min(sum(fits) / len(fits) if fits else 1, GOOD_FIT)

        return sorted(range(len(found)), key=merit, reverse=True)


def _moments(plan: Passage, onsets: Sequence[int]) -> Moments:
    edges, voices = measure_edges(plan), len(plan[0].voices)
    cells = [edge + UNIT_TICKS * np.arange(measure_units(m)) for edge, m in zip(edges, plan, strict=False)]
    ticks = np.concatenate([cell for cell in cells for _ in range(voices)])
    is_lower = np.concatenate([np.full(len(cell), voice > 0) for cell in cells for voice in range(voices)])
    beats = passage_to_beats(plan)
    times = np.array([beat.time for beat in beats])
    accents = np.array([STRONG_COST if b.is_strong else WEAK_COST * (b.place != OFF_BEAT) for b in beats])
    a_unit = np.array([LENGTH_COST * UNIT_TICKS * b.of / plan[b.measure].meter.ticks for b in beats])
    beat = np.searchsorted(times, ticks, "right") - 1
    costs = (a_unit[beat] + accents[beat] * (times[beat] == ticks)) * np.where(is_lower, LOWER_VOICE_SCALE, 1)
    chord = np.searchsorted(onsets, ticks, "right")
    room = -((ticks - np.array([*onsets, edges[-1] + UNIT_TICKS])[chord]) // UNIT_TICKS)
    return Moments(chord, room, np.r_[0, costs.cumsum()].astype(np.float32))


@lru_cache(CACHED_VOCABULARIES)
def _token_classes(vocabulary: Vocabulary) -> Floats:
    """[token, pitch class]: how many of its notes have it. A held note is taken to be in the key."""
    counts = np.zeros((len(vocabulary), 12), np.float32)
    for token, atoms in enumerate(vocabulary.atoms):
        for atom in atoms:
            if type(atom) is Pitch:
                counts[token, atom.midi % 12] += 1
            elif type(atom) is Hold:
                counts[token, LETTER_SEMITONES[atom.step % 7]] += 1
    return counts


def _token_tables(vocabulary: Vocabulary, chord: Chord | None, fifths: int) -> tuple[Floats, Floats]:
    """For each token, how many of its notes are foreign to a chord moved by `fifths`, and its other log odds."""
    foreign, odds = np.zeros((2, 12), np.float32)
    if chord:
        tones = {(pitch_class + 7 * fifths) % 12 for pitch_class in chord.pitch_classes}
        foreign[:] = [pitch_class not in tones for pitch_class in range(12)]
        for tone in (chord.root + fifths + TONE_FIFTHS[step] for step in QUALITIES[chord.quality]):
            if tone not in NATURALS:
                odds[7 * ((tone + 1) % 7 - 1) % 12] = -FALSE_RELATION_COST
        for pitch_class in tones:
            odds[pitch_class] = ALTERED_TONE_BONUS * (pitch_class not in LETTER_SEMITONES)
    counts = _token_classes(vocabulary)
    return counts @ foreign, counts @ odds
