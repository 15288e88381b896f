"""The baseline generator: a Markov chain over the sixteenths of centred grooves.

A step is all that bass and drums do on it. Its chance depends on its place in the bar and on the steps before.
Training grooves are read as circles, so the chain never meets a history that it has not seen.
"""

from collections import Counter, defaultdict

import numpy as np

from abccont.loops.grooves import DRUMS, STEPS, STEPS_A_BAR, join_parts, move_roots, split_parts
from abccont.loops.stretches import Cells


class MarkovGrooves:
    def __init__(self, grooves: Cells, order: int) -> None:
        drums, bass = split_parts(move_roots(grooves))
        steps = bass << DRUMS | drums @ (1 << np.arange(DRUMS))
        self.order = order
        self.starts = steps[:, :order]
        counts: dict[tuple[int, ...], Counter[int]] = defaultdict(Counter)
        for row in np.concatenate([steps[:, -order:], steps], 1).tolist():
            for step in range(STEPS):
                counts[step % STEPS_A_BAR, *row[step : step + order]][row[step + order]] += 1
        self.following = {
            known: (list(after), np.log(list(after.values()))) for known, after in counts.items()
        }

    def sample(self, count: int, temperature: float, random: np.random.Generator) -> Cells:
        rows = random.choice(self.starts, count).tolist()
        for row in rows:
            for step in range(self.order, STEPS):
                choices, logits = self.following[step % STEPS_A_BAR, *row[-self.order :]]
                row.append(choices[(logits / temperature + random.gumbel(size=len(logits))).argmax()])
        steps = np.array(rows)
        return join_parts((steps[..., None] >> np.arange(DRUMS) & 1).astype(bool), steps >> DRUMS)
