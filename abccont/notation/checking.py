"""Everything that is wrong with the tunes in some files."""

from collections.abc import Iterator, Sequence

from abccont.errors import AbccontError, NotationError, Place
from abccont.notation.reader import Fault, Reading, read_book
from abccont.notation.sources import find_sources, source_to_abc


def check_inputs(inputs: Sequence[str]) -> Iterator[Sequence[Fault | AbccontError]]:
    """The faults of each tune in turn. A tune or file that cannot be read has just one."""
    has_abc = False
    for source in find_sources(inputs):
        if source.format != "abc":
            continue
        has_abc = True
        try:
            text = source_to_abc(source)
        except AbccontError as error:
            yield [error]
            continue
        for tune in read_book(text, source.name):
            yield tune.faults if isinstance(tune, Reading) else [tune.error]
    if not has_abc:
        raise NotationError("only ABC can be checked; convert it first", Place(inputs[0]))
