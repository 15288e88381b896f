"""Cutting tunes into an opening and the 8 bars that really follow it."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from abccont.errors import AbccontError, NotationError, Place
from abccont.evaluation.framing import fit_to_plan
from abccont.files import refuse_existing, write_file
from abccont.generation.appending import append_continuation
from abccont.generation.opening import Opening, plan_continuation, read_opening
from abccont.notation.reader import Reading, Unreadable, read_book
from abccont.notation.sources import find_sources, source_to_abc
from abccont.progress import track
from abccont.score.passage import Passage, count_bars, first_bars, passage_to_sounds, tune_to_passage
from abccont.score.similarity import melody_shape
from abccont.tokens.examples import WINDOW_BARS

FOLDS = 5  # For cross-validation, which keeps the variants of a tune together.


@dataclass(frozen=True)
class Trial:
    opening: Opening
    plan: Passage
    whole: Passage
    real: Passage  # As it is in the tune.
    truth: Passage  # The same in the plan's pickup and last bar, like any other continuation.
    real_text: str  # The opening with `truth`.

    @property
    def name(self) -> str:
        return f"{self.opening.reading.tune.title} ({self.opening.place})".strip()


def read_tunes(inputs: Sequence[str], skipped: Counter[str]) -> Iterator[Reading]:
    for source in track(find_sources(inputs), "Reading"):
        try:
            for reading in read_book(source_to_abc(source), source.name):
                if isinstance(reading, Unreadable):
                    skipped["unreadable"] += 1
                else:
                    yield reading
        except AbccontError:
            skipped["unreadable"] += 1


def _trial(reading: Reading) -> Trial | str:
    """The trial, or why there is none."""
    whole = tune_to_passage(reading.tune)
    start = first_bars(whole, WINDOW_BARS)
    real = first_bars(whole[len(start) :], WINDOW_BARS)
    if count_bars(real) < WINDOW_BARS or not passage_to_sounds(real):
        return "fewer than 16 bars of music"
    if any(measure.is_faulty for measure in start + real):
        return "wrong bar length"
    if any(measure.meter.ticks != start[-1].meter.ticks for measure in real):
        return "the meter changes"
    try:
        opening = read_opening(reading, WINDOW_BARS)
        plan = plan_continuation(opening, WINDOW_BARS)
        if len(plan[0].voices) != len(real[0].voices):
            return "a voice enters after the opening"
        truth = fit_to_plan(real, plan)
        return Trial(opening, plan, whole, real, truth, append_continuation(opening, truth))
    except AbccontError:
        return "cannot be continued"


def cut_trials(
    inputs: Sequence[str], limit: int | None = None, unlike: Sequence[str] = ()
) -> tuple[list[Trial], Counter[str]]:
    """Up to `limit` trials, and the tunes skipped by reason. Variants of the tunes in `unlike` are skipped."""
    skipped: Counter[str] = Counter()
    readings = list(read_tunes(inputs, skipped))
    if unlike:
        from abccont.corpus.variants import group_variants

        known = [melody_shape(tune_to_passage(reading.tune)) for reading in read_tunes(unlike, Counter())]
        shapes = [melody_shape(tune_to_passage(reading.tune)) for reading in readings]
        groups = group_variants(known + shapes)[len(known) :]
        readings = [reading for reading, group in zip(readings, groups, strict=True) if group >= len(known)]
        skipped["a variant of a tune named by --unlike"] = len(groups) - len(readings)
    random.Random(0).shuffle(readings)  # So that a limit takes from every source.
    trials: list[Trial] = []
    for reading in readings:
        if len(trials) == limit:
            break
        if isinstance(trial := _trial(reading), str):
            skipped[trial] += 1
        else:
            trials.append(trial)
    if not trials:
        reasons = "; ".join(f"{reason}: {count}" for reason, count in skipped.items())
        raise NotationError(f"no tune can be used ({reasons}); give whole tunes", Place(", ".join(inputs)))
    return trials, +skipped


def variant_groups(trials: Sequence[Trial]) -> list[int]:
    from abccont.corpus.variants import group_variants

    return group_variants([melody_shape(trial.whole) for trial in trials])


def save_openings(trials: Sequence[Trial], folder: Path, overwrite: bool) -> None:
    """A file for each opening, for another tool to continue."""
    paths = [folder / f"{number}.abc" for number in range(1, len(trials) + 1)]
    refuse_existing(paths, overwrite)
    for path, trial in zip(paths, trials, strict=True):
        write_file(path, trial.opening.text)
