"""How much of a continuation a training tune already has.

Figures that the user's own bars have do not count, because a good continuation echoes its opening.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from abccont.errors import OpeningError, Place
from abccont.generation.options import DEFAULT_TEMPERATURE, MAX_BEAMS, Options, Search
from abccont.model.runtime import Model
from abccont.model.tune_index import STOCK, TuneIndex, find_figures
from abccont.score.passage import Passage

# A reproduction has this many different figures of one tune, in this share of the bars that could be its own.
REPRODUCED = ((3, 0.5), (2, 0.75))
GIVEN_MEASURES = 32  # How far back echoes are looked for.
BOLDER = (1.25, 1.6, 2.5)  # The temperature of each further search, beside that of the first.


class Likeness(NamedTuple):
    """The training tune that is nearest to some bars."""

    title: str
    bars: tuple[int, ...]  # Those that it shares, counted from 1.
    is_reproduction: bool


def nearest_tune(index: TuneIndex, passage: Passage, given: Passage) -> Likeness | None:
    """None if no tune shares a figure with `passage`, other than stock ones and those of the `given` bars."""
    echoes = {figure.fingerprint for figure in find_figures(given[-GIVEN_MEASURES:])}
    figures = [figure for figure in find_figures(passage) if figure.fingerprint not in echoes]
    owners = index.look_up([figure.fingerprint for figure in figures])
    open_bars: set[int] = set()
    shared_bars: dict[int, set[int]] = defaultdict(set)
    # Where each shared figure first stands, so that a repeat, or a bar's second figure, adds nothing.
    firsts: dict[int, dict[int, int]] = defaultdict(dict)
    for fingerprint, bars in figures:
        if owners[fingerprint] != [STOCK]:
            open_bars.update(bars)
            for tune in owners[fingerprint]:
                shared_bars[tune].update(bars)
                firsts[tune].setdefault(fingerprint, bars.start)

    def nearness(tune: int) -> tuple[bool, int, int]:
        different, bars = len(set(firsts[tune].values())), len(shared_bars[tune])
        is_reproduced = any(
            different >= least and bars >= share * len(open_bars) for least, share in REPRODUCED
        )
        return is_reproduced, bars, different

    if not shared_bars:
        return None
    tune = max(shared_bars, key=nearness)
    return Likeness(
        index.titles[tune - 1], tuple(bar + 1 for bar in sorted(shared_bars[tune])), nearness(tune)[0]
    )


def reproduction_test(model: Model, given: Passage, options: Options) -> Callable[[Passage], bool]:
    """Tells the candidates that must be passed over."""
    index = None if options.allow_reproductions else model.tune_index

    def reproduces(passage: Passage) -> bool:
        likeness = index and nearest_tune(index, passage, given)
        return bool(likeness and likeness.is_reproduction)

    return reproduces


def searches_to_try(first: Search) -> list[Search]:
    """`first`, and bolder ones for when it finds too little that is new."""
    beams, temperature = min(2 * first.beams, MAX_BEAMS), max(first.temperature, DEFAULT_TEMPERATURE)
    return [first, *(Search(True, beams, temperature * factor) for factor in BOLDER)]


def only_reproductions(place: Place) -> OpeningError:
    remedy = "try another seed or model, or pass --allow-reproductions"
    return OpeningError(f"the model keeps reproducing a tune that it was trained on; {remedy}", place)
