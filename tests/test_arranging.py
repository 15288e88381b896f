"""`abccont arrange` with the shipped model. mido and abc2midi judge what it writes."""

import io
import subprocess
import sys
from collections import Counter
from pathlib import Path

import mido
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import abc2midi
from toys import random_book, refusal, run

import abccont
from abccont.arranging.arrangements import arrange, arrange_file
from abccont.arranging.arranger import Arranger
from abccont.arranging.diffusion import sample
from abccont.arranging.features import Mixture
from abccont.arranging.instruments import NAMES, names_to_ensemble
from abccont.errors import AbccontError
from abccont.notation.reader import parse_tune
from abccont.rolls.abc import roll_to_abc
from abccont.rolls.midi import midi_to_roll, roll_to_midi
from abccont.rolls.tunes import tune_to_roll

HYMN = Path(__file__).parents[1] / "data/openings/hymn.abc"
ALL = names_to_ensemble(NAMES)
PIANO = """X:1
M:3/4
L:1/8
K:D
V:1
|:A2|f3 e d2|(3cde a4-|a2 ^g2 [Bg]2|[df]4:|
V:2 clef=bass
|:z2|D,2 [F,A,]2 [F,A,]2|A,,2 [G,A,C]4|E,6 & z2 B,2 E2|[D,,D,]4:|
"""


@pytest.fixture(scope="module")
def arranger():
    return Arranger()


def midi_file(notes, meter=(4, 4)):
    """From (start, end, pitch, velocity, channel), at 120 pulses a quarter note."""
    events = [(0, mido.MetaMessage("time_signature", numerator=meter[0], denominator=meter[1]))]
    for start, end, pitch, velocity, channel in notes:
        on = mido.Message("note_on", note=pitch, velocity=velocity, channel=channel)
        events += [(start, on), (end, on.copy(velocity=0))]
    events.sort(key=lambda event: (event[0], getattr(event[1], "velocity", 0)))
    gaps = np.diff([time for time, _ in events], prepend=0).tolist()
    track = mido.MidiTrack(event.copy(time=gap) for (_, event), gap in zip(events, gaps, strict=True))
    stream = io.BytesIO()
    mido.MidiFile(ticks_per_beat=120, tracks=[track]).save(file=stream)
    return stream.getvalue()


def heard(data):
    """(start, end, pitch, velocity, program or "drums") of each note, in quarter notes, as a synthesiser plays it."""
    file = mido.MidiFile(file=io.BytesIO(data))
    programs, sounding, notes, now = {}, {}, [], 0
    for event in mido.merge_tracks(file.tracks):
        now += event.time
        if event.type == "program_change":
            programs[event.channel] = event.program
        elif event.type == "note_on" and event.velocity:
            assert (event.channel, event.note) not in sounding
            sounding[event.channel, event.note] = now, event.velocity
        elif event.type in ("note_on", "note_off"):
            start, velocity = sounding.pop((event.channel, event.note))
            program = "drums" if event.channel == 9 else programs.get(event.channel, 0)
            notes.append(
                (start / file.ticks_per_beat, now / file.ticks_per_beat, event.note, velocity, program)
            )
    assert not sounding
    return notes


def played(text, folder):
    """(start, end, pitch) in 24ths of a quarter note, and the programs, as abc2midi plays them."""
    (folder / "played.abc").write_text(text.replace("X:1\n", "X:1\n%%MIDI chordattack 0\n", 1))
    subprocess.run(
        ["abc2midi", "played.abc", "-o", "played.mid"], cwd=folder, capture_output=True, check=True
    )
    notes = heard((folder / "played.mid").read_bytes())
    return sorted((round(24 * n[0]), round(24 * n[1]), n[2]) for n in notes), {note[4] for note in notes}


def arranged(source, output, count=1, overwrite=False):
    problems = []
    options = {"model": None, "ensemble": ALL, "seed": 0, "report": problems.append}
    return arrange_file(str(source), output, count=count, overwrite=overwrite, **options), problems


def loose_notes(pitches):
    """Each has a channel of its own, so that they may overlap in any way."""
    note = st.tuples(st.integers(0, 3000), st.integers(1, 2500), pitches, st.integers(1, 127))
    return st.lists(note, min_size=2, max_size=9).map(
        lambda notes: [(start, start + length, *rest, i) for i, (start, length, *rest) in enumerate(notes)]
    )


@settings(max_examples=40)
@given(
    loose_notes(st.integers(0, 127) | st.just(60)),
    st.integers(0, 9),
    st.sampled_from([(4, 4), (7, 8), (5, 4)]),
)
def test_midi_keeps_every_note_exactly_on_two_pitched_instruments_or_more(arranger, notes, seed, meter):
    data = midi_file(notes, meter)
    (roll,) = arrange(arranger, midi_to_roll(data), ALL, seed=seed)
    result = heard(roll_to_midi(roll))
    assert Counter(note[:4] for note in result) == Counter(note[:4] for note in heard(data))
    programs = {note[4] for note in result}
    assert len(programs) >= 2
    assert "drums" not in programs


