"""Putting continuations of one opening into the same bars, so that only their notes differ.

The frame is the pickup and the length of the last bar. The output contract takes it from the opening, while
real tunes and other tools choose their own.
"""

from collections.abc import Sequence

from abccont.score.passage import Measure, Passage, measure_edges
from abccont.score.tune import Note


def cut_notes(notes: Sequence[Note], start: int, stop: int) -> tuple[Note, ...]:
    """What lies between two times, without marks, and with rests where the notes do not reach."""
    kept = [Note((), min(stop, 0) - start)] if start < 0 else []
    onset = 0
    for note in notes:
        ticks = min(onset + note.ticks, stop) - max(onset, start)
        if ticks > 0:
            kept.append(Note(note.pitches, ticks, note.ties))
        onset += note.ticks
    if stop > onset:
        kept.append(Note((), stop - max(onset, start)))
    return tuple(kept)


def cut_measure(measure: Measure, start: int, stop: int) -> Measure:
    voices = tuple(cut_notes(notes, start, stop) for notes in measure.voices)
    return measure._replace(voices=voices, ticks=stop - start, start=measure.start + start)


def split_at(passage: Passage, ticks: int) -> tuple[Passage, Passage]:
    """The music before a time and the music after it."""
    for index, (measure, edge) in enumerate(zip(passage, measure_edges(passage), strict=False)):
        if edge == ticks:
            return passage[:index], passage[index:]
        if edge + measure.ticks > ticks:
            before = cut_measure(measure, 0, ticks - edge)
            after = cut_measure(measure, ticks - edge, measure.ticks)
            return (*passage[:index], before), (after, *passage[index + 1 :])
    return passage, ()


def join_split_bars(passage: Passage) -> Passage:
    """A measure for each bar, after at most one pickup."""
    joined: list[Measure] = []
    for measure in passage:
        if joined and measure.start:
            first = joined.pop()
            measure = first._replace(
                voices=tuple(a + b for a, b in zip(first.voices, measure.voices, strict=True)),
                ticks=first.ticks + measure.ticks,
                is_faulty=first.is_faulty or measure.is_faulty,
            )
        joined.append(measure)
    return tuple(joined)


def without_pickup(passage: Passage) -> Passage:
    return passage[1:] if passage and passage[0].start else passage


def drop_loose_ties(passage: Passage) -> Passage:
    """Remove ties that lead to no note of the same pitch."""
    following: list[tuple[object, ...]] = [() for _ in passage[0].voices]
    measures = []
    for measure in reversed(passage):
        voices = []
        for voice, notes in enumerate(measure.voices):
            kept = []
            for note in reversed(notes):
                ties = tuple(pitch for pitch in note.ties if pitch in following[voice])
                kept.append(note._replace(ties=ties) if note.ties else note)
                following[voice] = note.pitches
            voices.append(tuple(reversed(kept)))
        measures.append(measure._replace(voices=tuple(voices)))
    return tuple(reversed(measures))


def fit_to_plan(passage: Passage, plan: Passage) -> Passage:
    """The music in the plan's measures, bar for bar, going round again if it is shorter.

    What does not fit is cut off. A missing pickup is a rest, and a short bar holds its last note.
    """
    joined = join_split_bars(passage)
    bars = without_pickup(joined)
    fitted: list[Measure] = []
    used = 0
    for slot in plan:
        if slot.start:
            pickup = joined[0] if joined[0].start else slot._replace(voices=((),) * len(bars[0].voices))
            voices = cut_measure(pickup, pickup.ticks - slot.ticks, pickup.ticks).voices
        else:
            bar = bars[used % len(bars)]
            used += 1
            voices = tuple(
                cut_notes([*notes[:-1], notes[-1]._replace(ticks=slot.ticks)], 0, slot.ticks)
                for notes in bar.voices
            )
        fitted.append(slot._replace(voices=voices))
    return drop_loose_ties(tuple(fitted))
