"""The masks that keep a continuation valid. Every token that they allow leaves a way to finish.

- A length fits what is left of the bar, and leaves something that lengths can fill.
- Once a triplet has begun, only triplet lengths may follow until it is complete.
- A chord runs downwards, within the voice's range and chord size.
- A hold names a pitch of the voice's previous note, so no tie can be broken. The opening's last ties are held.
- The last bar starts with a note in every voice, and the first voice ends as asked.

Sets of staff steps are bits of 64-bit integers.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from abccont.generation.rules import Rules
from abccont.score.pitch import Pitch
from abccont.tokens.atoms import LENGTHS, STEPS, UNITS_PER_WHOLE, Hold
from abccont.tokens.context import Context
from abccont.tokens.timeline import Ints
from abccont.tokens.vocabulary import PAD, Vocabulary

Mask = NDArray[np.bool_]

SHORTEST_UNITS = 3  # A 64th. A length that is no multiple of it belongs to a triplet.
SHORTEST_FINAL_UNITS = UNITS_PER_WHOLE // 8  # So that a bound ending is not met by a last-moment flick.
FILLABLE_UNITS = 48  # Any time this long can be filled.
WORD_START = STEPS  # As a ceiling: no pitch has been written yet.
CACHED_VOCABULARIES = 4  # The API opens a named model anew on every call, so caches must let the old ones go.


def _bits(steps: Iterable[int]) -> int:
    return sum(1 << step for step in steps)


def _fitting_lengths(longest: int) -> Mask:
    """[time left, length]. Length 0 is a token that stops inside a word."""
    fits = np.zeros((longest + 1, longest + 1), bool)
    for left in range(1, longest + 1):
        for length in LENGTHS:
            if SHORTEST_UNITS <= length <= left and (length % SHORTEST_UNITS or not left % SHORTEST_UNITS):
                fits[left, length] = length == left or fits[left - length, 0]
        fits[left, 0] = fits[left].any()
    return fits


class TokenFacts:
    """What each token of a vocabulary holds, as arrays over the tokens."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        struck = [[atom for atom in atoms if type(atom) is Pitch] for atoms in vocabulary.atoms]
        steps = [[atom.step for atom in atoms if type(atom) in (Pitch, Hold)] for atoms in vocabulary.atoms]  # type: ignore[union-attr]
        self.units = vocabulary.units
        self.is_pad = np.arange(len(vocabulary)) == PAD
        self.is_rest = np.array([None in atoms for atoms in vocabulary.atoms])
        self.size = np.array([*map(len, steps)], np.int8)
        self.top = np.array([max(chord, default=0) for chord in steps])
        self.bottom = np.array([min(chord, default=0) for chord in steps])
        self.chord = np.array([*map(_bits, steps)])
        self.held = self.chord & ~np.array([_bits(pitch.step for pitch in chord) for chord in struck])
        self.struck_size = np.array([*map(len, struck)])
        # The steps that can no longer be added to the word after this token.
        self.passed = np.where(self.units > 0, -1, -1 << self.bottom)
        self.top_class = np.array(
            [atoms[0].midi % 12 if atoms and type(atoms[0]) is Pitch else -1 for atoms in vocabulary.atoms]
        )
        self.lowest, self.highest = self._extremes([[pitch.midi for pitch in chord] for chord in struck])
        self.flattest, self.sharpest = self._extremes([[pitch.fifths for pitch in chord] for chord in struck])

        longest = max(LENGTHS) + FILLABLE_UNITS
        self.fits = _fitting_lengths(longest)[:, self.units]  # [time left, token]
        self.fits[:, PAD] = False
        ceilings = np.arange(WORD_START + 1)[:, None]
        unpitched = (ceilings == WORD_START) == self.is_rest
        self.follows = np.where(self.size > 0, self.top < ceilings, unpitched)  # [ceiling, token]

    @staticmethod
    def _extremes(values: Sequence[Sequence[int]]) -> tuple[Ints, Ints]:
        return np.array([min(v, default=999) for v in values]), np.array(
            [max(v, default=-999) for v in values]
        )


token_facts = lru_cache(CACHED_VOCABULARIES)(TokenFacts)


