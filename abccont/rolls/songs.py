"""Songs from what a user names, and their split. Versions of one song always fall in the same part of it."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from hashlib import blake2b
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from abccont.errors import AbccontError, DatasetError, NotationError, Place
from abccont.notation.reader import Unreadable, read_book
from abccont.notation.sources import Source, find_sources, source_to_abc
from abccont.progress import track
from abccont.rolls.midi import midi_to_roll
from abccont.rolls.roll import Roll
from abccont.rolls.tunes import tune_to_roll

PHRASE_INTERVALS = 10
PHRASE_PITCHES = 5  # A phrase with fewer distinct pitches could be from any song.
COMMON_PHRASE_SONGS = 8  # So could one that this many songs have.
# Versions share so many phrases, and such a share of those of the one that has fewer.
VERSION_PHRASES, VERSION_SHARE = 8, 0.03


class Song(NamedTuple):
    place: Place  # The file, and in a book of several tunes the line.
    roll: Roll


class Splits(NamedTuple):
    train: list[Song]
    validation: list[Song]
    test: list[Song]

    @property
    def digest(self) -> str:
        """The same for the same music in the same parts, wherever its files lie."""
        parts = (b"".join(_digest(song.roll) for song in part) for part in self)
        return blake2b(b"|".join(parts), digest_size=8).hexdigest()


def source_to_songs(source: Source) -> Iterator[Song | AbccontError]:
    """A MIDI file's one song, or each tune of any other file. An error stands for what cannot be read."""
    place = Place(source.name)
    try:
        data = source.read_bytes()
        if source.format == "midi" or data.startswith(b"MThd"):
            yield Song(place, midi_to_roll(data))
            return
        readings = list(read_book(source_to_abc(source), source.name))
    except NotationError as error:
        yield type(error)(error.message, error.place or place)
        return
    for reading in readings:
        if isinstance(reading, Unreadable):
            yield reading.error
            continue
        if fault := reading.grave_fault:
            yield NotationError(fault.message, fault.place)
            continue
        place = reading.place if len(readings) > 1 and source.format == "abc" else place
        try:
            yield Song(place, tune_to_roll(reading.tune))
        except NotationError as error:
            yield type(error)(error.message, place)


def skip(error: AbccontError) -> None:
    print(f"Skipped {error}", file=sys.stderr)


def read_songs(inputs: Sequence[str], report: Callable[[AbccontError], None] = skip) -> Iterator[Song]:
    """The songs in files, folders and archives."""
    sources = list(find_sources(inputs))
    for source in track(sources, "Reading", len(sources)) if len(sources) > 1 else sources:
        for song in source_to_songs(source):
            if isinstance(song, Song):
                yield song
            else:
                report(song)


def _digest(roll: Roll) -> bytes:
    return blake2b(b"".join(part.notes.tobytes() for part in roll.tracks), digest_size=8).digest()


def _phrases(roll: Roll) -> set[bytes]:
    """Runs of intervals along the top of each pitched track, which are the same in any key, tempo or sound."""
    found: set[bytes] = set()
    for part in roll.tracks:
        tops = part.notes["pitch"][np.diff(part.notes["start"], append=np.inf) > roll.quarter // 16]
        tops = tops[np.diff(tops, prepend=-1) != 0]
        if not part.is_drum and len(tops) > PHRASE_INTERVALS:
            runs = np.lib.stride_tricks.sliding_window_view(tops, PHRASE_INTERVALS + 1)
            varied = runs[np.count_nonzero(np.diff(np.sort(runs)), axis=1) + 1 >= PHRASE_PITCHES]
            found.update(map(bytes, np.diff(varied).astype(np.int8)))
    return found


def group_versions(rolls: Sequence[Roll]) -> list[list[int]]:
    """The indices of the rolls, with those together that have the same notes or share many phrases."""
    phrases = [_phrases(roll) for roll in rolls]
    owners: dict[bytes, list[int]] = defaultdict(list)
    copies: dict[bytes, int] = {}
    links = []
    for index, roll in enumerate(rolls):
        links.append((index, original := copies.setdefault(_digest(roll), index)))
        for phrase in phrases[index] if original == index else ():
            owners[phrase].append(index)
    shared = Counter(
        pair for each in owners.values() if len(each) < COMMON_PHRASE_SONGS for pair in combinations(each, 2)
    )
    for (a, b), count in shared.items():
        if count >= max(VERSION_PHRASES, VERSION_SHARE * min(len(phrases[a]), len(phrases[b]))):
            links.append((a, b))
    groups = [[index] for index in range(len(rolls))]
    for a, b in links:
        small, large = sorted((groups[a], groups[b]), key=len)
        if small is not large:
            large += small
            for index in small:
                groups[index] = large
    return [sorted(group) for index, group in enumerate(groups) if group[0] == index]


def split_songs(
    songs: Iterator[Song] | Sequence[Song],
    validation_share: float = 0.1,
    test_share: float = 0.15,
    seed: int = 0,
) -> Splits:
    """The shares are of groups of versions. Neither the order nor the names of the files matter."""
    ordered = sorted(songs, key=lambda song: _digest(song.roll))
    groups = group_versions([song.roll for song in ordered])
    groups.sort(key=lambda group: blake2b(b"%d" % seed + _digest(ordered[group[0]].roll)).digest())
    test = max(round(test_share * len(groups)), test_share > 0)
    held = test + max(round(validation_share * len(groups)), 1)
    if held >= len(groups):
        raise DatasetError(f"{len(groups)} different songs are too few to split; add songs")
    parts = groups[held:], groups[test:held], groups[:test]
    return Splits(*([ordered[index] for group in part for index in group] for part in parts))


def model_songs(manifest: dict[str, Any], sources: Sequence[str]) -> Splits:
    """The songs that a model learned from, split as they were then."""
    splits = split_songs(read_songs(sources), **manifest["songs"])
    if splits.digest != manifest["digest"]:
        raise DatasetError(
            "these are not the model's songs, so none is surely held out; name those it learned from"
        )
    return splits
