"""Lines of words for given notes, from GPT-2.

A beam search writes one line of every stanza at a time, so a song costs about as many steps as a stanza has
words. Each step adds a whole word from a closed vocabulary, whose syllables, stresses and rhyme are known.
"""

from collections.abc import Sequence
from copy import deepcopy
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging

from abccont.errors import LimitError, ModelError, Place
from abccont.progress import track
from abccont.songwriting.syllables import LEADING_WORDS, bare, line_to_syllables, rhyme, word_to_syllables

Scores = NDArray[np.floating]

BEAMS = 4
MAX_WORD_SYLLABLES = 4
MIN_VOCABULARY = 20
# All in nats, beside the model's own log probabilities.
NOISE = 0.6
PER_WORD = 3.2  # Without it, a line of a few long words would always win.
STRESS_WEIGHT = 1.7
REPEATED_WORD, REPEATED_PAIR = 3.0, 5.0
BORROWED_PAIR, BORROWED_TRIPLE = 4.0, 1000.0  # From the prompt or from another stanza.
RHYMES = (2.5, 6.0)  # With the line two above: for a third line, and for a fourth.
HAS_RHYMES = 1.0
SYLLABLE_SHORT = 2.5
LINE_END_WEIGHT = 1.5


class Stanza(NamedTuple):
    """Words to be written."""

    prompt: str
    lines: Sequence[Sequence[float]]  # The strength of the beat of each note.
    chance: np.random.Generator
    first_words: str = ""


class Line(NamedTuple):
    score: float
    stanza: int
    words: tuple[str, ...]
    syllables: int
    closing: float = 0.0  # What its last word adds to the score, if the line ends there.


class Vocabulary:
    """Arrays over the words that are one token each."""

    def __init__(self, tokenizer: Any, counts: dict[str, list[int]]) -> None:
        words = ["I" if word == "i" else word for word in counts]
        inner, first = (
            tokenizer([*forms], add_special_tokens=False).input_ids
            for forms in ((f" {word}" for word in words), map(str.capitalize, words))
        )
        kept = [
            at
            for at, word in enumerate(words)
            if len(inner[at]) == 1 and len(word_to_syllables(word)) <= MAX_WORD_SYLLABLES
        ]
        self.words = [words[at] for at in kept]
        self.index = {word.lower(): at for at, word in enumerate(self.words)}
        self.inner_tokens = np.array([inner[at][0] for at in kept])
        self.first_tokens = np.array([first[at][0] for at in kept])
        self.may_start = np.array([len(first[at]) == 1 for at in kept])
        self.sizes = np.array([len(word_to_syllables(word)) for word in self.words])
        self.stresses = np.zeros((len(kept), MAX_WORD_SYLLABLES))
        for row, word in zip(self.stresses, self.words, strict=True):
            row[: len(word_to_syllables(word))] = [syllable.stress for syllable in word_to_syllables(word)]
        self.rhymes = np.array([*map(rhyme, self.words)])
        uses, closes = np.array([counts[word.lower()] for word in self.words]).reshape(-1, 2).T
        self.closing = np.log((closes + 0.2) / (uses + 1))
        self.closing[[word.lower() in LEADING_WORDS for word in self.words]] = -30
        _, families, sizes = np.unique(self.rhymes, return_inverse=True, return_counts=True)
        self.has_rhymes = sizes[families] >= 8


