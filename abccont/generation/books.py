"""Continuing every tune of some files. All text around the tunes, and any tune that fails, stays as it was."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from abccont.errors import AbccontError, NotationError, OpeningError
from abccont.generation.appending import append_continuation
from abccont.generation.batching import POOL_SIZE
from abccont.generation.continuer import Continuer
from abccont.generation.opening import Opening, has_symbols, read_opening
from abccont.generation.options import Options
from abccont.generation.redo import redo_tune
from abccont.generation.versions import Version
from abccont.notation.reader import Reading, Unreadable, read_book
from abccont.notation.reading import Span
from abccont.notation.splicing import splice_versions
from abccont.score.passage import Passage


class Book(NamedTuple):
    name: str
    text: str


class Outcome(NamedTuple):
    """What became of one tune."""

    book: int  # Its index.
    start: int  # The tune's span in the book's text.
    end: int
    line: int = 0
    error: AbccontError | None = None
    opening: Opening | None = None  # If it is to be continued.
    versions: Sequence[Version] = ()  # Best first.


def continue_books(continuer: Continuer, books: Sequence[Book], options: Options) -> Iterator[Outcome]:
    """An outcome for each tune, in order. Every book has at least one."""
    pool: list[Outcome] = []
    for index, book in enumerate(books):
        for reading in read_book(book.text, book.name):
            pool.append(_open(continuer, index, reading, options))
            if len(pool) == POOL_SIZE or options.redo_bars:
                yield from _continue(continuer, pool, options)
                pool = []
    yield from _continue(continuer, pool, options)


def _open(continuer: Continuer, book: int, reading: Reading | Unreadable, options: Options) -> Outcome:
    outcome = Outcome(book, reading.start, reading.end, reading.place.line)
    if isinstance(reading, Unreadable):
        return outcome._replace(error=reading.error)
    try:
        if options.redo_bars:
            return outcome._replace(versions=redo_tune(continuer, reading, options.redo_bars, options))
        return outcome._replace(opening=read_opening(reading, options.cut))
    except (NotationError, OpeningError) as error:
        return outcome._replace(error=error)


def _continue(continuer: Continuer, pool: list[Outcome], options: Options) -> Iterator[Outcome]:
    results = iter(continuer.compose([outcome.opening for outcome in pool if outcome.opening], options))
    for outcome in pool:
        if outcome.opening:
            try:
                if isinstance(result := next(results), AbccontError):
                    raise result
                outcome = outcome._replace(
                    versions=[_append(continuer, outcome.opening, new, options) for new in result]
                )
            except AbccontError as error:
                outcome = outcome._replace(error=error)
        yield outcome


def _append(continuer: Continuer, opening: Opening, bars: Passage, options: Options) -> Version:
    given, join = opening.passage, opening.join
    if not options.chords and has_symbols(opening.reading.tune):
        from abccont.generation.symbols import continue_symbols

        bars = continue_symbols(opening, bars)
    repeats = join.closes_repeat and join.lead_in == join.shortfall
    text, model = append_continuation(opening, bars), continuer.model_for(given)
    return Version(text, opening.reading, bars, given, len(given), model, repeats)


def splice(text: str, outcomes: Sequence[Outcome], only_new: bool = False) -> str:
    """A book with its tunes finished, or of their new bars alone."""
    tunes = (
        (
            Span(each.start, each.end),
            [version.only_new() if only_new else version.text for version in each.versions],
        )
        for each in outcomes
        if each.versions
    )
    return splice_versions(text, tunes, alone=only_new)
