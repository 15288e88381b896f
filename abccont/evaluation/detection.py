"""How well boosted trees tell one system's continuations from real ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import GroupKFold, cross_val_predict
from threadpoolctl import threadpool_limits

from abccont.evaluation.features import Features
from abccont.evaluation.trials import FOLDS

MIN_GROUPS = 20


class Detection(NamedTuple):
    """The classifier's belief, for each tune, that a continuation is generated. NaN where a side has none."""

    real: np.ndarray
    generated: np.ndarray


def area_under_curve(real: np.ndarray, generated: np.ndarray) -> float:
    """The chance that a generated value is above a real one."""
    real, generated = real[~np.isnan(real)], generated[~np.isnan(generated)]
    if not len(real) or not len(generated):
        return np.nan
    ranks = rankdata(np.concatenate([generated, real]))[: len(generated)]
    return float((ranks.mean() - (len(generated) + 1) / 2) / len(real))


def _table(rows: Sequence[Features]) -> np.ndarray:
    return np.array([list(row.values()) for row in rows], float)


def _beliefs(table: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each row's, from trees that saw nothing of its group."""
    if len(set(groups)) < MIN_GROUPS or min(labels.sum(), (~labels).sum()) < MIN_GROUPS // 2:
        return np.full(len(labels), np.nan)
    trees = HistGradientBoostingClassifier(
        learning_rate=0.06,
        max_iter=150,
        max_depth=4,
        min_samples_leaf=min(20, len(labels) // 10),
        max_features=0.2,
        max_bins=32,
        class_weight="balanced",
        early_stopping=False,
        random_state=0,
    )
    # Threads meet at every node of these small trees, and on a busy machine they spin for minutes.
    with threadpool_limits(1, "openmp"):
        return cross_val_predict(
            trees, table, labels, groups=groups, cv=GroupKFold(FOLDS), method="predict_proba"
        )[:, 1]


def detect(real: Sequence[Features], generated: Sequence[Features], groups: Sequence[int]) -> Detection:
    """A continuation that could not be read has no features, and counts as detected."""
    written = [tune for tune, row in enumerate(generated) if row]
    rows = [*real, *filter(None, generated)]
    beliefs = _beliefs(
        _table(rows), np.arange(len(rows)) >= len(real), np.array(groups)[[*range(len(real)), *written]]
    )
    if len(written) < MIN_GROUPS // 2 <= len(real) / 2:
        beliefs[:] = 0
    generated_beliefs = np.ones(len(real))
    generated_beliefs[written] = beliefs[len(real) :]
    return Detection(beliefs[: len(real)], generated_beliefs)


def detect_halves(real: Sequence[Features], groups: Sequence[int]) -> Detection:
    """The same between two random halves of the real tunes, which shows what chance looks like."""
    labels = np.random.default_rng(0).permutation(len(real)) % 2 == 1
    beliefs = _beliefs(_table(real), labels, np.array(groups))
    return Detection(np.where(labels, np.nan, beliefs), np.where(labels, beliefs, np.nan))


class Giveaway(NamedTuple):
    feature: str
    auc: float  # Of this feature alone.
    real: float  # Means.
    generated: float


def giveaways(real: Sequence[Features], generated: Sequence[Features], count: int = 10) -> list[Giveaway]:
    """The features that best tell the two apart on their own."""
    if not any(generated):
        return []
    columns = zip(real[0], _table(real).T, _table([*filter(None, generated)]).T, strict=True)
    found = [
        Giveaway(name, 0.5 + abs(area_under_curve(ours, theirs) - 0.5), ours.mean(), theirs.mean())
        for name, ours, theirs in columns
    ]
    return sorted(found, key=lambda giveaway: -giveaway.auc)[:count]
