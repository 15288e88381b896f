"""Hypothesis strategies for music that is well formed: full bars, and ties that lead to the same pitch."""

from hypothesis import strategies as st

from abccont.score.passage import Measure
from abccont.score.pitch import MODE_FIFTHS, Key, spell
from abccont.score.sounds import Sound, sounds_to_bars
from abccont.score.tune import EIGHTH, QUARTER, WHOLE, Bar, Clef, Marks, Meter, Note, Tune, Voice

SMALLEST_STEP = WHOLE // 192

meters = st.sampled_from(
    [
        Meter(4, 4),
        Meter(3, 4),
        Meter(6, 8),
        Meter(2, 4),
        Meter(9, 8),
        Meter(2, 2, symbol="C|"),
        Meter(5, 8, (2, 3)),
    ]
)
keys = st.builds(Key, st.integers(-6, 6), st.sampled_from(sorted(MODE_FIFTHS)), st.just(()))
clefs = st.sampled_from([Clef(), Clef("bass"), Clef("treble", -1), Clef(transpose=-2)])
# Quavers, semiquavers, triplets of each, and the finest lengths that a model can write.
steps = st.sampled_from([EIGHTH, EIGHTH // 2, QUARTER // 3, EIGHTH // 3, SMALLEST_STEP])


@st.composite
def voice_bars(draw, edges, key, layers=1):
    """The notes of each bar between `edges`, for one voice with up to `layers` pitches at a time."""
    sounds = []
    for _ in range(draw(st.integers(1, layers))):
        step, time = draw(steps), 0
        counts = st.integers(1, 60) if step == SMALLEST_STEP else st.sampled_from([1, 1, 2, 2, 3, 4, 5, 8])
        pattern = draw(st.lists(st.tuples(counts, st.none() | st.integers(57, 79)), min_size=3, max_size=12))
        while time < edges[-1]:
            for count, midi in pattern:
                if midi:
                    sounds.append(Sound(time, spell(midi, key.fifths), count * step))
                time += count * step
    return sounds_to_bars(sounds or [Sound(0, key.tonic, edges[-1])], edges)


@st.composite
def passages(draw, max_bars=4, max_voices=2, layers=2):
    """Full bars in one meter and key, with chords unless `layers` is 1."""
    meter, key = draw(meters), draw(keys)
    edges = [bar * meter.ticks for bar in range(draw(st.integers(1, max_bars)) + 1)]
    voices = [draw(voice_bars(edges, key, layers)) for _ in range(draw(st.integers(1, max_voices)))]
    return tuple(
        Measure(notes, meter, meter.ticks, key=key, opens_section=not index)
        for index, notes in enumerate(zip(*voices, strict=True))
    )


marks = st.tuples(
    st.sampled_from([(), ("Am7",), ("Bb/D",)]),
    st.sampled_from([(), ("^softly | then loud",)]),
    st.sampled_from([(), ("!accent!",), ("u",)]),
    st.sampled_from([(), (Note((spell(66),), EIGHTH),)]),
).map(lambda parts: Marks(*parts) if any(parts) else None)


@st.composite
def tunes(draw, max_sections=2, max_voices=2, layers=2):
    """Sections with their own meter and key, some repeated or with endings, and marks on some notes."""
    count = draw(st.integers(1, max_voices))
    voices = [(draw(clefs), []) for _ in range(count)]
    for _ in range(draw(st.integers(1, max_sections))):
        meter, key = draw(meters), draw(keys)
        frames = draw(
            st.sampled_from(
                [
                    [{}, {"line": "||"}],
                    [{"opens_repeat": True}, {"closes_repeat": True}],
                    [
                        {"opens_repeat": True},
                        {"ending": (1,), "closes_repeat": True},
                        {"ending": (2,), "line": "||"},
                    ],
                ]
            )
        )
        for clef, bars in voices:
            for frame in frames:
                ((first, *rest),) = draw(voice_bars((0, meter.ticks), key, layers))
                notes = (first._replace(marks=draw(marks) if first.pitches else None), *rest)
                bars.append(Bar(notes, meter, key, clef, **frame))
    named = (
        Voice(tuple(bars), str(number) if count > 1 else "") for number, (_, bars) in enumerate(voices, 1)
    )
    return Tune(tuple(named), "Drawn", draw(st.sampled_from([EIGHTH, QUARTER, EIGHTH // 2])))