class Constraints:
    """The state of each row of a search, which follows the rows of its `Context`."""

    def __init__(self, vocabulary: Vocabulary, rules: Sequence[Rules], context: Context) -> None:
        self.facts = facts = token_facts(vocabulary)
        self.context = context
        voices = max(len(tune.voices) for tune in rules)
        self.playable = np.zeros((len(rules), voices, len(vocabulary)), bool)
        self.chord_sizes, self.holdable = np.zeros((2, len(rules), voices), np.int64)
        self.final = np.ones((len(rules), len(vocabulary)), bool)
        for tune, (voice_rules, (flattest, sharpest), final_classes) in enumerate(rules):
            writable = (facts.flattest >= flattest) & (facts.sharpest <= sharpest)
            for voice, rule in enumerate(voice_rules):
                self.playable[tune, voice] = (
                    writable & (facts.lowest >= rule.lowest) & (facts.highest <= rule.highest)
                )
                self.chord_sizes[tune, voice], self.holdable[tune, voice] = (
                    rule.chord_size,
                    _bits(rule.tied_steps),
                )
            if final_classes is not None:
                self.final[tune] = np.isin(facts.top_class, list(final_classes))
        self.binds_ending = np.array([tune.final_classes is not None for tune in rules])
        # The rest has an entry for each row.
        self.tunes = np.arange(len(rules))
        self.owed = self.holdable.copy()
        self.ceiling = np.full(len(rules), WORD_START)
        self.chord = np.zeros(len(rules), np.int64)
        self.may_end = np.zeros(len(rules), bool)  # The last note sounded is one to end on.

    def select(self, rows: Ints) -> None:
        for name in ("tunes", "holdable", "owed", "ceiling", "chord", "may_end"):
            setattr(self, name, getattr(self, name)[rows])

    def mask(self) -> Mask:
        """[row, token]: what may come next. A row that has finished may only pad."""
        facts, timeline, moments = self.facts, self.context.timeline, self.context.moments
        rows, voices, left = np.arange(len(moments)), timeline.voice[moments], timeline.units_left[moments]
        # Times beyond the table differ only in whether a triplet is open.
        excess = np.maximum(left - len(facts.fits) + SHORTEST_UNITS, 0)
        mask = facts.fits[left - excess + excess % SHORTEST_UNITS] & facts.follows[self.ceiling]
        mask &= self.playable[self.tunes, voices]
        mask &= (facts.held & ~self.holdable[rows, voices, None]) == 0
        owed = self.owed[rows, voices]
        room = self.chord_sizes[self.tunes, voices] - np.bitwise_count(self.chord | owed)
        if owed.any():
            mask &= (owed[:, None] & facts.passed & ~facts.held) == 0
            mask &= np.where(owed[:, None], facts.struck_size, facts.size) <= room[:, None]
        else:
            mask &= facts.size <= room[:, None].astype(np.int8)
        if (opens_last_bar := timeline.opens_last_bar[moments]).any():
            mask[opens_last_bar] &= ~facts.is_rest
        ending = np.flatnonzero(
            self.binds_ending[self.tunes] & timeline.in_last_measure[moments] & (voices == 0)
        )
        if len(ending):
            mask[ending] &= self._ending_mask(ending, left[ending, None])
        mask[left == 0] = facts.is_pad
        return mask

    def _ending_mask(self, rows: Ints, left: Ints) -> Mask:
        """A word that cannot be the last note must leave room for one."""
        facts = self.facts
        least = np.where(facts.units > 0, facts.units, np.where(left % SHORTEST_UNITS, 8, SHORTEST_UNITS))
        return self._may_end_after(rows, np.arange(len(facts.units))) | (left - least >= SHORTEST_FINAL_UNITS)

    def _may_end_after(self, rows: Ints, tokens: Ints) -> Mask:
        facts = self.facts
        keeps_top = facts.is_rest[tokens] | (self.holdable[rows, :1] >> facts.top[tokens] == 1)
        at_start = np.where(
            facts.top_class[tokens] >= 0,
            self.final[self.tunes[rows, None], tokens],
            self.may_end[rows, None] & keeps_top,
        )
        return np.where(self.ceiling[rows, None] == WORD_START, at_start, self.may_end[rows, None])

    def advance(self, tokens: Ints) -> None:
        """Take one token on each row. Call it before the context takes them."""
        facts, rows = self.facts, np.arange(len(tokens))
        voices = self.context.timeline.voice[self.context.moments]
        if self.binds_ending.any():
            self.may_end = np.where(
                voices == 0, self._may_end_after(rows, tokens[:, None])[:, 0], self.may_end
            )
        ends_word = facts.units[tokens] > 0
        chord = self.chord | facts.chord[tokens]
        self.owed[rows, voices] &= ~facts.held[tokens]
        self.holdable[rows[ends_word], voices[ends_word]] = chord[ends_word]
        self.chord = np.where(ends_word, 0, chord)
        self.ceiling = np.where(ends_word, WORD_START, facts.bottom[tokens])
