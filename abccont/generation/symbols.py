"""The chord symbols of new bars: those that were asked for, those that were there, or ones like the opening's.

They go on the voice that has the tune's own, and name that voice's written pitches.
"""

from collections.abc import Mapping

from abccont.generation.following import Guide
from abccont.generation.opening import Opening
from abccont.generation.options import Options
from abccont.harmony.beats import chord_voice, read_symbols, time_progression, write_symbols
from abccont.harmony.choosing import choose_chords
from abccont.harmony.manner import find_manner, find_spelling
from abccont.harmony.networks import shipped_chord_model
from abccont.model.runtime import Model
from abccont.notation.reading import Reading
from abccont.score.passage import (
    Passage,
    clef_interval,
    last_bars,
    measure_edges,
    one_pass,
    transpose_passage,
)
from abccont.score.pitch import Interval
from abccont.score.tune import Bar

HABIT_BARS = 32  # An opening's habits are those of its last bars,
CONTEXT_BARS = 8  # and fewer still lead up to the new chords.


def _to_written(opening: Opening, voice: int) -> Interval:
    meter, key, clef, _ = opening.reading.layout.voices[voice].context
    return clef_interval(Bar((), meter, key, clef)).inverse


def _ticks(passage: Passage) -> int:
    return measure_edges(passage)[-1]


def _between(symbols: Mapping[int, str], begin: int, end: int, origin: int) -> dict[int, str]:
    """Those from `begin` to `end`, timed from `origin`."""
    return {time - origin: symbol for time, symbol in symbols.items() if begin <= time < end}


def continue_symbols(opening: Opening, bars: Passage) -> Passage:
    """The continuation with symbols in the manner of the opening's, if it has any."""
    recent = last_bars(opening.passage, HABIT_BARS)
    voice = chord_voice(recent)
    if not (symbols := read_symbols(recent, voice)):
        return bars
    before = last_bars(recent, CONTEXT_BARS)
    passage = transpose_passage(before + bars, _to_written(opening, voice))
    new, manner = range(len(before), len(passage)), find_manner(recent, symbols)
    (chords,) = choose_chords(shipped_chord_model(), passage, voice, read_symbols(before, voice), new, manner)
    spelling, begin = find_spelling(symbols), _ticks(before)
    return write_symbols(bars, {time - begin: spelling.write(chord) for time, chord in chords.items()}, voice)


def guide_continuation(
    model: Model, opening: Opening, written: Passage, plan: Passage, home: Interval, options: Options
) -> Guide:
    """For the stretch that follows what is `written`."""
    begin = _ticks(written)
    symbols = _between(
        time_progression(written + plan, options.chord_bars), begin, begin + _ticks(plan), begin
    )
    voice = chord_voice(opening.passage)
    return Guide(model.vocabulary, plan, symbols, _to_written(opening, voice), home, voice)


def write_given_chords(opening: Opening, bars: Passage, options: Options) -> Passage:
    return write_symbols(bars, time_progression(bars, options.chord_bars), chord_voice(opening.passage))


class Rewrite:
    """The chords of the measures in `span`, a part of the `whole` that is redone. Times are the tune's."""

    def __init__(self, reading: Reading, tune: Passage, whole: range, span: range, options: Options) -> None:
        self.tune, self.span, self.edges = tune, span, measure_edges(tune)
        self.voice, self.are_new = chord_voice(tune), bool(options.chords)
        self.begin, self.end = self.edges[span.start], self.edges[span.stop]
        bars = reading.tune.voices[self.voice].bars
        order = one_pass(bars)
        self.written = clef_interval(bars[order[min(span.start, len(order) - 1)]]).inverse
        self.symbols = read_symbols(tune, self.voice)
        if options.chords:
            start = self.edges[whole.start]
            given = time_progression(tune[whole.start : whole.stop], options.chord_bars)
            self.symbols = {start + time: symbol for time, symbol in given.items()}

    def guide(self, model: Model, window: range, home: Interval) -> Guide | None:
        origin = self.edges[window.start]
        symbols = _between(self.symbols, self.begin, self.end, origin)
        if held := [time for time in self.symbols if time < self.begin]:
            symbols.setdefault(self.begin - origin, self.symbols[max(held)])
        plan = self.tune[window.start : window.stop]
        return Guide(model.vocabulary, plan, symbols, self.written, home, self.voice) if symbols else None

    def write(self, bars: Passage) -> Passage:
        """The new bars, which have the old symbols, with any that were asked for instead."""
        if not self.are_new:
            return bars
        return write_symbols(bars, _between(self.symbols, self.begin, self.end, self.begin), self.voice)
