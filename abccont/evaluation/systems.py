"""The systems that can be compared, by name or folder."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from itertools import islice
from pathlib import Path

from abccont.errors import ConfigError
from abccont.evaluation.attempts import Attempt, System, read_attempt
from abccont.evaluation.framing import fit_to_plan, split_at
from abccont.evaluation.markov import Markov
from abccont.evaluation.trials import FOLDS, Trial, read_tunes, variant_groups
from abccont.generation.appending import append_continuation
from abccont.generation.batching import POOL_SIZE
from abccont.generation.continuer import Continuer
from abccont.generation.options import Options
from abccont.model.folder import MANIFEST_FILE, RECIPE_FILE, locate_model, open_model
from abccont.notation.reading import standalone
from abccont.progress import track
from abccont.score.passage import Passage, first_bars, measure_edges, tune_to_passage
from abccont.score.similarity import onset_points
from abccont.tokens.examples import WINDOW_BARS

BUILT_IN = ("real", "model", "copy", "markov")
MARKOV_TOKENS = 2_000_000  # Of a larger dataset it reads evenly spaced pairs.

Warn = Callable[[str], None]


def open_system(name: str, warn: Warn, data: Path | None = None) -> System:
    """`data` is a prepared dataset for `markov` to learn from."""
    if name == "real":
        return System(lambda trials, _: [read_attempt(trial, trial.real_text) for trial in trials])
    if name == "copy":
        return System(lambda trials, _: [_append(t, fit_to_plan(t.opening.passage, t.plan)) for t in trials])
    if name == "markov":
        return _markov_system(data)
    if name == "model":
        return _model_system(Continuer())
    if any((locate_model(name) / file).exists() for file in (MANIFEST_FILE, RECIPE_FILE)):
        if (folder := open_model(name)).manifest.get("kind") == "text":
            from abccont.evaluation.text_systems import text_system

            return text_system(folder)
        return _model_system(Continuer(name))
    if name and Path(name).exists():
        return System(lambda trials, _: _finished(name, trials, warn))
    raise ConfigError(f"no system '{name}'; name {', '.join(BUILT_IN)}, a model folder or finished tunes")


def warn_if_trained_on(name: str, system: System, trials: Sequence[Trial], warn: Warn) -> None:
    if seen := sum(system.was_trained_on(trial.whole) for trial in trials):
        warn(
            f"{name} was trained on {seen} of these {len(trials)} tunes, which flatters it; use held-out tunes"
        )


def _append(trial: Trial, passage: Passage) -> Attempt:
    return read_attempt(trial, append_continuation(trial.opening, passage))


def _model_system(continuer: Continuer) -> System:
    def write(trials: Sequence[Trial], seed: int) -> list[Attempt]:
        attempts = []
        waiting = track(trials, "Continuing", len(trials))
        while pool := list(islice(waiting, POOL_SIZE)):
            results = continuer.compose([trial.opening for trial in pool], Options(seed=seed))
            for trial, result in zip(pool, results, strict=True):
                attempts.append(
                    _append(trial, result[0]) if isinstance(result, list) else read_attempt(trial, "")
                )
        return attempts

    def bits(trials: Sequence[Trial], targets: Sequence[Passage]) -> list[float]:
        return continuer.bits(
            [(t.opening.passage, target) for t, target in zip(trials, targets, strict=True)]
        )

    return System(write, bits, continuer.was_trained_on)


def _markov_system(data: Path | None) -> System:
    fitted: list[Markov] = []  # One for each trial.

    def models(trials: Sequence[Trial]) -> list[Markov]:
        if not fitted and data:
            from abccont.corpus.dataset import read_pairs

            fitted.extend([Markov(read_pairs(data, "train", MARKOV_TOKENS))] * len(trials))
        elif not fitted:
            folds = [group % FOLDS for group in variant_groups(trials)]

            @cache
            def without(fold: int) -> Markov:
                return Markov(
                    (t.opening.passage, t.real) for t, f in zip(trials, folds, strict=True) if f != fold
                )

            fitted.extend(map(without, folds))
        return fitted

    def write(trials: Sequence[Trial], seed: int) -> list[Attempt]:
        chance = random.Random(seed)
        return [
            _append(trial, model.write(trial.opening.passage, trial.plan, chance))
            for trial, model in zip(trials, models(trials), strict=True)
        ]

    def bits(trials: Sequence[Trial], targets: Sequence[Passage]) -> list[float]:
        return [
            m.bits(t.opening.passage, target)
            for t, m, target in zip(trials, models(trials), targets, strict=True)
        ]

    return System(write, bits)


def _finished(name: str, trials: Sequence[Trial], warn: Warn) -> list[Attempt]:
    """Another tool's whole tunes, each matched to the opening that it starts with, whatever its file is called."""

    def start(passage: Passage) -> frozenset[tuple[int, int]]:
        return frozenset(onset_points(first_bars(passage, WINDOW_BARS - 1)))

    by_start = defaultdict(list)
    for reading in read_tunes([name], Counter()):
        passage = tune_to_passage(reading.tune)
        by_start[start(passage)].append((passage, standalone(reading.text, reading)))
    attempts = []
    for trial in trials:
        opening = trial.opening.passage
        ticks, points = measure_edges(opening)[-1], onset_points(opening)
        texts = (
            text
            for whole, text in by_start[start(opening)]
            if onset_points(split_at(whole, ticks)[0]) == points
        )
        attempts.append(read_attempt(trial, next(texts, "")))
    if missing := sum(not attempt.text for attempt in attempts):
        warn(
            f"{name} has no readable answer to {missing} of the {len(trials)} openings; they count as invalid"
        )
    return attempts
