"""Pitches for a sung rhythm, from the continuation model.

The model knows mostly dance tunes, which are too quick and leap too much to sing. So its search is held to the
rhythm, leant towards the chords and towards an arch for each line, and what it finds is ranked for the voice.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from abccont.generation.constraints import token_facts
from abccont.generation.continuer import encode_pair, split_plan
from abccont.generation.following import Guide
from abccont.generation.options import Options
from abccont.generation.originality import reproduction_test
from abccont.generation.rules import make_rules
from abccont.generation.search import Request, beam_search
from abccont.harmony.beats import chords_at
from abccont.model.runtime import Floats, Model
from abccont.score.passage import Passage, last_bars, measure_edges, passage_to_sounds
from abccont.score.pitch import LETTER_FIFTHS, LETTER_SEMITONES, Interval, Key, Pitch, spell
from abccont.score.sounds import Sound
from abccont.score.tune import QUARTER, WHOLE, Meter
from abccont.songwriting.melody import Melody, find_lines, melody_to_passage
from abccont.songwriting.rhythm import Beat, beat_strength
from abccont.tokens.atoms import UNIT_TICKS, atoms_to_passage, home_interval
from abccont.tokens.examples import AS_WRITTEN, WINDOW_BARS
from abccont.tokens.timeline import Ints

BEAMS = 24
TEMPERATURE = 0.85
FORBIDDEN = 200.0  # Nats.
ARCH_WIDTH = 3.0  # Semitones from the arch at which a note loses half a nat.
CADENCE_WIDTH = 1.3  # The same for the last two notes, so that the tonic is not reached by a leap.
# For an interval of each size, up to an octave.
LEAP_COSTS = (0.35, 0, 0, 0.3, 0.4, 0.8, 4, 1.4, 2.2, 2.2, 5, 6, 3)
CLASH_COST, TREADING_COST, ECHO_BONUS = 2.0, 1.0, 0.35


class Brief(NamedTuple):
    """What a melody is written for. Times count from its first downbeat."""

    key: Key
    meter: Meter
    bars: int
    symbols: Mapping[int, str]
    range: str
    height: float  # Where in the range it should lie, from 0 to 1.
    ends_on_tonic: bool


def compose_melody(
    model: Model, brief: Brief, beats: Sequence[Beat], after: Melody | None, chance: np.random.Generator
) -> Melody:
    """A melody in the rhythm of `beats`. With nothing to come `after`, a sketch of itself is the prompt."""
    options = Options(range=brief.range)
    arches = _arches(beats, brief, options.midi_range or (0, 0), chance)
    sketch = Melody(_sketch(beats, arches, brief), brief.bars)
    before = melody_to_passage(after or sketch, brief.meter, brief.key)
    plan = melody_to_passage(sketch, brief.meter, brief.key)
    begin = min(beats[0].onset, 0)
    sounds: tuple[Sound, ...] = ()
    for stretch in split_plan(tuple(measure._replace(voices=((),)) for measure in plan)):
        prompt = last_bars(before, WINDOW_BARS)
        home, end = home_interval(prompt), begin + measure_edges(stretch)[-1]
        request = Request(
            encode_pair(model, prompt, stretch, home, WINDOW_BARS),
            make_rules(prompt, prompt, home, options, False),
            chance,
            lean=_lean(model, brief, dict(zip(beats, arches, strict=True)), stretch, begin, home),
        )
        found, beams = [], beam_search(model, [request], BEAMS, TEMPERATURE)[0]
        # With very few notes, there are more beams than ways to keep the rhythm.
        least = max(beam.log_probability for beam in beams) - FORBIDDEN / 2
        for tokens in (beam.tokens for beam in beams if beam.log_probability > least):
            passage = atoms_to_passage(model.vocabulary.decode(tokens), stretch, home, prompt[-1])
            pitches = {begin + sound.onset: sound.pitch for sound in passage_to_sounds(passage)}
            new = tuple(Sound(onset, pitches[onset], ticks) for onset, ticks in beats if begin <= onset < end)
            found.append((awkwardness(sounds + new, brief), sounds + new, passage))
        found.sort(key=lambda each: each[0])
        reproduces = reproduction_test(model, prompt, options)
        _, sounds, passage = next((each for each in found if not reproduces(each[2])), found[0])
        before, begin = before + passage, end
    return Melody(sounds, brief.bars)


def awkwardness(sounds: Sequence[Sound], brief: Brief) -> float:
    """Leaps, treading on the spot and clashes with the chords, less what a line repeats of the line two above."""
    heights = [sound.pitch.midi for sound in sounds]
    cost = sum(LEAP_COSTS[size] if (size := abs(b - a)) <= 12 else 8 for a, b in pairwise(heights))
    cost += TREADING_COST * sum(len(set(heights[at : at + 3])) == 1 for at in range(len(heights) - 2))
    cost += TREADING_COST * sum(
        heights[at : at + 3] == heights[at + 2 : at + 5] for at in range(len(heights) - 4)
    )
    for sound, chord in zip(sounds, chords_at(brief.symbols, [sound.onset for sound in sounds]), strict=True):
        if chord and sound.pitch.midi % 12 not in chord.pitch_classes:
            is_exposed = beat_strength(sound.onset, sound.ticks, brief.meter) > 0.5
            cost += CLASH_COST * (
                is_exposed * (0.5 if sound.ticks <= QUARTER else 1.5) + _is_foreign(sound.pitch, brief.key)
            )
    lines = [[heights[at] for at in line] for line in find_lines(sounds)]
    cost += TREADING_COST * sum(max(0, 4 - len(set(line))) for line in lines if len(line) > 4)
    for above, line in zip(lines[::2], lines[2::2], strict=False):
        cost -= ECHO_BONUS * sum(a == b for a, b in zip(reversed(above), reversed(line), strict=False))
    return cost


def _is_foreign(pitch: Pitch, key: Key) -> bool:
    return pitch.alter != key.signature[pitch.step % 7]


def _arches(
    beats: Sequence[Beat], brief: Brief, bounds: tuple[int, int], chance: np.random.Generator
) -> list[float]:
    """A height for each note to aim at. The third line takes the first one's shape, and the last comes home."""
    lowest, highest = bounds
    middle = lowest + brief.height * (highest - lowest)
    lines = find_lines([Sound(onset, Pitch(0), ticks) for onset, ticks in beats])
    shapes = [middle + chance.normal((-1.5, 1.5, 0), 2.2) for _ in lines]  # Its start, middle and end.
    for number in range(1, len(lines)):
        if number % 4 == 2 and number < len(lines) - 1:
            shapes[number] = shapes[number - 2].copy()
        else:
            shapes[number][0] = (shapes[number][0] + shapes[number - 1][2]) / 2
    if brief.ends_on_tonic:
        tonics = [midi for midi in range(lowest, highest + 1) if midi % 12 == brief.key.tonic.midi % 12]
        home = min(tonics, key=lambda midi: abs(midi - middle))
        shapes[-1][1:] = (shapes[-1][0] + home) / 2 + 1.5, home
    return [
        height
        for line, shape in zip(lines, shapes, strict=True)
        for height in np.interp(np.linspace(0, 2, len(line)), range(3), shape.clip(lowest, highest)).tolist()
    ]


