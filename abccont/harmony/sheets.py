"""A tune with every written bar, as chords are read from it and written on it."""

from abccont.harmony.beats import names_chord
from abccont.notation.voice import merge_marks
from abccont.score.passage import Measure, Passage, clef_interval, transpose_passage, tune_to_passage
from abccont.score.tune import Bar, Marks, Tune, Voice


def tune_to_sheet(tune: Tune) -> tuple[Passage, int]:
    """A measure for each bar of the voice that carries the symbols, at that voice's written pitch, and its index.

    That is the first voice with any, or else the first. Percussion is left out.
    """
    voices = [_with_every_bar(voice) for voice in tune.voices]
    pitched = [at for at, voice in enumerate(voices) if voice.bars[0].clef.name != "perc"] or [0]
    carrier = next((at for at in pitched if any(map(_has_symbol, voices[at].bars))), pitched[0])
    order = [carrier, *(at for at in pitched if at != carrier)]
    passage = tune_to_passage(Tune(tuple(voices[at] for at in order)))
    bars = tune.voices[carrier].bars
    measures: list[Measure] = []
    for index, (measure, bar) in enumerate(zip(passage, bars, strict=True)):
        if index and bar.ending and bars[index - 1].ending not in ((), bar.ending):
            measure = measure._replace(start=0, opens_section=False)  # A short second ending is no pickup.
        # Percussion keeps its place as a silent voice.
        silence = (bar.notes[0]._replace(pitches=(), ticks=bar.ticks, ties=(), marks=None),)
        own = dict(zip(order, measure.voices, strict=True))
        measure = measure._replace(voices=tuple(own.get(at, silence) for at in range(len(voices))))
        measures += transpose_passage((measure,), clef_interval(bar).inverse)
    return tuple(measures), carrier


def _has_symbol(bar: Bar) -> bool:
    return any(names_chord(text) for note in bar.notes if note.marks for text in note.marks.chord_symbols)


def _with_every_bar(voice: Voice) -> Voice:
    """Without endings, and with a symbol that stands before a bar line on the note after it."""
    bars: list[Bar] = []
    for bar in voice.bars:
        first, *rest = bar.notes
        if bars and (before := bars[-1].line_marks) and before.chord_symbols:
            first = first._replace(marks=merge_marks(first.marks, Marks(before.chord_symbols)))
        bars.append(bar._replace(notes=(first, *rest), ending=()))
    return voice._replace(bars=tuple(bars))
