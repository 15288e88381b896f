"""Openings in, new bars out: the choice of model, batching, the search and ranking."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from math import log
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from abccont.errors import ConfigError, OpeningError
from abccont.generation.batching import in_batches
from abccont.generation.opening import Opening, plan_continuation
from abccont.generation.options import CONTRASTS, REGISTERS, RUNTIMES, Options, Search, choose_search
from abccont.generation.originality import only_reproductions, reproduction_test, searches_to_try
from abccont.generation.ranking import Candidate, rank
from abccont.generation.rules import make_rules
from abccont.generation.search import Request, beam_search
from abccont.model.folder import PRETRAINED, open_model
from abccont.model.runtime import Model
from abccont.score.passage import Passage, count_bars, is_melody, last_bars
from abccont.score.pitch import Interval
from abccont.score.similarity import fingerprint
from abccont.score.tune import QUARTER
from abccont.tokens.atoms import atoms_to_passage, home_interval, passage_to_atoms
from abccont.tokens.examples import WINDOW_BARS, Example, Level, passage_to_spans, shorten_prompt, stage_after

if TYPE_CHECKING:
    from abccont.generation.following import Guide


class Stretch(NamedTuple):
    """Up to 8 bars to be written in one search."""

    request: Request
    prompt: Passage
    plan: Passage
    interval: Interval
    guide: "Guide | None" = None


@dataclass
class Draft:
    """A continuation being written, one stretch at a time."""

    opening: Opening
    model: Model
    options: Options
    searches: list[Search]
    waiting: list[Passage]  # The plans of the stretches still to write.
    written: Passage = ()
    retries: int = 0  # Of the next stretch, because it reproduced training tunes.

    @property
    def search(self) -> Search:
        return self.searches[self.retries]


def encode_pair(
    model: Model, prompt: Passage, target: Passage, interval: Interval, bars_before: int
) -> Example:
    """The example for a target, which may be a plan with no notes."""
    vocabulary = model.vocabulary
    example = Example(
        vocabulary.encode(" ".join(passage_to_atoms(prompt, interval))),
        vocabulary.encode(" ".join(passage_to_atoms(target, interval, before=prompt[-1]))),
        passage_to_spans(prompt),
        passage_to_spans(target),
        len(prompt[0].voices),
        stage_after(bars_before),
    )
    return shorten_prompt(example, vocabulary, model.max_prompt_tokens)


def random_stream(search: Search, example: Example, seed: int, *salt: int) -> np.random.Generator | None:
    """Seeded by the music, so that a tune's name and its place in a batch do not matter."""
    music = int.from_bytes(blake2b(repr(example.prompt).encode(), digest_size=8).digest())
    return np.random.default_rng([seed, music, *salt]) if search.is_stochastic else None


def split_plan(plan: Passage) -> list[Passage]:
    """Stretches of 8 bars, the first with any pickup, and then what is left."""
    edges = [0, *range(WINDOW_BARS + bool(plan[0].start), len(plan), WINDOW_BARS)]
    return [plan[begin:end] for begin, end in zip(edges, [*edges[1:], None], strict=True)]


