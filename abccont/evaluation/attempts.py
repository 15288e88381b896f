"""What a system hands in for a trial. It is read back from its ABC, so every system is judged on what it wrote."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from abccont.errors import AbccontError
from abccont.evaluation.framing import split_at
from abccont.evaluation.trials import Trial
from abccont.notation.reader import parse_tune
from abccont.score.passage import Passage, measure_edges, tune_to_passage


class Attempt(NamedTuple):
    opening_text: str
    text: str  # The whole tune.
    passage: Passage  # The new bars, however many and however long. Empty if they cannot be read.


class System(NamedTuple):
    write: Callable[[Sequence[Trial], int], list[Attempt]]  # From trials and a seed.
    bits: Callable[[Sequence[Trial], Sequence[Passage]], list[float]] | None = None  # Of given continuations.
    was_trained_on: Callable[[Passage], bool] = lambda passage: False


def read_attempt(trial: Trial, text: str, opening_text: str | None = None) -> Attempt:
    try:
        passage = split_at(tune_to_passage(parse_tune(text)), measure_edges(trial.opening.passage)[-1])[1]
    except AbccontError:
        passage = ()
    return Attempt(opening_text or trial.opening.text, text, passage)
