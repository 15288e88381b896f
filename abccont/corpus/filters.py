"""Why a pair is not worth learning from, and what a kept pair is like."""

from collections import Counter
from functools import lru_cache

from Levenshtein import distance

from abccont.corpus.windows import Pair
from abccont.notation.style import Style
from abccont.notation.writer import write_bar
from abccont.recipe import PrepareSettings
from abccont.score.passage import Measure, Passage
from abccont.score.similarity import bar_identity, mean_pitch
from abccont.score.tune import Bar
from abccont.tokens.atoms import UNIT_TICKS
from abccont.tokens.examples import Level, why_oversized

# Roughly a third of dance-tune pairs lie below, between and above each pair of bounds.
CONTRAST_BOUNDS = (0.5, 0.7)
REGISTER_BOUNDS_SEMITONES = (-1.5, 1.5)


def _bars(passage: Passage) -> list[Measure]:
    return [measure for measure in passage if not measure.start]


def silent_bars(passage: Passage) -> int:
    return sum(not any(note.pitches for notes in bar.voices for note in notes) for bar in _bars(passage))


def equal_bar_pairs(passage: Passage) -> int:
    """Ordered pairs of equal bars: 2 for a bar that comes twice, 6 for one that comes three times."""
    return sum(count * (count - 1) for count in Counter(map(bar_identity, _bars(passage))).values())


@lru_cache(1)  # A pair that passes the filter is measured again for its contrast.
def note_distance(prompt: Passage, target: Passage) -> float:
    """The share of a prompt bar's notes that must change to give the nearest target bar, on average."""
    ours, theirs = (
        [[hash(note) for voice in bar_identity(bar) for note in voice] for bar in _bars(passage)]
        for passage in (prompt, target)
    )
    return sum(min([distance(a, b) / max(len(a), len(b)) for b in theirs]) for a in ours) / len(ours)


def text_distance(prompt: Passage, target: Passage) -> float:
    """The original recipe's measure: the same on ABC text, over the two bars' summed lengths."""
    ours, theirs = ([_bar_text(bar) for bar in _bars(passage)] for passage in (prompt, target))
    return sum(min(distance(a, b) / (len(a) + len(b)) for b in theirs) for a in ours) / len(ours)


def _bar_text(measure: Measure) -> str:
    texts = (write_bar(Bar(notes, measure.meter, measure.key), Style()) for notes in measure.voices)
    return "".join(texts).replace(" ", "")


def rejection(pair: Pair, settings: PrepareSettings) -> str | None:
    """The first reason to leave a pair out, if there is one."""
    both = pair.prompt + pair.target
    if any(measure.is_faulty for measure in both):
        return "wrong bar length"
    if why_oversized(pair.prompt, pair.target):
        return "too large for a model"
    if any(note.ticks % UNIT_TICKS for measure in pair.target for notes in measure.voices for note in notes):
        return "rhythm finer than the model's"
    if silent_bars(both) > settings.max_silent_bars:
        return "silence"
    measure_distance = note_distance if settings.likeness_measure == "notes" else text_distance
    if measure_distance(pair.prompt, pair.target) < settings.min_distance:
        return "target too like the prompt"
    if equal_bar_pairs(pair.target) > settings.max_equal_bar_pairs:
        return "repetition in the target"
    return None


def _level(value: float, bounds: tuple[float, float]) -> Level:
    return Level.LOW if value < bounds[0] else Level.HIGH if value > bounds[1] else Level.MIDDLE


def contrast_level(prompt: Passage, target: Passage) -> Level:
    return _level(note_distance(prompt, target), CONTRAST_BOUNDS)


def register_level(prompt: Passage, target: Passage) -> Level:
    return _level(mean_pitch(target) - mean_pitch(prompt), REGISTER_BOUNDS_SEMITONES)
