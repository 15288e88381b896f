"""Teaching a critic to tell a finished model's samples from the real targets of the same prompts."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
import transformers
from torch import Tensor, nn

from abccont.corpus.dataset import Prepared, open_dataset, row_to_example
from abccont.errors import DatasetError, Place
from abccont.files import refuse_existing, staged
from abccont.generation.batching import POOL_SIZE, in_batches
from abccont.generation.continuer import encode_pair
from abccont.generation.opening import FINEST_LENGTH
from abccont.generation.options import Options, choose_search
from abccont.generation.rules import make_rules
from abccont.generation.search import Request, beam_search
from abccont.model.critic import FACTS, NoteFacts, pad_facts
from abccont.model.folder import CRITIC_FILE, open_model
from abccont.model.network import sum_embeddings
from abccont.model.runtime import Model
from abccont.progress import track
from abccont.recipe import TrainSettings
from abccont.score.passage import count_bars
from abccont.tokens.atoms import atoms_to_passage
from abccont.tokens.examples import AS_WRITTEN, WINDOW_BARS, example_to_passages
from abccont.training.export import export_graph
from abccont.training.fitting import METRIC, Job, Row, fit

WIDTH = 48
SAMPLES = 2  # For each real target.
SETTINGS = TrainSettings(
    epochs=3, batch_size=64, optimizer="adamw", learning_rate=0.004, precision="fp32", checkpoint_steps=250
)


class CriticNetwork(nn.Module):
    """Looks at each note with its neighbours, and compares the target's averages with the prompt's."""

    def __init__(self) -> None:
        super().__init__()
        self.facts = nn.Parameter(torch.randn(1 + sum(FACTS.values()), WIDTH) * 0.1)
        self.neighbours = nn.Conv1d(WIDTH, WIDTH, 3, padding=1)
        self.norm = nn.BatchNorm1d(4 * WIDTH)
        self.head = nn.Sequential(
            nn.Dropout(0.3), nn.Linear(4 * WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 2)
        )

    def _notes(self, facts: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the largest value of each channel."""
        is_note = (facts[:, None, :, 0] > 0).float()
        own = sum_embeddings(self.facts, facts).transpose(1, 2).relu() * is_note
        hidden = (own + self.neighbours(own).relu()) * is_note
        return hidden.sum(2) / is_note.sum(2), hidden.amax(2)

    def forward(self, prompt: Tensor, target: Tensor) -> Tensor:
        """[pair, 1, 2] logits of generated and real."""
        before, (after, peaks) = self._notes(prompt)[0], self._notes(target)
        change = after - before
        return self.head(self.norm(torch.cat([after, peaks, change, change.abs()], 1)))[:, None]


def _collate(rows: Sequence[Row]) -> dict[str, Tensor]:
    batch = {name: torch.tensor(pad_facts([row[name] for row in rows])) for name in ("prompt", "target")}
    return batch | {"labels": torch.tensor([[row["is_real"]] for row in rows])}


def _labelled_rows(model: Model, prepared: Prepared, split: str, most: int) -> list[Row]:
    """The whole ones among `most` pairs, each with the model's own samples."""
    table = prepared.splits[split]
    chosen = np.random.default_rng(0).permutation(len(table))[:most]
    temperature = choose_search(Options(), model.folder).temperature
    rows = []
    pools = np.array_split(chosen, 1 + len(chosen) // POOL_SIZE)
    for pool in track(pools, f"Sampling {split} prompts", len(pools)):
        pairs, requests = [], []
        for index, row in zip(pool, table.select(pool), strict=True):
            prompt, target = example_to_passages(row_to_example(row), prepared.vocabulary)
            if count_bars(target) == WINDOW_BARS and not any(m.ticks % FINEST_LENGTH for m in target):
                example = encode_pair(model, prompt, target, AS_WRITTEN, 0)._replace(
                    target=[], stage=row["stage"]
                )
                rules = make_rules(prompt, prompt, AS_WRITTEN, Options(), ends=True)
                requests.append(Request(example, rules, np.random.default_rng(index)))
                pairs.append((prompt, target))
        found = in_batches(
            requests,
            lambda _: None,
            lambda request: SAMPLES * len(request.example.prompt),
            lambda batch: beam_search(model, batch, SAMPLES, temperature),
        )
        for (prompt, target), beams in zip(pairs, found, strict=True):
            facts = NoteFacts(prompt)
            atoms = (model.vocabulary.decode(beam.tokens) for beam in beams)
            for passage in (
                target,
                *(atoms_to_passage(each, target, AS_WRITTEN, prompt[-1]) for each in atoms),
            ):
                rows.append(
                    {
                        "prompt": facts.prompt,
                        "target": facts.of(passage),
                        "is_real": int(passage is target),
                        "notes": 1,
                    }
                )
    return rows


def train_critic(dataset: Path, run: Path, pairs: int, overwrite: bool = False) -> float:
    """Add a critic to a finished run. Returns its validation loss in bits a passage; guessing costs 0.918."""
    model, prepared = Model(open_model(run)), open_dataset(dataset)
    path = model.folder.path / CRITIC_FILE
    refuse_existing([path], overwrite)
    rows = _labelled_rows(model, prepared, "train", pairs)
    validation = _labelled_rows(model, prepared, "validation", pairs // 8 + 1)
    if not rows or not validation:
        raise DatasetError("has too few whole 8-bar pairs for a critic; add tunes", Place(str(dataset)))
    transformers.logging.set_verbosity_error()
    transformers.set_seed(0)
    network = CriticNetwork()
    # Batches of like length would each be normalised in their own way, which no single passage later is.
    job = Job(network, rows, [1] * len(rows), _collate, validation, _collate)
    with TemporaryDirectory() as checkpoints:
        log = fit(job, SETTINGS, Path(checkpoints))
    sample = torch.ones(2, 5, len(FACTS), dtype=torch.long)
    inputs = {"prompt": (sample[:1], {1: "before"}), "target": (sample, {0: "candidate", 1: "note"})}
    with staged(path) as scratch:
        export_graph(network.cpu(), inputs, ["logits"], scratch)
    return min(entry[METRIC] for entry in log if METRIC in entry)
