"""One beam search over a batch of tunes, plain or stochastic.

The stochastic form keeps the beams with the highest Gumbel-perturbed scores, which makes them samples drawn
without replacement (Kool, van Hoof and Welling, "Stochastic Beams and Where to Find Them", 2019).
A tune draws only from its own random stream, so its result does not depend on the rest of the batch.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from abccont.generation.constraints import Constraints, Mask
from abccont.generation.rules import Rules
from abccont.model.runtime import Floats, Model, log_softmax
from abccont.tokens.context import Context
from abccont.tokens.examples import Example
from abccont.tokens.timeline import Ints
from abccont.tokens.vocabulary import PAD

Scores = NDArray[np.float64]


class Request(NamedTuple):
    example: Example
    rules: Rules
    chance: np.random.Generator | None  # None asks for plain beams.
    # For part of a target: the whole measures that it must start with, and how many measures it is to reach.
    prefix: Sequence[int] = ()  # Equally long throughout a batch. The rules hold from where it ends.
    measures: int | None = None
    # From each beam's time since the target began, [beam, token] log odds to add to the model's.
    lean: Callable[[Ints], Floats] | None = None


class Beam(NamedTuple):
    tokens: list[int]
    log_probability: float  # At the search's temperature, among the tokens that were allowed.


def beam_search(
    model: Model, requests: Sequence[Request], beams: int, temperature: float
) -> list[list[Beam]]:
    """Up to `beams` different targets for each request, in the search's order of merit."""
    context = Context([request.example for request in requests], model.vocabulary)
    for origin, request in zip(context.origins, requests, strict=True):
        if request.measures is not None:  # A row has finished when no time is left.
            example = request.example
            spans = example.prompt_spans + example.target_spans[: request.measures]
            context.timeline.units_left[origin + example.voices * sum(span.units for span in spans)] = 0
    constraints = Constraints(model.vocabulary, [request.rules for request in requests], context)
    decoder = model.runtime.start(context.prompts(), beams)
    live = np.arange(len(requests))

    def select(rows: Ints) -> None:
        context.select(rows)
        constraints.select(rows)

    select(np.repeat(live, beams))
    for given in np.array([request.prefix for request in requests], np.int64).T:
        decoder.step(context.next_step())
        context.extend(np.repeat(given, beams)[:, None])
    # Each tune starts from one beam. `merits` rank the beams, and are their perturbed `scores` if stochastic.
    scores = np.tile(np.r_[0, np.full(beams - 1, -np.inf)], len(live))
    merits = scores.copy()
    results: list[list[Beam]] = [[] for _ in requests]
    while len(live):
        logits = decoder.step(context.next_step()) / np.float32(temperature)
        for index, tune in enumerate(live.tolist()):
            if lean := requests[tune].lean:
                own = slice(index * beams, (index + 1) * beams)
                logits[own] += lean(
                    context.onsets[own, context.end] - context.onsets[own, context.prompt_width]
                )
        odds = log_softmax(np.where(constraints.mask(), logits, -np.inf))
        tokens, child_merits = _best_children(
            odds, merits, scores, [requests[tune].chance for tune in live.tolist()], beams
        )
        parents, ranks, is_spare = _choose(child_merits, beams)
        tokens, merits = tokens[parents, ranks], np.where(is_spare, -np.inf, child_merits[parents, ranks])
        scores = np.where(is_spare, -np.inf, scores[parents] + odds[parents, tokens])
        if (parents != np.arange(len(parents))).any():
            decoder.branch(parents)
            select(parents)
        constraints.advance(tokens)
        context.extend(tokens[:, None])

        finished = (context.timeline.units_left[context.moments] == 0).reshape(-1, beams).all(1)
        # Dropping rows copies the caches, so it waits until it saves a fair share of the work.
        if 5 * finished.sum() >= len(live):
            for index in np.flatnonzero(finished):
                rows = index * beams + np.argsort(-merits[index * beams : (index + 1) * beams], kind="stable")
                results[live[index]] = [
                    Beam(target[target != PAD].tolist(), float(scores[row]))
                    for row, target in zip(rows, context.targets[rows], strict=True)
                    if merits[row] > -np.inf
                ]
            rows = np.flatnonzero(np.repeat(~finished, beams))
            decoder.keep(np.flatnonzero(~finished), rows)
            select(rows)
            live, scores, merits = live[~finished], scores[rows], merits[rows]
    return results


def _best_children(
    odds: Floats, merits: Scores, scores: Scores, chances: Sequence[np.random.Generator | None], beams: int
) -> tuple[Ints, Scores]:
    """[row, rank] tokens and merits of each row's best children."""
    noisy = odds
    if any(chances):
        waits = np.ones((len(chances), beams, odds.shape[1]), np.float32)
        for chance, block in zip(chances, waits, strict=True):
            if chance:
                chance.standard_exponential(dtype=np.float32, out=block)
        noisy = odds - np.log(np.maximum(waits, 1e-30)).reshape(odds.shape)
    tokens = np.argpartition(-noisy, beams - 1, 1)[:, :beams]
    children = scores[:, None] + np.take_along_axis(noisy, tokens, 1)
    if not any(chances):
        return tokens, children
    # Shift the children so that the best has its parent's merit, which keeps the draw consistent down the tree.
    with np.errstate(divide="ignore", invalid="ignore"):
        gaps = np.log(-np.expm1(children - children.max(1, keepdims=True)))
        shifted = -np.logaddexp(-merits[:, None], gaps - children)
    return tokens, np.where(children > -np.inf, shifted, -np.inf)


def _choose(child_merits: Scores, beams: int) -> tuple[Ints, Ints, Mask]:
    """Each row's next parent and rank, and whether it is spare. Where it can, a beam stays in its parent's row."""
    by_tune = child_merits.reshape(-1, beams * beams)
    best = np.argsort(-by_tune, 1, kind="stable")[:, :beams]
    # With too few ways to go on, spare rows shadow the best beam, with no merit.
    is_spare = np.take_along_axis(by_tune, best, 1) == -np.inf
    parents, ranks = np.divmod(np.where(is_spare, best[:, :1], best), beams)
    parents = (parents + beams * np.arange(len(by_tune))[:, None]).ravel()
    taken, firsts = np.unique(parents, return_index=True)
    placed = np.full(len(parents), -1)
    placed[taken] = firsts
    placed[placed < 0] = np.delete(np.arange(len(parents)), firsts)
    return parents[placed], ranks.ravel()[placed], is_spare.ravel()[placed]
