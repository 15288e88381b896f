"""Making new notes fit the place of the old ones in one voice: its ties, words, slurs and chord symbols.

Notes here are at sounding pitch.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from abccont.errors import OpeningError
from abccont.generation.opening import FINEST_LENGTH
from abccont.notation.lyrics import align_syllables
from abccont.notation.reading import Reading
from abccont.notation.voice import merge_marks
from abccont.score.passage import (
    Passage,
    clef_interval,
    measure_edges,
    one_pass,
    transpose_notes,
    voice_to_passage,
)
from abccont.score.pitch import Pitch
from abccont.score.tune import Marks, Note

Notes = tuple[Note, ...]

# Decorations that direct the playing of a place, whatever notes stand there.
DIRECTION = re.compile(
    r"[SOH]|[!+](?:segno|coda|fine|fermata|D\.[CS]\..*|da[cs].*|p+|f+|m[pf]|sfz|(?:crescendo|diminuendo|<|>)[()])[!+]"
)


class Slot(NamedTuple):
    """One bar of one voice that is to be rewritten."""

    bar: int  # Its index in the voice.
    old: Notes
    # Where the bar written before or after it is not rewritten, the pitches tied across. Otherwise None.
    tied_in: tuple[Pitch, ...] | None
    tied_out: tuple[Pitch, ...] | None
    is_sung: bool


def find_slots(reading: Reading, voice: int, passage: Passage, span: range) -> list[Slot]:
    """The written bars of a voice that hold the measures in `span`."""
    own, layout = reading.tune.voices[voice], reading.layout.voices[voice]
    by_time = dict(zip(pairwise(measure_edges(voice_to_passage(own))), one_pass(own.bars), strict=True))
    indices = []
    for at, times in zip(span, pairwise(measure_edges(passage)[span.start :]), strict=False):
        if times not in by_time or passage[at].is_faulty or passage[at].ticks % FINEST_LENGTH:
            faulty = by_time.get(times, min(at, len(own.bars) - 1))
            raise OpeningError(
                "this bar does not fit the meter or the other voices; correct it before redoing it",
                reading.locate(layout.bars[faulty].start),
            )
        indices.append(by_time[times])

    def sounding(index: int) -> Notes:
        return transpose_notes(own.bars[index].notes, clef_interval(own.bars[index]))

    def tied_in(at: int, index: int) -> tuple[Pitch, ...]:
        # A last ending is written after the ending before it, but played after the bar before them all.
        written = sounding(index - 1)[-1].ties if index else ()
        played = passage[at - 1].voices[voice][-1].ties if at else ()
        return tuple(pitch for pitch in sounding(index)[0].pitches if pitch in written + played)

    sung = _sung_bars(reading, voice)
    return [
        Slot(
            index,
            sounding(index),
            None if index - 1 in indices else tied_in(at, index),
            None if index + 1 in indices else sounding(index)[-1].ties,
            not sung.isdisjoint(indices),
        )
        for at, index in zip(span, indices, strict=True)
    ]


def _sung_bars(reading: Reading, voice: int) -> set[int]:
    """The bars in which another number of notes would move a syllable."""
    bars = reading.tune.voices[voice].bars
    notes = [note for bar in bars for note in bar.notes]
    starts = list(accumulate((len(bar.notes) for bar in bars), initial=0))
    sung: set[int] = set()
    for (begin, end), first in reading.layout.voices[voice].lyrics:
        aligned = align_syllables(reading.text[begin:end], notes, first, starts)
        if reached := [index for index, syllable in aligned if syllable[0] != "*"]:
            sung.update(range(bisect_right(starts, first) - 1, bisect_right(starts, reached[-1])))
    return sung


def fit_notes(slots: Sequence[Slot], bars: Sequence[Notes]) -> list[Notes]:
    """The new bars with every tie to the rest of the tune whole, and in the old rhythm if they have words."""
    if slots[0].is_sung:
        bars = _in_old_rhythm(slots, bars)
    notes: list[Note] = []
    for slot, bar in zip(slots, bars, strict=True):
        first = len(notes)
        notes += bar
        if slot.tied_in:
            notes[first] = _holding(notes[first], slot.tied_in, slot.old[0])
        if slot.tied_out is not None:
            kept = (*slot.tied_out, *((slot.tied_in or ()) if len(bar) == 1 else ()))
            notes[-1] = _holding(notes[-1], kept, slot.old[-1])._replace(ties=slot.tied_out)
    # A note that has been changed may no longer take the tie from the one before it.
    ends = list(accumulate(map(len, bars), initial=0))
    seams = {end - 1 for slot, end in zip(slots, ends[1:], strict=True) if slot.tied_out is not None}
    for at, (note, following) in enumerate(pairwise(notes[:])):
        if at not in seams:
            held = tuple(pitch for pitch in note.ties if pitch in following.pitches and pitch in note.pitches)
            notes[at] = note._replace(ties=held)
    return [tuple(notes[begin:end]) for begin, end in pairwise(ends)]


def _holding(note: Note, tied: tuple[Pitch, ...], old: Note) -> Note:
    """The note if it has the tied pitches, and otherwise the old note's pitches at its length."""
    return note if set(tied) <= set(note.pitches) else note._replace(pitches=old.pitches)