class Lyricist:
    def __init__(self, name: str, counts: dict[str, list[int]]) -> None:
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        # The Hub client, safetensors and the tokenizer each raise their own kinds of error.
        try:
            self.tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            self.model = AutoModelForCausalLM.from_pretrained(
                name, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
            ).eval()
        except Exception as error:
            remedy = "check the name and the network, or pass --no-lyrics or --lyrics FILE"
            why = str(error).strip().partition("\n")[0][:200]
            raise ModelError(f"cannot be loaded ({why}); {remedy}", Place(name)) from error
        self.vocabulary = Vocabulary(self.tokenizer, counts)
        if (self.vocabulary.may_start & (self.vocabulary.sizes == 1)).sum() < MIN_VOCABULARY:
            raise ModelError("knows too few English words; name a model like GPT-2", Place(name))
        self.line_ends = [self._encode(sign)[-1] for sign in ("\n", "\n\n", ",", ".", "?", "!")]

    def _encode(self, text: str) -> list[int]:
        return self.tokenizer(text, add_special_tokens=False).input_ids

    @torch.inference_mode()
    def write(self, stanzas: Sequence[Stanza]) -> list[list[str]]:
        """The lines of each stanza. Each has a syllable for each note, or one fewer."""
        line_count = max(len(stanza.lines) for stanza in stanzas)
        longest = max(len(self._encode(s.prompt + s.first_words)) + sum(map(len, s.lines)) for s in stanzas)
        if longest + line_count > self.model.config.max_position_embeddings:
            raise LimitError("the language model cannot hold words for so many notes; shorten the part")
        written: list[list[tuple[str, ...]]] = [[] for _ in stanzas]
        unread = [stanza.prompt + _capitalised(stanza.first_words) for stanza in stanzas]
        cache, mask = None, torch.zeros((len(stanzas), 0), dtype=torch.long)
        for number in track(range(line_count), "Writing words"):
            odds, cache, mask = self._read([*map(self._encode, unread)], cache, mask)
            given = [tuple(stanza.first_words.split()) if not number else () for stanza in stanzas]
            beams = [
                Line(0.0, at, words, len(line_to_syllables(" ".join(words))))
                for at, words in enumerate(given)
            ]
            unread = ["\n" for _ in stanzas]  # For those that are finished.
            for at, words in self._search(stanzas, written, beams, odds, deepcopy(cache), mask).items():
                written[at].append(words)
                new = " ".join(words[len(given[at]) :])
                unread[at] = (f" {new}".rstrip() if given[at] else _capitalised(new)) + "\n"
        return [[_capitalised(" ".join(words)) for words in lines] for lines in written]

    def _read(
        self, rows: list[list[int]], cache: Any, mask: torch.Tensor
    ) -> tuple[Scores, Any, torch.Tensor]:
        """[row, token] log probabilities after some more tokens on each row."""
        width = max(map(len, rows))
        tokens = torch.tensor([[0] * (width - len(row)) + row for row in rows])
        mask = torch.cat([mask, torch.tensor([[0] * (width - len(row)) + [1] * len(row) for row in rows])], 1)
        positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -width:]
        output = self.model(
            tokens, cache=cache, attention_mask=mask, position_ids=positions, use_cache=True, logits_to_keep=1
        )
        return output.logits[:, -1].log_softmax(1).numpy(), output.cache, mask

    def _search(
        self,
        stanzas: Sequence[Stanza],
        written: list[list[tuple[str, ...]]],
        beams: list[Line],
        odds: Scores,
        cache: Any,
        mask: torch.Tensor,
    ) -> dict[int, tuple[str, ...]]:
        """The next line of each stanza that needs one. Beams, `odds` and the cache have the same rows."""
        finished: dict[int, tuple[float, tuple[str, ...]]] = {}
        while True:
            chosen: list[tuple[int, int, Line]] = []
            for at, stanza in enumerate(stanzas):
                rows = [row for row, beam in enumerate(beams) if beam.stanza == at]
                if not rows or len(written[at]) == len(stanza.lines):
                    continue
                notes = len(stanza.lines[len(written[at])])
                for row in rows:
                    score, _, words, syllables, closing = beams[row]
                    if words and syllables >= notes - 1:
                        score += closing + LINE_END_WEIGHT * np.logaddexp.reduce(odds[row, self.line_ends])
                        score -= SYLLABLE_SHORT * (notes - syllables)
                        finished[at] = max(finished.get(at, (score, words)), (score, words))
                rows = [row for row in rows if beams[row].syllables < notes]
                if rows:
                    chosen += self._extend(stanza, written, at, {row: beams[row] for row in rows}, odds)
            if not chosen:
                return {at: words for at, (_, words) in finished.items()}
            parents = torch.tensor([row for row, _, _ in chosen])
            cache.reorder_cache(parents)
            odds, cache, mask = self._read([[token] for _, token, _ in chosen], cache, mask[parents])
            beams = [line for _, _, line in chosen]

    def _extend(
        self,
        stanza: Stanza,
        written: list[list[tuple[str, ...]]],
        at: int,
        beams: dict[int, Line],
        odds: Scores,
    ) -> list[tuple[int, int, Line]]:
        """The parent's row, the token and the longer line, for the best next words of one stanza."""
        vocabulary, above = self.vocabulary, written[at]
        strengths = stanza.lines[len(above)]
        padded = np.r_[strengths, np.zeros(MAX_WORD_SYLLABLES)]
        closing = vocabulary.closing + self._rhyming(above)
        elsewhere = [
            [*map(bare, line)]
            for line in (*map(str.split, stanza.prompt.splitlines()), *chain.from_iterable(written))
        ]
        children = []
        for row, beam in beams.items():
            tokens = vocabulary.inner_tokens if beam.words else vocabulary.first_tokens
            left = len(strengths) - beam.syllables - vocabulary.sizes
            fit = vocabulary.stresses @ padded[beam.syllables : beam.syllables + MAX_WORD_SYLLABLES]
            scores = beam.score + odds[row, tokens] + PER_WORD + STRESS_WEIGHT * fit
            scores += NOISE * stanza.chance.gumbel(size=len(scores)) - self._repetition(beam.words, above)
            scores -= self._borrowing(beam.words, elsewhere)
            scores[(left < 0) | ~(vocabulary.may_start | bool(beam.words))] = -np.inf
            merits = scores + np.where(
                left == 0, closing, np.where(left == 1, (closing - SYLLABLE_SHORT).clip(0), 0)
            )
            for word in np.argsort(-merits)[:BEAMS]:
                words = (*beam.words, vocabulary.words[word])
                line = Line(scores[word], at, words, beam.syllables + vocabulary.sizes[word], closing[word])
                children.append((merits[word], row, int(tokens[word]), line))
        return [child[1:] for child in sorted(children, reverse=True)[:BEAMS]]

    def _rhyming(self, above: Sequence[tuple[str, ...]]) -> Scores:
        """What each word earns at the end of the next line."""
        vocabulary = self.vocabulary
        if len(above) % 4 < 2:
            earned = HAS_RHYMES * vocabulary.has_rhymes
        else:
            earned = RHYMES[len(above) % 2] * (vocabulary.rhymes == rhyme(above[-2][-1]))
        earned[
            [vocabulary.index[last] for line in above if (last := bare(line[-1])) in vocabulary.index]
        ] = -5
        return earned

    def _repetition(self, words: tuple[str, ...], above: Sequence[tuple[str, ...]]) -> Scores:
        """What each word costs next, for having been said in this stanza. Left alone, GPT-2 repeats its lines."""
        vocabulary = self.vocabulary
        costs = np.zeros(len(vocabulary.words))
        last = bare(words[-1]) if words else ""
        for line in (*above, words):
            for before, word in pairwise(["", *map(bare, line)]):
                if word in vocabulary.index:
                    is_small = word_to_syllables(word)[0].stress < 0 and len(word_to_syllables(word)) == 1
                    costs[vocabulary.index[word]] += (0.5 if is_small else REPEATED_WORD) + (
                        (REPEATED_PAIR if last else 1.5) * (before == last)
                    )
        return costs

    def _borrowing(self, words: tuple[str, ...], lines: Sequence[Sequence[str]]) -> Scores:
        """What each word costs next, for following the same words in `lines`. GPT-2 would sing its prompt back."""
        costs = np.zeros(len(self.vocabulary.words))
        said = [*map(bare, words[-2:])]
        for line in lines:
            for at, word in enumerate(line[1:], 1):
                if word in self.vocabulary.index and said[-1:] == [line[at - 1]]:
                    is_triple = at > 1 and said == line[at - 2 : at]
                    index = self.vocabulary.index[word]
                    costs[index] = max(costs[index], BORROWED_TRIPLE if is_triple else BORROWED_PAIR)
        return costs


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
