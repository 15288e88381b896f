"""What the detection classifier sees of a continuation and its opening.

Everything is taken from sounding onsets, lengths and MIDI pitches, so ornaments, spelling and the way a long
note is tied leave no trace. Both passages are whole bars without a pickup. Nothing that chooses or ranks
generated music may use this module, or the detection AUC would measure only that.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import combinations, groupby, pairwise
from math import log2
from typing import Any

import numpy as np

from abccont.evaluation.descriptors import final_chord, key_pitch_classes, top_line
from abccont.score.passage import Passage, measure_edges, passage_to_sounds, voice_notes
from abccont.score.pitch import Key
from abccont.score.sounds import Sound, notes_to_sounds
from abccont.score.tune import QUARTER, WHOLE

Features = dict[str, float]
BARS = 8
LENGTHS = {
    "32nd": WHOLE // 32,
    "16th": WHOLE // 16,
    "triplet 8th": WHOLE // 12,
    "8th": WHOLE // 8,
    "dotted 8th": 3 * WHOLE // 16,
    "quarter": QUARTER,
    "dotted quarter": 3 * WHOLE // 8,
    "half": WHOLE // 2,
}
TRIADS = [{(root + step) % 12 for step in (0, third, 7)} for root in range(12) for third in (3, 4)]


class Music:
    """A passage taken apart once for all the features. Pitches are semitones above the key's tonic."""

    def __init__(self, bars: Passage, key: Key) -> None:
        self.bars = bars
        self.tonic = key.tonic.midi
        self.scale = {(pitch - self.tonic) % 12 for pitch in key_pitch_classes(key)}
        self.edges = measure_edges(bars)
        self.sounds = passage_to_sounds(bars)
        line = top_line(self.sounds)
        self.pitches = [sound.pitch.midi - self.tonic for sound in line]
        self.lengths = [sound.ticks for sound in line]
        self.steps = [b - a for a, b in pairwise(self.pitches)]
        self.places = [self.place(sound.onset) for sound in line]
        # Each bar as (time in the bar, pitch) points: of the melody, and of everything.
        self.melody: list[list[tuple[int, int]]] = [[] for _ in range(BARS)]
        self.points: list[set[tuple[int, int]]] = [set() for _ in range(BARS)]
        for (bar, time), pitch in zip(self.places, self.pitches, strict=True):
            self.melody[bar].append((time, pitch))
        for sound in self.sounds:
            bar, time = self.place(sound.onset)
            self.points[bar].add((time, sound.pitch.midi - self.tonic))
        self.rhythms = [{time for time, _ in points} for points in self.points]
        self.shapes = [{(b[0], np.sign(b[1] - a[1])) for a, b in pairwise(bar)} for bar in self.melody]
        self.heights = [_mean(pitch for _, pitch in bar) for bar in self.melody]
        self.downbeats = [bar[0][1] for bar in self.melody if bar]
        self.chords = self._chords()

    def place(self, onset: int) -> tuple[int, int]:
        bar = bisect_right(self.edges, onset) - 1
        return bar, onset - self.edges[bar]

    def _chords(self) -> list[list[int]]:
        """The pitches that sound at each onset, lowest first."""
        chords = []
        held: list[Sound] = []
        for onset, struck in groupby(self.sounds, lambda sound: sound.onset):
            held = [*struck, *(sound for sound in held if sound.onset + sound.ticks > onset)]
            chords.append(sorted(sound.pitch.midi - self.tonic for sound in held))
        return chords


def _mean(values: Iterable[float]) -> float:
    listed = list(values)
    return sum(listed) / max(len(listed), 1)


def _spread(values: Sequence[float]) -> float:
    mean = _mean(values)
    return _mean((value - mean) ** 2 for value in values) ** 0.5


def _entropy(values: Iterable[object]) -> float:
    counts = Counter(values)
    total = counts.total()
    return -sum(count / total * log2(count / total) for count in counts.values())


def _shares(name: str, values: Sequence[object], bins: Iterable[object]) -> Features:
    counts = Counter(values)
    return {f"{name} {value}": counts[value] / max(len(values), 1) for value in bins}


def _f1(first: set[Any], second: set[Any]) -> float:
    return 2 * len(first & second) / max(len(first) + len(second), 1)


def _histogram_overlap(first: Sequence[object], second: Sequence[object]) -> float:
    theirs = Counter(second)
    return sum(
        min(n / len(first), theirs[value] / max(len(second), 1)) for value, n in Counter(first).items()
    )