@settings(max_examples=25)
@given(loose_notes(st.sampled_from([40, 60, 61])))
def test_played_notes_that_are_rounded_for_abc_all_stay(arranger, notes):
    notes = [(start // 30, max(end // 10, start // 30 + 1), *rest) for start, end, *rest in notes]
    (roll,) = arrange(arranger, midi_to_roll(midi_file(notes)), ALL, notated=True)
    result = abc2midi(roll_to_abc(roll))
    assert not result.messages
    assert sorted(pitch for _, pitch in result.notes) == sorted(note[2] for note in notes)


@pytest.mark.parametrize(
    "text",
    [
        PIANO,
        HYMN.read_text(),
        "X:1\nM:none\nL:1/8\nK:Am\nABc d2e f3|e2 A4|]\n",
        "X:1\nM:7/8\nK:C\nC2D2EFG|c7|]\n",
    ],
    ids=["piano", "hymn", "free time", "7/8"],
)
def test_abc_and_midi_results_sound_the_notes_of_an_abc_input(text, tmp_path):
    (tmp_path / "in.abc").write_text(text)
    for name in ("out.abc", "out.mid"):
        assert arranged(tmp_path / "in.abc", tmp_path / name) == ([tmp_path / name], [])
    written = (tmp_path / "out.abc").read_text()
    assert not abc2midi(written).messages
    notes, programs = played(written, tmp_path)
    assert notes == played(text, tmp_path)[0]
    midi = heard((tmp_path / "out.mid").read_bytes())
    assert sorted((round(24 * n[0]), round(24 * n[1]), n[2]) for n in midi) == notes
    assert len(programs) >= 2
    assert programs == {note[4] for note in midi}


def test_drums_in_the_input_are_passed_on_and_get_no_other_notes(arranger):
    notes = [
        (120 * beat, 120 * beat + 100, 36 + beat, 80, channel) for beat in range(8) for channel in (0, 9)
    ]
    data = midi_file(notes)
    result = heard(roll_to_midi(arrange(arranger, midi_to_roll(data), ALL)[0]))
    assert [note for note in result if note[4] == "drums"] == [
        note for note in heard(data) if note[4] == "drums"
    ]
    assert len(result) == len(notes)


def test_both_strokes_of_a_flam_stay_in_abc(arranger):
    notes = [(0, 240, 60, 80, 0), (240, 480, 48, 80, 0), (115, 118, 38, 80, 9), (121, 124, 38, 80, 9)]
    (roll,) = arrange(arranger, midi_to_roll(midi_file(notes)), ALL, notated=True)
    assert abc2midi(roll_to_abc(roll)).notes == [(0, 60), (480, 38), (480, 38), (960, 48)]


def test_unisons_share_fifteen_channels_and_more_are_refused(arranger):
    def unison(voices):
        return tune_to_roll(
            parse_tune("X:1\nL:1/4\nK:C\n" + "".join(f"V:{v + 1}\nC4|D4|\n" for v in range(voices)))
        )

    assert len(heard(roll_to_midi(arrange(arranger, unison(15), ALL)[0]))) == 30
    with pytest.raises(AbccontError, match="more than 15 times at once"):
        arrange(arranger, unison(16), ALL)


def test_a_seed_repeats_its_arrangement_and_other_seeds_differ(arranger):
    roll = tune_to_roll(parse_tune(HYMN.read_text()))
    files = [roll_to_midi(arrange(arranger, roll, ALL, seed=seed)[0]) for seed in (*range(8), 0)]
    assert files[0] == files[-1]
    assert len(set(files)) == 8
    several = [*map(roll_to_midi, arrange(arranger, roll, ALL, count=12))]
    assert len(set(several)) == 12
    assert several[0] == files[0]


def test_only_the_instruments_named_play(arranger):
    roll = tune_to_roll(parse_tune(PIANO))
    for each in arrange(arranger, roll, names_to_ensemble(["Piano", "strings"]), count=4):
        assert {note[4] for note in heard(roll_to_midi(each))} == {0, 48}


def test_the_bass_gets_a_low_line_and_never_the_melody(arranger):
    text = "X:1\nL:1/8\nK:C\nV:1\n" + "e2dc g3e|" * 8 + "\nV:2\n" + "C,,2G,,2 C,,2G,,,2|" * 8
    rolls = arrange(arranger, tune_to_roll(parse_tune(text)), ALL, count=6)
    basses = [[note[2] for note in heard(roll_to_midi(each)) if note[4] == 32] for each in rolls]
    assert len(basses[0]) == 32
    assert all(pitch < 50 for pitches in basses for pitch in pitches)


def test_a_waltzs_melody_and_chords_go_to_different_instruments_throughout(arranger):
    text = "X:1\nM:3/4\nL:1/8\nK:G\nV:1\n" + "B3c d2|g4 f2|" * 6 + "\nV:2\n" + "G,,2 [G,B,D]2 [G,B,D]2|" * 12
    for each in arrange(arranger, tune_to_roll(parse_tune(text)), ALL, count=4):
        notes = heard(roll_to_midi(each))
        melody, chords = (
            {(n[0] // 3, n[4]) for n in notes if n[2] in pitches} for pitches in (range(71, 99), [59])
        )
        assert not melody & chords


def test_where_a_long_piece_is_cut_into_chunks_and_blocks_changes_nothing(arranger):
    chance = np.random.default_rng(0)
    onsets = np.cumsum(chance.choice([0, 6, 12], 900))
    mixture = Mixture(onsets, chance.choice([6, 24], 900), chance.integers(30, 90, 900), onsets % 96)
    whole, chunked = arranger.analyse(mixture), arranger.analyse(mixture, chunk=4)
    for ours, theirs in zip(whole[1:], chunked[1:], strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
    later = arranger.analyse(mixture.take(slice(17, None)))
    np.testing.assert_allclose(later.by_note(later.prior)[400:], whole.by_note(whole.prior)[417:], atol=1e-4)


def test_ddim_with_the_exact_denoiser_draws_from_the_distribution():
    shares = np.array([0.6, 0.3, 0.1], np.float32)
    noise = np.random.default_rng(0).standard_normal((20_000, 3), np.float32)
    rows = sample(lambda noisy, signal: np.log(shares) + signal * noisy, noise, 100)
    np.testing.assert_allclose(np.bincount(rows.argmax(1)) / len(rows), shares, atol=0.02)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("empty.mid", b"", "is empty"),
        ("cut.mid", midi_file([(0, 9, 60, 80, 0)] * 9)[:40], "damaged"),
        ("silent.mid", midi_file([]), "no notes"),
        ("drums.mid", midi_file([(0, 9, 36, 80, 9)]), "only drums"),
        ("rests.abc", b"X:1\nK:C\nz8|\n", "no notes"),
        ("one.abc", b"X:1\nK:C\nC8|\n", "only one pitched note"),
        ("meter.abc", b"X:1\nM:4/0\nK:C\nCDEF|\n", "meter"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_file_is_named_with_the_cause_and_nothing_is_written(name, data, message, tmp_path):
    (tmp_path / name).write_bytes(data)
    paths, (problem,) = arranged(tmp_path / name, tmp_path / "out.mid")
    assert name in str(problem)
    assert message in problem.message
    assert not paths
    assert not (tmp_path / "out.mid").exists()


def test_a_bad_tune_costs_no_other_in_its_book(tmp_path):
    (tmp_path / "book.abc").write_text("X:9\nK:C\nC8|\n\n" + random_book(2))
    paths, (problem,) = arranged(tmp_path / "book.abc", tmp_path / "out.mid", count=2)
    assert [path.name for path in paths] == [f"out-{number}.mid" for number in (1, 2, 3, 4)]
    assert problem.place.line == 1


def test_a_piece_with_too_few_arrangements_gives_those_it_has_and_says_so(tmp_path):
    (tmp_path / "two.abc").write_text("X:1\nK:C\nc4 d4|\n")
    paths, (problem,) = arranged(tmp_path / "two.abc", tmp_path / "out.mid", count=30)
    assert 4 <= len(paths) <= 20
    assert f"made {len(paths)}" in problem.message


def test_python_arranges_a_file_and_refuses_what_the_command_does(tmp_path):
    out = tmp_path / "band.mid"
    assert abccont.arrange(HYMN, out, instruments="piano, strings") == [out]
    assert {note[4] for note in heard(out.read_bytes())} == {0, 48}
    for options, words in (({}, "already exists"), ({"seed": -1}, "--seed is -1"), ({"count": 0}, "-n is 0")):
        with pytest.raises(AbccontError, match=words):
            abccont.arrange(HYMN, out, **options)


def test_the_command_runs_without_the_training_packages_and_overwrites_only_if_asked(tmp_path):
    code = (
        "import sys; from abccont.cli import TRAIN_EXTRA, main; "
        "sys.modules.update(dict.fromkeys(TRAIN_EXTRA - {'pydantic'})); main()"  # Typer itself needs that one.
    )
    output = tmp_path / "hymn.mid"
    subprocess.run([sys.executable, "-c", code, "arrange", HYMN, "-o", output], check=True)
    first = output.read_bytes()
    assert len(heard(first)) == len(abc2midi(HYMN.read_text()).notes)
    assert "--overwrite" in refusal(run("arrange", HYMN, "-o", output, "--seed", 1))
    assert "no instrument 'drums'" in refusal(
        run("arrange", HYMN, "-o", output, "--instruments", "piano,drums")
    )
    assert output.read_bytes() == first
    assert run("arrange", "-", "-o", output, "--seed", 1, "--overwrite", stdin=first).returncode == 0
    assert output.read_bytes() != first
