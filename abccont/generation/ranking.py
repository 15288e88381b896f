"""Putting the search's beams in the order a musician should hear them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from abccont.score.passage import Passage
from abccont.score.similarity import is_copy, is_looping, overlap

# Two candidates that share more than this of their notes are one idea.
SAME_IDEA_OVERLAP = 0.7


class Candidate(NamedTuple):
    passage: Passage
    log_probability: float


def rank(
    prompt: Passage,
    candidates: Sequence[Candidate],
    count: int,
    reproduces: Callable[[Passage], bool] = lambda passage: False,
) -> list[Candidate]:
    """The best `count`. Loops, copies of the prompt and repeats of a better candidate come last.

    One that `reproduces` a training tune is left out, so there may be fewer.
    """
    may_loop = is_looping(prompt)
    chosen: list[Candidate] = []
    passed_over: list[Candidate] = []
    for candidate in candidates:
        passage = candidate.passage
        if reproduces(passage):
            continue
        is_dull = (is_looping(passage) and not may_loop) or is_copy(prompt, passage)
        is_repeat = any(overlap(other.passage, passage) > SAME_IDEA_OVERLAP for other in chosen)
        (passed_over if is_dull or is_repeat else chosen).append(candidate)
        if len(chosen) == count:
            break
    return (chosen + passed_over)[:count]
