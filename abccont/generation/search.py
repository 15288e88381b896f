"""One beam search over a batch of tunes, plain or stochastic.

The stochastic form keeps the beams with the highest Gumbel-perturbed scores, which makes them samples drawn
without replacement (Kool, van Hoof and Welling, "Stochastic Beams and Where to Find Them", 2019).
A tune draws only from its own random stream, so its result does not depend on the rest of the batch.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from abccont.generation.constraints import Constraints
from abccont.generation.noise import Noise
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
    chance: np.random.Generator | None  # None, throughout a batch, asks for plain beams.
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
    noise = Noise([request.chance for request in requests if request.chance], beams, len(model.vocabulary))
    while len(live):
        logits = decoder.step(context.next_step())
        logits /= np.float32(temperature)
        for index, tune in enumerate(live.tolist()):
            if lean := requests[tune].lean:
                own = slice(index * beams, (index + 1) * beams)
                logits[own] += lean(
                    context.onsets[own, context.end] - context.onsets[own, context.prompt_width]
                )
        odds = log_softmax(np.where(constraints.mask(), logits, -np.inf))
        parents, tokens, merits = _next_beams(odds, noise.draw(live), merits, scores, beams)
        scores = np.where(merits > -np.inf, scores[parents] + odds[parents, tokens], -np.inf)
        if (parents != np.arange(len(parents))).any():
            decoder.branch(parents)
            select(parents)
        constraints.advance(tokens)
        context.extend(tokens[:, None])

        finished = (context.timeline.units_left[context.moments] == 0).reshape(-1, beams).all(1)
        if finished.any():
            for index in np.flatnonzero(finished).tolist():
                rows = index * beams + np.argsort(-merits[index * beams : (index + 1) * beams], kind="stable")
                results[live[index]] = [
                    Beam(target[target != PAD].tolist(), float(scores[row]))
                    for row, target in zip(rows, context.targets[rows], strict=True)
                    if merits[row] > -np.inf
                ]
            kept = np.flatnonzero(~finished)
            kept = kept[_seat(kept)]
            rows = (beams * kept[:, None] + np.arange(beams)).ravel()
            decoder.keep(kept, rows)
            select(rows)
            live, scores, merits = live[kept], scores[rows], merits[rows]
    return results


def _next_beams(
    odds: Floats, noise: Floats | None, merits: Scores, scores: Scores, beams: int
) -> tuple[Ints, Ints, Scores]:
    """Each row's parent, token and merit. With too few ways to go on, spare rows shadow the best, with no merit."""
    noisy = odds if noise is None else odds + noise
    best = noisy.max(1)
    tops = scores + best
    if noise is None:
        merits = tops
    # Every beam's best child has its merit, so only children that might beat a tune's worst beam need sorting.
    floors = merits.reshape(-1, beams).min(1).repeat(beams)
    if noise is not None:
        floors = -np.logaddexp(-tops, -floors)
    is_live = merits > -np.inf
    cuts = np.subtract(floors, scores, out=np.full(len(best), np.inf), where=is_live)
    cuts = np.where(is_live, np.minimum(np.maximum(cuts, -1e30), best), cuts).astype(np.float32)
    rows, tokens = np.divmod(np.flatnonzero(noisy >= cuts[:, None]), noisy.shape[1])
    if len(rows) == len(best) and is_live.all():
        return rows, tokens, merits

    children = scores[rows] + noisy[rows, tokens]
    if noise is not None:
        # Shift the children so that the best has its parent's merit, which keeps the draw consistent down the tree.
        with np.errstate(divide="ignore"):
            children = -np.logaddexp(-merits[rows], np.log(-np.expm1(children - tops[rows])) - children)
    edges = rows.searchsorted(np.arange(0, len(best) + 1, beams))
    places = edges[:-1, None] + np.arange(beams)
    is_spare = places >= edges[1:, None]
    chosen = np.lexsort((-children, rows // beams))[np.where(is_spare, places[:, :1], places).ravel()]
    seats = _seat(rows[chosen])
    chosen = chosen[seats]
    return rows[chosen], tokens[chosen], np.where(is_spare.ravel()[seats], -np.inf, children[chosen])


def _seat(sources: Ints) -> Ints:
    """An order for `sources` that leaves as many as it can in their own places, where they need no copying."""
    taken, firsts = np.unique(sources, return_index=True)
    stays = taken < len(sources)
    seats = np.full(len(sources), -1)
    seats[taken[stays]] = firsts[stays]
    seats[seats < 0] = np.delete(np.arange(len(sources)), firsts[stays])
    return seats
