"""Training the loop model in four stages: the detector as an autoencoder and as Deep SVDD, the VQ-VAE, the prior."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from abccont.errors import DatasetError
from abccont.loops.codes import BEATS, prior_inputs
from abccont.loops.examples import distinct_grooves, given_loops, labelled_stretches
from abccont.loops.grooves import PITCHES, move_roots, root_rows, split_parts, vary_parts
from abccont.loops.model import DECODER_FILE, DETECTOR_FILE, PRIOR_FILE
from abccont.loops.networks import Autoencoder, DecoderGraph, DeepSvdd, Offsets, Prior, PriorGraph, VqVae
from abccont.loops.recipe import Recipe
from abccont.loops.stretches import PAIRS, Cells, bar_similarities
from abccont.rolls.songs import Song, Splits
from abccont.training.companions import Run
from abccont.training.export import export_graph
from abccont.training.fitting import Job, Row

Save = Callable[[Path], dict[str, Any]]
Batch = dict[str, np.ndarray]

VALIDATION_PAIRS = 10_000
CHUNK = 256  # Grooves scored at once.


def train(songs: Splits, recipe: Recipe, run: Run) -> Save:
    parts = songs.train, songs.validation
    grooves = [_grooves(part, recipe) for part in parts] if recipe.generator.enabled else []
    offsets, threshold = _train_detector(parts, recipe, run)
    if recipe.generator.loops_only:
        grooves = [_loops_among(each, offsets, threshold) for each in grooves]
    save_generator = _train_generator(grooves, recipe, run) if grooves else None

    def save(folder: Path) -> dict[str, Any]:
        inputs = {"similarities": (torch.zeros(2, len(PAIRS[0])), {0: "stretch"})}
        export_graph(offsets, inputs, ["offsets"], folder / DETECTOR_FILE)
        return {"threshold": threshold, "generator": save_generator and save_generator(folder)}

    return save


def _some(rows: np.ndarray, what: str, remedy: str = "add songs") -> np.ndarray:
    if not len(rows):
        raise DatasetError(f"the training or the validation songs have no {what}; {remedy}")
    return rows


def _grooves(songs: Sequence[Song], recipe: Recipe) -> Cells:
    cells = distinct_grooves(songs, recipe.generator.stride_bars).cells
    return _some(cells, "8 bars of bass and drums in 4/4", "add songs, or set generator.enabled to false")


def _loops_among(grooves: Cells, offsets: Offsets, threshold: float) -> Cells:
    chunks = np.array_split(grooves, -(-len(grooves) // CHUNK))
    scores = np.concatenate([_scores(offsets, bar_similarities(chunk)) for chunk in chunks])
    return _some(grooves[scores <= threshold], "grooves that are loops")


def _job(
    network: nn.Module, figure: str, counts: Sequence[int], batch: Callable[[int, np.ndarray], Batch]
) -> Job:
    """`batch` takes 0 for training or 1 for validation, and draws: row numbers that count on through the epochs."""

    def collator(part: int) -> Callable[[Sequence[Row]], dict[str, Tensor]]:
        def collate(rows: Sequence[Row]) -> dict[str, Tensor]:
            draws = np.array([row["draw"] for row in rows])
            return {name: torch.from_numpy(values) for name, values in batch(part, draws).items()}

        return collate

    rows = [[{"draw": index} for index in range(count)] for count in counts]
    return Job(network, rows[0], [1] * counts[0], collator(0), rows[1], collator(1), figure=figure)


def _scores(offsets: Offsets, similarities: np.ndarray) -> np.ndarray:
    return offsets(torch.from_numpy(similarities)).square().mean(1).detach().numpy()


def _train_detector(parts: Sequence[Sequence[Song]], recipe: Recipe, run: Run) -> tuple[Offsets, float]:
    """The network, and the highest score that counts as a loop."""
    if recipe.detector.normal == "files":
        loops, others = [_some(given_loops(part), "loops of 1, 2, 4 or 8 bars") for part in parts], []
    else:
        stretches = [labelled_stretches(part) for part in parts]
        remedy = "add songs, or set detector.normal to files if each file is a loop"
        loops = [
            _some(each.similarities[each.is_loop], "8 bars played twice in a row", remedy)
            for each in stretches
        ]
        others = [
            _some(each.similarities[~each.is_loop], "8 bars played only once", remedy) for each in stretches
        ]

    def alone(part: int, draws: np.ndarray) -> Batch:
        return {"loop": loops[part][draws % len(loops[part])]}

    def paired(part: int, draws: np.ndarray) -> Batch:
        return alone(part, draws) | {"other": np.random.default_rng(draws).choice(others[part], len(draws))}

    autoencoder, counts = Autoencoder(), [len(each) for each in loops]
    run.fit("autoencoder", _job(autoencoder, "squared error", counts, alone), recipe.train_autoencoder)
    offsets = Offsets(autoencoder.encoder, torch.from_numpy(loops[0]))
    network = DeepSvdd(offsets, recipe.detector.outlier_weight)
    if others:
        pairs = min(VALIDATION_PAIRS, counts[1] * len(others[1]))
        job = _job(network, "share of misordered pairs", [counts[0], pairs], paired)
    else:
        job = _job(network, "loop score", counts, alone)
    run.fit("detector", job, recipe.train_detector)
    logs = np.log(_scores(offsets, loops[0]) + 1e-12)
    return offsets, float(np.exp(logs.mean() + logs.std()))


def _train_generator(grooves: Sequence[Cells], recipe: Recipe, run: Run) -> Save:
    settings, counts = recipe.generator, [len(each) for each in grooves]
    parts = [split_parts(move_roots(each)) for each in grooves]

    def centred(part: int, draws: np.ndarray) -> Batch:
        drums, bass = (each[draws % counts[part]] for each in parts[part])
        if not part:
            drums, bass = vary_parts(drums, bass, settings.varied_share, np.random.default_rng(draws))
        return {"drums": drums, "bass": bass}

    vqvae = VqVae(settings)
    run.fit("vqvae", _job(vqvae, "share of wrong steps", counts, centred), recipe.train_vqvae)
    _round_weights(vqvae)
    length, blank = BEATS * settings.codes_a_beat, settings.codebook * settings.codes_a_beat

    def sequences(part: int, draws: np.ndarray) -> Batch:
        chosen = vqvae.encode(*map(torch.from_numpy, centred(part, draws).values())).numpy()
        return prior_inputs(chosen, np.arange(length), blank) | {"codes": chosen}

    prior = Prior(settings, vqvae.codebooks())
    run.fit("prior", _job(prior, "bits a code", counts, sequences), recipe.train_prior)
    _round_weights(prior)

    def save(folder: Path) -> dict[str, Any]:
        rows, sample = {0: "groove"}, np.zeros((2, length), np.int64)
        inputs = {"codes": (torch.from_numpy(sample), rows)}
        export_graph(DecoderGraph(vqvae), inputs, ["drums", "bass"], folder / DECODER_FILE)
        known = prior_inputs(sample, np.arange(1), blank)
        inputs = {name: (torch.from_numpy(values), rows) for name, values in known.items()}
        inputs["state"] = torch.zeros(2, settings.layers, 2, settings.width), {2: "groove"}
        export_graph(PriorGraph(prior), inputs, ["chances", "next_state"], folder / PRIOR_FILE)
        return {
            "codes": length,
            "blank": blank,
            "temperature": settings.temperature,
            "top_k": settings.top_k,
            "grooves": counts[0],
            "parameters": sum(each.numel() for network in (vqvae, prior) for each in network.parameters()),
            "root_counts": np.bincount(root_rows(grooves[0]), minlength=PITCHES).tolist(),
        }

    return save


def _round_weights(network: nn.Module) -> None:
    """To half precision, in which they are then stored."""
    network.half().float()