class Continuer:
    """Holds models between calls. With no `model`, an opening gets the shipped one that suits its texture."""

    def __init__(self, model: str | Path | None = None, runtime: str | None = None) -> None:
        if runtime not in (None, *RUNTIMES):
            raise ConfigError(f"runtime cannot be '{runtime}'; choose {' or '.join(RUNTIMES)}")
        self.runtime = runtime
        self.chosen = Model(open_model(model), runtime) if model else None
        self._shipped: dict[str, Model] = {}

    def model_for(self, passage: Passage) -> Model:
        if self.chosen:
            return self.chosen
        name = "melody" if is_melody(last_bars(passage, WINDOW_BARS)) else "polyphony"
        if name not in self._shipped:
            self._shipped[name] = Model(open_model(PRETRAINED / name), self.runtime)
        return self._shipped[name]

    def was_trained_on(self, passage: Passage) -> bool:
        return fingerprint(passage) in self.model_for(passage).trained_on

    def bits(self, pairs: Sequence[tuple[Passage, Passage]]) -> list[float]:
        """How many bits each continuation costs, given its opening."""
        items = []
        for opening, target in pairs:
            model, prompt = self.model_for(opening), last_bars(opening, WINDOW_BARS)
            items.append(
                (model, encode_pair(model, prompt, target, home_interval(prompt), count_bars(opening)))
            )

        def work(batch: list[tuple[Model, Example]]) -> list[float]:
            nats = batch[0][0].token_log_probabilities([example for _, example in batch])
            return (nats.sum(1) / -log(2)).tolist()

        return in_batches(
            items, lambda item: item[0], lambda item: len(item[1].prompt + item[1].target), work
        )

    def compose(self, openings: Sequence[Opening], options: Options) -> list[list[Passage] | OpeningError]:
        """For each opening, `options.count` continuations, best first, or why there can be none.

        They carry the symbols of `options.chords`, and no others.
        """
        results: list[list[Passage] | OpeningError] = [[] for _ in openings]
        drafts = []
        for index, opening in enumerate(openings):
            try:
                model = self.model_for(opening.passage)
                plans = split_plan(plan_continuation(opening, options.bars))
                searches = searches_to_try(choose_search(options, model.folder))
                drafts.append((index, Draft(opening, model, options, searches, plans)))
            except OpeningError as error:
                results[index] = error
        while drafts:
            ready = []
            for index, draft in drafts:
                try:
                    ready.append((index, draft, _next_stretch(draft)))
                except OpeningError as error:
                    results[index] = OpeningError(error.message, draft.opening.place)
            drafts = []
            found = in_batches(
                ready, lambda item: (item[1].model, item[1].search), _tokens_in_search, _search
            )
            for (index, draft, _), candidates in zip(ready, found, strict=True):
                if not candidates and draft.retries + 1 < len(draft.searches):
                    drafts.append((index, replace(draft, retries=draft.retries + 1)))
                elif not candidates:
                    results[index] = only_reproductions(draft.opening.place)
                for candidate in candidates:
                    longer = replace(
                        draft, waiting=draft.waiting[1:], written=draft.written + candidate.passage, retries=0
                    )
                    if longer.waiting:
                        drafts.append((index, longer))
                    elif isinstance(finished := results[index], list):
                        finished.append(_with_chords(longer))
        return results


def _next_stretch(draft: Draft) -> Stretch:
    options, so_far, plan = draft.options, draft.opening.passage + draft.written, draft.waiting[0]
    prompt = last_bars(so_far, WINDOW_BARS)
    interval = home_interval(prompt)
    rules = make_rules(draft.opening.passage, prompt, interval, options, len(draft.waiting) == 1, plan)
    example = encode_pair(draft.model, prompt, plan, interval, count_bars(so_far))
    if not draft.written:  # Later stretches follow the new bars, and should not climb or swerve again.
        example = example._replace(
            contrast=CONTRASTS.get(options.contrast or "", Level.ANY),
            register=REGISTERS.get(options.register or "", Level.ANY),
        )
    chance = random_stream(draft.search, example, options.seed, len(so_far), draft.retries)
    guide = None
    if options.chords:
        from abccont.generation.symbols import guide_continuation

        guide = guide_continuation(draft.model, draft.opening, draft.written, plan, interval, options)
    return Stretch(Request(example, rules, chance, lean=guide), prompt, plan, interval, guide)


def _with_chords(draft: Draft) -> Passage:
    if not draft.options.chords:
        return draft.written
    from abccont.generation.symbols import write_given_chords

    return write_given_chords(draft.opening, draft.written, draft.options)


def _tokens_in_search(item: tuple[int, Draft, Stretch]) -> int:
    """A guess: the target will be about as dense as the prompt, and have at least a token a quarter note."""
    example, beams = item[2].request.example, item[1].search.beams
    quarters = example.voices * sum(measure.ticks for measure in item[2].plan) // QUARTER
    return max(
        beams * len(example.prompt) * len(example.target_spans) // len(example.prompt_spans), beams * quarters
    )


def _search(batch: list[tuple[int, Draft, Stretch]]) -> Iterator[list[Candidate]]:
    model, search = batch[0][1].model, batch[0][1].search
    found = beam_search(model, [stretch.request for _, _, stretch in batch], search.beams, search.temperature)
    for (_, draft, (_, prompt, plan, interval, guide)), beams in zip(batch, found, strict=True):
        candidates = [
            Candidate(atoms_to_passage(model.vocabulary.decode(tokens), plan, interval, prompt[-1]), score)
            for tokens, score in beams
        ]
        if search.is_stochastic and len(candidates) > 1 and (critic := model.critic):
            odds = critic.judge(prompt, [candidate.passage for candidate in candidates])
            candidates = [candidates[index] for index in np.argsort(-odds, kind="stable")]
        if guide:
            candidates = [candidates[at] for at in guide.order([each.passage for each in candidates])]
        count = 1 if draft.written else draft.options.count
        reproduces = reproduction_test(model, draft.opening.passage + draft.written, draft.options)
        best = rank(prompt, candidates, count, reproduces)
        yield best if len(best) == min(count, len(candidates)) else []  # Too few are new, so search again.
