"""Choosing the tunes of a listening test, and having each continued by one system.

No tune comes twice, even as a variant, or its real continuation would be the one that came back.
"""

import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from abccont.errors import ConfigError
from abccont.evaluation.listening import Pair, have_same_bars, why_unfit
from abccont.evaluation.listening_files import ListeningError
from abccont.evaluation.systems import Warn, open_system, warn_if_trained_on
from abccont.evaluation.trials import Trial, cut_trials, variant_groups

MAX_TUNES = 500  # Those cut, to choose from.
SPARES = 2  # A system is given this many tunes for each pair wanted, as some pairs will be unfit.


def choose_pairs(
    inputs: Sequence[str],
    names: Sequence[str],
    count: int,
    warn: Warn,
    seed: int = 0,
    data: Path | None = None,
) -> list[Pair]:
    """Up to `count` pairs, shared evenly among the named systems."""
    if "real" in names:
        raise ConfigError("every system is already compared with the real tunes; leave real out of --systems")
    if count < len(names):
        raise ConfigError(f"{len(names)} systems need a pair each; raise --pairs")
    systems = {name: open_system(name, warn, data) for name in names}
    every, skipped = cut_trials(inputs, MAX_TUNES)
    trials = _usable(every, skipped)
    random.Random(seed).shuffle(trials)
    pairs: list[Pair] = []
    for index, (name, system) in enumerate(systems.items()):
        wanted = len(range(index, count, len(systems)))
        share = trials[index :: len(systems)][: SPARES * wanted]
        # With no dataset, markov learns from the other tunes that it is given.
        taken = set(map(id, share))
        lessons = (
            [trial for trial in every if id(trial) not in taken] if name == "markov" and not data else []
        )
        used: list[Trial] = []
        for trial, attempt in zip(share, system.write(share + lessons, seed) if share else (), strict=False):
            pair = Pair(trial.name, name, trial.opening.passage, trial.real, attempt.passage)
            if reason := why_unfit(pair):
                skipped[f"{reason} ({name})"] += 1
                continue
            pairs.append(pair)
            used.append(trial)
            if len(used) == wanted:
                break
        warn_if_trained_on(name, system, used, warn)
    reasons = "; ".join(f"{reason}: {number}" for reason, number in skipped.most_common())
    if not pairs:
        raise ListeningError(f"no tune makes a blind pair ({reasons}); give more tunes")
    if reasons:
        warn(f"passed over: {reasons}")
    if len(pairs) < count:
        warn(f"only {len(pairs)} of the {count} pairs could be made; give more tunes for the rest")
    return pairs


def _usable(trials: Sequence[Trial], skipped: Counter[str]) -> list[Trial]:
    """Real continuations are never trimmed to fit, which would count against them."""
    kept: dict[int, Trial] = {}
    for trial, group in zip(trials, variant_groups(trials), strict=True):
        if not have_same_bars(trial.real, trial.plan):
            skipped["its pickup, last bar or key would give it away"] += 1
        elif kept.setdefault(group, trial) is not trial:
            skipped["a variant of another tune"] += 1
    return list(kept.values())
