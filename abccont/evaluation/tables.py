"""Tables for a terminal."""

from collections.abc import Sequence


def align_rows(rows: Sequence[Sequence[str]]) -> str:
    """Rows in columns. Control characters in users' text are dropped."""
    cells = [["".join(filter(str.isprintable, cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
