"""A musician's own lyrics: stanzas between blank lines, each under an optional heading such as "[Chorus]"."""

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from abccont.errors import AbccontError, Place, SongError
from abccont.songwriting.form import MAX_SECTIONS, SUNG_PARTS
from abccont.songwriting.plan import checked_text, parse_stanza

MAX_LINES = 16  # Of a stanza that is to be given a melody.
NAMES = {"refrain": "chorus", "prechorus": "pre-chorus", "pre chorus": "pre-chorus", "middle eight": "bridge"}
KNOWN = "verse|pre[- ]?chorus|chorus|refrain|bridge|middle eight|intro|hook|outro"
HEADING = re.compile(
    rf"[\[(#*\s]*(?:repeat )?({KNOWN})\s*(?:\d+|[ivx]+|one|two|three|four)?\s*(?::[^\]]*(?=\]))?[\]):.*\s]*"
    r"|\[(.*)\]|(\d+)[.):]?",
    re.IGNORECASE,
)


class Lyrics(NamedTuple):
    title: str
    form: str
    words: dict[str, str]  # By stage.


def parse_lyrics(text: str, name: str) -> Lyrics:
    """The form is the order of the stanzas. A chorus that is written once returns after each later verse."""
    stanzas = _stanzas(checked_text(text, name), name)
    has_title = len(stanzas) > 1 and not stanzas[0][0] and len(stanzas[0][1]) == 1 and len(stanzas[1][1]) > 1
    title = stanzas.pop(0)[1][0].strip("# ") if has_title else ""
    times_written = Counter("\n".join(lines) for _, lines in stanzas)
    parts: list[str] = []
    words: dict[str, str] = {}
    for part, lines in stanzas:
        stanza = "\n".join(lines)
        part = part or (
            "chorus" if times_written[stanza] > 1 or stanza == words.get("words.chorus") else "verse"
        )
        parts.append(part)
        if part == "verse":
            words[f"words.verse-{parts.count(part)}"] = stanza
        elif stanza and stanza != words.setdefault(f"words.{part}", stanza):
            words[f"words.{part}-{parts.count(part)}"] = stanza
    if not any(words.values()):
        raise SongError("has no words; write some, with a blank line between stanzas", Place(name))
    if parts.count("chorus") == 1:
        after = parts.index("chorus") + 1
        parts[after:] = [each for part in parts[after:] for each in (part, "chorus")[: 1 + (part == "verse")]]
    if not set(parts) - set(SUNG_PARTS):
        if "chorus" in parts[:-1]:
            parts.insert(parts.index("chorus") + 1, "hook")
        parts.insert(0, "intro")
    if len(parts) > MAX_SECTIONS:
        raise SongError(
            f"makes more than {MAX_SECTIONS} sections; keep blank lines for between stanzas", Place(name)
        )
    return Lyrics(title, " ".join(parts), words)


def _stanzas(text: str, name: str) -> list[tuple[str, list[str]]]:
    """Each stanza's part, if it has a heading, and its lines."""
    stanzas: list[tuple[str, list[str]]] = []
    is_open = False
    typed = [" ".join(line.split()) for line in text.split("\n")]
    is_double_spaced = not any(before and line for before, line in pairwise(typed))
    for number, (before, line) in enumerate(pairwise(["", *typed]), 1):
        place = Place(name, number)
        if is_double_spaced and before:
            continue
        if heading := HEADING.fullmatch(line[:300]):
            part = "verse" if heading[3] else (heading[1] or "").lower()
            if part in ("", "outro"):
                raise SongError(f"a song has no {line}; use {', '.join(SUNG_PARTS)}, intro or hook", place)
            stanzas.append((NAMES.get(part, part), []))
            is_open = True
        elif not any(map(str.isalnum, line)):
            # A blank line under a heading is only spacing, unless the heading calls back an earlier chorus.
            is_open = bool(stanzas) and not stanzas[-1][1] and stanzas[-1][0] in SUNG_PARTS
            is_open = is_open and (stanzas[-1][0] == "verse" or stanzas[-1][0] not in dict(stanzas[:-1]))
        else:
            if not is_open:
                stanzas.append(("", []))
            part, lines = stanzas[-1]
            lines.append(line if lines else re.sub(r"^\d+[.)] ", "", line))
            is_open = True
            if part in ("intro", "hook"):
                raise SongError(f"the {part} is played and not sung; head these words Chorus or Verse", place)
            try:
                parse_stanza("\n".join(lines), MAX_LINES)
            except AbccontError as error:
                raise SongError(error.message, place) from error
        if len(stanzas) > 2 * MAX_SECTIONS:
            break
    return stanzas
