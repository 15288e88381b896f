"""What a user can ask of `generate`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from abccont.errors import ConfigError
from abccont.model.folder import MANIFEST_FILE, ModelFolder
from abccont.notation import limits
from abccont.score.pitch import LETTERS, Pitch
from abccont.tokens.examples import Level

DEFAULT_BEAMS = 8
DEFAULT_TEMPERATURE = 0.95
BEAMS_PER_CANDIDATE = 3
MAX_BARS = 256
MAX_BEAMS = 64
MAX_CANDIDATES = 32
SEARCHES = ("stochastic", "plain")
ENDINGS = ("tonic", "open")
RUNTIMES = ("onnx", "torch")
CONTRASTS = {"low": Level.LOW, "medium": Level.MIDDLE, "high": Level.HIGH}
REGISTERS = {"lower": Level.LOW, "same": Level.MIDDLE, "higher": Level.HIGH}
# The fiddle in first position, a D whistle as its music is written, and a comfortable voice.
INSTRUMENTS = {"fiddle": "G3:B5", "whistle": "D4:B5", "flute": "C4:D6", "voice": "A3:E5"}
NOTE_NAME = re.compile(r"\s*([A-Ga-g])([#b]?)(\d)\s*")
BAR_SPAN = re.compile(r"\s*([0-9]{1,9})\s*(?:[-\u2013]\s*([0-9]{1,9})\s*)?")


@dataclass(frozen=True)
class Options:
    """A field that is None is left to the model."""

    bars: int = 8
    count: int = 1
    seed: int = 0
    cut: int | None = None
    ending: str | None = None
    range: str | None = None
    contrast: str | None = None
    register: str | None = None
    search: str | None = None
    beams: int | None = None
    temperature: float | None = None
    chords: str | None = None  # "G | Em C | D7"
    redo: str | int | None = None  # A bar, or "11-12".
    only_new: bool = False
    allow_reproductions: bool = False

    def __post_init__(self) -> None:
        bounds = {
            "bars": (1, MAX_BARS),
            "count": (1, MAX_CANDIDATES),
            "seed": (0, 2**64),
            "cut": (1, limits.MAX_BARS),
            "beams": (1, MAX_BEAMS),
            "temperature": (0.01, 10),
        }
        for name, (least, most) in bounds.items():
            value = getattr(self, name)
            if value is not None and not least <= value <= most:
                raise ConfigError(f"{name} cannot be {value}; choose from {least} to {most}")
        choices = {"ending": ENDINGS, "contrast": CONTRASTS, "register": REGISTERS, "search": SEARCHES}
        for name, known in choices.items():
            if getattr(self, name) not in (None, *known):
                raise ConfigError(f"{name} cannot be '{getattr(self, name)}'; choose {' or '.join(known)}")
        if self.midi_range and self.midi_range[0] > self.midi_range[1]:
            raise ConfigError(f"range {self.range} runs downwards; put the lower note first")
        if self.redo_bars and (self.cut or self.bars != Options.bars):
            raise ConfigError("redo keeps the length of a tune; leave out cut and bars")
        bars = len(self.redo_bars) if self.redo_bars else self.bars
        if len(self.chord_bars) > bars:
            raise ConfigError(
                f"the chords fill {len(self.chord_bars)} bars, and {bars} are to be written; "
                "give fewer chords, or ask for more bars"
            )

    @cached_property
    def chord_bars(self) -> tuple[tuple[str, ...], ...]:
        if self.chords is None:
            return ()
        from abccont.harmony.chords import split_progression

        return split_progression(self.chords)

    @cached_property
    def redo_bars(self) -> Sequence[int] | None:
        if self.redo is None:
            return None
        match = BAR_SPAN.fullmatch(str(self.redo))
        bars = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not bars or not bars.start or len(bars) > MAX_BARS:
            raise ConfigError(
                f"redo cannot be '{self.redo}'; write one bar, such as 11, or up to {MAX_BARS}, such as 11-12"
            )
        return bars

    @cached_property
    def midi_range(self) -> tuple[int, int] | None:
        if self.range is None:
            return None
        names = INSTRUMENTS.get(self.range.lower(), self.range).split(":")
        matches = [match for name in names if (match := NOTE_NAME.fullmatch(name))]
        if not len(names) == len(matches) == 2:
            raise ConfigError(
                f"range cannot be '{self.range}'; write D4:B5, or one of {', '.join(INSTRUMENTS)}"
            )
        low, high = (
            Pitch(7 * int(octave) + LETTERS.index(letter.upper()), {"#": 1, "b": -1, "": 0}[sign]).midi
            for letter, sign, octave in (match.groups() for match in matches)
        )
        return low, high


class Search(NamedTuple):
    is_stochastic: bool
    beams: int
    temperature: float


def choose_search(options: Options, folder: ModelFolder) -> Search:
    """The user's settings, or else those of the model's recipe, or else ours."""
    try:
        recipe = Options(**folder.manifest["search"])
    except (KeyError, TypeError, ConfigError) as error:
        raise folder.damaged(MANIFEST_FILE) from error
    is_stochastic = (options.search or recipe.search) != "plain"
    beams = options.beams or max(
        recipe.beams or DEFAULT_BEAMS, min(BEAMS_PER_CANDIDATE * options.count, MAX_BEAMS)
    )
    temperature = options.temperature or (recipe.temperature or DEFAULT_TEMPERATURE if is_stochastic else 1.0)
    return Search(is_stochastic, max(beams, options.count), temperature)
