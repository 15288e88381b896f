"""The job of training a continuation model: new, or from a shipped model, an earlier run or the Hub."""

from pathlib import Path
from typing import Any

import numpy as np

from abccont.corpus.dataset import Prepared
from abccont.model.folder import MANIFEST_FILE, TRAINED_ON_FILE, locate_model, open_model
from abccont.model.network import Network, load_network, save_network
from abccont.recipe import Recipe
from abccont.tokens.vocabulary import Vocabulary
from abccont.training.architectures import hub_backbone, new_backbone
from abccont.training.batches import TOLD_SHARE, Collator
from abccont.training.export import export_onnx
from abccont.training.fitting import Job, Row
from abccont.training.indexing import index_dataset

SAMPLE_PAIRS = 24  # From which the graphs take the scales of their integers.


def validation_rows(prepared: Prepared, most: int) -> list[Row]:
    """Evenly spaced validation pairs, shortest first."""
    rows = prepared.splits["validation"]
    picked = rows.select(np.linspace(0, len(rows) - 1, min(most, len(rows)), dtype=int))
    return sorted(picked, key=lambda row: row["length"])


def training_rows(prepared: Prepared, balance: float) -> Any:
    """The training pairs. With `balance`, those of a smaller source are repeated; at 1 all sources weigh alike."""
    rows = prepared.splits["train"]
    if not balance:
        return rows
    tunes, lengths = (rows.data[name].to_numpy() for name in ("tune", "length"))
    sources = np.searchsorted(np.cumsum(prepared.manifest["tunes_by_source"]), tunes, "right")
    tokens = np.bincount(sources, lengths)
    repeats = np.rint((tokens.max() / tokens[sources]) ** balance).astype(int)
    return rows.select(np.repeat(np.arange(len(rows)), repeats), keep_in_memory=True)


def continuation_job(prepared: Prepared, recipe: Recipe, start: str | None) -> Job:
    settings, train, vocabulary = recipe.model, recipe.train, prepared.vocabulary
    trained_on = np.load(prepared.folder / TRAINED_ON_FILE)
    if start is None:
        network = Network(new_backbone(settings), vocabulary, settings.echoes)
    elif (locate_model(start) / MANIFEST_FILE).exists():
        folder = open_model(start)
        if (own := Vocabulary.load(folder.path)).texts != vocabulary.texts:
            vocabulary = own
        network = load_network(folder, vocabulary, settings.dropout)
        trained_on = np.union1d(trained_on, folder.trained_on())
    else:
        network = Network(hub_backbone(start), vocabulary, settings.echoes)

    whole = vocabulary, prepared.vocabulary, settings.max_prompt_tokens

    def save(folder: Path) -> dict[str, Any]:
        vocabulary.save(folder)
        np.save(folder / TRAINED_ON_FILE, trained_on)
        index_dataset(prepared, start).save(folder)
        save_network(network, folder)
        sample = Collator(*whole, train.max_target_tokens)(validation_rows(prepared, SAMPLE_PAIRS))
        del sample["labels"]
        export_onnx(network, folder, sample)
        return {"kind": "tokens", "echoes": network.echoes, "max_prompt_tokens": settings.max_prompt_tokens}

    rows = training_rows(prepared, train.source_balance)
    return Job(
        network,
        rows,
        rows.with_format("numpy")["length"][:],
        Collator(*whole, train.max_target_tokens, train.short_prompt_share, train.shifted_share, TOLD_SHARE),
        validation_rows(prepared, recipe.train.max_validation_pairs),
        Collator(*whole),
        save,
    )
