"""One source file in, its tunes' pairs as atoms out. This is the part of `prepare` that runs in parallel."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from abccont.corpus.filters import contrast_level, register_level, rejection
from abccont.corpus.windows import Pair, cut_pairs, in_texture, reverse_pair
from abccont.errors import AbccontError, Place
from abccont.notation.reader import Reading, Unreadable, read_book
from abccont.notation.reading import standalone
from abccont.notation.sources import Source, source_to_abc
from abccont.recipe import PrepareSettings
from abccont.score.passage import tune_to_passage
from abccont.score.similarity import melody_shape, shape_to_fingerprint
from abccont.tokens.atoms import home_interval, passage_to_atoms
from abccont.tokens.examples import passage_to_spans


class Removal(NamedTuple):
    what: str  # "tune" or "pair"
    reason: str
    place: Place
    detail: str = ""


class CleanTune(NamedTuple):
    place: Place
    title: str
    abc: str
    shape: bytes
    fingerprint: int
    rows: list[dict[str, Any]]  # Dataset rows, with words of atoms where the tokens will be.


def clean_sources(sources: Sequence[Source], settings: PrepareSettings) -> list[CleanTune | Removal]:
    return [outcome for source in sources for outcome in _clean_source(source, settings)]


def _clean_source(source: Source, settings: PrepareSettings) -> Iterator[CleanTune | Removal]:
    try:
        text = source_to_abc(source)
    except AbccontError as error:
        yield Removal("tune", "unreadable", error.place or Place(source.name), error.message)
        return
    for reading in read_book(text, source.name):
        if isinstance(reading, Unreadable):
            yield Removal("tune", "unreadable", reading.error.place or reading.place, reading.error.message)
        else:
            yield from _clean_tune(reading, standalone(reading.text, reading), settings)


def _clean_tune(reading: Reading, abc: str, settings: PrepareSettings) -> Iterator[CleanTune | Removal]:
    passage = tune_to_passage(reading.tune)
    views = [in_texture(passage, texture) for texture in settings.textures]
    views = [view for index, view in enumerate(views) if view not in views[:index]]
    views = [view for view in views if len(view[0].voices) <= settings.max_voices]
    pairs = [pair for view in views for pair in cut_pairs(view, settings.stride_bars, settings.half_pairs)]
    rows = []
    for pair in pairs:
        if reason := rejection(pair, settings):
            yield Removal("pair", reason, reading.place, f"target from bar {pair.bar + 1}")
            continue
        rows.append(_pair_to_row(pair))
        if settings.reverse_pairs and not rejection(reverse := reverse_pair(pair), settings):
            rows.append(_pair_to_row(reverse))
    if rows:
        shape = melody_shape(passage)
        yield CleanTune(reading.place, reading.tune.title, abc, shape, shape_to_fingerprint(shape), rows)
    else:
        reason = "every pair removed" if pairs else "too short for a pair" if views else "too many voices"
        yield Removal("tune", reason, reading.place, reading.tune.title)


def _pair_to_row(pair: Pair) -> dict[str, Any]:
    prompt, target = pair.prompt, pair.target
    interval = home_interval(prompt)
    return {
        "prompt": " ".join(passage_to_atoms(prompt, interval)),
        "target": " ".join(passage_to_atoms(target, interval, before=prompt[-1])),
        "prompt_spans": passage_to_spans(prompt),
        "target_spans": passage_to_spans(target),
        "voices": len(prompt[0].voices),
        "stage": pair.stage,
        "contrast": contrast_level(prompt, target),
        "register": register_level(prompt, target),
        "is_extra": pair.is_extra,
        "notes": sum(len(notes) for measure in target for notes in measure.voices),
    }
