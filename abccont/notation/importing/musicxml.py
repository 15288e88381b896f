"""MusicXML, plain or zipped, parsed by music21."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import zip_longest
from typing import Any
from xml.etree import ElementTree

from music21 import note, spanner, stream
from music21.musicxml.xmlToM21 import MusicXMLImporter

from abccont.errors import NotationError
from abccont.files import read_limited
from abccont.notation.importing.scores import Column, Item, columns_to_tune, quarters_to_ticks
from abccont.notation.importing.staves import check_size
from abccont.score.tune import Tune

MAX_MEGABYTES = 20  # Unzipped.


def musicxml_to_tune(data: bytes) -> Tune:
    xml = _unzip(data) if data.startswith(b"PK") else data
    check_size(xml, MAX_MEGABYTES)
    root = ElementTree.fromstring(xml.lstrip())
    if root.tag != "score-partwise":
        raise NotationError(f"holds <{root.tag[:40]}>, not <score-partwise>; export it as ordinary MusicXML")
    importer = MusicXMLImporter()
    score = importer.stream  # A piano's two staves go to this score, whichever one is being filled.
    importer.xmlRootToScore(root, score)
    parts = list(score.parts)
    measures = [list(part.getElementsByClass(stream.Measure)) for part in parts]
    endings = _endings(score, measures)
    columns = []
    for index, across in enumerate(zip_longest(*measures, fillvalue=stream.Measure())):
        staves = [list(_items(measure)) for measure in across]
        if not index:
            for items, part in zip(staves, parts, strict=True):
                items[:0] = (Item(0, 0, first) for first in part.getElementsByClass("Instrument")[:1])
        columns.append(Column(staves, _bar_length(staves), endings.get(index, ())))
    names = [part.partName or "" for part in parts]
    return columns_to_tune(columns, names, score.metadata.bestTitle or "", score.metadata.composer or "")


def _unzip(data: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        # The index is searched, not parsed: programs leave apostrophes and ampersands in it unescaped.
        index = read_limited(archive.open("META-INF/container.xml"), "")
        names = [name for name in archive.namelist() if name.endswith("xml") and "META-INF" not in name]
        return read_limited(archive.open(min(names, key=lambda name: name.encode() not in index)), "")


def _items(container: Any, offset: Fraction = Fraction(0)) -> Iterator[Item]:
    """Everything in a measure and in its voices."""
    for element in container.elements:
        start = offset + Fraction(container.elementOffset(element))
        if element.isStream:
            yield from _items(element, start)
        else:
            end = start + Fraction(element.duration.quarterLength)
            yield Item(quarters_to_ticks(start), quarters_to_ticks(end), element)


def _bar_length(staves: Sequence[Sequence[Item]]) -> int:
    """The length of the fullest staff. A whole-bar rest has a full bar's length even in a pickup."""
    timed = [item for items in staves for item in items if isinstance(item.element, note.GeneralNote)]
    ends = [end for start, end, element in timed if start or (end and not element.isRest)]
    return max(ends) if ends else min((item.end for item in timed if item.end), default=0)


def _endings(score: Any, measures: Sequence[Sequence[Any]]) -> dict[int, tuple[int, ...]]:
    """The passes on which a bar is played, by its index, for the bars under a bracket."""
    places = {id(measure): index for staff in measures for index, measure in enumerate(staff)}
    endings: dict[int, tuple[int, ...]] = {}
    for bracket in score.spannerBundle.getByClass(spanner.RepeatBracket):
        if spanned := [places[id(each)] for each in bracket.getSpannedElements() if id(each) in places]:
            passes = tuple(number for number in bracket.numberRange if number)
            endings |= dict.fromkeys(range(min(spanned), max(spanned) + 1), passes)
    return endings
