"""The melody of one part, and its way to and from bars of ABC.

Onsets count from the part's first downbeat, so the notes of a pickup have negative ones.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from abccont.errors import NotationError
from abccont.notation.bar_writer import BINARY_GRID, beat_edges, write_bar
from abccont.notation.reader import read_first
from abccont.notation.style import Style
from abccont.notation.writer import write_key, write_meter
from abccont.score.passage import Measure, Passage, measure_edges, passage_to_sounds, voice_to_passage
from abccont.score.pitch import Key
from abccont.score.sounds import Sound, sounds_to_bars
from abccont.score.tune import QUARTER, Bar, Meter, Note

MAX_PART_BARS = 64
MAX_PART_NOTES = 512
LINE_NOTES = range(3, 14)


class Melody(NamedTuple):
    sounds: tuple[Sound, ...]  # One at a time.
    bars: int


def passage_to_melody(passage: Passage) -> Melody:
    """The top line of the first voice."""
    edges = measure_edges(passage)
    downbeat = edges[1] if passage[0].start else 0
    lead = tuple(measure._replace(voices=measure.voices[:1]) for measure in passage)
    tops = {sound.onset: sound for sound in sorted(passage_to_sounds(lead), key=lambda s: s.pitch.midi)}
    sounds = tuple(
        Sound(onset - downbeat, tops[onset].pitch, min(tops[onset].ticks, following - onset))
        for onset, following in pairwise([*sorted(tops), edges[-1]])
    )
    return Melody(sounds, -((downbeat - edges[-1]) // passage[0].meter.ticks))


def melody_to_passage(melody: Melody, meter: Meter, key: Key, cuts: Iterable[int] = ()) -> Passage:
    """Whole bars after any pickup. A note or rest begins at each of `cuts`, so that it can carry a chord symbol."""
    begin = min(0, melody.sounds[0].onset) if melody.sounds else 0
    lines = sorted({begin, *range(0, (melody.bars + 1) * meter.ticks, meter.ticks)})
    edges = sorted({*lines, *cuts})
    bars: list[list[Note]] = [[] for _ in lines[1:]]
    for edge, notes in zip(edges, sounds_to_bars(melody.sounds, edges), strict=False):
        bars[bisect_right(lines, edge) - 1] += _writable(notes, edge % meter.ticks, meter)
    return tuple(
        Measure((tuple(notes),), meter, end - start, start % meter.ticks, key, opens_section=start == begin)
        for notes, (start, end) in zip(bars, pairwise(lines), strict=True)
    )


def _writable(notes: Sequence[Note], onset: int, meter: Meter) -> Iterator[Note]:
    """Cut at the next beat what no one note head can show, and a rest that starts off the beat."""
    beats = beat_edges(meter)
    for note in notes:
        end = onset + note.ticks
        while onset < end:
            ticks, to_beat = end - onset, beats[bisect_right(beats, onset)] - onset
            is_clear = _has_one_head(ticks) and (note.pitches or onset in beats or ticks <= to_beat)
            if not is_clear and to_beat < ticks:
                ticks = to_beat
            if not ticks % BINARY_GRID and not _has_one_head(ticks):
                ticks = BINARY_GRID << (ticks // BINARY_GRID).bit_length() - 1
            onset += ticks
            yield Note(note.pitches, ticks, note.pitches if onset < end else note.ties)


def _has_one_head(ticks: int) -> bool:
    units, rest = divmod(ticks, BINARY_GRID)
    return not rest and units // (units & -units) in (1, 3)


def write_melody(melody: Melody, meter: Meter, key: Key) -> str:
    """Bars of ABC in quavers, on one line."""
    bars, previous = [], None
    for measure in melody_to_passage(melody, meter, key):
        bars.append(write_bar(Bar(measure.voices[0], meter, key), Style(), previous, measure.start))
        previous = measure.voices[0][-1]
    return " | ".join(bars)


def parse_melody(text: str, meter: Meter, key: Key) -> Melody:
    body = "\n".join(filter(str.strip, text.splitlines()))
    try:
        reading = read_first(f"X:1\nM:{write_meter(meter)}\nL:1/8\nK:{write_key(key)}\n{body}")
    except NotationError as error:
        raise NotationError(error.message) from error
    if reading.faults:
        raise NotationError(reading.faults[0].message)
    return checked_melody(voice_to_passage(reading.tune.voices[0]), meter)


def checked_melody(passage: Passage, meter: Meter) -> Melody:
    """The top line, if it can be a part of a song in this meter."""
    melody = passage_to_melody(passage)
    lines = [
        edge for edge, measure in zip(measure_edges(passage), passage, strict=False) if not measure.start
    ]
    if not melody.bars or not melody.sounds:
        raise NotationError("a melody needs a whole bar and some notes; write more of it")
    if melody.bars > MAX_PART_BARS or len(melody.sounds) > MAX_PART_NOTES:
        raise NotationError(f"a part has at most {MAX_PART_BARS} bars and {MAX_PART_NOTES} notes; shorten it")
    for number, ticks in enumerate([end - start for start, end in pairwise(lines)], 1):
        if ticks != meter.ticks:
            raise NotationError(f"bar {number} does not fit {write_meter(meter)}; correct its length")
    return melody


def find_lines(sounds: Sequence[Sound]) -> list[range]:
    """The notes of each sung line. A line ends at a rest, or if it would be too long, on its longest note."""
    starts = [0]
    for index, (before, after) in enumerate(pairwise(sounds), 1):
        has_rest = before.onset + before.ticks < after.onset
        if has_rest and min(index - starts[-1], len(sounds) - index) >= LINE_NOTES.start:
            starts.append(index)
    return [line for edges in pairwise([*starts, len(sounds)]) for line in _shortened(range(*edges), sounds)]


def _shortened(line: range, sounds: Sequence[Sound]) -> list[range]:
    if len(line) < LINE_NOTES.stop:
        return [line]
    inner = range(len(line) // 3, len(line) - len(line) // 3)
    cut = max(inner, key=lambda at: (min(sounds[line[at - 1]].ticks, 2 * QUARTER), -abs(2 * at - len(line))))
    return _shortened(line[:cut], sounds) + _shortened(line[cut:], sounds)
