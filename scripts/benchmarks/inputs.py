"""The work folder's inputs: any number of distinct files, as dense as those that they are made from.

A new piece joins runs of two bars, each from a different source piece of about the same density and each moved
along the staff, under a key of its own. It repeats itself less than real music does, which favours no cache.
"""

import os
import random
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from abccont.errors import AbccontError, OutputError, Place
from abccont.files import read_text, staged
from abccont.model.text_pairs import TextPair, shift_pair
from abccont.notation.reader import Reading, read_book
from abccont.notation.reading import standalone
from abccont.notation.sources import find_sources, source_to_abc
from abccont.progress import track

RUN_BARS = 2
NEAR_SHARE = 0.05  # Of all runs in order of density, a piece draws on this share either side of its first.
STEPS = range(-3, 4)
KEYS = ("Db", "Ab", "Eb", "Bb", "F", "C", "G", "D", "A", "E", "B", "F#")
PLAIN_BAR = re.compile(r"[A-Ga-gxz0-9,'^_=/<>()\[\]\- ]+")
LAST_NOTE = re.compile(r"(?:\[[^\[\]]*\]|[A-Ga-g])[0-9,'/\- ]*$")
KEY_LINE = re.compile(r"^K:.*", re.MULTILINE)


class Run(NamedTuple):
    density: float  # Characters a bar, over its whole piece.
    bars: str
    header: str
    timing: object  # The meter and unit length.


def build_inputs(
    work: Path,
    pieces: int,
    bars: int,
    prompts: int,
    pieces_from: str | None,
    prompts_from: str | None,
    melodies_from: str | None,
) -> None:
    """Build the kinds whose source is named."""
    if not (pieces_from or prompts_from or melodies_from):
        raise AbccontError("name a source with --pieces-from, --prompts-from or --melodies-from")
    for kind, source, count, size in (
        ("pieces", pieces_from, pieces, bars),
        ("prompts", prompts_from, prompts, 8),
    ):
        if source:
            theirs, ours = recombine(source, _new_folder(work / kind), count, size)
            print(f"{count} {kind} with {ours:.0f} characters a bar, where {source} has {theirs:.0f}")
    if melodies_from:
        count = split_melodies(melodies_from, _new_folder(work / "melodies"), _new_folder(work / "openings"))
        print(f"{count} melodies and their openings")


def _new_folder(folder: Path) -> Path:
    if folder.exists():
        raise OutputError("already exists; delete it to build it anew", Place(str(folder)))
    return folder


def read_sources(source: str) -> Iterator[Reading]:
    for file in find_sources([source]):
        readings = read_book(source_to_abc(file), file.name)
        yield from (reading for reading in readings if isinstance(reading, Reading))


def _runs(reading: Reading) -> Iterator[Run]:
    bars, spans = reading.tune.voices[0].bars, reading.layout.voices[0].bars
    # A bar's span starts at its first note, after any tuplet sign.
    edges = [reading.text.rfind("\n", 0, spans[0].start) + 1, *(span.end for span in spans)]
    texts = [reading.text[start:end].strip("|\r\n") for start, end in pairwise(edges)]
    density, header = sum(map(len, texts)) / len(texts), reading.text[: edges[0]]
    for first in range(0, len(bars) - RUN_BARS + 1, RUN_BARS):
        own = slice(first, first + RUN_BARS)
        is_whole = all(bar.meter and bar.ticks == bar.meter.ticks for bar in bars[own])
        if is_whole and all(map(PLAIN_BAR.fullmatch, texts[own])):
            untied = LAST_NOTE.sub(lambda note: note[0].replace("-", ""), "|\n".join(texts[own]))
            yield Run(density, untied, header, (bars[first].meter, reading.tune.unit_length))


def recombine(source: str, folder: Path, count: int, bars: int) -> tuple[float, float]:
    """Write `count` files. Returns the characters a bar of the source and of the new files."""
    tunes = (reading for reading in read_sources(source) if len(reading.tune.voices) == 1)
    runs = [run for reading in tunes for run in _runs(reading)]
    if not runs:
        raise AbccontError("has no plain, whole bars in one voice; name a contest's files", Place(source))
    timing = Counter(run.timing for run in runs).most_common(1)[0][0]
    runs = sorted((run for run in runs if run.timing == timing), key=lambda run: run.density)
    moved = cache(lambda text, steps: shift_pair(TextPair("", text), steps).target)
    chance, near, characters = random.Random(0), 1 + int(NEAR_SHARE * len(runs)), 0
    with staged(folder) as out:
        out.mkdir()
        for number in track(range(count), "Recombining", count):
            centre = chance.randrange(len(runs))
            among = range(max(centre - near, 0), min(centre + near, len(runs)))
            picks = chance.choices(among, k=bars // RUN_BARS)
            music = "".join(moved(runs[pick].bars, chance.choice(STEPS)) + "|\n" for pick in picks)
            header = KEY_LINE.sub(f"K:{chance.choice(KEYS)}", runs[centre].header)
            (out / f"{number}.abc").write_text(header + music[:-1], "utf-8", "surrogateescape")
            characters += len(music) - 2 * bars
    return sum(run.density for run in runs) / len(runs), characters / (count * bars)


def split_melodies(source: str, folder: Path, openings: Path) -> int:
    """A file for each faultless tune of 16 bars or more, and one for its first 8 bars. Returns how many."""
    from abccont.generation.opening import read_opening
    from abccont.score.passage import count_bars, is_melody, tune_to_passage

    count = 0
    with staged(folder) as whole, staged(openings) as cut:
        whole.mkdir()
        cut.mkdir()
        for reading in read_sources(source):
            passage = tune_to_passage(reading.tune)
            if reading.faults or count_bars(passage) < 16 or not is_melody(passage):
                continue
            try:
                opening = read_opening(reading, cut=8)
            except AbccontError:
                continue
            for out, text in ((whole, reading.text), (cut, opening.reading.text)):
                (out / f"{count}.abc").write_text(standalone(text, reading), "utf-8", "surrogateescape")
            count += 1
    return count


def read_texts(folder: str | Path) -> list[str]:
    return [read_text(path) for path in sorted(Path(folder).iterdir())]


def first_files(work: Path, kind: str, count: int) -> Path:
    """A folder of links to the first files of one kind."""
    if not (work / kind / f"{count - 1}.abc").exists():
        raise AbccontError(
            f"has fewer than {count} files; ask for fewer, or make more with 'inputs'",
            Place(str(work / kind)),
        )
    if not (work / kind / f"{count}.abc").exists():
        return work / kind
    folder = work / "subsets" / f"{kind}-{count}"
    if not (folder / "0.abc").exists() or not (folder / "0.abc").samefile(work / kind / "0.abc"):
        with staged(folder) as out:
            out.mkdir()
            for number in range(count):
                os.link(work / kind / f"{number}.abc", out / f"{number}.abc")
    return folder
