"""What a folder of lyrics offers: its frequent word pairs, and the words that GPT-2 may choose from."""

import re
from collections import Counter
from collections.abc import Container
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from abccont.errors import Place, SongError
from abccont.files import read_text
from abccont.progress import track
from abccont.songwriting.syllables import FUNCTION_WORDS, pronunciations
from abccont.songwriting.tables import shipped_tables

MAX_PAIRS = 200
MIN_CLOSING_SHARE = 0.3
DETERMINERS = frozenset({"a", "an", "the", "my", "your", "our", "their", "this", "that", "no", "every"})
SUBJECTS = frozenset({"i", "we", "you", "they"})
LINKS = frozenset("above across before beneath beyond down forth like near now out over up within".split())  # noqa: SIM905
# Headings, credits, and all that follows a rule.
NOT_SUNG = re.compile(r"(?m)^---[\s\S]*|\[.*\]|^[ \t]*(?:[A-Z]\w+ ?\d*:(?:@.*|\s*$)|(?:Author|Tune):.*)")
WORD = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)*")


class Wording(NamedTuple):
    pairs: dict[str, int]  # How many songs have each, commonest first.
    words: dict[str, list[int]]  # How often each is used, and how often it closes a clause.


def shipped_wording() -> Wording:
    tables = shipped_tables()
    return Wording(tables["pairs"], tables["words"])


def read_wording(folder: Path, min_uses: int = 1, avoided: Container[str] = ()) -> Wording:
    """Count every .txt file under a folder as one song. Names and possessives are left out."""
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() == ".txt" and path.is_file())
    if not paths:
        raise SongError("is not a folder with .txt files; name one that holds lyrics", Place(str(folder)))
    uses, closing, songs, lower, upper = (Counter[str]() for _ in range(5))
    for path in track(paths, "Reading lyrics"):
        text = re.sub(r"(?<=\w)-(?=\w)", "", read_text(path).replace("\u2019", "'"))
        found: dict[str, None] = {}
        for clause in re.split(r"[\n,.;:!?\u2014]", NOT_SUNG.sub("", "\n".join(text.splitlines()))):
            written = WORD.findall(clause)
            for word in written[1:]:
                (upper if word.istitle() and not clause.istitle() else lower)[word.lower()] += 1
            words = [word.lower() for word in written]
            pairs = [" ".join(pair) for pair in pairwise(words)]
            uses.update(words + pairs)
            closing.update(words[-1:] + pairs[-1:])
            found.update(dict.fromkeys(pairs))
        songs.update(list(found))
    kept = {
        word: [count, closing[word]]
        for word, count in sorted(uses.items())
        if " " not in word
        and count >= min_uses
        and word not in avoided
        and (word in FUNCTION_WORDS or (upper[word] <= lower[word] and not word.endswith("'s")))
        and pronunciations(word)
    }
    phrases = [
        (pair, count)
        for pair, count in songs.most_common()
        if closing[pair] >= MIN_CLOSING_SHARE * uses[pair] and _stands_alone(pair, kept)
    ]
    if not phrases:
        raise SongError(
            "has no English word pairs to start from; add lyrics, or give --phrase", Place(str(folder))
        )
    return Wording(dict(phrases[:MAX_PAIRS]), kept)


def _stands_alone(pair: str, words: dict[str, list[int]]) -> bool:
    """Whether a pair that often closes a clause looks like a noun group, or like a subject and its verb."""
    first, second = pair.split()
    if first not in words or second not in words or second in FUNCTION_WORDS | LINKS | {"own", "same"}:
        return False
    if first in DETERMINERS | SUBJECTS:
        return True
    count, closing = words[first]  # An adjective is a word that seldom closes a clause itself.
    return first not in FUNCTION_WORDS | LINKS and 10 * closing < count
