"""One finished version of a tune, and the views of it that the outputs need."""

from dataclasses import dataclass
from functools import cached_property

from abccont.generation.excerpts import write_excerpt
from abccont.generation.originality import Likeness, nearest_tune
from abccont.model.runtime import Model
from abccont.notation.reader import read_again
from abccont.notation.reading import Reading
from abccont.notation.splicing import REFERENCE_NUMBER
from abccont.score.passage import Passage, count_bars, tune_to_passage


@dataclass(frozen=True)
class Version:
    text: str  # The whole tune, as it is to stand in its book.
    source: Reading  # What it was made from, which has the same header.
    bars: Passage  # The new ones.
    given: Passage  # The user's bars that lead to them, and any that they replace.
    first: int  # The index of the first new measure.
    model: Model
    repeats: bool = False  # The new bars are a repeated section.

    @property
    def span(self) -> range:
        return range(self.first, self.first + len(self.bars))

    @property
    def bar_numbers(self) -> range:
        before = count_bars(self.given[: self.first])
        return range(before + 1, before + count_bars(self.bars) + 1)

    @cached_property
    def reading(self) -> Reading:
        return read_again(self.source, self.text)

    @cached_property
    def likeness(self) -> Likeness | None:
        """The nearest training tune, with the shared bars numbered as in the whole tune."""
        index = self.model.tune_index
        nearest = index and nearest_tune(index, self.bars, self.given)
        numbers = self.bar_numbers
        return nearest._replace(bars=tuple(numbers[bar - 1] for bar in nearest.bars)) if nearest else None

    def only_new(self) -> str:
        number = REFERENCE_NUMBER.search(self.text)
        # New notes that finish the user's last bar are read back as a part of it, so they come from `bars`.
        return write_excerpt(
            self.reading, self.bars, self.first, int(number[2] or 1) if number else 1, self.repeats
        )

    def in_context(self, measures: int) -> str:
        """The new bars with a few of their neighbours."""
        begin, whole = max(self.first - measures, 0), tune_to_passage(self.reading.tune)
        return write_excerpt(self.reading, whole[begin : self.span.stop + measures], begin)