def _sketch(beats: Sequence[Beat], arches: Sequence[float], brief: Brief) -> tuple[Sound, ...]:
    """The nearest notes of the scale that keep moving, and on strong beats those of the chord."""
    sounds: list[Sound] = []
    for beat, arch, chord in zip(
        beats, arches, chords_at(brief.symbols, [b.onset for b in beats]), strict=True
    ):
        near = [spell(midi, brief.key.fifths) for midi in range(round(arch) - 4, round(arch) + 5)]
        if chord and beat_strength(*beat, brief.meter) > 0.5:
            near = [pitch for pitch in near if pitch.midi % 12 in chord.pitch_classes]
        last = sounds[-1].pitch if sounds else None
        pitch = min(near, key=lambda p: abs(p.midi - arch) + 2 * (p == last) + 9 * _is_foreign(p, brief.key))
        sounds.append(Sound(beat.onset, pitch, beat.ticks))
    return tuple(sounds)


def _lean(
    model: Model, brief: Brief, arches: Mapping[Beat, float], plan: Passage, begin: int, home: Interval
) -> Callable[[Ints], Floats]:
    """Log odds for the measures of `plan`, which start at `begin`.

    The model writes no rests: a note lasts until the next. It also starts a note at each bar line and chord
    symbol and after each whole note, and those that the rhythm lacks are dropped afterwards.
    """
    facts, edges = token_facts(model.vocabulary), measure_edges(plan)
    symbols = {
        time - begin: symbol for time, symbol in brief.symbols.items() if 0 <= time - begin < edges[-1]
    }
    guide = Guide(model.vocabulary, plan, symbols, AS_WRITTEN, home)
    aims = {beat.onset - begin: arch + home.semitones for beat, arch in arches.items()}
    times = sorted({*edges, *symbols, *(time for time in aims if 0 <= time < edges[-1])})
    times = [*chain.from_iterable(range(start, end, WHOLE) for start, end in pairwise(times)), edges[-1]]
    cadence = sorted(aims)[-2:] if brief.ends_on_tonic else []
    has_pitch = facts.struck_size > 0
    is_altered = has_pitch & ~np.isin(facts.flattest, LETTER_FIFTHS)

    def altered_tones(time: int) -> set[int]:
        """The only notes outside the key that may be sung are the chord's own."""
        (chord,) = chords_at(brief.symbols, [begin + time])
        return {(tone + home.semitones) % 12 for tone in (chord.pitch_classes if chord else ())} - {
            *LETTER_SEMITONES
        }

    odds = np.zeros((len(times), len(facts.units)), np.float32)  # [note, token], and a last row for the end.
    for row, (time, end) in zip(odds, pairwise(times), strict=False):
        is_wrong = facts.is_rest | (facts.held != 0) | ~np.isin(facts.units, (0, (end - time) // UNIT_TICKS))
        is_wrong |= is_altered & ~np.isin(facts.top_class, [*altered_tones(time)])
        if brief.ends_on_tonic and time == max(aims):
            is_wrong |= has_pitch & (facts.top_class != (brief.key.tonic.midi + home.semitones) % 12)
        if time in aims:
            width = CADENCE_WIDTH if time in cadence else ARCH_WIDTH
            row -= has_pitch * np.minimum(((facts.highest - aims[time]) / width) ** 2 / 2, 20)
        row -= FORBIDDEN * is_wrong
    starts = np.array(times) // UNIT_TICKS
    return lambda units: guide(units) + odds[np.searchsorted(starts, units, "right") - 1]
