"""Words under the notes: the w: field (ABC 2.1, section 5.1). Rests and grace notes take no syllable."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from abccont.score.tune import Note

SYLLABLE = re.compile(r"(?:\\.|[^\s\\|*_-])+-?|[|*_-]")


def align_syllables(
    words: str, notes: Sequence[Note], first: int, bar_starts: Sequence[int]
) -> Iterator[tuple[int, re.Match[str]]]:
    """Each syllable with the index of its note, from `first` on. One left over gets `len(notes)`.

    A bar sign comes with the note that it skips to.
    """
    index, has_begun = first, False
    for syllable in SYLLABLE.finditer(words):
        if syllable[0] == "|":
            # The sign skips what is left of a bar, which is nothing if its last note has just been sung.
            bar = bisect_left(bar_starts, index + (not has_begun and index > first))
            index = bar_starts[bar] if bar < len(bar_starts) else len(notes)
            has_begun = False
            yield index, syllable
            continue
        while index < len(notes) and not notes[index].pitches:
            index += 1
        yield index, syllable
        index, has_begun = min(index + 1, len(notes)), True
