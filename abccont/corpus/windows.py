"""Cutting a tune into pairs: 8 bars, and the 8 that follow them."""

from collections.abc import Iterator
from typing import NamedTuple

from abccont.score.passage import Passage, count_bars, first_bars, last_bars, merge_voices, untied
from abccont.score.pitch import Pitch
from abccont.score.tune import Note
from abccont.tokens.examples import WINDOW_BARS, Stage, stage_after

# No more measures than this can hold a window, however its bars are split.
REACH = 4 * WINDOW_BARS


class Pair(NamedTuple):
    prompt: Passage
    target: Passage
    stage: Stage
    bar: int  # The number of bars before the target.

    @property
    def is_extra(self) -> bool:
        """Whether it only adds to the training data, and is not the kind that validation and tests use."""
        is_whole = count_bars(self.prompt) == count_bars(self.target) == WINDOW_BARS
        return not is_whole or self.stage in (Stage.MID_PHRASE, Stage.REVERSED)


def cut_pairs(passage: Passage, stride_bars: int = WINDOW_BARS, halves: bool = False) -> Iterator[Pair]:
    """Pairs that meet at each section start, and every `stride_bars` bars into a section.

    With `halves`, a tune's first or last section may stand on its side of a pair with only 4 bars.
    """
    sizes = (WINDOW_BARS // 2, WINDOW_BARS) if halves else (WINDOW_BARS,)
    bars = section_start = 0
    for index, measure in enumerate(passage):
        if measure.opens_section:
            section_start = bars
        into_section = bars - section_start
        is_stride = not measure.start and into_section > 0 and into_section % stride_bars == 0
        if (measure.opens_section or is_stride) and min(bars, WINDOW_BARS) in sizes:
            target = first_bars(passage[index : index + REACH], WINDOW_BARS)
            if count_bars(target) in (sizes if measure.opens_section else (WINDOW_BARS,)):
                stage = Stage.MID_PHRASE if into_section % WINDOW_BARS else stage_after(bars)
                yield Pair(
                    last_bars(passage[max(0, index - REACH) : index], WINDOW_BARS), target, stage, bars
                )
        bars += not measure.start


def reverse_pair(pair: Pair) -> Pair:
    *rest, last = pair.target
    return Pair((*rest, untied(last)), pair.prompt, Stage.REVERSED, pair.bar)


def in_texture(passage: Passage, texture: str) -> Passage:
    """The passage as `written`, `merged` into one voice of chords, or as the `top` line of its first voice."""
    if texture == "merged" and len(passage[0].voices) > 1:
        return merge_voices(passage)
    if texture == "top":
        return tuple(
            measure._replace(voices=(tuple(map(_top_note, measure.voices[0])),)) for measure in passage
        )
    return passage


def _top_note(note: Note) -> Note:
    top: tuple[Pitch, ...] = tuple(sorted(note.pitches)[-1:])
    return Note(top, note.ticks, top if top and top[0] in note.ties else ())
