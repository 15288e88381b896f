"""New loops, by rejection sampling on the loop score."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from abccont.errors import ConfigError
from abccont.loops.grooves import DRUMS, groove_to_roll, has_bass_and_drums
from abccont.loops.model import Detector, Generator
from abccont.loops.stretches import Cells, bar_similarities
from abccont.progress import track
from abccont.rolls.options import check_option
from abccont.rolls.output import plan_files, write_rolls
from abccont.rolls.roll import DEFAULT_TEMPO, Roll

BATCH = 32  # Fixed, so that a seed's first loops are the same however many are asked for.
MAX_LOOPS = 10_000
MAX_REJECTED = 1_000  # In a row.


def _is_full(grooves: Cells) -> np.ndarray:
    """Whether each has bass and drums in every bar, and a bass that is more than a drone."""
    return has_bass_and_drums(grooves).all(1) & (grooves[..., DRUMS:].any((1, 2)).sum(-1) > 1)


def accepted(sample: Callable[[int], Cells], detector: Detector, max_score: float) -> Iterator[Cells]:
    """Different, full grooves with a score of at most `max_score`, without end."""
    seen, rejected = set(), 0
    while rejected < MAX_REJECTED:
        grooves = sample(BATCH)
        is_loop = detector.scores(bar_similarities(grooves)) <= max_score
        for groove, is_good in zip(grooves, is_loop & _is_full(grooves), strict=True):
            rejected += 1
            if is_good and groove.tobytes() not in seen:
                seen.add(groove.tobytes())
                rejected = 0
                yield groove
    raise ConfigError(
        f"{MAX_REJECTED:,} loops in a row were rejected; raise --max-score, or change --temperature or --top-k"
    )


def generate_loops(
    count: int = 1,
    seed: int = 0,
    *,
    temperature: float | None = None,
    top_k: int | None = None,
    max_score: float | None = None,
    tempo: float = DEFAULT_TEMPO,
    model: str | Path | None = None,
) -> list[Roll]:
    """What is None takes the model's own value."""
    check_option("--seed", seed, 0)
    check_option("--temperature", temperature, 0.01, 10)
    check_option("--top-k", top_k, 1)
    check_option("--max-score", max_score, 0)
    check_option("--tempo", tempo, 20, 400)
    detector, generator = Detector(model), Generator(model)
    sample = partial(
        generator.sample,
        temperature=temperature or generator.temperature,
        top_k=top_k or generator.top_k,
        random=np.random.default_rng(seed),
    )
    grooves = islice(
        accepted(sample, detector, detector.threshold if max_score is None else max_score), count
    )
    return [
        groove_to_roll(groove, tempo, f"Loop {number} of seed {seed}")
        for number, groove in enumerate(track(grooves, "Generating", count), 1)
    ]


def write_loops(output: Path, count: int, overwrite: bool, **options: Any) -> list[Path]:
    """`options` are those of `generate_loops`."""
    check_option("-n", count, 1, MAX_LOOPS)
    plan_files(output, count, overwrite)
    return write_rolls(generate_loops(count, **options), output, overwrite)
