"""Training the chord networks on lead sheets, and on the chords that music21 estimates from scores."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from abccont.corpus.variants import assign_splits, group_variants
from abccont.errors import AbccontError, DatasetError
from abccont.files import refuse_foreign_folder, staged, write_file
from abccont.harmony import features
from abccont.harmony.beats import chords_at, passage_to_beats, read_symbols
from abccont.harmony.estimating import estimate_chords
from abccont.harmony.features import CLASSES, MOTION_WIDTH, NO_CLASS, NOTE_VIEWS, PLACE_WIDTH
from abccont.harmony.networks import CHORD_FEATURES, FIT_LAYERS, HARMONY_VERSION, MANIFEST_FILE, WEIGHTS_FILE
from abccont.harmony.sheets import tune_to_sheet
from abccont.manifest import write_manifest
from abccont.notation.reader import Reading, read_book
from abccont.notation.reading import standalone
from abccont.notation.sources import find_sources, source_to_abc
from abccont.progress import track
from abccont.recipe import TrainSettings
from abccont.score.passage import tune_to_passage
from abccont.score.similarity import melody_shape
from abccont.training.fitting import METRIC, Job, Row, fit
from abccont.training.loss import IGNORED

HELD_OUT = ("validation", "test")
HELD_OUT_SHARES = (0.05, 0.15)
MAX_ROW_BEATS = 128
MAX_SCORE_BEATS = 32  # So that scores, which are as many as the lead sheets, do not outweigh them.
# The share of melodies that are shown in the wrong key by a fifth, as a K: line often has them.
MISKEYED_SHARE = 0.15


class Design(NamedTuple):
    progression_width: int = 96
    fit_width: int = 56
    fits: int = 3  # Each alone overfits a thousand tunes, and in its own way.
    progression: TrainSettings = TrainSettings(
        epochs=16,
        batch_size=16,
        optimizer="adamw",
        learning_rate=0.008,
        precision="fp32",
        checkpoint_steps=400,
    )
    fit: TrainSettings = TrainSettings(
        epochs=24, learning_rate=0.02, weight_decay=0.15, checkpoint_steps=2000
    )


SHIPPED = Design()


class Piece(NamedTuple):
    source: str
    reading: Reading
    is_score: bool


class ProgressionNetwork(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.chords, self.places = (
            nn.Linear(CHORD_FEATURES.shape[1], width // 2),
            nn.Linear(PLACE_WIDTH, width // 2),
        )
        self.lstm = nn.LSTM(width // 2, width, batch_first=True)
        self.out, self.dropout = nn.Linear(width, CLASSES + 1), nn.Dropout(0.15)

    def forward(self, previous: Tensor, places: Tensor, notes: Tensor, motion: Tensor) -> Tensor:
        chords = torch.tensor(CHORD_FEATURES, device=previous.device)[previous]
        logits = self.out(self.dropout(self.lstm(self.chords(chords) + self.places(places))[0]))
        return logits[..., :CLASSES] + logits[..., CLASSES:] * chords[..., :CLASSES]


class FitNetwork(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.inward = nn.Linear(12 * NOTE_VIEWS + MOTION_WIDTH + PLACE_WIDTH, 2 * width)
        self.layers = nn.ModuleList(
            nn.LSTM(2 * width, width, batch_first=True, bidirectional=True) for _ in range(FIT_LAYERS)
        )
        self.out = nn.Linear(2 * width, CLASSES)
        self.hide_views, self.dropout = nn.Dropout2d(0.15), nn.Dropout(0.2)

    def forward(self, previous: Tensor, places: Tensor, notes: Tensor, motion: Tensor) -> Tensor:
        shown = self.hide_views(notes.flatten(0, 1).unsqueeze(2)).reshape(*notes.shape[:2], -1)
        own = self.inward(torch.cat([shown, motion, places], 2)).relu()
        for layer in self.layers:
            own = own + layer(self.dropout(own))[0]
        return self.out(self.dropout(own))


def read_pieces(name: str, is_score: bool = False) -> Iterator[Piece]:
    """The tunes of one input that can be read. A lead sheet must have symbols."""
    label = Path(name.removeprefix("music21:")).resolve().name.partition(".")[0]
    for source in track(find_sources([name]), f"Reading {label}"):
        try:
            text = source_to_abc(source)
        except AbccontError:
            continue
        for reading in read_book(text, source.name):
            if isinstance(reading, Reading) and (is_score or read_symbols(*tune_to_sheet(reading.tune))):
                yield Piece(label, reading, is_score)


def split_pieces(pieces: Sequence[Piece], dataset: Path | None) -> dict[str, list[Piece]]:
    """Lead sheets are held out as `dataset` holds out their source, or else by a draw. Their variants are dropped."""
    books = {
        (split, source): path
        for split in HELD_OUT
        for source in dict.fromkeys(piece.source for piece in pieces)
        if dataset and (path := dataset / split / f"{source}.abc").exists()
    }
    given = [(split, piece) for (split, _), path in books.items() for piece in read_pieces(str(path))]
    shapes = [melody_shape(tune_to_passage(p.reading.tune)) for p in (*(p for _, p in given), *pieces)]
    groups = group_variants(shapes)
    taken, groups, shapes = set(groups[: len(given)]), groups[len(given) :], shapes[len(given) :]
    settled = {source for _, source in books}
    free = [
        at
        for at, piece in enumerate(pieces)
        if not (piece.is_score or piece.source in settled or groups[at] in taken)
    ]
    drawn = free and assign_splits(
        [shapes[at] for at in free], [groups[at] for at in free], *HELD_OUT_SHARES, 0
    )
    for at, split in zip(free, drawn, strict=True):
        if split in HELD_OUT:
            given.append((split, pieces[at]))
            taken.add(groups[at])
    splits = {name: [piece for split, piece in given if split == name] for name in HELD_OUT}
    return splits | {
        "train": [piece for piece, group in zip(pieces, groups, strict=True) if group not in taken]
    }


def piece_to_row(piece: Piece) -> Row:
    passage, voice = tune_to_sheet(piece.reading.tune)
    beats = passage_to_beats(passage)
    if piece.is_score:
        chords = estimate_chords(passage, beats)
    else:
        chords = chords_at(read_symbols(passage, voice), [beat.time for beat in beats])
    classes = np.array([*map(features.chord_to_class, chords, features.home_shifts(passage, beats))])
    return {
        "classes": classes,
        "places": features.place_features(passage, beats, piece.is_score),
        "melody": features.melody_features(passage, beats),
        "notes": int((classes != NO_CLASS).sum()),  # The labels, over which `fit` averages its bits.
        "length": min(len(beats), MAX_SCORE_BEATS if piece.is_score else MAX_ROW_BEATS),
    }


def collate(rows: Sequence[Row], miskeyed_share: float = 0) -> dict[str, Tensor]:
    """A training row, which has a `draw`, is cut to its length at a random place."""
    columns = []
    for row in rows:
        classes, (notes, motion), kept = row["classes"], row["melody"], slice(None)
        if "draw" in row:
            chance = np.random.default_rng(row["draw"])
            begin = chance.integers(len(classes) - row["length"] + 1)
            kept = slice(begin, begin + row["length"])
            if chance.random() < miskeyed_share:
                shift = int(chance.choice([5, 7]))
                classes, notes = features.move_classes(classes, shift), np.roll(notes, shift, 2)
        previous, labels = np.r_[NO_CLASS, classes[:-1]], np.where(classes == NO_CLASS, IGNORED, classes)
        columns.append(
            [torch.tensor(each[kept]) for each in (previous, row["places"], notes, motion, labels)]
        )
    pads = {"previous": NO_CLASS, "places": 0, "notes": 0, "motion": 0, "labels": IGNORED}
    return {
        name: pad_sequence([*column], batch_first=True, padding_value=pad)
        for (name, pad), column in zip(pads.items(), zip(*columns, strict=True), strict=True)
    }


def train_network(
    network: nn.Module, rows: list[Row], validation: list[Row], settings: TrainSettings, miskeyed_share: float
) -> float:
    """Returns the validation loss in bits a beat."""
    lengths = [row["length"] for row in rows]
    job = Job(network, rows, lengths, lambda rows: collate(rows, miskeyed_share), validation, collate)
    with TemporaryDirectory() as checkpoints:
        return min(entry[METRIC] for entry in fit(job, settings, Path(checkpoints)) if METRIC in entry)


def train_harmony(
    lead_sheets: Sequence[str],
    scores: Sequence[str],
    run: Path,
    dataset: Path | None = None,
    design: Design = SHIPPED,
    overwrite: bool = False,
) -> dict[str, float]:
    """Write the model to `run`, with its lead sheets in a folder for each split. Returns validation bits a beat."""
    refuse_foreign_folder(run, MANIFEST_FILE, overwrite)
    pieces = [piece for name in lead_sheets for piece in read_pieces(name)]
    pieces += [piece for name in scores for piece in read_pieces(name, is_score=True)]
    splits = split_pieces(pieces, dataset)
    if not splits["train"] or not splits["validation"]:
        raise DatasetError("too few different tunes have chord symbols; add lead sheets")
    rows, validation = (
        [row for row in map(piece_to_row, track(splits[name], f"Finding {name} chords")) if row["notes"]]
        for name in ("train", "validation")
    )
    transformers.logging.set_verbosity_error()
    transformers.set_seed(0)
    networks = nn.ModuleDict({"progression": ProgressionNetwork(design.progression_width)})
    bits = {"progression": train_network(networks["progression"], rows, validation, design.progression, 0)}
    for seed in range(design.fits):
        name, settings = f"fit{seed + 1}", design.fit.model_copy(update={"seed": seed})
        networks[name] = FitNetwork(design.fit_width)
        bits[name] = train_network(networks[name], rows, validation, settings, MISKEYED_SHARE)
    with staged(run) as out:
        out.mkdir()
        weights = {name: values.cpu().half().numpy() for name, values in networks.state_dict().items()}
        np.savez(out / WEIGHTS_FILE, **weights)
        counts = {split: _write_books(own, out / split) for split, own in splits.items()}
        write_manifest(
            out / MANIFEST_FILE, HARMONY_VERSION, {"tunes": counts, "validation_bits_per_beat": bits}
        )
    return bits


def _write_books(pieces: Sequence[Piece], folder: Path) -> dict[str, int]:
    """A book of each source's lead sheets. Returns every source's number of tunes."""
    sources: dict[str, list[Piece]] = {}
    for piece in pieces:
        sources.setdefault(piece.source, []).append(piece)
    for source, own in sources.items():
        if not own[0].is_score:
            texts = (standalone(piece.reading.text, piece.reading).rstrip() + "\n" for piece in own)
            write_file(folder / f"{source}.abc", "\n".join(texts))
    return {source: len(own) for source, own in sources.items()}
