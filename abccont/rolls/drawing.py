"""Rolls as SVG pictures: a colour for each track, with the drums in a band of their own below."""

import re
from collections.abc import Sequence
from itertools import cycle
from xml.sax.saxutils import escape

import numpy as np

from abccont.rolls.roll import Roll, join_notes

WIDTH, MARGIN, ROW, LINE = 880, 8, 5, 22
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")  # Okabe and Ito's.
UNWRITABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def rolls_to_svg(rolls: Sequence[Roll]) -> str:
    """One under another, each below its title and the names of its tracks."""
    shapes: list[str] = []
    top = 0
    for roll in rolls:
        top = _draw(roll, top, shapes)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{top}" font-family="sans-serif" '
        'font-size="13">\n<rect width="100%" height="100%" fill="white"/>\n'
        + "\n".join(shapes)
        + "\n</svg>\n"
    )


def _text(text: str) -> str:
    """XML cannot hold control characters, or the bytes of a name that is not UTF-8."""
    return escape(UNWRITABLE.sub("?", text))


def _draw(roll: Roll, top: int, shapes: list[str]) -> int:
    """Add a roll's shapes below `top`, and return where they end."""
    pitched, drums = (
        join_notes(track for track in roll.tracks if track.is_drum == wanted)["pitch"]
        for wanted in (False, True)
    )
    rows = [(False, pitch) for pitch in range(pitched.max(initial=0) + 1, pitched.min(initial=127) - 2, -1)]
    rows += [(True, pitch) for pitch in np.unique(drums)[::-1]]
    heights = {row: top + LINE + ROW * index for index, row in enumerate(rows)}
    scale, height = (WIDTH - 2 * MARGIN) / roll.edges[-1], ROW * len(rows)
    coloured = list(zip(roll.tracks, cycle(COLOURS)))
    names = "".join(
        f'<tspan dx="14" fill="{colour}">{_text(track.name)}</tspan>' for track, colour in coloured
    )
    shapes.append(f'<text x="{MARGIN}" y="{top + LINE - 6}">{_text(roll.title)}{names}</text>')
    shapes.append(f'<path fill="#f5f5f5" d="M{MARGIN} {top + LINE}H{WIDTH - MARGIN}v{height}H{MARGIN}z"/>')
    lines = "".join(f"M{MARGIN + edge * scale:.1f} {top + LINE}v{height}" for edge in roll.edges)
    shapes.append(f'<path stroke="#bbbbbb" d="{lines}"/>')
    for track, colour in coloured:
        strokes = "".join(
            f"M{MARGIN + start * scale:.1f} {heights[track.is_drum, pitch] + ROW / 2}"
            f"h{max((end - start) * scale - 1, 1):.1f}"
            for start, end, pitch, _ in track.notes.tolist()
        )
        shapes.append(f'<path stroke="{colour}" stroke-width="{ROW - 1}" d="{strokes}"/>')
    return top + LINE + height + MARGIN
