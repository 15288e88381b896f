"""A trained text baseline as a system. Its ABC is judged as written, in C, and its notes are then moved back."""

import re
from collections.abc import Sequence

from abccont.evaluation.attempts import Attempt, System, read_attempt
from abccont.evaluation.trials import Trial
from abccont.model.folder import ModelFolder
from abccont.model.text_model import Request, TextModel
from abccont.model.text_pairs import TextPair, write_pair, write_prompt
from abccont.notation.bar_writer import write_bar
from abccont.notation.style import Style
from abccont.notation.writer import write_tune
from abccont.score.passage import Measure, Passage, passage_to_tune, transpose_passage
from abccont.score.pitch import Key
from abccont.score.similarity import fingerprint
from abccont.score.tune import Bar, Meter, Note
from abccont.tokens.atoms import atoms_to_passage, home_interval, passage_to_atoms
from abccont.tokens.examples import AS_WRITTEN, Stage


def text_system(folder: ModelFolder) -> System:
    model, trained_on = TextModel(folder), set(folder.trained_on().tolist())

    def write(trials: Sequence[Trial], seed: int) -> list[Attempt]:
        texts = model.write([_request(trial, [seed, index]) for index, trial in enumerate(trials)])
        return [text_to_attempt(trial, text) for trial, text in zip(trials, texts, strict=True)]

    def bits(trials: Sequence[Trial], targets: Sequence[Passage]) -> list[float]:
        return model.bits([trial_to_pair(*both) for both in zip(trials, targets, strict=True)])

    return System(write, bits, lambda passage: fingerprint(passage) in trained_on)


def trial_to_pair(trial: Trial, target: Passage) -> TextPair:
    whole, edge = _as_prepared(trial, target), len(trial.opening.passage)
    return write_pair(whole[:edge], whole[edge:], Stage.SECOND)


def text_to_attempt(trial: Trial, text: str) -> Attempt:
    """The opening and a baseline's text, with only the two double bar lines that it is never asked for."""
    opening = write_tune(passage_to_tune(_as_prepared(trial)))
    attempt = read_attempt(trial, opening + re.sub(r"\|\Z", "|]", text) + "\n", opening)
    moved = transpose_passage(attempt.passage, home_interval(trial.opening.passage).inverse)
    return attempt._replace(passage=tuple(measure._replace(key=trial.plan[0].key) for measure in moved))


def _as_prepared(trial: Trial, target: Passage = ()) -> Passage:
    """The opening and a target with the notes that they would have in a prepared dataset."""
    opening = trial.opening.passage
    whole = tuple(map(_plain, opening + target))
    atoms = "".join(passage_to_atoms(whole, home_interval(opening))).replace(" ", "")
    return atoms_to_passage(atoms, whole, AS_WRITTEN)


def _plain(measure: Measure) -> Measure:
    """A dataset knows M:C| only as 2/2, so a baseline must not meet the sign."""
    meter = Meter(measure.meter.beats, measure.meter.beat_unit)
    return measure._replace(meter=meter, key=Key(), opens_section=False)


def _request(trial: Trial, seed: Sequence[int]) -> Request:
    plan, meter = tuple(map(_plain, trial.plan)), trial.plan[0].meter
    prompt = write_prompt(_as_prepared(trial), plan, Stage.SECOND)
    rest = write_bar(Bar((Note((), meter.ticks),), meter), Style())
    return Request(prompt, len(plan) * len(plan[0].voices), rest, seed)
