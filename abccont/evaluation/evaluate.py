"""`evaluate`: from tunes and the names of systems to results."""

from collections.abc import Sequence
from pathlib import Path

from abccont.evaluation.scoring import Judge, Result
from abccont.evaluation.systems import Warn, open_system, warn_if_trained_on
from abccont.evaluation.trials import Trial, cut_trials


def evaluate(
    tunes: Sequence[str],
    names: Sequence[str],
    warn: Warn,
    limit: int | None = None,
    seed: int = 0,
    data: Path | None = None,
    unlike: Sequence[str] = (),
) -> tuple[list[Trial], dict[str, Result]]:
    systems = {name: open_system(name, warn, data) for name in names}
    trials, skipped = cut_trials(tunes, limit, unlike)
    if skipped:
        warn(
            f"skipped {skipped.total()} tunes ({'; '.join(f'{why}: {n}' for why, n in skipped.most_common())})"
        )
    for name, system in systems.items():
        warn_if_trained_on(name, system, trials, warn)
    judge = Judge(trials)
    return trials, {name: judge.score(name, system, seed) for name, system in systems.items()}
