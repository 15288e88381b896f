import random
from itertools import chain

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from toys import passage_of, random_bars

from abccont.score.passage import Measure, passage_to_sounds, transpose_passage
from abccont.score.pitch import Interval, Key, Pitch, semitones_to_interval
from abccont.score.sounds import Sound, sounds_to_bars
from abccont.score.tune import Meter
from abccont.tokens.atoms import STEPS, UNIT_TICKS, atoms_to_passage, home_interval, passage_to_atoms
from abccont.tokens.bpe import BASE_SIZE, train_bpe
from abccont.tokens.context import FEATURE_OFFSETS, RECENT_TOKENS, Context, pad_tokens
from abccont.tokens.examples import AS_WRITTEN, Example, passage_to_spans, shorten_prompt
from abccont.tokens.recall import LIKENESS_DIGITS
from abccont.tokens.timeline import LAG_BARS, TIME_FEATURES
from abccont.tokens.vocabulary import PAD, Vocabulary

ATOMS_ONLY = Vocabulary.from_merges()


@st.composite
def passages(draw):
    """Overlapping notes of any length on the model's grid, in up to three voices and any key."""
    meter = draw(st.sampled_from([Meter(4, 4), Meter(6, 8), Meter(7, 8), Meter(6, 2)]))
    key = Key(draw(st.integers(-6, 6)))
    edges = [meter.ticks * bar for bar in range(draw(st.integers(1, 3)) + 1)]
    units = st.integers(0, edges[-1] // UNIT_TICKS).map(lambda count: count * UNIT_TICKS)
    alters = [draw(st.integers(-1, 1)) + alter for alter in key.signature]
    pitches = st.integers(7, 24).map(lambda step: Pitch(2 * step, alters[2 * step % 7]))
    voice = st.lists(st.builds(Sound, units, pitches, units), max_size=12)
    voices = [sounds_to_bars(sounds, edges) for sounds in draw(st.lists(voice, min_size=1, max_size=3))]
    return tuple(Measure(notes, meter, meter.ticks, key=key) for notes in zip(*voices, strict=True))


def round_trip(passage, vocabulary=ATOMS_ONLY):
    interval = home_interval(passage)
    tokens = vocabulary.encode(" ".join(passage_to_atoms(passage, interval)))
    return atoms_to_passage(vocabulary.decode(tokens), passage, interval)


def example_of(prompt, target, vocabulary=ATOMS_ONLY):
    tokens = (vocabulary.encode(" ".join(passage_to_atoms(part, AS_WRITTEN))) for part in (prompt, target))
    return Example(*tokens, passage_to_spans(prompt), passage_to_spans(target), len(prompt[0].voices), 0)


@given(passages())
def test_tokens_give_back_the_same_sounds_in_the_same_spelling(passage):
    at_home = passage_to_sounds(transpose_passage(passage, home_interval(passage)))
    assume(all(0 <= sound.pitch.step < STEPS for sound in at_home))  # Any other moves in by octaves.
    assert passage_to_sounds(round_trip(passage)) == passage_to_sounds(passage)


@given(passages(), st.integers(-13, 13))
def test_tokens_are_the_same_in_every_key(passage, semitones):
    moved = transpose_passage(passage, semitones_to_interval(semitones, passage[0].key.fifths))
    if all(abs(sound.pitch.alter) < 2 for sound in passage_to_sounds(passage)):
        assert passage_to_atoms(moved, home_interval(moved)) == passage_to_atoms(
            passage, home_interval(passage)
        )


def test_rhythms_off_the_grid_are_rounded_and_still_fill_the_bar():
    (measure,) = round_trip(passage_of("(5:4:5CDEFG A/64A63/64 B3|"))
    assert sum(note.ticks for note in measure.voices[0]) == measure.ticks
    assert [sound.pitch.midi for sound in passage_to_sounds((measure,))] == [60, 62, 64, 65, 67, 69, 71]


def test_a_tie_from_the_prompt_is_held_by_the_target():
    prompt, target = passage_of("C4 [_D-=D-G]4|[_D=D]8|")
    (words,) = passage_to_atoms((target,), Interval(1, 2), before=prompt)
    (measure,) = atoms_to_passage(words, (target,), Interval(1, 2), before=prompt)
    assert {pitch.midi for pitch in measure.voices[0][0].pitches} == {61, 62}


@pytest.mark.parametrize("trainer", ["youtokentome", "tokenizers"])
def test_bpe_joins_the_atoms_of_a_chord_and_never_two_notes(trainer, tmp_path):
    pytest.importorskip(trainer)
    passage = passage_of("[CEG]2 D2 [CEG]2 z2|" * 8)
    words = " ".join(passage_to_atoms(passage, home_interval(passage)))
    (tmp_path / "words.txt").write_text(words, encoding="utf-8")
    vocabulary, used = train_bpe(tmp_path / "words.txt", BASE_SIZE + 50, trainer)
    vocabulary.save(tmp_path)
    tokens = Vocabulary.load(tmp_path).encode(words)
    assert used == trainer
    assert vocabulary.units[tokens].tolist() == [48] * 32
    assert passage_to_sounds(round_trip(passage_of("^^f3 [_B,c']5|"), vocabulary))[0].pitch == Pitch(38, 2)


def test_each_token_is_told_its_bar_beat_and_voice():
    passage = passage_of("V:1\nG2|c4 e4|d8|\nV:2\nz2|C8|D2 E6|")
    context = Context([example_of(passage[:2], passage[2:])], ATOMS_ONLY)
    context.extend(pad_tokens([example_of(passage[:2], passage[2:]).target]))
    columns = [[*TIME_FEATURES].index(name) for name in ("bar", "semiquaver", "voice")]
    prompt, target = (
        (features[0, ::2] - FEATURE_OFFSETS[: features.shape[2]])[:, columns].tolist()
        for features in (context.prompts().features, context.all_steps().features)
    )
    assert prompt == [[7, 12, 0], [7, 12, 1], [8, 0, 0], [8, 8, 0], [8, 0, 1]]
    assert target == [[8, 0, 0], [8, 0, 1], [8, 4, 1]]


def test_echoes_are_the_notes_on_the_same_beat_of_earlier_bars():
    passage = passage_of("|".join(f"{letter}8" for letter in "CDEFGABc") + "|d4 e4|")
    example = example_of(passage[:8], passage[8:])
    context = Context([example], ATOMS_ONLY)
    context.extend(pad_tokens([example.target]))
    c, _, _, _, g, _, b, high_c = example.prompt[::2]
    assert context.all_steps().shown[0, 2, RECENT_TOKENS:].tolist() == [
        example.target[0],
        PAD,
        high_c,
        b,
        g,
        c,
    ]


def test_a_lag_keeps_a_record_of_the_notes_and_leaps_that_it_foretold():
    passage = passage_of("C2D2E2G2|B8|A8|C2D2E2G2|D2E2F2A2|")
    words = [" ".join(passage_to_atoms((measure,), Interval(0, 0))).split() for measure in passage]
    vocabulary = Vocabulary.from_merges(list(dict.fromkeys(tuple(word) for bar in words for word in bar)))
    prompt, target = (vocabulary.encode(" ".join(chain(*part))) for part in (words[:3], words[3:]))
    context = Context([example_of(passage[:3], passage[3:])._replace(prompt=prompt)], vocabulary)
    context.extend(pad_tokens([target]))
    lags = context.all_steps().lags[0]
    echoed, _, _, tallies = lags[:4, :, LAG_BARS.index(3)].T
    assert (echoed.tolist(), tallies.tolist()) == (prompt[:4], [0, 2, 4, 6])
    _, reached, _, tallies = lags[5:, :, LAG_BARS.index(1)].T
    assert reached.tolist() == [note.pitches[0].step for note in passage[-1].voices[0][1:]]
    assert np.diff(tallies).tolist() == [1, 1]


def test_a_motif_is_recalled_from_another_beat_and_at_another_pitch():
    passage = passage_of("B2C2D2E2|G2F2G2A2|C2D2E2G2|")
    words = " ".join(passage_to_atoms(passage, Interval(0, 0)))
    vocabulary = Vocabulary.from_merges(list(dict.fromkeys(map(tuple, words.split()))))
    tokens = vocabulary.encode(words)
    context = Context([example_of(passage[:2], passage[2:])._replace(prompt=tokens[:8])], vocabulary)
    context.extend(pad_tokens([tokens[8:]]))
    likeness, earlier, reached = context.all_steps().recalled[0, 3]
    notes, leaps, *_ = np.unravel_index(likeness, LIKENESS_DIGITS, order="F")
    assert earlier.tolist() == tokens[:11]
    assert notes.tolist() == [0, 0, 0, 0, 3, 0, 0, 0, 0, 0, 0]  # C D E came before the first G.
    assert (leaps[4], leaps[8]) == (2, 2)  # And F G A rises as they do.
    assert reached[4] == passage[2].voices[0][3].pitches[0].step


@given(st.integers(0, 1000))
def test_a_step_sees_the_same_in_training_as_in_a_search_that_has_not_seen_the_future(seed):
    chance = random.Random(seed)
    voices = ("|".join(random_bars(chance, 5, ["C", "[EG]", "z", "[Ace]"], (1, 2, 3))) for _ in range(2))
    passage = passage_of("V:1\n{}|\nV:2\n{}|".format(*voices))
    pickup = passage_of("V:1\nCDEFG|C8|\nV:2\nC5|C8|")[0]  # After a whole bar, it shares that bar's beats.
    passage = (*passage[:3], pickup, *passage[3:])
    examples = [example_of(passage[:2], passage[2:]), example_of(passage[:4], passage[4:])]
    targets = pad_tokens([example.target for example in examples])
    whole, stepwise = Context(examples, ATOMS_ONLY), Context(examples, ATOMS_ONLY)
    whole.extend(targets)
    expected = whole.all_steps()
    for step in range(targets.shape[1]):
        live = targets[:, step] != PAD
        for ours, theirs in zip(stepwise.next_step(), expected, strict=True):
            assert np.array_equal(ours[live, 0], theirs[live, step, ..., -ours.shape[-1] :])
        stepwise.extend(targets[:, step, None])


def test_a_prompt_that_is_too_long_loses_whole_bars_from_its_start():
    passage = passage_of("CDEFGABc|C4D4|E8|F8|")
    example = example_of(passage[:3], passage[3:])
    assert shorten_prompt(example, ATOMS_ONLY, 21) == example_of(passage[1:3], passage[3:])
    assert shorten_prompt(example, ATOMS_ONLY, 1) == example_of(passage[2:3], passage[3:])
