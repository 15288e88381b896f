"""Drawing a chord progression from the LSTM alone."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from abccont.errors import ConfigError
from abccont.harmony import features
from abccont.harmony.beats import chords_at, passage_to_beats, share_beats, time_progression
from abccont.harmony.chords import Chord, Progression
from abccont.harmony.decoding import Step, decode, only
from abccont.harmony.features import CLASSES, MODEL_QUALITIES, TONES, Table
from abccont.harmony.networks import ChordModel, shipped_chord_model
from abccont.score.passage import Measure
from abccont.score.pitch import LETTER_SEMITONES, Key
from abccont.score.tune import Meter

COMMON_TIME = Meter(4, 4)
DRAWS = 20
MIN_ROOTS = 3
MAJOR_THIRD = 4


def sample_progression(
    bars: int,
    key: Key,
    seed: int | Sequence[int],
    *,
    meter: Meter = COMMON_TIME,
    after: Sequence[Sequence[Chord]] = (),
    per_bar: int = 1,
    starts_on_tonic: bool = False,
    ending: str | None = None,
    qualities: Sequence[str] = MODEL_QUALITIES,
    temperature: float = 1.0,
    model: ChordModel | None = None,
) -> Progression:
    """A section of chords in the key, with up to `per_bar` in a bar. `ending` is "tonic", "open" or None.

    A draw that has under three roots, or one root for three bars, is drawn again.
    """
    if bars < 1 or per_bar < 1 or ending not in (None, "tonic", "open"):
        raise ConfigError(
            "a progression needs a bar or more, a chord a bar, and an ending that is tonic or open"
        )
    bar = Measure((), meter, meter.ticks, key=key)
    plan = tuple(bar._replace(opens_section=index in (0, len(after))) for index in range(len(after) + bars))
    beats = passage_to_beats(plan)
    places, shift = features.place_features(plan, beats), features.home_shifts(plan, beats)[0]
    symbols = time_progression(plan[: len(after)], [[chord.symbol for chord in own] for own in after])
    earlier = chords_at(symbols, [beat.time for beat in beats if beat.measure < len(after)])
    given = [
        Step(place, shift, only(features.chord_to_class(chord, shift)), True)
        for place, chord in zip(places, earlier, strict=False)
    ]
    beats, places = beats[len(given) :], places[len(given) :]
    changes = share_beats(beats[0].of, min(per_bar, beats[0].of))
    allowed = np.tile(_in_key(key, shift, qualities), (len(beats), 1))
    has_major_third = (key.tonic.midi + MAJOR_THIRD) % 12 in _scale(key)
    tonic = features.chord_to_class(Chord(key.tonic.fifths, "" if has_major_third else "m"), shift)
    allowed[:, tonic] = 0  # Not every mode has a fifth on it.
    last = len(beats) - beats[0].of + changes[-1]
    if ending == "open":
        allowed[last, np.arange(CLASSES) // len(MODEL_QUALITIES) == tonic // len(MODEL_QUALITIES)] = -np.inf
    for at in [0] * starts_on_tonic + [last] * (ending == "tonic"):
        allowed[at] = only(tonic)
    chance = np.random.default_rng(seed)
    for _ in range(DRAWS):
        # The best of scores with Gumbel noise is a sample.
        scores = allowed + temperature * chance.gumbel(size=allowed.shape).astype(np.float32)
        steps = [
            Step(place, shift, own, beat.place in changes)
            for beat, place, own in zip(beats, places, scores, strict=True)
        ]
        classes = decode(model or shipped_chord_model(), given + steps, qualities, 1, beams=1)[len(given) :]
        drawn = [
            tuple(features.class_to_chord(int(own[place]), key) for place in changes)
            for own in np.reshape(classes, (bars, -1))
        ]
        if _is_varied(drawn):
            break
    return tuple(own if len(set(own)) > 1 else own[:1] for own in drawn)


def _scale(key: Key) -> NDArray[np.int64]:
    return np.add(LETTER_SEMITONES, key.signature) % 12


def _in_key(key: Key, shift: int, qualities: Sequence[str]) -> Table:
    """Scores that allow the chords of the scale. A major key also has II and III, and a minor key a major V."""
    scale = np.zeros(12, np.float32)
    scale[(_scale(key) - shift) % 12] = 1
    is_allowed = (TONES[:CLASSES] @ (1 - scale) == 0).reshape(12, -1)
    for fifths in {"major": (2, 4), "minor": (1,)}.get(key.mode, ()):
        root = (7 * (key.tonic.fifths + fifths) - shift) % 12
        is_allowed[root] |= np.isin(MODEL_QUALITIES, ("", "7"))
    return np.where((is_allowed & np.isin(MODEL_QUALITIES, qualities)).ravel(), 0, -np.inf).astype(np.float32)


def _is_varied(bars: Sequence[Sequence[Chord]]) -> bool:
    roots = [{chord.root for chord in bar} for bar in bars]
    is_stuck = any(len(own) == 1 and len([*run]) > 2 for own, run in groupby(roots))
    return not is_stuck and len(set().union(*roots)) >= min(MIN_ROOTS, len(bars) - 1)
