"""Every metric of every system, with 95% bootstrap intervals over tunes. docs/evaluation.md defines them."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from math import isnan, nan
from typing import NamedTuple

import numpy as np

from abccont.evaluation import descriptors, mirex
from abccont.evaluation.attempts import Attempt, System, read_attempt
from abccont.evaluation.detection import (
    Detection,
    Giveaway,
    area_under_curve,
    detect,
    detect_halves,
    giveaways,
)
from abccont.evaluation.features import Features, describe
from abccont.evaluation.framing import fit_to_plan, join_split_bars, without_pickup
from abccont.evaluation.manifold import manifold_scores, piano_roll
from abccont.evaluation.trials import FOLDS, Trial, variant_groups
from abccont.progress import track
from abccont.render.midi import Playback, play_abc
from abccont.score.passage import Passage, count_bars, passage_to_sounds, transpose_passage
from abccont.score.pitch import Interval
from abccont.score.similarity import is_copy, is_looping
from abccont.tokens.atoms import home_interval
from abccont.tokens.examples import WINDOW_BARS

RESAMPLES = 500
PLAYERS = 4  # abc2midi processes at once.
NOTES_ONLY = ("-NGUI", "-NFER")


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Result:
    metrics: dict[str, Estimate]
    attempts: Sequence[Attempt]
    suspicion: np.ndarray  # The classifier's belief that each attempt is generated.
    giveaways: Sequence[Giveaway]


def bootstrap(statistic: Callable[[np.ndarray], float], count: int) -> Estimate:
    """`statistic` is given the indices of the tunes to use."""
    if isnan(value := statistic(np.arange(count))):
        return Estimate(nan, nan, nan)
    draws = np.random.default_rng(0).integers(count, size=(RESAMPLES, count))
    low, high = np.nanpercentile([statistic(draw) for draw in draws], [2.5, 97.5])
    return Estimate(float(value), float(low), float(high))


def _ratio(values: np.ndarray, weights: np.ndarray) -> Estimate:
    """The sum of the values over the sum of the weights, leaving out tunes whose value is NaN."""
    values, weights = np.nan_to_num(values), weights * ~np.isnan(values)
    return bootstrap(lambda tunes: values[tunes].sum() / (weights[tunes].sum() or nan), len(values))


def _mean(values: Sequence[float] | np.ndarray) -> Estimate:
    return _ratio(np.asarray(values, float), np.ones(len(values)))


def wrong_length_share(passage: Passage, plan: Passage) -> float:
    """Of the bars written, or of 8 if there are fewer. A missing bar is wrong, and so is an unexplained short one."""
    if not passage:
        return 1.0
    bars = without_pickup(join_split_bars(passage))
    right = [bar.ticks == plan[0].meter.ticks and not bar.is_faulty for bar in bars]
    if bars and bars[-1].ticks in (plan[-1].ticks, passage[0].start):
        right[-1] = not bars[-1].is_faulty
    return 1 - sum(right) / max(len(bars), WINDOW_BARS)


def is_valid(attempt: Attempt, plan: Passage, play: Callable[[str], Playback]) -> bool:
    if count_bars(attempt.passage) != WINDOW_BARS or wrong_length_share(attempt.passage, plan):
        return False
    playback = play(attempt.text)
    return bool(playback.midi) and not playback.complaints_beyond(play(attempt.opening_text))


def _has_music(passage: Passage) -> bool:
    return bool(count_bars(passage) and passage_to_sounds(passage))


def _tune_metrics(trial: Trial, passage: Passage, truth: Passage) -> dict[str, float]:
    opening, key, exists = trial.opening.passage, trial.plan[0].key, _has_music(passage)
    reference, estimated = (mirex.scored_points(opening, music) for music in (truth, passage))
    cardinality = mirex.mean_cardinality(reference, estimated)
    return {
        "wrong_length_bars": wrong_length_share(passage, trial.plan),
        "looping": is_looping(passage) if exists else nan,
        "copying": is_copy(opening, passage) if exists else nan,
        "tonic_endings": descriptors.ends_on_tonic(passage, key),
        "out_of_key": descriptors.out_of_key_share(passage, key),
        **{f"cardinality_{name}": value for name, value in cardinality._asdict().items()},
        "pitch_score": mirex.pitch_score(reference, estimated),
        "pitch_score_mod12": mirex.pitch_score(reference, estimated, fold_octaves=True),
        "gradus": descriptors.gradus(passage),
        "unique_pitches": descriptors.unique_pitches(passage),
        "note_density": descriptors.note_density(passage),
    }


def make_foils(trials: Sequence[Trial], groups: Sequence[int]) -> list[Passage | None]:
    """For each opening, another tune's continuation in the same meter and voices, moved to its key and register."""
    alike = defaultdict(list)
    for tune, trial in enumerate(trials):
        # From the same fold, so that a model fitted on the other folds has seen neither.
        alike[trial.plan[0].meter[:2], len(trial.plan[0].voices), groups[tune] % FOLDS].append(tune)
    foils: list[Passage | None] = [None] * len(trials)
    for tunes in alike.values():
        for tune, other in zip(tunes, [*tunes[1:], tunes[0]], strict=True):
            if groups[tune] != groups[other]:
                there, here = (home_interval(trials[index].opening.passage) for index in (other, tune))
                move = Interval(there.steps - here.steps, there.semitones - here.semitones)
                foils[tune] = fit_to_plan(transpose_passage(trials[other].real, move), trials[tune].plan)
    return foils


