"""Seeded random music for a planned continuation: notes, rests, chords, triplets and ties."""

from abccont.score.pitch import spell
from abccont.score.tune import EIGHTH, QUARTER, Note

RHYTHMS = [
    [EIGHTH],
    [EIGHTH, EIGHTH],
    [QUARTER],
    [3 * EIGHTH],
    [EIGHTH // 2, EIGHTH // 2],
    [3 * EIGHTH // 2, EIGHTH // 2],
    [EIGHTH // 2, 3 * EIGHTH // 2],
    [QUARTER // 3] * 3,
    [2 * QUARTER // 3, QUARTER // 3],
]


def fill_plan(opening, plan, random):
    voices = [_fill_voice(notes[-1].ties, plan, random) for notes in opening.passage[-1].voices]
    return tuple(measure._replace(voices=tuple(own)) for measure, *own in zip(plan, *voices, strict=True))


def _fill_voice(held, plan, random):
    bars = []
    for index, measure in enumerate(plan):
        lengths = []
        while left := measure.ticks - sum(lengths):
            lengths += random.choice([rhythm for rhythm in RHYTHMS if sum(rhythm) <= left] or [[left]])
        notes = []
        for position, ticks in enumerate(lengths, 1):
            is_last = index == len(plan) - 1 and position == len(lengths)
            count = 1 if is_last else random.choice([0, 1, 1, 1, 1, 1, 2, 3])
            struck = [spell(midi, measure.key.fifths) for midi in random.sample(range(55, 80), count)]
            # abc2midi cannot tell which of two notes on one letter and octave a tie leads to.
            pitches = {pitch.step: pitch for pitch in (*struck, *held)}
            pitches = tuple({pitch.midi: pitch for pitch in (*pitches.values(), *held)}.values())
            held = () if is_last else tuple(pitch for pitch in pitches if random.random() < 0.15)
            notes.append(Note(pitches, ticks, held))
        bars.append(tuple(notes))
    return bars
