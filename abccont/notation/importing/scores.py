"""Bars of music21's notes, keys and bar lines as a tune: a voice for each staff, at concert pitch.

The voices within a staff become chords. All staves share their bars, so a fault stays in its bar.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import accumulate, groupby
from statistics import mode
from typing import Any, NamedTuple

from music21 import clef, harmony, instrument, key, meter, note, tempo
from music21.bar import Barline, Repeat

from abccont.notation.importing.staves import fill_bars, voices_to_tune
from abccont.notation.limits import MAX_BARS, MAX_VERSES, MAX_VOICES, MAX_WHOLE_NOTES, check_limit
from abccont.score.pitch import MODE_FIFTHS, Interval, Key, Pitch, transpose_key, transpose_pitch
from abccont.score.sounds import Sound
from abccont.score.transposing import transpose_bar, transpose_chord_symbol
from abccont.score.tune import QUARTER, WHOLE, Bar, Clef, Marks, Meter, Tune, Voice

CLEF_NAMES = {("G", 2): "treble", ("F", 4): "bass", ("C", 3): "alto", ("C", 4): "tenor"}
BAR_LINES = {"double": "||", "final": "|]", "heavy-heavy": "||"}
# The nearest chord that abc2midi knows, by music21's name for it. Any other kind is written as major.
CHORD_KINDS = {
    "minor": "m",
    "augmented": "aug",
    "diminished": "dim",
    "dominant-seventh": "7",
    "major-seventh": "maj7",
    "minor-seventh": "m7",
    "minor-major-seventh": "m",
    "diminished-seventh": "dim7",
    "augmented-seventh": "aug7",
    "half-diminished-seventh": "m7b5",
    "major-sixth": "6",
    "minor-sixth": "m6",
    "dominant-ninth": "9",
    "major-ninth": "maj9",
    "minor-ninth": "m9",
    "dominant-11th": "11",
    "minor-11th": "m9",
    "dominant-13th": "9",
    "minor-13th": "m9",
    "suspended-second": "sus9",
    "suspended-fourth": "sus4",
    "suspended-fourth-seventh": "7sus4",
    "power": "5",
}


class Item(NamedTuple):
    """A music21 object, and when it starts and ends in ticks from the start of its bar."""

    start: int
    end: int
    element: Any


class Column(NamedTuple):
    """One bar of every staff."""

    staves: Sequence[Sequence[Item]]
    ticks: int
    ending: tuple[int, ...] = ()


def quarters_to_ticks(quarters: float | Fraction) -> int:
    """Exact for ordinary tuplets. The rest, and programs' rounding errors, go to the nearest 384th note."""
    top, bottom = quarters.as_integer_ratio()
    if bottom <= 128 and bottom // (bottom & -bottom) <= 15:
        return top * QUARTER // bottom
    return round(quarters * 96) * (QUARTER // 96)


def columns_to_tune(columns: Sequence[Column], names: Sequence[str], title: str, composer: str) -> Tune:
    """`names` has one entry for each staff, from the top."""
    check_limit(len(columns), MAX_BARS, "bars")
    check_limit(len(names), MAX_VOICES, "staves", "export fewer parts")
    longest = max((column.ticks for column in columns), default=0)
    check_limit(longest // WHOLE, MAX_WHOLE_NOTES * 16, "whole notes in a bar", "add bar lines")
    frames = _pair_repeats(_tidy_endings(_frames(columns)))
    edges = list(accumulate((column.ticks for column in columns if column.ticks), initial=0))
    voices: list[Voice] = []
    for index, name in enumerate(names if frames else ()):
        staff = _Staff()
        for column in columns:
            count = len(staff.bars)
            staff.read_bar(column.staves[index], edges[count], frames[count] if column.ticks else None)
        bars = fill_bars(staff.bars, edges, staff.sounds, staff.marks)
        if voices:  # Often only the top staff says whether the key is major or minor.
            pairs = zip(bars, voices[0].bars, strict=True)
            bars = tuple(
                bar._replace(key=top.key) if bar.key.fifths == top.key.fifths else bar for bar, top in pairs
            )
        voices.append(Voice(tuple(map(_under_octave_clef, bars)), name=name))
    marks = (mark for column in columns for _, mark in _find(column, tempo.MetronomeMark))
    speed = next(filter(None, (mark.getQuarterBPM() for mark in marks)), None)
    return voices_to_tune(voices, title, composer, speed)


def _find(column: Column, kind: type) -> Iterator[tuple[int, Any]]:
    return ((start, found) for items in column.staves for start, _, found in items if isinstance(found, kind))


def _frames(columns: Sequence[Column]) -> list[Bar]:
    """An empty bar for each column that takes time, with the meter and bar lines that all staves share."""
    frames: list[Bar] = []
    upcoming = Bar((), _usual_meter(columns))
    for column in columns:
        signs = [*reversed([*_find(column, meter.TimeSignature)]), *_find(column, Barline)]
        for is_inside in (False, True):
            if is_inside and column.ticks:
                frames.append(upcoming._replace(ending=column.ending))
                upcoming = Bar((), upcoming.meter)
            for sign in (sign for start, sign in signs if bool(start) == is_inside):
                if isinstance(sign, meter.TimeSignature):
                    symbol = {"common": "C", "cut": "C|"}.get(sign.symbol, "")
                    upcoming = upcoming._replace(meter=_meter(sign.numerator, sign.denominator, symbol))
                elif isinstance(sign, Repeat) and sign.direction == "start":
                    upcoming = upcoming._replace(opens_repeat=True)
                elif frames and isinstance(sign, Repeat):
                    frames[-1] = frames[-1]._replace(closes_repeat=True)
                elif frames and sign.type in BAR_LINES:
                    frames[-1] = frames[-1]._replace(line=BAR_LINES[sign.type])
    return frames


def _usual_meter(columns: Sequence[Column]) -> Meter | None:
    """What to assume until a meter is stated: the one that most bars fit, if there is one."""
    lengths = [column.ticks for column in columns if column.ticks]
    usual = mode(lengths or [0])
    meters = (Meter(2, 4), Meter(3, 4), Meter(4, 4), Meter(3, 8), Meter(9, 8), Meter(4, 2))
    return next(
        (each for each in meters if each.ticks == usual and 2 * lengths.count(usual) > len(lengths)), None
    )


def _meter(beats: int, beat_unit: int, symbol: str) -> Meter | None:
    if beats < 1 or beat_unit not in (1, 2, 4, 8, 16, 32, 64):
        return None
    return Meter(beats, beat_unit, symbol=symbol if (beats, beat_unit) in ((4, 4), (2, 2)) else "")


def _tidy_endings(frames: Sequence[Bar]) -> list[Bar]:
    """Keep the endings that repeat signs bear out, and close the last of each group with a double bar."""
    tidy: list[Bar] = []
    earlier: list[Bar] = []  # The ending just before, if there is one.
    for ending, run in groupby(frames, lambda frame: frame.ending):
        bars = list(run)
        kept = 0
        if ending and bars[-1].closes_repeat and (1 in ending or (earlier and len(bars) <= len(earlier) + 2)):
            kept = len(bars)
        elif ending and earlier and 1 not in ending:
            kept = len(bars) if len(bars) <= len(earlier) + 2 else len(earlier)
            if bars[kept - 1].line == "|":
                bars[kept - 1] = bars[kept - 1]._replace(line="||")
        earlier = bars if kept == len(bars) and bars[-1].closes_repeat else []
        tidy += bars[:kept] + [bar._replace(ending=()) for bar in bars[kept:]]
    return tidy


def _pair_repeats(frames: list[Bar]) -> list[Bar]:
    """Open each repeat that the score leaves to be understood, and drop any that is never closed."""
    start = 0
    for index, frame in enumerate(frames):
        is_later_ending = bool(frame.ending) and 1 not in frame.ending
        if frame.opens_repeat and start < index:
            frames[start] = frames[start]._replace(opens_repeat=False)
            start = index
        if frame.closes_repeat and start and not is_later_ending:
            frames[start] = frames[start]._replace(opens_repeat=True)
        if frame.closes_repeat or (is_later_ending and not frame.opens_repeat):
            start = index + 1
    frames[start : start + 1] = [frame._replace(opens_repeat=False) for frame in frames[start : start + 1]]
    return frames


def _under_octave_clef(bar: Bar) -> Bar:
    """Scores give the pitch that sounds, and ABC the pitch that is written."""
    octaves = -bar.clef.octave_mark
    return transpose_bar(bar, Interval(7 * octaves, 12 * octaves)) if octaves else bar


@dataclass
class _Staff:
    """One staff as far as it has been read."""

    bars: list[Bar] = field(default_factory=list)
    sounds: list[Sound] = field(default_factory=list)
    marks: dict[int, Marks] = field(default_factory=dict)
    tied: dict[tuple[int, int], int] = field(default_factory=dict)  # (end, MIDI pitch) to an index of sounds.
    written_key: Key = field(default_factory=Key)
    written_clef: Clef = field(default_factory=Clef)
    to_concert: Interval = field(default_factory=lambda: Interval(0, 0))

    def read_bar(self, items: Sequence[Item], time: int, frame: Bar | None) -> None:
        """A key or clef that changes within a bar takes effect in the next."""
        for start, _, element in items:
            if not start:
                self._read_sign(element)
        if frame is None:
            return
        concert_key = transpose_key(self.written_key, self.to_concert)
        self.bars.append(frame._replace(key=concert_key, clef=self.written_clef))
        for start, end, element in sorted(items, key=lambda item: item.start):
            if isinstance(element, harmony.ChordSymbol):
                self._read_chord_symbol(element, time + start)
            elif isinstance(element, note.NotRest) and end > start:
                self._read_notes(element, time + start, time + end)
            elif isinstance(element, note.Lyric):
                self._read_lyric(element, time + start)
            elif start:
                self._read_sign(element)

    def _read_sign(self, sign: Any) -> None:
        if isinstance(sign, key.KeySignature) and sign.sharps is not None:
            stated = getattr(sign, "mode", None)
            self.written_key = Key(sign.sharps, str(stated) if stated in MODE_FIFTHS else "major")
        elif isinstance(sign, clef.Clef):
            name = CLEF_NAMES.get((sign.sign, sign.line), "alto" if sign.sign == "C" else "treble")
            self.written_clef = Clef(name, max(-1, min(sign.octaveChange or 0, 1)))
        elif isinstance(sign, instrument.Instrument):
            move = sign.transposition
            self.to_concert = Interval(move.generic.staffDistance, move.semitones) if move else Interval(0, 0)

    def _read_notes(self, chord: Any, start: int, end: int) -> None:
        for head in getattr(chord, "notes", (chord,)):
            if not isinstance(head, note.Note):
                continue
            written = Pitch(head.pitch.diatonicNoteNum - 1, int(head.pitch.alter))
            pitch = transpose_pitch(written, self.to_concert)
            index = self.tied.pop((start, pitch.midi), len(self.sounds))
            if index == len(self.sounds):
                self.sounds.append(Sound(start, pitch, 0))
            self.sounds[index] = self.sounds[index]._replace(ticks=end - self.sounds[index].onset)
            if head.tie and head.tie.type in ("start", "continue"):
                self.tied[end, pitch.midi] = index
        for lyric in chord.lyrics:
            self._read_lyric(lyric, start)

    def _read_lyric(self, lyric: Any, time: int) -> None:
        text = re.sub(r"[\s_*|~\\]+", " ", lyric.text or "").strip("- ").replace("-", r"\-").replace(" ", "~")
        marks = self.marks.get(time, Marks())
        verse = max(lyric.number or 1, 1) - 1
        if text and verse < MAX_VERSES:
            syllables = [*marks.syllables, *[""] * (verse + 1 - len(marks.syllables))]
            syllables[verse] = text + "-" * (lyric.syllabic in ("begin", "middle"))
            self.marks[time] = marks._replace(syllables=tuple(syllables))

    def _read_chord_symbol(self, symbol: Any, time: int) -> None:
        if isinstance(symbol, harmony.NoChord) or symbol.root() is None:
            return
        root, bass = (
            pitch.name.replace("-", "b") for pitch in (symbol.root(), symbol.bass() or symbol.root())
        )
        text = root + CHORD_KINDS.get(symbol.chordKind, "") + (f"/{bass}" if bass != root else "")
        symbols = (transpose_chord_symbol(text, self.to_concert),)
        self.marks[time] = self.marks.get(time, Marks())._replace(chord_symbols=symbols)
