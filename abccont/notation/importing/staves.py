"""From timed sounds to written bars: the step that every importer ends with."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction

from abccont.errors import NotationError
from abccont.notation.bar_writer import BINARY_GRID, beat_edges
from abccont.notation.limits import check_limit
from abccont.score.sounds import Sound, sounds_to_bars
from abccont.score.tune import WHOLE, Bar, Marks, Note, Tune, Voice

BASS_CLEF_BELOW = 57  # The median MIDI pitch of a voice.
DRUM_CHANNEL = 10  # Counted from 1.


def check_size(data: bytes, megabytes: int) -> None:
    check_limit(len(data), megabytes * 10**6, "bytes", "split it into movements")


def fill_bars(
    empty: Sequence[Bar], edges: Sequence[int], sounds: Iterable[Sound], marks: Mapping[int, Marks]
) -> tuple[Bar, ...]:
    """Write sounds into bars that lie between `edges`. `marks` go on the notes that start at their times."""
    cuts = sorted({*edges, *(time for time in marks if edges[0] <= time < edges[-1])})
    notes: list[list[Note]] = [[] for _ in empty]
    for time, (first, *rest) in zip(cuts, sounds_to_bars(sounds, cuts), strict=False):
        notes[bisect_right(edges, time) - 1] += first._replace(marks=marks.get(time)), *rest
    bars = []
    for index, bar in enumerate(empty):
        beats = beat_edges(bar.meter)
        length = edges[index + 1] - edges[index]
        onset = 0 if index else max(beats[-1] - length, 0)  # A pickup lies at the end of its bar.
        written: list[Note] = []
        for note in notes[index]:
            written += _drawable_notes(note, onset, beats)
            onset += note.ticks
        bars.append(bar._replace(notes=tuple(written)))
    return tuple(bars)


def voices_to_tune(
    voices: Sequence[Voice], title: str, composer: str, quarters_a_minute: float | None
) -> Tune:
    """A tune of the voices that have notes, numbered from 1."""
    sounding = [voice for voice in voices if any(note.pitches for bar in voice.bars for note in bar.notes)]
    if not sounding:
        raise NotationError("has no pitched notes; drums alone cannot be written as a tune")
    if len(sounding) == 1:
        numbered = [Voice(sounding[0].bars)]
    else:
        numbered = [voice._replace(id=str(number)) for number, voice in enumerate(sounding, 1)]
    fields = [("C", composer)] if composer else []
    if quarters_a_minute:
        fields.append(("Q", f"1/4={max(round(quarters_a_minute), 1)}"))
    return Tune(tuple(numbered), title, fields=tuple(fields))


def _drawable_notes(note: Note, onset: int, beats: Sequence[int]) -> Iterator[Note]:
    """A length that no note head shows, such as five quavers, as tied notes split at the beats."""
    while (ticks := _first_piece(note.ticks, onset, beats)) < note.ticks:
        yield Note(note.pitches, ticks, note.pitches, note.marks)
        note, onset = Note(note.pitches, note.ticks - ticks, note.ties), onset + ticks
    yield note


def _first_piece(ticks: int, onset: int, beats: Sequence[int]) -> int:
    if _is_drawable(ticks):
        return ticks
    place = onset % beats[-1]
    ahead = [beat - place for beat in beats[bisect_left(beats, place + 1) :] if beat - place < ticks]
    if ahead:
        pieces = [piece for piece in ahead if _is_drawable(piece)] if place in beats else []
        return pieces[-1] if pieces else _first_piece(ahead[0], onset, beats)
    count, shortest = Fraction(ticks, WHOLE).as_integer_ratio()
    return WHOLE // shortest << (count.bit_length() - 1)


def _is_drawable(ticks: int) -> bool:
    """Whether it is a plain, dotted or double-dotted length, or a plain one in a tuplet."""
    count = Fraction(ticks, WHOLE).numerator
    return ticks <= 3 * WHOLE and count // (count & -count) in ((1,) if ticks % BINARY_GRID else (1, 3, 7))
