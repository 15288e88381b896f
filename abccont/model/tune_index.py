"""The index of a model's training tunes: their titles, and 32-bit fingerprints of their figures.

A figure is the shortest run of whole bars, from a given bar on, that has enough notes to be recognised. Only its
intervals count, so it is the same in any key and rhythm. Music with chords or voices has two figures at each
bar: its top line, and all its notes. A stock figure is one that many unrelated tunes have, and belongs to none.

The file is a NumPy archive of plain integers. Fingerprints are sorted, so a look-up is a binary search.
"""

import json
import zlib
from array import array
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from abccont.errors import ModelError, Place
from abccont.files import staged
from abccont.score.passage import Passage, is_melody, voice_notes
from abccont.score.pitch import pitch_to_midi
from abccont.score.similarity import melody_shape
from abccont.score.sounds import notes_to_sounds

INDEX_VERSION = 1
INDEX_FILE = "tune_index.npz"
FIGURE_INTERVALS = 6
FIGURE_BARS = 4  # At most.
STOCK = 0  # The owner of stock figures. Tunes count from 1.


class Figure(NamedTuple):
    fingerprint: int
    bars: range  # Counted from 0, without pickups.


def _chord_shape(bars: Passage) -> bytes:
    """Every struck pitch beside the first, in order of time and height, however the voices share them out."""
    voices = (notes_to_sounds(voice_notes(bars, voice)) for voice in range(len(bars[0].voices)))
    struck = sorted({(onset, pitch_to_midi(pitch)) for sounds in voices for onset, pitch, _ in sounds})
    return bytes([(midi - struck[0][1]) % 256 for _, midi in struck[1:]])


def find_figures(passage: Passage) -> Iterator[Figure]:
    bars = tuple(measure for measure in passage if not measure.start)
    for shape_of in (melody_shape,) if is_melody(passage) else (melody_shape, _chord_shape):
        for first in range(len(bars)):
            for end in range(first + 1, min(first + FIGURE_BARS, len(bars)) + 1):
                if len(shape := shape_of(bars[first:end])) >= FIGURE_INTERVALS:
                    yield Figure(zlib.crc32(shape, shape_of is _chord_shape), range(first, end))
                    break


@dataclass(frozen=True)
class TuneIndex:
    titles: list[str]
    fingerprints: NDArray[np.uint32]  # Sorted, and once for each owner.
    owners: NDArray[np.uint32]

    @classmethod
    def build(cls, tunes: Iterable[tuple[str, Iterable[int]]], stock: Set[int]) -> "TuneIndex":
        """From each tune's title and fingerprints. A tune that is given twice is kept once."""
        distinct = dict.fromkeys(
            (title, array("I", sorted({*own} - stock)).tobytes()) for title, own in tunes
        )
        groups = [np.fromiter(stock, np.uint32), *(np.frombuffer(own, np.uint32) for _, own in distinct)]
        fingerprints = np.concatenate(groups)
        owners = np.repeat(np.arange(len(groups), dtype=np.uint32), [*map(len, groups)])
        order = np.argsort(fingerprints, kind="stable")
        return cls([title for title, _ in distinct], fingerprints[order], owners[order])

    def merge(self, other: "TuneIndex") -> "TuneIndex":
        (our_stock, *ours), (their_stock, *theirs) = self._by_owner(), other._by_owner()
        return self.build(
            zip(self.titles + other.titles, ours + theirs, strict=True), {*our_stock, *their_stock}
        )

    def _by_owner(self) -> list["array[int]"]:
        groups = [array("I") for _ in range(len(self.titles) + 1)]
        for mark, owner in zip(self.fingerprints, self.owners, strict=True):
            groups[owner].append(mark)
        return groups

    def look_up(self, fingerprints: list[int]) -> Mapping[int, list[int]]:
        """The owners of each fingerprint: none, some tunes, or just STOCK."""
        wanted = np.array(fingerprints, np.uint32)
        begins, ends = self.fingerprints.searchsorted(wanted), self.fingerprints.searchsorted(wanted, "right")
        return {
            mark: self.owners[begin:end].tolist()
            for mark, begin, end in zip(fingerprints, begins.tolist(), ends.tolist(), strict=True)
        }

    def save(self, folder: Path) -> None:
        # Gaps are small, and compress best with the first byte of every number together, then the second.
        numbers = np.stack([np.diff(self.fingerprints, prepend=np.uint32(0)), self.owners], 1).astype("<u4")
        titles = np.frombuffer(json.dumps(self.titles).encode(), np.uint8)
        with staged(folder / INDEX_FILE) as scratch, scratch.open("wb") as stream:
            planes = numbers.view(np.uint8).T.copy()
            np.savez_compressed(stream, version=INDEX_VERSION, titles=titles, planes=planes)

    @classmethod
    def load(cls, folder: Path) -> "TuneIndex | None":
        """None if the folder has no index."""
        path = folder / INDEX_FILE
        if not path.exists():
            return None
        try:
            with path.open("rb") as stream, np.load(stream, allow_pickle=False) as stored:
                if (version := int(stored["version"])) > INDEX_VERSION:
                    raise ModelError(
                        f"has format {version}, which is newer; upgrade abccont", Place(str(path))
                    )
                titles = [str(title) for title in json.loads(stored["titles"].tobytes())]
                gaps, owners = stored["planes"].T.copy().view("<u4").T
            if owners.max(initial=0) > len(titles):
                raise ValueError("an owner has no title")
        except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile, zlib.error) as error:
            raise ModelError("damaged; restore it or train again", Place(str(path))) from error
        return cls(titles, gaps.cumsum(dtype=np.uint32), owners)
