"""The job of training a text baseline on the same pairs as the main model."""

import random
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from abccont.corpus.dataset import Prepared, row_to_example
from abccont.errors import ConfigError
from abccont.model.folder import TRAINED_ON_FILE
from abccont.model.network import save_weights
from abccont.model.text_codes import PAD, TOKENIZER_FILE, Characters, Pieces
from abccont.model.text_networks import BertToBert, Recurrent
from abccont.model.text_pairs import TextPair, shift_pair, write_pair
from abccont.progress import track
from abccont.recipe import Recipe
from abccont.tokens.examples import example_to_passages
from abccont.training.batches import SHIFT_STEPS
from abccont.training.fitting import Job, Row
from abccont.training.jobs import validation_rows
from abccont.training.loss import IGNORED


def text_job(prepared: Prepared, recipe: Recipe, start: str | None) -> Job:
    settings = recipe.model
    if start is not None:
        raise ConfigError(f"model.architecture {settings.architecture} starts from new weights; drop --from")
    held_out = validation_rows(prepared, recipe.train.max_validation_pairs)
    texts = write_rows(
        prepared, track(prepared.splits["train"], "Writing ABC", len(prepared.splits["train"]))
    )
    code: Characters | Pieces
    network: Recurrent | BertToBert
    if settings.architecture == "original":
        sides = (side for pair in texts for side in pair)
        code = Pieces.learn(sides, settings.text_vocabulary_size, recipe.prepare.bpe_trainer)
        network = BertToBert(settings, code.size)
    else:
        code = Characters()
        network = Recurrent(settings, code.size)

    def collate(rows: Sequence[Row], most: int | None = None, shifted_share: float = 0) -> dict[str, Tensor]:
        pairs = (code.encode_pair(_maybe_shifted(row, shifted_share)) for row in rows)
        batch = network.batch(
            [(prompt[-settings.max_prompt_tokens :], target[:most]) for prompt, target in pairs]
        )
        batch["labels"][batch["labels"] == PAD] = IGNORED
        return batch

    def save(folder: Path) -> dict[str, Any]:
        np.save(folder / TRAINED_ON_FILE, np.load(prepared.folder / TRAINED_ON_FILE))
        if isinstance(code, Pieces):
            code.tokenizer.save(str(folder / TOKENIZER_FILE))
        save_weights(network, folder)
        return {"kind": "text", "model": settings.model_dump()}

    return Job(
        network,
        [{"text": pair} for pair in texts],
        [len(prompt) + len(target) for prompt, target in map(code.encode_pair, texts)],
        partial(collate, most=recipe.train.max_target_tokens, shifted_share=recipe.train.shifted_share),
        [
            {"text": pair, "notes": row["notes"]}
            for row, pair in zip(held_out, write_rows(prepared, held_out), strict=True)
        ],
        collate,
        save,
    )


def _maybe_shifted(row: Row, share: float) -> TextPair:
    # Drawn from the row and the epoch alone, so that resuming changes nothing.
    chance = random.Random(f"{row.get('draw')}{row['text'].target}")
    return shift_pair(row["text"], chance.choice(SHIFT_STEPS)) if chance.random() < share else row["text"]


def write_rows(prepared: Prepared, rows: Iterable[Row]) -> list[TextPair]:
    examples = map(row_to_example, rows)
    return [write_pair(*example_to_passages(each, prepared.vocabulary), each.stage) for each in examples]