def _grams(values: Sequence[object], size: int) -> list[tuple[object, ...]]:
    return [tuple(values[start : start + size]) for start in range(len(values) - size + 1)]


def _longest_run(values: Iterable[bool]) -> int:
    return max((len(list(run)) for holds, run in groupby(values) if holds), default=0)


def pitch_features(music: Music) -> Features:
    pitches = music.pitches or [0]
    degrees = [(sound.pitch.midi - music.tonic) % 12 for sound in music.sounds]
    return {
        "mean pitch": _mean(pitches),
        "pitch spread": _spread(pitches),
        "highest pitch": max(pitches),
        "lowest pitch": min(pitches),
        "range": max(pitches) - min(pitches),
        "distinct pitches": len(set(pitches)),
        "pitches used once": sum(count == 1 for count in Counter(pitches).values()),
        "pitch entropy": _entropy(pitches),
        "pitches per bar": _mean(len({pitch for _, pitch in bar}) for bar in music.points),
        "out of key": _mean(degree not in music.scale for degree in degrees),
        "pitch classes": len(set(degrees)),
        "downbeats on the triad": _mean(pitch % 12 in (0, 3, 4, 7) for pitch in music.downbeats),
        "distinct downbeats": len(set(music.downbeats)),
        "bars' fit to a triad": _mean(_triad_fit([pitch for _, pitch in bar]) for bar in music.points),
    }


def _triad_fit(pitches: Sequence[int]) -> float:
    counts = Counter(pitch % 12 for pitch in pitches)
    return max(sum([counts.get(member, 0) for member in triad]) for triad in TRIADS) / max(len(pitches), 1)


def interval_features(music: Music) -> Features:
    steps = music.steps
    sizes = [abs(step) for step in steps]
    after_leaps = [(a, b) for a, b in pairwise(steps) if abs(a) > 4]
    across = [size for size, (a, b) in zip(sizes, pairwise(music.places), strict=True) if a[0] != b[0]]
    return {
        "mean interval": _mean(sizes),
        "interval spread": _spread(sizes),
        "largest interval": max(sizes, default=0),
        "interval entropy": _entropy(steps),
        "repeated notes": _mean(size == 0 for size in sizes),
        "steps": _mean(0 < size < 3 for size in sizes),
        "thirds": _mean(2 < size < 5 for size in sizes),
        "leaps": _mean(size > 4 for size in sizes),
        "awkward leaps": _mean(size in (6, 10, 11) or size > 12 for size in sizes),
        "rising intervals": _mean(step > 0 for step in steps),
        "falling steps": _mean(-3 < step < 0 for step in steps),
        "leaps turned back": _mean(a * b < 0 for a, b in after_leaps),
        "leaps left by step": _mean(0 < abs(b) < 3 for _, b in after_leaps),
        "interval over bar lines": _mean(across),
        "repeated over bar lines": _mean(size == 0 for size in across),
        "changes of direction": _mean(a * b < 0 for a, b in pairwise(steps)),
        "returns to the note before": _mean(a == -b != 0 for a, b in pairwise(steps)),
        "longest scale run": _longest_run(0 < a * b < 5 and abs(a + b) < 5 for a, b in pairwise(steps)),
        "longest repeated note": _longest_run(size == 0 for size in sizes),
        "longest oscillation": _longest_run(a == -b != 0 for a, b in pairwise(steps)),
    }


def rhythm_features(music: Music) -> Features:
    counts = [len(rhythm) for rhythm in music.rhythms]
    meter = music.bars[0].meter
    beat = WHOLE // meter.beat_unit * (3 if meter.is_compound else 1)
    timed = [(time, ticks) for (_, time), ticks in zip(music.places, music.lengths, strict=True)]
    return {
        "onsets per bar": _mean(counts),
        "spread of onsets per bar": _spread(counts),
        "most onsets in a bar": max(counts),
        "fewest onsets in a bar": min(counts),
        "distinct lengths": len(set(music.lengths)),
        "length entropy": _entropy(music.lengths),
        "changes of length": _mean(a != b for a, b in pairwise(music.lengths)),
        "shortest note": min(music.lengths, default=0) / QUARTER,
        "longest note": max(music.lengths, default=0) / QUARTER,
        "silence": max(0, 1 - sum(music.lengths) / max(music.edges[-1], 1)),
        "syncopation": _mean(0 < time % beat > beat - ticks for time, ticks in timed),
        "held over bar lines": _mean(time + ticks > meter.ticks for time, ticks in timed),
        "struck downbeats": _mean(0 in rhythm for rhythm in music.rhythms),
        "distinct rhythms": len({frozenset(rhythm) for rhythm in music.rhythms}),
        "onset places": len(set().union(*music.rhythms)),
    } | {f"length {name}": _mean(ticks == size for ticks in music.lengths) for name, size in LENGTHS.items()}