def _in_old_rhythm(slots: Sequence[Slot], bars: Sequence[Notes]) -> list[Notes]:
    """The old notes, rests and ties, each note taking the new pitches that sound at its time."""
    poured: list[Notes] = []
    held: tuple[Pitch, ...] = ()
    for slot, bar in zip(slots, bars, strict=True):
        times = [onset for onset, note in zip(_onsets(bar), bar, strict=True) if note.pitches]
        chords = [note.pitches for note in bar if note.pitches]
        held = held if slot.tied_in is None else slot.tied_in
        notes: list[Note] = []
        for onset, note in zip(_onsets(slot.old), slot.old, strict=True):
            if note.pitches:
                is_last = slot is slots[-1] and not any(n.pitches for n in slot.old[len(notes) + 1 :])
                at = -1 if is_last else max(bisect_right(times, onset) - 1, 0)  # So that an ending holds.
                pitches = held or (chords[at] if chords else note.pitches)
                note = note._replace(pitches=pitches, ties=pitches if note.ties else ())
            notes.append(note)
            held = note.ties
        poured.append(tuple(notes))
    return poured


def _onsets(notes: Notes) -> list[int]:
    return list(accumulate((note.ticks for note in notes[:-1]), initial=0))


def carry_marks(slots: Sequence[Slot], bars: Sequence[Notes]) -> list[Notes]:
    """The new bars with the old chord symbols, annotations, directions and syllables at the same times.

    Ornaments go. So do slurs, unless there are words or the slur reaches out of these bars.
    """
    marked = [[note._replace(marks=None) for note in bar] for bar in bars]

    def add(notes: list[Note], at: int, marks: Marks) -> None:
        if any(marks):
            notes[at] = notes[at]._replace(marks=merge_marks(notes[at].marks, marks))

    open_slurs = earlier_slurs = 0
    for slot, bar, notes in zip(slots, bars, marked, strict=True):
        for onset, (_, _, _, marks) in zip(_onsets(slot.old), slot.old, strict=True):
            if marks:
                directions = tuple(filter(DIRECTION.fullmatch, marks.decorations))
                kept = marks._replace(decorations=directions, grace=(), grace_is_slashed=False)
                if not slot.is_sung:
                    kept = kept._replace(slurs_opened=0, slurs_closed=0)
                    open_slurs += marks.slurs_opened - marks.slurs_closed
                    earlier_slurs, open_slurs = earlier_slurs + max(-open_slurs, 0), max(open_slurs, 0)
                add(notes, bisect_right(_onsets(bar), onset) - 1, kept)
    pitched = [(notes, at) for notes in marked for at, note in enumerate(notes) if note.pitches]
    add(*(pitched[0] if pitched else (marked[0], 0)), Marks(slurs_closed=earlier_slurs))
    add(*(pitched[-1] if pitched else (marked[-1], -1)), Marks(slurs_opened=open_slurs))
    return [*map(tuple, marked)]
