"""A tune as it is played: repeats, endings and the order of parts written out, at sounding pitch.

A closing repeat with no opening sign returns to the start of the tune or part if it is the first, and
otherwise to the last double bar or repeat. In a tune with voices or an order of parts, abc2midi passes over
such later repeats, and so do we, because that is what a listener gets. A repeat never closed is played once.
"""

from collections.abc import Sequence
from itertools import pairwise

from abccont.score.passage import clef_interval, transpose_notes
from abccont.score.sounds import Sound, notes_to_sounds
from abccont.score.tune import Bar, Note, Tune, Voice


def repeat_order(bars: Sequence[Bar], assumes_openings: bool = True) -> list[int]:
    """Indices of the bars in the order that repeat signs and endings give."""
    order: list[int] = []
    start, is_anchored = 0, True
    index = 0
    while index < len(bars):
        bar = bars[index]
        if bar.opens_repeat:
            start, is_anchored = index, True
        if bar.ending:
            end = index + 1
            while end < len(bars) and bars[end].ending and not bars[end].opens_repeat:
                end += 1
            order += _endings_order(bars, range(start, index), range(index, end))
            start, is_anchored, index = end, False, end
            continue
        order.append(index)
        index += 1
        if bar.closes_repeat and (is_anchored or assumes_openings):
            order += range(start, index)
        if bar.closes_repeat or (bar.line in ("||", "|]") and not is_anchored):
            start, is_anchored = index, False
    return order


def _endings_order(bars: Sequence[Bar], section: range, endings: range) -> list[int]:
    """What follows the first pass through a section that has endings."""
    order: list[int] = []
    last_pass = max(2, *(max(bars[index].ending) for index in endings))
    for turn in range(1, last_pass + 1):
        chosen = [index for index in endings if turn in bars[index].ending]
        order += chosen
        if turn == last_pass or not any(bars[index].closes_repeat for index in chosen):
            break
        order += section
    played = set(order)
    return order + [index for index in endings if index not in played]


def playing_order(voice: Voice, part_order: str = "") -> list[int]:
    """Indices of the bars as played. What precedes the first part is an introduction."""
    bars = voice.bars
    labels = [index for index, bar in enumerate(bars) if bar.part]
    if not any(bars[index].part[0] in part_order for index in labels):
        return repeat_order(bars, assumes_openings=not voice.id)
    parts = {
        bars[start].part[0]: [
            start + index for index in repeat_order(bars[start:end], assumes_openings=False)
        ]
        for start, end in pairwise([*labels, len(bars)])
    }
    return repeat_order(bars[: labels[0]]) + [index for part in part_order for index in parts.get(part, ())]


def play(tune: Tune) -> list[list[Sound]]:
    """The sounds of each voice, overlays included, in order of onset."""
    return [
        _play_bars([voice.bars[index] for index in playing_order(voice, tune.part_order)])
        for voice in tune.voices
    ]


def _play_bars(bars: Sequence[Bar]) -> list[Sound]:
    sounds: list[Sound] = []
    for layer in range(1 + max((len(bar.overlays) for bar in bars), default=0)):
        notes: list[Note] = []
        for bar in bars:
            layers = (bar.notes, *bar.overlays)
            written = layers[layer] if layer < len(layers) else ()
            notes += transpose_notes(written, clef_interval(bar))
            # An overlay starts with its bar, whatever the length of the one before.
            if layer and (gap := bar.ticks - sum(note.ticks for note in written)):
                notes.append(Note((), gap))
        sounds += notes_to_sounds(notes)
    return sorted(sounds)
