import pytest
from oracle import GOOD_FORMS, abc2midi, our_notes, same_notes

from abccont.evaluation.agreement import compare_with_abc2midi
from abccont.files import read_text
from abccont.notation.reader import parse_tune, read_first
from abccont.score.pitch import Key, Pitch
from abccont.score.tune import EIGHTH, QUARTER, Clef, Marks, Meter

HEADER = "X:1\nM:4/4\nL:1/4\nK:C\n"


def bars_of(body, header=HEADER):
    return parse_tune(header + body).voices[0].bars


def notes_of(body, header=HEADER):
    return [note for bar in bars_of(body, header) for note in bar.notes]


def pitches_of(body, header=HEADER):
    return [pitch for _, pitch in our_notes(parse_tune(header + body))]


@pytest.mark.parametrize("path", GOOD_FORMS, ids=lambda path: path.stem)
def test_every_form_is_read_as_abc2midi_plays_it(path):
    text = read_text(path)
    reading = read_first(text)
    assert compare_with_abc2midi(reading, text).reader == ""
    assert not reading.faults


@pytest.mark.parametrize(
    "body",
    [
        "^F F f F,|F4|",
        "^F4-|F4-|F2 F2|",
        "^F2-_G2|",
        "^F [K:C]F [L:1/8]^GG G2|",
        "[^F-A-]4|[FA-]2 [Ac]2|",
        "C2 -C2|C4|-C4|",
        "C// C3/4 C/ C3/2 C/2 C/4 C/4|",
        "C>>D E<F|[CE]>[DF] z>C|",
        "(2C/D/ (3E/F/G/ (4ABcd/ z/4|",
        "(3[CE]zE (5CDEFG|",
        "^F,2 F2 & F4 & A4|F4|",
        "C4|Z2|C4|",
        "[K:D exp _b _e ^f]CDEF|GABc|",
        "[K:F#m]CDEF|[K:Bb Dorian]GABc|[K:none]CDEF|[K:Hp]CFGA|",
        "[K:C treble-8]C4|[K:G]F4|[K:G clef=treble]C2 [K:G transpose=-3]C2|",
        "C4|\n%%MIDI transpose 2\nC4|",
        "%%propagate-accidentals octave\n^F F f F|",
        "%%propagate-accidentals not\n^F F f F|",
        "V:1\nK:G\nF4|\nV:2 octave=-1\nF4|\nV:1\nF4|\nV:2\nF4|",
        "C4|\nV:2\nE4|",
        'C2 "a | b"D2 % | E4 |\n|E4|',
        "|:C4|\nG4\n:|\nA4:|",
    ],
)
def test_notes_agree_with_abc2midi(body):
    assert same_notes(our_notes(parse_tune(HEADER + body)), abc2midi(f"{HEADER}{body}\n").notes)


@pytest.mark.parametrize("meter", ["2/4", "3/4", "6/8"])
def test_five_notes_take_the_time_that_abc2midi_gives_them(meter):
    text = f"X:1\nM:{meter}\nL:1/4\nK:C\n(5CDEFG|\n"
    assert same_notes(our_notes(parse_tune(text)), abc2midi(text).notes)


def test_outer_and_inner_chord_lengths_multiply():
    assert notes_of("[C2E2]2|")[0].ticks == 4 * QUARTER


def test_an_accidental_of_its_own_breaks_a_tie():
    assert pitches_of("^F4-|=F4|") == [66, 65]


def test_a_grace_note_passes_on_its_accidental():
    assert pitches_of("{^f}g f|") == [79, 78]


def test_a_held_note_keeps_the_first_spelling():
    first, second = notes_of("^F2-_G2|")
    assert first.ties == second.pitches == (Pitch(31, 1),)


def test_only_ties_that_hold_are_kept_and_so_is_the_last():
    assert [len(note.ties) for note in notes_of("[C-E-][CG] D-E-|")] == [1, 0, 0, 1]


def test_bar_lines_with_no_notes_between_them_fold_together():
    bars = bars_of("|: || |:C4|\n:|\n|:\nD4| |]")
    assert [(bar.opens_repeat, bar.closes_repeat, bar.line) for bar in bars] == [
        (True, True, "|"),
        (True, False, "|]"),
    ]


