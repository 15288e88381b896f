"""Continuing every tune of some files. All text around the tunes, and any tune that fails, stays as it was."""

import re
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from abccont.errors import AbccontError
from abccont.generation.appending import append_continuation
from abccont.generation.batching import POOL_SIZE
from abccont.generation.continuer import Continuer
from abccont.generation.opening import Opening, read_opening
from abccont.generation.options import Options
from abccont.notation.reader import Reading, Unreadable, read_book
from abccont.notation.reading import LINE_END
from abccont.score.passage import Passage

REFERENCE_NUMBER = re.compile(r"(?<![^\r\n])([ \t]*X *:[ \t]*)([0-9]{0,9})")


class Book(NamedTuple):
    name: str
    text: str


class Outcome(NamedTuple):
    """What became of one tune."""

    book: int  # Its index.
    start: int  # The tune's span in the book's text.
    end: int
    error: AbccontError | None = None
    opening: Opening | None = None
    continuations: Sequence[Passage] = ()
    versions: Sequence[str] = ()  # The finished tune, once for each continuation.


def continue_books(continuer: Continuer, books: Sequence[Book], options: Options) -> Iterator[Outcome]:
    """An outcome for each tune, in order. Every book has at least one."""
    pool: list[Outcome] = []
    for index, book in enumerate(books):
        for reading in read_book(book.text, book.name):
            pool.append(_open(index, reading, options))
            if len(pool) == POOL_SIZE:
                yield from _continue(continuer, pool, options)
                pool = []
    yield from _continue(continuer, pool, options)


def _open(book: int, reading: Reading | Unreadable, options: Options) -> Outcome:
    outcome = Outcome(book, reading.start, reading.end)
    if isinstance(reading, Unreadable):
        return outcome._replace(error=reading.error)
    try:
        return outcome._replace(opening=read_opening(reading, options.cut))
    except AbccontError as error:
        return outcome._replace(error=error)


def _continue(continuer: Continuer, pool: list[Outcome], options: Options) -> Iterator[Outcome]:
    results = iter(continuer.compose([outcome.opening for outcome in pool if outcome.opening], options))
    for outcome in pool:
        if outcome.opening:
            try:
                if isinstance(result := next(results), AbccontError):
                    raise result
                versions = [append_continuation(outcome.opening, passage) for passage in result]
                outcome = outcome._replace(continuations=result, versions=versions)
            except AbccontError as error:
                outcome = outcome._replace(error=error)
        yield outcome


def splice(text: str, outcomes: Sequence[Outcome]) -> str:
    """A book with its tunes finished. Further versions of a tune follow it, under unused X: numbers."""
    taken = {int(number or 1) for _, number in REFERENCE_NUMBER.findall(text)} | {1}
    numbers = (number for number in count(1) if number not in taken)
    parts, done = [], 0
    for outcome in outcomes:
        if outcome.versions:
            first, *others = outcome.versions
            parts += [text[done : outcome.start], first]
            for version in others:
                blank_line = LINE_END.findall(version)[-1]
                parts.append(blank_line + REFERENCE_NUMBER.sub(rf"\g<1>{next(numbers)}", version, count=1))
            done = outcome.end
    return "".join([*parts, text[done:]])