def _likelihood_metrics(
    system: System, trials: Sequence[Trial], groups: Sequence[int]
) -> dict[str, Estimate]:
    if system.bits is None:
        return dict.fromkeys(("bits_per_note", "foil_accuracy", "foil_probability"), Estimate(nan, nan, nan))
    foils = make_foils(trials, groups)
    real = np.array(system.bits(trials, [trial.real for trial in trials]))
    truths = system.bits(trials, [trial.truth for trial in trials])
    decoys = system.bits(trials, [foil or trial.truth for trial, foil in zip(trials, foils, strict=True)])
    chances = np.where([*map(bool, foils)], [*map(mirex.truth_probability, truths, decoys)], nan)
    return {
        "bits_per_note": _ratio(real, np.array([descriptors.count_notes(trial.real) for trial in trials])),
        "foil_accuracy": _mean((np.sign(chances - 0.5) + 1) / 2),
        "foil_probability": _mean(chances),
    }


def _auc(detection: Detection) -> Estimate:
    real, generated = detection
    return bootstrap(lambda tunes: area_under_curve(real[tunes], generated[tunes]), len(real))


class Judge:
    """Scores systems on one list of trials."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        self.trials = trials
        self.groups = variant_groups(trials)
        self.play = cache(lambda text: play_abc(text, NOTES_ONLY))
        self.truths = [read_attempt(trial, trial.real_text).passage or trial.truth for trial in trials]
        self.real_features, self.real_rolls = self._look_at(self.truths)
        self.real_gradus = np.array([*map(descriptors.gradus, self.truths)])

    def _look_at(self, passages: Sequence[Passage]) -> tuple[list[Features], np.ndarray]:
        """Features and piano rolls of the first 8 bars as written, with no pickup."""
        features, rolls = [], []
        for trial, passage in track(zip(self.trials, passages, strict=True), "Describing", len(passages)):
            opening, bars = (
                without_pickup(join_split_bars(part))[:WINDOW_BARS]
                for part in (trial.opening.passage, passage)
            )
            features.append(describe(opening, bars) if _has_music(bars) else {})
            rolls.append(piano_roll(bars, home_interval(opening).semitones))
        return features, np.array(rolls)

    def score(self, name: str, system: System, seed: int) -> Result:
        trials, attempts = self.trials, system.write(self.trials, seed)
        passages = [attempt.passage for attempt in attempts]
        with ThreadPoolExecutor(PLAYERS) as pool:
            checks = pool.map(
                lambda attempt, trial: is_valid(attempt, trial.plan, self.play), attempts, trials
            )
            valid = list(track(checks, "Playing", len(trials)))
        if name == "real":
            features, rolls = self.real_features, self.real_rolls
            detection = detect_halves(features, self.groups)
        else:
            features, rolls = self._look_at(passages)
            detection = detect(self.real_features, features, self.groups)
        rows = [*map(_tune_metrics, trials, passages, self.truths)]
        columns = {metric: [row[metric] for row in rows] for metric in rows[0]}
        gaps = _mean(np.array(columns["gradus"]) - self.real_gradus)
        near, far = sorted(map(abs, gaps[1:]))
        metrics = {
            "valid": _mean(valid),
            "detection_auc": _auc(detection),
            **_likelihood_metrics(system, trials, self.groups),
            **{metric: _mean(values) for metric, values in columns.items()},
            "gradus_distance": Estimate(abs(gaps.value), 0 if gaps.low < 0 < gaps.high else near, far),
        }
        for metric, values in manifold_scores(self.real_rolls, rolls, [*map(bool, features)]).items():
            metrics[metric] = _mean(values)
        found = giveaways(self.real_features, features) if name != "real" else []
        return Result(metrics, attempts, detection.generated, found)


def results_to_values(results: Mapping[str, Result]) -> dict[str, dict[str, float | None]]:
    """{system: {metric: value}}, with None where a metric does not apply."""
    return {
        name: {
            metric: None if isnan(found.value) else round(found.value, 4)
            for metric, found in result.metrics.items()
        }
        for name, result in results.items()
    }
