"""Dataset rows as the network's inputs and labels."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from abccont.corpus.dataset import row_to_example
from abccont.tokens.context import Context, pad_tokens
from abccont.tokens.examples import Example, Level, shorten_prompt
from abccont.tokens.vocabulary import PAD, Vocabulary
from abccont.training.loss import IGNORED

# How often training reveals a target's contrast, and its register. Most requests name neither.
TOLD_SHARE = 0.35
SHIFT_STEPS = (-3, -2, -1, 1, 2, 3)


@dataclass(frozen=True)
class Collator:
    vocabulary: Vocabulary
    dataset_vocabulary: Vocabulary  # Another one when fine-tuning.
    max_prompt_tokens: int
    max_target_tokens: int | None = None  # Longer targets teach only their start.
    short_prompt_share: float = 0
    shifted_share: float = 0
    told_share: float = 0

    def __call__(self, rows: Sequence[dict[str, Any]]) -> dict[str, torch.Tensor]:
        examples = [self._example(row) for row in rows]
        targets = pad_tokens([example.target[: self.max_target_tokens] for example in examples])
        context = Context(examples, self.vocabulary)
        context.extend(targets)
        arrays = (*context.prompts(), *context.all_steps(), np.where(targets == PAD, IGNORED, targets))
        names = ("prompt", "prompt_features", "marks", "shown", "features", "lags", "recalled", "labels")
        return {name: torch.tensor(array) for name, array in zip(names, arrays, strict=True)}

    def _example(self, row: dict[str, Any]) -> Example:
        example = row_to_example(row)
        # Drawn from the row and the epoch alone, so that batching, sharding and resuming change nothing.
        chance = random.Random(hash((row.get("draw", 0), *example.target)))
        steps = chance.choice(SHIFT_STEPS) if chance.random() < self.shifted_share else 0
        if steps or self.vocabulary is not self.dataset_vocabulary:
            example = example._replace(
                prompt=self.vocabulary.translate(example.prompt, self.dataset_vocabulary, steps),
                target=self.vocabulary.translate(example.target, self.dataset_vocabulary, steps),
                is_shifted=bool(steps),
            )
        contrast, register = (
            level if chance.random() < self.told_share else Level.ANY
            for level in (example.contrast, example.register)
        )
        spans = example.prompt_spans
        dropped = chance.randrange(len(spans)) if chance.random() < self.short_prompt_share else 0
        return shorten_prompt(example, self.vocabulary, self.max_prompt_tokens, dropped)._replace(
            contrast=contrast, register=register
        )
