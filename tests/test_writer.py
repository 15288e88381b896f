import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import GOOD_FORMS, TICKS_A_QUARTER, abc2midi, our_notes, same_notes
from strategies import passages, tunes

from abccont.files import read_text
from abccont.notation.reader import parse_tune
from abccont.notation.style import Style
from abccont.notation.writer import write_bar, write_key, write_meter, write_tune
from abccont.score.passage import passage_to_sounds
from abccont.score.pitch import Key, spell
from abccont.score.tune import EIGHTH, QUARTER, WHOLE, Bar, Marks, Meter, Note, Tune, Voice

styles = st.builds(
    Style, st.sampled_from([EIGHTH, QUARTER, EIGHTH // 2]), st.sampled_from("zx"), *[st.booleans()] * 4
)


def tune_of(body, meter="4/4", key="C"):
    return parse_tune(f"X:1\nM:{meter}\nL:1/8\nK:{key}\n{body}")


def body_of(tune):
    return write_tune(tune).partition("\nK:")[2].partition("\n")[2].strip()


def rewritten(body, meter="4/4", key="C", start=0, **style):
    return write_bar(tune_of(body, meter, key).voices[0].bars[-1], Style(**style), start=start)


@pytest.mark.parametrize(
    ("meter", "body"),
    [
        ("4/4", "CDEF GABc"),
        ("4/4", "C2 EF G/A/B cd"),
        ("3/4", "CD EF GA"),
        ("6/8", "CDE F>GA"),
        ("C|", "C>DE<F G4"),
        ("2+3/8", "CD EFG"),
        ("7/8", "CD EF GAB"),
        ("4/4", "(3CDE (3:2:2F2G (5:4:5CDEFG"),
        ("6/8", "(5:3:5CDEFG A3"),
        ("4/4", "[E-C]2 [EG]2- [EG]4"),
        ("4/4", '"Am"({/g}~A2 B2) z4'),
    ],
)
def test_beams_tuplets_and_marks_are_written_as_a_musician_would(meter, body):
    assert rewritten(body.replace(" ", ""), meter) == body


def test_pickup_is_beamed_from_the_end_of_its_bar():
    assert rewritten("CDEF", "6/8", start=2 * EIGHTH) == "C DEF"


@pytest.mark.parametrize(
    ("style", "expected"),
    [
        ({}, "[CE]2 z/F/G A>B c2"),
        ({"inner_lengths": True, "rest": "x"}, "[C2E2] x/F/G A>B c2"),
        ({"short_halves": False, "broken_rhythm": False}, "[CE]2 z/2F/2G A3/2B/2 c2"),
        ({"unit_length": EIGHTH // 2}, "[CE]4 zFG2 A2>B2 c4"),
        ({"every_accidental": True}, "[=C=E]2 z/=F/=G =A>=B =c2"),
    ],
)
def test_style_changes_the_spelling(style, expected):
    assert rewritten("[CE]2z/F/GA>Bc2", **style) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("^F2^F2=F2F2", "^F2 F2 =F2 F2"),
        ("^F2 ^f2 =F2 =f2", "^F2 ^f2 =F2 =f2"),
        ("^F4 =f4", "^F4 =f4"),
        ("^F8-|F4 =F4", "^F4 =F4"),
        ("{^f}g4 ^f4", "{^f}g4 ^f4"),
        ("^F8 & =F8", "^F8 & =F8"),
    ],
)
def test_accidental_is_written_wherever_readers_could_differ(body, expected):
    assert rewritten(body) == expected


def test_note_after_a_tie_from_another_pitch_gets_its_sign():
    sharp = (spell(66),)
    assert (
        write_bar(Bar((Note((spell(65),), WHOLE),), Meter(4, 4)), Style(), Note(sharp, WHOLE, sharp)) == "=F8"
    )


@given(passages(max_voices=1, layers=3), styles)
def test_abc2midi_plays_any_bars_as_meant_and_says_nothing(passage, style):
    bars, previous = [], None
    for measure in passage:
        bars.append(write_bar(Bar(measure.voices[0], measure.meter, measure.key), style, previous))
        previous = measure.voices[0][-1]
    header = (
        f"X:1\nM:{write_meter(measure.meter)}\nL:1/{WHOLE // style.unit_length}\nK:{write_key(measure.key)}\n"
    )
    heard = abc2midi(header + "|".join(bars) + "|]\n")
    sounds = passage_to_sounds(passage)
    assert not heard.messages
    assert same_notes(
        [(sound.onset * TICKS_A_QUARTER // QUARTER, sound.pitch.midi) for sound in sounds], heard.notes
    )
    assert (
        abs(heard.ticks - max(sound.onset + sound.ticks for sound in sounds) * TICKS_A_QUARTER // QUARTER)
        <= 3
    )


def unordered(tune):
    """The order of a chord's notes and ties is not part of the music."""
    return [
        (
            bar._replace(notes=()),
            [(set(note.pitches), note.ticks, set(note.ties), note.marks) for note in bar.notes],
        )
        for voice in tune.voices
        for bar in voice.bars
    ]


@given(tunes())
def test_any_tune_is_read_back_as_it_was_written(tune):
    again = parse_tune(write_tune(tune))
    assert unordered(again) == unordered(tune)
    assert again._replace(voices=()) == tune._replace(voices=())


@given(tunes())
def test_abc2midi_plays_any_tune_as_we_do(tune):
    heard = abc2midi(write_tune(tune))
    assert not heard.messages
    assert same_notes(our_notes(tune), heard.notes)


@pytest.mark.parametrize("path", GOOD_FORMS, ids=lambda path: path.stem)
def test_every_form_survives_writing(path):
    tune = parse_tune(read_text(path))
    text = write_tune(tune)
    assert unordered(parse_tune(text)) == unordered(tune)
    assert write_tune(parse_tune(text)) == text
    assert abc2midi(text).messages <= abc2midi(read_text(path)).messages


@pytest.mark.parametrize(
    "body",
    [
        "|: C8 | D4 [1 E4 :| [2 F4 ||",
        "C8 | D6\n|: E2 | F8 | G6 :|",
        "P:A\nC8 | [M:3/4] [K:D] [Q:1/4=90] D6 !fermata! |]\nP:B\nT:Trio\nE6 |]",
        "C4 D4 | E4 z2 F2 |]\nw:har- bour _ lights\nw:* two~words * *",
    ],
)
def test_tidy_text_is_left_as_it_is(body):
    assert body_of(tune_of(body)) == body
    assert not abc2midi(write_tune(tune_of(body))).messages


def test_clef_whose_shift_changes_is_written_at_sounding_pitch():
    tune = tune_of("C8|[K:C transpose=2]C8|[K:C transpose=0]C8|]")
    assert [pitch for _, pitch in abc2midi(write_tune(tune)).notes] == [60, 62, 60]


def test_key_beyond_seven_sharps_is_respelled():
    tune = Tune((Voice((Bar((Note((spell(68, 8),), WHOLE),), Meter(4, 4), Key(8)),)),))
    assert "K:Ab\nA8" in write_tune(tune)


def test_text_cannot_break_out_of_its_place():
    hostile = 'a"\nK:F#\r%%abc-include x \\'
    note = Note((spell(65),), WHOLE, marks=Marks((hostile,), ("^" + hostile,), syllables=(hostile,)))
    bar = Bar((note,), Meter(4, 4), fields=(("N", hostile),))
    text = write_tune(Tune((Voice((bar,), hostile, hostile),), hostile, fields=(("C", hostile), ("K", "F#"))))
    assert not [line for line in text.splitlines() if line.startswith(("K:F", "%")) or line.endswith("\\")]
    assert our_notes(parse_tune(text)) == [(0, 65)]