def repetition_features(music: Music) -> Features:
    alike = {(a, b): _f1(music.points[a], music.points[b]) for a, b in combinations(range(BARS), 2)}
    features = {
        "distinct bars": float(len({frozenset(bar) for bar in music.points})),
        "bar likeness": _mean(alike.values()),
        "spread of bar likeness": _spread(list(alike.values())),
        "bars nearly repeated": sum(0.6 < value < 1 for value in alike.values()),
        "best earlier match": _mean(max(alike[a, b] for a in range(b)) for b in range(1, BARS)),
    }
    for lag in (1, 2, 3, 4):
        for name, bars in (("notes", music.points), ("rhythm", music.rhythms), ("shape", music.shapes)):
            features[f"{name} {lag} bars back"] = _mean(map(_f1, bars, bars[lag:]))
    for size in (2, 3, 5, 8):
        for name, values in (("pitch", music.pitches), ("interval", music.steps)):
            grams = _grams(values, size)
            features[f"distinct {name} {size}-grams"] = len(set(grams)) / max(len(grams), 1)
    return features


def texture_features(music: Music) -> Features:
    chords = music.chords or [[0]]
    sizes, bass = [len(chord) for chord in chords], [chord[0] for chord in chords]
    stacked = [chord for chord in chords if len(chord) > 1]
    between = [(b - a) % 12 for chord in stacked for a, b in combinations(chord, 2)]
    outer = [(chord[0], chord[-1] - chord[0]) for chord in stacked]
    voices = [
        [sound.pitch.midi - music.tonic for sound in notes_to_sounds(voice_notes(music.bars, voice))]
        for voice in range(len(music.bars[0].voices))
    ]
    return {
        "pitches sounding": _mean(sizes),
        "spread of pitches sounding": _spread(sizes),
        "most pitches sounding": max(sizes),
        "pitches struck together": len(music.sounds) / len(chords),
        "chord span": _mean(span for _, span in outer),
        "widest chord": max((span for _, span in outer), default=0),
        "dissonance": _mean(interval in (1, 2, 6, 10, 11) for interval in between),
        "semitone clashes": _mean(interval in (1, 11) for interval in between),
        "doubled pitches": _mean(interval == 0 for interval in between),
        "chords' fit to a triad": _mean(map(_triad_fit, stacked)),
        "parallel fifths and octaves": _mean(
            a[0] != b[0] and a[1] == b[1] and a[1] % 12 in (0, 7) for a, b in pairwise(outer)
        ),
        "mean bass": _mean(bass),
        "lowest bass": min(bass),
        "bass motion": _mean(abs(b - a) for a, b in pairwise(bass)),
        "last voice's pitch": _mean(voices[-1]),
        "last voice's share": len(voices[-1]) / max(len(music.sounds), 1),
        "widest voice": max(max(voice, default=0) - min(voice, default=0) for voice in voices),
        "motion within voices": _mean(abs(b - a) for voice in voices for a, b in pairwise(voice)),
    }


def profile(music: Music) -> Features:
    """The features that are also compared with the opening's."""
    families = (pitch_features, interval_features, rhythm_features, repetition_features, texture_features)
    return {name: value for family in families for name, value in family(music).items()}


