"""Continuing many files, a pool of them at a time, in a single-threaded process for each core.

The pools are the same on any number of cores, and so are the results. The networks are too small to gain much
from threads.
"""

from collections.abc import Generator, Iterator, Sequence
from functools import cache, partial
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

from abccont.errors import AbccontError
from abccont.generation.books import Book, Outcome, continue_books, splice
from abccont.generation.continuer import Continuer
from abccont.generation.options import Options
from abccont.generation.versions import Version
from abccont.notation.reading import standalone
from abccont.notation.sources import Source, source_to_abc
from abccont.progress import track

# A pool's files are written when all are finished, so a kill loses about this much for each core.
POOL_FILES = 64
POOL_CHARACTERS = 50_000
NO_NEAREST: dict[str, Any] = {"title": None, "bars": [], "is_reproduction": False}

Pool = list[Book | AbccontError]  # An error stands for a file that cannot be read.


class Extras(NamedTuple):
    """The optional parts of a `Result` that are wanted."""

    singles: bool = False
    nearest: bool = False
    versions: bool = False  # These hold their model, so they cannot come from another process.


class Result(NamedTuple):
    """What became of one file."""

    errors: list[AbccontError]
    tunes: int = 0  # Those that were continued.
    text: str = ""
    unchecked: frozenset[Path] = frozenset()  # The models used that have no index of training tunes.
    singles: Sequence[str] = ()  # Each version as a file of its own.
    nearest: Sequence[dict[str, Any]] = ()  # The manifest's entry for each version.
    versions: Sequence[Sequence[Version]] = ()  # By tune.


def continue_sources(
    sources: Sequence[Source], continuer: Continuer, options: Options, extras: Extras
) -> Generator[Result, None, None]:
    """A result for each source, in order."""
    pools = _pools(sources)
    first = list(islice(pools, 2))
    pools, folder = chain(first, pools), continuer.chosen and continuer.chosen.folder
    uses_torch = continuer.runtime == "torch" or (folder and not folder.has_onnx)  # It may have a GPU.
    if len(first) > 1 and not uses_torch and not extras.versions:
        from abccont.parallel import in_processes, thread_limit

        if (workers := thread_limit()) > 1:
            work = partial(_work, folder.path if folder else None, options, extras)
            # A forked worker would inherit ONNX Runtime's sessions without their threads.
            for _, results in in_processes(work, pools, workers, "spawn"):
                yield from results
            return
    for pool in pools:
        yield from _continue_pool(continuer, pool, options, extras, shows_tunes=len(sources) == 1)


def _pools(sources: Sequence[Source]) -> Iterator[Pool]:
    pool: Pool = []
    characters = 0
    for number, source in enumerate(sources, 1):
        try:
            pool.append(book := Book(source.name, source_to_abc(source)))
            characters += len(book.text)
        except AbccontError as error:
            pool.append(error)
        if len(pool) == POOL_FILES or characters > POOL_CHARACTERS or number == len(sources):
            yield pool
            pool, characters = [], 0


_worker_continuer = cache(Continuer)


def _work(model: Path | None, options: Options, extras: Extras, pool: Pool) -> list[Result]:
    return list(_continue_pool(_worker_continuer(model), pool, options, extras))


def _continue_pool(
    continuer: Continuer, pool: Pool, options: Options, extras: Extras, shows_tunes: bool = False
) -> Iterator[Result]:
    outcomes = continue_books(continuer, [item for item in pool if isinstance(item, Book)], options)
    by_book = groupby(track(outcomes, "Tunes") if shows_tunes else outcomes, lambda outcome: outcome.book)
    for item in pool:
        if isinstance(item, Book):
            yield _result(item.text, list(next(by_book)[1]), options.only_new, extras)
        else:
            yield Result([item])


def _result(text: str, outcomes: list[Outcome], only_new: bool, extras: Extras) -> Result:
    errors = [outcome.error for outcome in outcomes if outcome.error]
    if len(errors) == len(outcomes):
        return Result(errors)
    tunes = [outcome.versions for outcome in outcomes if outcome.versions]
    models = {versions[0].model for versions in tunes}
    singles = (
        version.only_new() if only_new else standalone(version.text, version.source)
        for version in chain(*tunes)
    )
    return Result(
        errors,
        len(outcomes) - len(errors),
        splice(text, outcomes, only_new),
        frozenset(model.folder.path for model in models if model.tune_index is None),
        list(singles) if extras.singles else (),
        [entry for outcome in outcomes for entry in _nearest_tunes(outcome)] if extras.nearest else (),
        tunes if extras.versions else (),
    )


def _nearest_tunes(outcome: Outcome) -> Iterator[dict[str, Any]]:
    for rank, version in enumerate(outcome.versions, 1):
        if version.model.tune_index:
            nearest = version.likeness._asdict() if version.likeness else NO_NEAREST
            yield {"line": outcome.line, "rank": rank, **nearest}