def test_an_ending_is_set_on_all_its_bars():
    bars = bars_of("|:C4|1,3 D4|E4:|[2 F4|G4||A4|")
    assert [bar.ending for bar in bars] == [(), (1, 3), (1, 3), (2,), (2,), ()]


def test_a_last_ending_with_no_double_bar_does_not_swallow_the_next_section():
    bars = bars_of("|:C4|1D4:|2E4|" + "F4|" * 8)
    assert [bar.ending for bar in bars[:4]] == [(), (1,), (2,), ()]


def test_marks_are_kept_on_their_note():
    first, second = notes_of('"Am""^soft"({/de}~!p!A2 [.CE]2)|')
    assert first.marks._replace(grace=()) == Marks(("Am",), ("^soft",), ("~", "!p!"), (), True, 1)
    assert [note.pitches[0].midi for note in first.marks.grace] == [74, 76]
    assert second.marks == Marks(decorations=(".",), slurs_closed=1)


def test_marks_before_a_bar_line_and_fields_in_the_body_stay_with_the_bar():
    first, second = bars_of("C4!fine!||\nQ:1/4=90\nD4|")
    assert first.line_marks.decorations == ("!fine!",)
    assert second.fields == (("Q", "1/4=90"),)


def test_syllables_skip_rests_and_follow_bar_lines():
    notes = notes_of("C z D E|F G A B|c4|\nw:har-bour | * sit_ |\n+:me\nw:two")
    sung = [note.marks.syllables if note.marks else () for note in notes]
    assert sung == [("har-", "two"), (), ("bour",), (), (), ("sit",), ("_",), (), ("me",)]


def test_words_may_follow_several_lines_of_music():
    notes = notes_of("C D E F|\nG4|\nw:a b c d e")
    assert [note.marks.syllables[0] for note in notes] == list("abcde")


def test_the_header_is_kept():
    text = 'X:7\nT:One % no\nT:Two\nN:a\n+:b\nP:A(BC)2\nM:(2+3)/8\nV:v name="Oboe" bass\nK:Em\nP:A\nC5|\nW:la'
    tune = parse_tune(text)
    assert tune[1:] == ("One", EIGHTH // 2, "ABCBC", (("T", "Two"), ("N", "a b"), ("W", "la")))
    assert tune.voices[0][1:] == ("v", "Oboe")
    bar = tune.voices[0].bars[0]
    assert (bar.meter, bar.key, bar.clef, bar.part) == (
        Meter(5, 8, (2, 3)),
        Key(1, "minor"),
        Clef("bass"),
        "A",
    )


@pytest.mark.parametrize(
    ("body", "place", "words"),
    [
        ("C4|D3|E4|", (5, 4), "lasts 3/4"),
        ("C4|\nD4|E5|", (6, 4), "lasts 5/4"),
        ("C2-D2|", (5, 3), "tie"),
        ("C4|D4#|", (5, 6), "# means nothing"),
        ("C4 & D2|", (5, 1), "after &"),
        ("|:C4|D4|", (5, 3), "never closed"),
        ("V:1\nC4:|D4:|", (6, 5), "no opening sign"),
        ('"Am C4|', (5, 1), "never closed"),
        ("C4\u2013|", (5, 3), "type -"),
        ("C4|\nThanks for reading", (6, 1), "not music"),
        ("C4|(3DE", (5, 7), "tuplet"),
        ("C4|\nw:a b", (6, 5), "more syllables"),
        ("C4|\n\nD4|", (7, 1), "blank line"),
    ],
)
def test_a_fault_is_named_with_its_line_and_column(body, place, words):
    fault = read_first(HEADER + body).faults[0]
    assert fault.place[1:] == place
    assert words in fault.message


@pytest.mark.parametrize("body", ["C|D4|E3|]", "|:C|D4|E3:|F4|G4|", "C4|D2::E2|F4:|", "|:C|D4|1E3:|2E4|F4|"])
def test_short_bars_that_make_each_other_up_are_no_fault(body):
    assert not read_first(HEADER + body).faults
