"""Results as a table, and as a page with plots and examples."""

import base64
import io
from collections.abc import Mapping, Sequence
from math import isnan
from typing import Any

import numpy as np

from abccont.errors import AbccontError
from abccont.evaluation.attempts import Attempt
from abccont.evaluation.descriptors import top_line
from abccont.evaluation.scoring import Estimate, Result
from abccont.evaluation.trials import Trial
from abccont.render.engraving import score_image
from abccont.render.pages import render_page
from abccont.score.passage import passage_to_sounds

PLOTTED = ("valid", "detection_auc", "bits_per_note", "looping", "copying", "tonic_endings")
EXAMPLES = 2  # Of the best, and of the worst.
WIDEST_INTERVAL = 12


def _cell(estimate: Estimate) -> str:
    return "-" if isnan(estimate.value) else "{:.3f} ({:.2f}-{:.2f})".format(*estimate)


def table_rows(results: Mapping[str, Result]) -> list[list[str]]:
    """A heading, and then a row for each metric with a column for each system."""
    metrics = next(iter(results.values())).metrics
    rows = ([metric, *(_cell(result.metrics[metric]) for result in results.values())] for metric in metrics)
    return [["metric", *results], *rows]


def _plots(results: Mapping[str, Result]) -> str:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context({"text.parse_math": False}):  # A folder's name may hold dollar signs.
        figure = Figure(figsize=(10, 5 + 0.6 * len(results)), layout="constrained")
        panels = figure.subplot_mosaic([list(PLOTTED[:3]), list(PLOTTED[3:]), ["intervals"] * 3])
        labels = [name[-20:] for name in results]
        for metric in PLOTTED:
            value, low, high = np.nan_to_num([result.metrics[metric] for result in results.values()]).T
            errors = np.abs([value - low, high - value])
            colours = [f"C{index}" for index in range(len(results))]
            panels[metric].barh(range(len(results)), value, xerr=errors, tick_label=labels, color=colours)
            panels[metric].set(title=metric, xlim=(0, None), ylim=(len(results) - 0.5, -0.5))
        sizes = np.arange(-WIDEST_INTERVAL, WIDEST_INTERVAL + 1)
        for label, result in zip(labels, results.values(), strict=True):
            lines = (
                [sound.pitch.midi for sound in top_line(passage_to_sounds(a.passage))]
                for a in result.attempts
            )
            steps = np.concatenate([np.diff(line) for line in lines])
            panels["intervals"].plot(
                sizes, (steps[:, None] == sizes).sum(0) / max(len(steps), 1), ".-", label=label
            )
        panels["intervals"].set(title="melodic intervals", xlabel="semitones", ylabel="share")
        panels["intervals"].legend()
        stream = io.BytesIO()
        figure.savefig(stream, format="svg")
    return "data:image/svg+xml;base64," + base64.b64encode(stream.getvalue()).decode()


def _example(kind: str, trial: Trial, attempt: Attempt) -> dict[str, Any]:
    try:
        score = score_image(attempt.text) if attempt.passage else None
    except AbccontError:
        score = None
    return {"kind": kind, "name": trial.name, "score": score, "text": attempt.text}


def results_to_page(results: Mapping[str, Result], trials: Sequence[Trial]) -> str:
    systems = []
    for name, result in results.items():
        order = np.argsort(result.suspicion, kind="stable").tolist()
        picks = dict.fromkeys(order[: -EXAMPLES - 1 : -1], "Worst") | dict.fromkeys(order[:EXAMPLES], "Best")
        if name != "real":
            is_ranked = not np.isnan(result.suspicion).any()
            examples = [
                _example(kind if is_ranked else "Example", trials[tune], result.attempts[tune])
                for tune, kind in sorted(picks.items(), key=lambda pick: pick[1])
            ]
            systems.append({"name": name, "giveaways": result.giveaways, "examples": examples})
    values = {"tunes": len(trials), "rows": table_rows(results), "plots": _plots(results), "systems": systems}
    return render_page("abccont.evaluation", "report.html", **values)
