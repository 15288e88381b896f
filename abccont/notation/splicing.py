"""Putting new versions of tunes in their places in a book."""

import re
from collections.abc import Iterable, Sequence
from itertools import count

from abccont.notation.reading import LINE_END, Span

REFERENCE_NUMBER = re.compile(r"(?<![^\r\n])([ \t]*X *:[ \t]*)([0-9]{0,9})")


def splice_versions(text: str, tunes: Iterable[tuple[Span, Sequence[str]]], alone: bool = False) -> str:
    """Each span replaced by its first version, and the others after it under unused X: numbers.

    With `alone`, the rest of the book is left out.
    """
    taken = {int(number or 1) for _, number in REFERENCE_NUMBER.findall(text)} | {1}
    numbers = (number for number in count(1) if number not in taken)
    parts: list[str] = []
    done = 0
    for (start, end), (first, *others) in tunes:
        parts += ["\n" * bool(parts) if alone else text[done:start], first]
        for other in others:
            newline = LINE_END.findall(other)[-1]
            parts.append(newline * (1 if parts[-1].endswith(newline) else 2))
            numbered = other if REFERENCE_NUMBER.search(other) else f"X:{newline}{other}"
            parts.append(REFERENCE_NUMBER.sub(rf"\g<1>{next(numbers)}", numbered, count=1))
        done = end
    return "".join([*parts, "" if alone else text[done:]])
