"""New loops, by rejection sampling on the loop score."""

from collections.abc import Callable, Iterator
from itertools import islice
from math import inf

import numpy as np

from abccont.errors import ConfigError
from abccont.loops.grooves import groove_to_roll, has_bass_and_drums
from abccont.loops.model import LoopModel
from abccont.loops.stretches import Cells, bar_similarities
from abccont.progress import track
from abccont.rolls.roll import Roll

BATCH = 32  # Fixed, so that a seed's first loops are the same however many are asked for.
MAX_REJECTED = 2_000  # In a row.
LIMITS = {
    "count": (1, 10_000),
    "seed": (0, inf),
    "temperature": (0.01, 10),
    "top_k": (1, inf),
    "tempo": (20, 400),
}


def accepted(sample: Callable[[int], Cells], model: LoopModel, max_score: float) -> Iterator[Cells]:
    """Different grooves with bass and drums in every bar, and a score of at most `max_score`, without end."""
    seen, rejected = set(), 0
    while rejected < MAX_REJECTED:
        grooves = sample(BATCH)
        is_good = has_bass_and_drums(grooves).all(1) & (model.scores(bar_similarities(grooves)) <= max_score)
        for groove, good in zip(grooves, is_good, strict=True):
            rejected += 1
            if good and groove.tobytes() not in seen:
                seen.add(groove.tobytes())
                rejected = 0
                yield groove
    raise ConfigError(
        f"{MAX_REJECTED:,} loops in a row were rejected; raise --max-score, or change --temperature or --top-k"
    )


def generate_rolls(
    model: LoopModel,
    count: int,
    seed: int,
    temperature: float | None,
    top_k: int | None,
    max_score: float | None,
    tempo: float,
) -> list[Roll]:
    """What is None takes the model's own value."""
    warmth = model.generator["temperature"] if temperature is None else temperature
    most = model.generator["top_k"] if top_k is None else top_k
    for (name, (low, high)), value in zip(LIMITS.items(), (count, seed, warmth, most, tempo), strict=True):
        if not low <= value <= high:
            allowed = f"at least {low}" if high == inf else f"from {low} to {high:,}"
            raise ConfigError(f"{name.replace('_', '-')} is {value}; make it {allowed}")
    threshold = model.threshold if max_score is None else max_score
    if not threshold > 0:
        raise ConfigError(f"max-score is {threshold}; make it more than 0")
    random = np.random.default_rng(seed)
    grooves = islice(accepted(lambda size: model.sample(size, warmth, most, random), model, threshold), count)
    return [
        groove_to_roll(groove, tempo, f"Loop {number} of seed {seed}")
        for number, groove in enumerate(track(grooves, "Generating", count), 1)
    ]
