"""Counting the shipped tables from SALAMI's annotations and from hymns."""

import json
import tomllib
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path

from abccont.errors import DatasetError, Place
from abccont.files import read_text, write_file
from abccont.notation.reader import Reading, read_book
from abccont.notation.sources import find_sources, source_to_abc
from abccont.progress import track
from abccont.score.passage import voice_to_passage
from abccont.score.tune import EIGHTH
from abccont.songwriting.form import END, START
from abccont.songwriting.melody import passage_to_melody
from abccont.songwriting.tables import TABLES_VERSION
from abccont.songwriting.wording import read_wording

# Other labels, such as Silence, Transition and Outro, are passed over.
SALAMI_PARTS = {name: name for name in ("intro", "verse", "pre-chorus", "chorus", "bridge")} | dict.fromkeys(
    ("instrumental", "solo", "interlude", "theme", "main_theme", "head", "post-chorus"), "hook"
)
LONGEST_HOOK_NOTE = 8  # Quavers.
MIN_WORD_USES = 3
ADDED_WORD_COUNTS = [4, 1]  # As if it closed one clause in four.


def count_forms(folder: Path) -> dict[str, dict[str, int]]:
    """How often each part follows each other, in the annotations that have a verse and a chorus."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for path in folder.rglob("*_functions.txt"):
        labels = (line.rpartition("\t")[2].strip().lower() for line in read_text(path).splitlines())
        parts = [SALAMI_PARTS[label] for label in labels if label in SALAMI_PARTS]
        if {"verse", "chorus"} <= set(parts):
            for before, after in pairwise([START, *parts, END]):
                counts[before][after] += 1
    if not counts:
        raise DatasetError("has no songs; name the folder of SALAMI's annotations", Place(str(folder)))
    return {part: dict(sorted(following.items())) for part, following in sorted(counts.items())}


def count_hook_notes(melodies: str) -> dict[str, list[int]]:
    """Top-line notes by length in quavers, and by semitones above the tonic in each mode.

    Hymn books write minor tunes under a major key's name, so the mode is read from the last note.
    """
    counts = {"quavers": [0] * (LONGEST_HOOK_NOTE + 1), "major": [0] * 12, "minor": [0] * 12}
    for source in track(find_sources([melodies]), "Reading melodies"):
        for reading in read_book(source_to_abc(source), source.name):
            if not isinstance(reading, Reading):
                continue
            passage = voice_to_passage(reading.tune.voices[0])
            sounds = passage_to_melody(passage).sounds
            if not sounds or len({measure.key for measure in passage}) > 1:
                continue
            tonic = sounds[-1].pitch
            mode = {0: "major", 3: "minor"}.get(tonic.fifths - passage[0].key.fifths)
            for sound in sounds if mode else ():
                counts[str(mode)][(sound.pitch.midi - tonic.midi) % 12] += 1
                if not sound.ticks % EIGHTH and sound.ticks <= LONGEST_HOOK_NOTE * EIGHTH:
                    counts["quavers"][sound.ticks // EIGHTH] += 1
    if not all(map(any, counts.values())):
        raise DatasetError("needs tunes in major and in minor keys; name more of them", Place(melodies))
    return counts


def write_tables(salami: Path, melodies: str, lyrics: Path, changes: Path, out: Path) -> None:
    listed = tomllib.loads(read_text(changes))
    pairs, words = read_wording(lyrics, MIN_WORD_USES, set(" ".join(listed["avoided"].values()).split()))
    words = dict(sorted((dict.fromkeys(listed["added"].split(), ADDED_WORD_COUNTS) | words).items()))
    tables = {"form": count_forms(salami), "hook": count_hook_notes(melodies), "pairs": pairs, "words": words}
    write_file(out, json.dumps({"version": TABLES_VERSION, **tables}).replace('], "', '],\n"') + "\n")
