"""A prompt and its target as tokens, with the frame of bars that gives each token its time."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from abccont.score.passage import Measure, Passage
from abccont.score.pitch import Interval
from abccont.score.tune import WHOLE, Meter
from abccont.tokens.atoms import (
    UNIT_TICKS,
    atoms_to_passage,
    measure_units,
    ticks_to_units,
)
from abccont.tokens.vocabulary import Vocabulary

WINDOW_BARS = 8
AS_WRITTEN = Interval(0, 0)
# Of a prompt or target, over all its voices. Time and memory grow with the square of what a model reads.
MAX_WINDOW_WHOLE_NOTES = 300
MAX_MEASURE_NOTES = 2_000


class Stage(IntEnum):
    """Where in a tune a target lies. Second parts tend to go higher than first ones, so the model is told."""

    SECOND = 0  # It follows the tune's opening.
    LATER = 1
    MID_PHRASE = 2
    REVERSED = 3  # It came before its prompt in the tune.


class Level(IntEnum):
    """How much of something is wanted of a target."""

    ANY = 0
    LOW = 1
    MIDDLE = 2
    HIGH = 3


class Span(NamedTuple):
    """A measure without its notes, in units."""

    start: int
    units: int
    beats: int
    beat_unit: int


class Example(NamedTuple):
    prompt: list[int]
    target: list[int]  # Empty when it is still to be written.
    prompt_spans: list[Span]
    target_spans: list[Span]
    voices: int
    stage: int
    contrast: int = Level.ANY  # With the prompt.
    register: int = Level.ANY  # Beside the prompt's.
    is_shifted: bool = False  # Moved along the scale, into another mode, to give training more to learn from.


def stage_after(bars: int) -> Stage:
    return Stage.SECOND if bars <= WINDOW_BARS else Stage.LATER


def why_oversized(*windows: Passage) -> str | None:
    """Why a model cannot take one of these prompts or targets, and the remedy."""
    for window in windows:
        if sum(measure.ticks * len(measure.voices) for measure in window) > MAX_WINDOW_WHOLE_NOTES * WHOLE:
            return (
                f"{WINDOW_BARS} bars last more than {MAX_WINDOW_WHOLE_NOTES} whole notes over all voices; "
                "check M:, L: and the bar lines, or use fewer voices"
            )
        for measure in window:
            if sum(len(note.pitches) or 1 for notes in measure.voices for note in notes) > MAX_MEASURE_NOTES:
                return f"a bar has more than {MAX_MEASURE_NOTES:,} notes; add bar lines, or use fewer voices"
    return None


def passage_to_spans(passage: Passage) -> list[Span]:
    return [
        Span(
            ticks_to_units(measure.start),
            measure_units(measure),
            measure.meter.beats,
            measure.meter.beat_unit,
        )
        for measure in passage
    ]


def shorten_prompt(example: Example, vocabulary: Vocabulary, max_tokens: int, dropped: int = 0) -> Example:
    """Without its first `dropped` measures, and as many more as it takes to fit. The last one always stays."""
    if len(example.prompt) <= max_tokens and not dropped:
        return example
    edges = np.cumsum([0, *(units * example.voices for _, units, _, _ in example.prompt_spans[:-1])])
    firsts = np.searchsorted(np.cumsum([0, *vocabulary.units[example.prompt]]), edges)
    too_early = int(np.count_nonzero(firsts < len(example.prompt) - max_tokens))
    dropped = min(max(dropped, too_early), len(firsts) - 1)
    return example._replace(
        prompt=example.prompt[firsts[dropped] :], prompt_spans=example.prompt_spans[dropped:]
    )


def example_to_passages(example: Example, vocabulary: Vocabulary) -> tuple[Passage, Passage]:
    """The prompt and target in the model's key and register."""
    plan = tuple(
        Measure(((),) * example.voices, Meter(beats, beat_unit), units * UNIT_TICKS, start * UNIT_TICKS)
        for start, units, beats, beat_unit in example.prompt_spans + example.target_spans
    )
    passage = atoms_to_passage(vocabulary.decode(example.prompt + example.target), plan, AS_WRITTEN)
    prompt, target = (
        (part[0]._replace(opens_section=True), *part[1:])
        for part in (passage[: len(example.prompt_spans)], passage[len(example.prompt_spans) :])
    )
    return prompt, target