def form_features(music: Music) -> Features:
    """What happens where: the contour, which bars echo which, and the ending."""
    pitches, mean = music.pitches or [0], _mean(music.pitches)
    last = [0, 0, *pitches][-3:]
    features = {
        "first pitch": float(pitches[0]),
        "place of the peak": pitches.index(max(pitches)) / len(pitches),
        "place of the trough": pitches.index(min(pitches)) / len(pitches),
        "times at the peak": pitches.count(max(pitches)),
        "spread of bar heights": _spread(music.heights),
        "second half's rise": _mean(music.heights[4:]) - _mean(music.heights[:4]),
        "last pitch": last[2],
        "last degree": last[2] % 12,
        "last but one degree": last[1] % 12,
        "last interval": last[2] - last[1],
        "last but one interval": last[1] - last[0],
        "last pitch's height": last[2] - mean,
        "last pitch's share": _mean((pitch - last[2]) % 12 == 0 for pitch in pitches),
        "last note's length": sum(music.lengths[-1:]) / QUARTER,
        "last note's place": sum(time for _, time in music.places[-1:]) / music.bars[0].meter.ticks,
        "last bass degree": sum(pitch - music.tonic for pitch in final_chord(music.sounds)[:1]) % 12,
        "last downbeat's degree": sum(music.downbeats[-1:]) % 12,
        "fourth bar's last degree": sum(pitch for _, pitch in music.melody[3][-1:]) % 12,
    }
    for bar in range(BARS):
        features[f"bar {bar + 1} height"] = music.heights[bar] - mean
        features[f"bar {bar + 1} onsets"] = len(music.rhythms[bar]) - _mean(map(len, music.rhythms))
    for a, b in ((1, 2), (1, 3), (2, 4), (1, 5), (2, 6), (3, 7), (4, 8), (5, 7), (3, 5), (5, 6), (7, 8)):
        features[f"bar {b} like bar {a}"] = _f1(music.points[a - 1], music.points[b - 1])
    features |= _shares("degree", [pitch % 12 for pitch in pitches], range(12))
    return features | _shares("semitones", [abs(step) for step in music.steps], (1, 2, 3, 4, 5, 7, 8, 9, 12))


def relation_features(opening: Music, music: Music) -> Features:
    """What the continuation takes from the opening."""
    best = [max(_f1(bar, other) for other in opening.points) for bar in music.points]
    before, after = opening.pitches or [0], music.pitches or [0]
    features = {
        "bars taken from the opening": float(sum(value == 1 for value in best)),
        "best match in the opening": _mean(best),
        "first bars' best match in the opening": _mean(best[:3]),
        "last bars' best match in the opening": _mean(best[-2:]),
        "rhythms new to the tune": sum(rhythm not in opening.rhythms for rhythm in music.rhythms),
        "lengths new to the tune": len(set(music.lengths) - set(opening.lengths)),
        "pitch classes new to the tune": len({p % 12 for p in after} - {p % 12 for p in before}),
        "pitch classes dropped": len({p % 12 for p in before} - {p % 12 for p in after}),
        "pitches shared": _histogram_overlap(after, before),
        "degrees shared": _histogram_overlap([p % 12 for p in after], [p % 12 for p in before]),
        "intervals shared": _histogram_overlap(music.steps, opening.steps),
        "lengths shared": _histogram_overlap(music.lengths, opening.lengths),
        "interval at the join": after[0] - before[-1],
        "first pitch against the opening's": after[0] - before[0],
        "last pitch against the opening's": after[-1] - before[-1],
        "same last degree": (after[-1] - before[-1]) % 12 == 0,
        "same last notes": next((n for n in range(min(len(after), 32)) if after[~n:] != before[~n:]), 32),
        "rhythm like the opening's": _mean(map(_f1, music.rhythms, opening.rhythms)),
        "shape like the opening's": _mean(map(_f1, music.shapes, opening.shapes)),
        "notes like the opening's": _mean(map(_f1, music.points, opening.points)),
        "last rhythm like the opening's": _f1(music.rhythms[-1], opening.rhythms[-1]),
    }
    for bar in range(BARS):
        features[f"bar {bar + 1} like the opening's"] = _f1(music.points[bar], opening.points[bar])
    for size in (2, 3, 5, 8):
        for name, ours, theirs in (("pitch", after, before), ("interval", music.steps, opening.steps)):
            known = set(_grams(theirs, size))
            features[f"{name} {size}-grams from the opening"] = _mean(g in known for g in _grams(ours, size))
    return features


@lru_cache(maxsize=1024)
def _opening_profile(opening: Passage) -> tuple[Music, Features]:
    music = Music(opening, opening[-1].key)
    return music, profile(music)


def describe(opening: Passage, bars: Passage) -> Features:
    """The features of a continuation. Both passages have one to eight bars."""
    before, base = _opening_profile(opening)
    music = Music(bars, opening[-1].key)
    own = profile(music)
    changes = {f"change in {name}": value - base[name] for name, value in own.items()}
    return own | changes | form_features(music) | relation_features(before, music)
