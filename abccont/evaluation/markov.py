"""A variable-order Markov model of notes and chords, voice by voice.

Orders are blended by Witten-Bell smoothing. On top of the corpus's counts come those of the tune so far, so it
can bring back the opening's figures. It knows the time left in the bar, and writes only notes that fit.
"""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from abccont.score.passage import Passage
from abccont.score.pitch import Interval
from abccont.tokens.atoms import (
    ALPHABET,
    CHARACTER_TO_ATOM,
    Hold,
    atoms_to_passage,
    home_interval,
    measure_units,
    note_to_words,
    passage_to_atoms,
)
from abccont.tokens.examples import AS_WRITTEN

CORPUS_ORDER, TUNE_ORDER = 3, 4
# Witten-Bell trusts a context as if each distinct word after it had been one surprise. These need more.
CORPUS_CAUTION, TUNE_CAUTION = 3, 3
TRIES = 100

Counts = defaultdict[tuple[object, ...], Counter[str]]


class Moment(NamedTuple):
    voice: int
    left: int  # Units to the end of the measure.
    is_last: bool  # It lies in the last measure.


def _units(word: str) -> int:
    return CHARACTER_TO_ATOM[word[-1]][0]  # type: ignore[index]


def _steps(word: str, kind: type = tuple) -> set[int]:
    return {atom[0] for atom in map(CHARACTER_TO_ATOM.get, word[:-1]) if atom and isinstance(atom, kind)}


def _timed_words(passage: Passage, texts: Sequence[str]) -> Iterator[tuple[Moment, str]]:
    for index, (measure, text) in enumerate(zip(passage, texts, strict=True)):
        units, time = measure_units(measure), 0
        for word in text.split():
            yield Moment(time // units, units - time % units, index == len(passage) - 1), word
            time += _units(word)


class Walk:
    """One tune in progress."""

    def __init__(self, corpus: Counts, prompt: Passage, interval: Interval, adapts: bool = True) -> None:
        self.corpus, self.adapts = corpus, adapts
        self.own: Counts = defaultdict(Counter)
        self.lines: list[list[str]] = [[] for _ in prompt[0].voices]
        for moment, word in _timed_words(prompt, passage_to_atoms(prompt, interval)):
            self.add(moment, word)

    def corpus_contexts(self, moment: Moment) -> list[tuple[object, ...]]:
        line, part = self.lines[moment.voice], (moment.voice, len(self.lines))
        timed = [(part, moment, *line[-order:]) for order in range(1, CORPUS_ORDER + 1)]
        return [(), (part,), (part, *line[-1:], None), *timed]

    def _own_contexts(self, moment: Moment) -> list[tuple[object, ...]]:
        line = self.lines[moment.voice]
        return [(moment.voice, moment.left, *line[-order:]) for order in range(1, TUNE_ORDER + 1)]

    def add(self, moment: Moment, word: str) -> None:
        for context in self._own_contexts(moment) if self.adapts else ():
            self.own[context][word] += 1
        self.lines[moment.voice].append(word)

    def levels(self, moment: Moment) -> list[tuple[Counter[str], int, float]]:
        """From the shortest context up: the words seen, their total, and the share of belief that they get."""
        seen = [(self.corpus.get(context), CORPUS_CAUTION) for context in self.corpus_contexts(moment)]
        seen += [(self.own.get(context), TUNE_CAUTION) for context in self._own_contexts(moment)]
        return [
            (words, total := words.total(), total / (total + caution * len(words)))
            for words, caution in seen
            if words
        ]

    def probability(self, moment: Moment, word: str) -> float:
        chance = len(ALPHABET) ** -len(word)
        for words, total, share in self.levels(moment):
            chance += share * (words[word] / total - chance)
        return chance

    def draw(self, moment: Moment, chance: random.Random, may_hold: bool) -> str:
        levels = self.levels(moment)
        holdable = _steps(self.lines[moment.voice][-1]) if may_hold else set()
        for _ in range(TRIES if levels else 0):
            words = next((words for words, _, share in levels[::-1] if chance.random() < share), levels[0][0])
            (word,) = chance.choices(list(words), list(words.values()))
            after = moment.left - _units(word)
            keeps_triplets = not after % 3 or ((not moment.left % 3 or _units(word) % 3) and after >= 4)
            if after >= 0 and keeps_triplets and _steps(word, Hold) <= holdable:
                return word
        return note_to_words((), (), moment.left, AS_WRITTEN).split()[0]


class Markov:
    def __init__(self, pairs: Iterable[tuple[Passage, Passage]]) -> None:
        self.counts: Counts = defaultdict(Counter)
        for prompt, target in pairs:
            interval = home_interval(prompt)
            walk = Walk(self.counts, prompt[-2:], interval, adapts=False)
            for moment, word in _timed_words(target, passage_to_atoms(target, interval, prompt[-1])):
                for context in walk.corpus_contexts(moment):
                    self.counts[context][word] += 1
                walk.add(moment, word)

    def bits(self, prompt: Passage, target: Passage) -> float:
        interval = home_interval(prompt)
        walk, bits = Walk(self.counts, prompt, interval), 0.0
        for moment, word in _timed_words(target, passage_to_atoms(target, interval, prompt[-1])):
            bits -= math.log2(walk.probability(moment, word))
            walk.add(moment, word)
        return bits

    def write(self, prompt: Passage, plan: Passage, chance: random.Random) -> Passage:
        interval = home_interval(prompt)
        walk, words = Walk(self.counts, prompt, interval), []
        for index, measure in enumerate(plan):
            for voice in range(len(measure.voices)):
                left = units = measure_units(measure)
                while left:
                    moment = Moment(voice, left, index == len(plan) - 1)
                    words.append(walk.draw(moment, chance, may_hold=index > 0 or left < units))
                    walk.add(moment, words[-1])
                    left -= _units(words[-1])
        return atoms_to_passage("".join(words), plan, interval)
