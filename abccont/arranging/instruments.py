"""The five pitched instruments. Each stands for a family of General MIDI programs, counted from 0."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from abccont.errors import ConfigError

Ensemble = NDArray[np.bool_]  # Whether each instrument may play.


class Instrument(NamedTuple):
    name: str
    program: int  # The one that plays it.
    compass: range  # MIDI pitches.
    family: tuple[range, ...]


# In the order of a score.
INSTRUMENTS = (
    Instrument("winds", 71, range(50, 97), (range(56, 88), range(109, 112))),  # With brass and synth leads.
    Instrument("strings", 48, range(28, 104), (range(40, 47), range(48, 55), range(88, 104))),  # With pads.
    Instrument("piano", 0, range(21, 109), (range(24), range(108, 109))),  # With organs and mallets.
    Instrument("guitar", 24, range(35, 89), (range(24, 32), range(104, 108))),
    Instrument("bass", 32, range(68), (range(32, 40),)),
)
NAMES = tuple(instrument.name for instrument in INSTRUMENTS)
BASS = NAMES.index("bass")
NO_INSTRUMENT = -1  # Timpani, other percussion and sound effects.


def programs_to_instruments(programs: NDArray[np.integer]) -> NDArray[np.int64]:
    table = np.full(128, NO_INSTRUMENT)
    for index, instrument in enumerate(INSTRUMENTS):
        for members in instrument.family:
            table[members] = index
    return table[programs]


def names_to_ensemble(names: str | Sequence[str]) -> Ensemble:
    """From a list of names, or from one text such as "piano,strings"."""
    listed = names.replace(",", " ").split() if isinstance(names, str) else names
    chosen = {name.lower() for name in listed}
    if unknown := sorted(chosen - set(NAMES)):
        raise ConfigError(f"there is no instrument '{unknown[0]}'; choose from {', '.join(NAMES)}")
    if len(chosen) < 2:
        raise ConfigError(f"an arrangement needs two instruments or more; choose from {', '.join(NAMES)}")
    return np.array([name in chosen for name in NAMES])
