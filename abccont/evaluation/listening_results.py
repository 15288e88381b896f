"""Listeners' answers as rates and mean ratings, with 95% intervals.

Answers by one listener are alike, and so are answers about one tune, so the variance of a mean is clustered
both ways (Cameron, Gelbach and Miller, 2011), with Student's t on the smaller number of clusters.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from abccont.evaluation.listening_files import BACKGROUNDS, SCALE, Answer, Key, Listener
from abccont.evaluation.tables import align_rows

EVERYONE = "all"
RATE, RATING = (0, 1), (SCALE[0], SCALE[-1])
DIFFERENCE = (SCALE[0] - SCALE[-1], SCALE[-1] - SCALE[0])
# Each measure with the range of its values. A difference is generated minus real.
MEASURES = {
    "generated_preferred": RATE,
    "musicality_real": RATING,
    "musicality_generated": RATING,
    "musicality_difference": DIFFERENCE,
    "style_real": RATING,
    "style_generated": RATING,
    "style_difference": DIFFERENCE,
    "real_called_computer": RATE,
    "generated_called_computer": RATE,
}


class Observation(NamedTuple):
    listener: str
    pair: int
    value: float


class Estimate(NamedTuple):
    mean: float
    low: float | None  # None unless there are two listeners and two tunes.
    high: float | None
    answers: int
    listeners: int


class Results(NamedTuple):
    listeners: int
    known: int  # Answers left out because the listener knew the tune, and so was not blind.
    systems: dict[str, dict[str, dict[str, Estimate]]]  # By system, then background, then measure.


def score_answers(key: Key, listeners: Sequence[Listener]) -> Results:
    seen: dict[tuple[str, str, str], list[Observation]] = defaultdict(list)
    for listener in listeners:
        for pair, (entry, answer) in enumerate(zip(key.pairs, listener.answers, strict=True)):
            for measure, value in () if answer.known else _measure(answer, entry.generated):
                for group in (EVERYONE, listener.background):
                    seen[entry.system, group, measure].append(Observation(listener.id, pair, value))
    systems: dict[str, dict[str, dict[str, Estimate]]] = {}
    for system in sorted({entry.system for entry in key.pairs}):
        for group in (EVERYONE, *BACKGROUNDS):
            for measure, limits in MEASURES.items():
                if observations := seen[system, group, measure]:
                    systems.setdefault(system, {}).setdefault(group, {})[measure] = estimate(
                        observations, limits
                    )
    known = sum(answer.known for listener in listeners for answer in listener.answers)
    return Results(len(listeners), known, systems)


def _measure(answer: Answer, place: int) -> Iterator[tuple[str, float]]:
    real, generated = answer.versions[1 - place], answer.versions[place]
    if answer.preferred is not None:
        yield (
            "generated_preferred",
            0.5 if answer.preferred == "neither" else float(answer.preferred == place),
        )
    for side, rating in (("real", real), ("generated", generated)):
        names = (f"musicality_{side}", f"style_{side}", f"{side}_called_computer")
        yield from (
            (name, float(value)) for name, value in zip(names, rating, strict=True) if value is not None
        )
    for name in ("musicality", "style"):
        if getattr(real, name) and getattr(generated, name):
            yield f"{name}_difference", getattr(generated, name) - getattr(real, name)


def estimate(observations: Sequence[Observation], limits: tuple[float, float]) -> Estimate:
    """The mean of values that lie within `limits`, and its interval."""
    from scipy.special import stdtrit

    listeners, pairs, values = zip(*observations, strict=True)
    count, mean = len(values), sum(values) / len(values)
    clusters = min(len(set(listeners)), len(set(pairs)))
    if clusters < 2:
        return Estimate(mean, None, None, count, len(set(listeners)))
    residuals = [value - mean for value in values]
    by_listener, by_pair, unclustered = (_variance(residuals, by) for by in (listeners, pairs, range(count)))
    variance = max(by_listener + by_pair - unclustered, by_listener, by_pair, unclustered)
    t = float(stdtrit(clusters - 1, 0.975))
    if limits == RATE:
        # Wilson's interval stays inside 0 to 1, and keeps a width when everyone agrees.
        size = min(count, mean * (1 - mean) / variance) if variance else clusters
        centre = (mean + t**2 / (2 * size)) / (1 + t**2 / size)
        margin = t * math.sqrt(mean * (1 - mean) / size + (t / (2 * size)) ** 2) / (1 + t**2 / size)
    else:
        centre, margin = mean, t * math.sqrt(variance)
    low, high = max(limits[0], centre - margin), min(limits[1], centre + margin)
    return Estimate(mean, low, high, count, len(set(listeners)))


def _variance(residuals: Sequence[float], clusters: Sequence[Hashable]) -> float:
    """Of the mean, if only the values within a cluster depend on each other."""
    totals: dict[Hashable, float] = defaultdict(float)
    for cluster, residual in zip(clusters, residuals, strict=True):
        totals[cluster] += residual
    correction = len(totals) / (len(totals) - 1)
    return correction * sum(total**2 for total in totals.values()) / len(residuals) ** 2


def results_to_dict(results: Results) -> dict[str, object]:
    systems = {
        system: {
            group: {measure: value._asdict() for measure, value in measures.items()}
            for group, measures in groups.items()
        }
        for system, groups in results.systems.items()
    }
    return {"listeners": results.listeners, "known": results.known, "systems": systems}


def results_to_text(results: Results) -> str:
    """A table for each system, with a column for each background."""
    blocks = [
        f"Listeners: {results.listeners}. Answers left out because the tune was known: {results.known}.\n"
        "Intervals are 95%, and need two listeners and two tunes."
    ]
    for system, groups in results.systems.items():
        rows = [[system, *groups]]
        for row in ("listeners", "answers"):
            rows.append(
                [row, *(str(max(getattr(e, row) for e in group.values())) for group in groups.values())]
            )
        rows += ([name, *(_cell(group.get(name)) for group in groups.values())] for name in MEASURES)
        blocks.append(align_rows(rows))
    return "\n\n".join(blocks)


def _cell(value: Estimate | None) -> str:
    if value is None:
        return "-"
    return f"{value.mean:.2f}" + ("" if value.low is None else f" ({value.low:.2f} to {value.high:.2f})")
