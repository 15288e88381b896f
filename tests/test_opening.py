from itertools import islice
from random import Random

import pytest
from filling import fill_plan
from oracle import BAD_FORMS, FORMS, GOOD_FORMS, abc2midi, our_notes, same_notes

from abccont.errors import AbccontError, OpeningError
from abccont.evaluation.agreement import without_additions
from abccont.files import read_text
from abccont.generation.appending import append_continuation
from abccont.generation.opening import plan_continuation, read_opening
from abccont.notation.reader import parse_tune, read_book, read_first
from abccont.notation.sources import find_sources, source_to_abc
from abccont.score.passage import count_bars, passage_to_sounds, tune_to_passage, untied
from abccont.score.pitch import Pitch
from abccont.score.tune import EIGHTH, Note

HEADER = "X:1\nM:4/4\nL:1/4\nK:C\n"
G = Pitch(32)


def opening_of(body, cut=None, header=HEADER):
    return read_opening(read_first(header + body), cut)


def continue_on_g(opening, bars=2):
    plan = plan_continuation(opening, bars)
    filled = [bar._replace(voices=((Note((G,), bar.ticks),),) * len(bar.voices)) for bar in plan]
    return append_continuation(opening, tuple(filled))


def check_contract(opening, seed=0):
    continuation = fill_plan(opening, plan_continuation(opening, 8), Random(seed))
    result = append_continuation(opening, continuation)
    assert abc2midi(result).messages <= abc2midi(opening.text).messages
    tune = parse_tune(result)
    passage = tune_to_passage(tune)
    assert count_bars(passage) == count_bars(opening.passage) + 8
    if opening.join.opens_repeat and opening.join.lead_in > opening.join.shortfall:
        continuation = (untied(continuation[0]), *continuation[1:])
    assert passage_to_sounds(passage) == passage_to_sounds(opening.passage + continuation)
    assert same_notes(our_notes(tune), abc2midi(without_additions(result)).notes)
    return result


@pytest.mark.parametrize("path", GOOD_FORMS, ids=lambda path: path.stem)
@pytest.mark.parametrize("cut", [None, 3, 4])
def test_every_form_is_continued_under_the_contract(path, cut):
    reading = read_first(read_text(path))
    opening = read_opening(reading, cut)
    assert count_bars(opening.passage) == (cut or 8)
    result = check_contract(opening)
    assert cut or result.removeprefix("X:1\n" * (path.stem == "no-x-line")).startswith(reading.text)


def test_real_tunes_are_cut_and_continued_under_the_contract():
    (source,) = find_sources(["music21:airdsAirs/book1.abc"])
    readings = islice(read_book(source_to_abc(source), source.name), 60)
    openings = [read_opening(reading, 8) for reading in readings]
    clean = [opening for opening in openings if not opening.reading.faults]
    assert len(clean) > 20
    for opening in clean:
        check_contract(opening)


@pytest.mark.parametrize(
    ("body", "added"),
    [
        ("C4|D4|]\n", "G4|G4|]\n"),
        ("C4|D4", "\n|G4|G4|]\n"),
        ("C4|D4| % end", "\nG4|G4|]\n"),
        ("C4 | D4 |\n", "G4 | G4 |]\n"),
        ("C|D4|E3||\n", "G|G4|G3|]\n"),
        ("C|D4|E3\n", "||G|G4|G3|]\n"),
        ("C|D4|E4|\n", "G4|G4|]\n"),
        ("C4|D\n", "G3|G4|G4|]\n"),
        ("C4|^g\n", "=G3|G4|G4|]\n"),
        ("C4|D4:|\n", "|:G4|G4:|\n"),
        ("|:C|D4|E3:|\n", "|:G|G4|G3:|\n"),
        ("|:C4|1D4:|2E4|]\n", "|:G4|G4:|\n"),
        ("|:C4|D4|\n", "G4|G4:|\n"),
        ("|:C|D4|E4|\n", "G4|G3:|\n"),
        ("C|:D4|E4|\n", "G4|G4:|\n"),
        ("C4|D4::\n", "G4|G4:|\n"),
        ("C4|D4:|:\n", "|:G4|G4:|\n"),
        ("C4|D4|\nM:3/4\nL:1/8\nK:A\n", "=G6|=G6|]\n"),
        ("[K:C transpose=2]C4|D4|\n", "F4|F4|]\n"),
        ("C4|\nD4|\n", "G4|\nG4|\n"),
        ("C4|D4|\nw:a b\n", "G4|G4|]\nw:*\n"),
        ("C4|D4|\n%%begintext\n%% Bow\n", "%%endtext\nG4|G4|]\n"),
        ("V:1\nC4|D4|\nV:2 octave=-1\nC4|D4|\n", "V:1\nG4|G4|]\nV:2\ng4|g4|]\n"),
        ("[V:a] C4|D4|\n[V:b] C4|D4|\n", "[V:a] G4|G4|]\n[V:b] G4|G4|]\n"),
    ],
)
def test_what_is_added(body, added):
    opening = opening_of(body)
    assert continue_on_g(opening) == HEADER + body + added
    check_contract(opening)


@pytest.mark.parametrize(
    ("text", "repaired"),
    [
        ("M:2/4\nK:C\nC8|\n", "X:1\nM:2/4\nK:C\nC8|\n"),
        ("M:3/4\nL:1/4\n\nX:1\nK:C\nC3|\n", "X:1\nM:3/4\nL:1/4\nK:C\nC3|\n"),
        (HEADER + "C|D4|E3|\n", HEADER + "C|D4|E3||\n"),
        (HEADER + "|:C|D4|E3:||\n", HEADER + "|:C|D4|E3:| ||\n"),
        (HEADER + "C4|D2|\n", HEADER + "C4|D2||\n"),
    ],
)
def test_repairs(text, repaired):
    opening = read_opening(read_first(text))
    assert opening.text == repaired
    assert not abc2midi(check_contract(opening)).messages


def test_a_new_part_is_added_to_the_order_so_that_it_is_played_last():
    opening = opening_of("P:A\nC4|\nP:B\nD4|\n", header="X:1\nM:4/4\nL:1/4\nP:ABA\nK:C\n")
    heard = abc2midi(continue_on_g(opening))
    assert [pitch for _, pitch in heard.notes] == [60, 62, 60, 67, 67]
    assert not heard.messages


def test_a_new_part_starts_in_every_voice_after_the_last_bar_is_finished():
    body = "P:A\nV:1\nC4|\nV:2\nE4|\nP:B\nV:1\nD4|D2\nV:2\nF4|F2\n"
    result = check_contract(opening_of(body, header="X:1\nM:4/4\nL:1/4\nP:ABB\nK:C\n"))
    assert not abc2midi(result).messages
    assert [[bar.part for bar in voice.bars[:4]] for voice in parse_tune(result).voices] == [
        ["A", "B", "", "C"]
    ] * 2


def test_a_tie_is_carried_into_the_continuation():
    opening = opening_of("C4|^F4-|")
    assert opening.passage[-1].voices[0][-1].ties == (Pitch(31, 1),)
    assert not abc2midi(check_contract(opening)).messages


def test_no_new_note_is_tied_into_a_repeat():
    opening = opening_of("C4|D2:|\n")
    plan = plan_continuation(opening, 1)
    held = [bar._replace(voices=((Note((G,), bar.ticks, (G,) * bool(bar.start)),),)) for bar in plan]
    heard = abc2midi(append_continuation(opening, tuple(held)))
    assert [pitch for _, pitch in heard.notes] == [60, 62, 60, 62, 67, 67, 67]


@pytest.mark.parametrize("seed", range(10))
def test_a_hornpipe_is_written_so_that_abc2midi_can_swing_it(seed):
    opening = opening_of("A>B c>d e4|", header="X:1\nR:hornpipe\nM:4/4\nL:1/8\nK:D\n")
    assert not abc2midi(check_contract(opening, seed)).messages


def test_line_ends_rests_and_chords_follow_the_author():
    opening = read_opening(read_first("X:1\r\nM:2/4\r\nL:1/8\r\nK:C\r\n[C2E2]x3/2C/2|\r\nC4|\r\n"))
    notes = (Note((Pitch(28), G), 2 * EIGHTH), Note((), 3 * EIGHTH // 2), Note((G,), EIGHTH // 2))
    (bar,) = plan_continuation(opening, 1)
    assert (
        append_continuation(opening, (bar._replace(voices=(notes,)),)) == opening.text + "[C2G2] x3/2G/2|\r\n"
    )


@pytest.mark.parametrize(
    ("body", "cut", "kept"),
    [
        ("C|D4|E3::F|G4|A3:|\n", 2, "C|D4|E3:|\n"),
        ("C4|D4|:E4:|\n", 2, "C4|D4|\n"),
        ("|:C4|1D4:|2E4||F4|\n", 2, "|:C4|1D4:|2E4||\n"),
        ("|:C4|1D4:|2E4||F4|\n", 1, "|:C4|\n"),
        ("C4| % one\nD4|\n", 1, "C4| % one\n"),
        ("C4|\\\nD4|\n", 1, "C4|\n"),
        ("C4|Z4|D4|\n", 3, "C4|Z2|\n"),
        ("C2 D2|E4|\nw:a b-c\nw:d e|f\n", 1, "C2 D2|\nw:a b-\nw:d e\n"),
        ("V:1\nC4|D4|\nV:2\nE4|F4|\n", 1, "V:1\nC4|\nV:2\nE4|\n"),
        ("[V:1]C2\n[V:2]E2\n[V:1]C2|D4|\n[V:2]E2|F4|\n", 1, "[V:1]C2\n[V:2]E2\n[V:1]C2|\n[V:2]E2|\n"),
        ("C4|D4|\nSee you soon\n", 1, "C4|\n"),
    ],
)
def test_a_cut_keeps_the_text_of_its_bars(body, cut, kept):
    assert opening_of(body, cut).text == HEADER + kept


def test_a_cut_drops_the_parts_that_are_gone_from_the_order():
    opening = opening_of("P:A\nC4|\nP:B\nD4|\n", 1, "X:1\nM:4/4\nL:1/4\nP:A2BA\nK:C\n")
    assert opening.text == "X:1\nM:4/4\nL:1/4\nP:AA\nK:C\nP:A\nC4|\n"


@pytest.mark.parametrize(
    ("text", "cut", "cause"),
    [
        (read_text(FORMS / "bad/metre-none.abc"), None, "M:none"),
        (HEADER + "z4|z4|", None, "only rests"),
        (HEADER + "V:1\nC4|D4|\nV:2\nC4|", None, "voice 2 is shorter"),
        (HEADER + "V:1\nC4:|\nV:2\nC4|", None, "not repeated"),
        (HEADER + "C4|(3DE", None, "tuplet"),
        (HEADER + "C4|D>", None, "broken rhythm"),
        (HEADER + "C4|D5", None, "too long"),
        (HEADER + "C4|D2 & E", None, "overlay"),
        (HEADER + "C4|D/3", None, "1/64"),
        ("X:1\nK:G\nGAB cde|dBG A3|G6|", None, "no M: line"),
        (HEADER + "C4|D4|\n\nE4|F4|", None, ":7:1: a blank line"),
        (HEADER + "C4|D4|\n\nE4|F4|", 4, "blank line"),
        (HEADER + "C4|\nSee you soon\nD4|E4|", 2, ":6:1: this line is not music"),
        (HEADER + "C4|D4|", 3, "bars 1 to 2"),
    ],
)
def test_what_cannot_be_continued_says_why(text, cut, cause):
    with pytest.raises(OpeningError, match=cause):
        read_opening(read_first(text), cut)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("M:64/1\nC256|", "300 whole notes"),
        ("C256 " * 5 + "|C4|", "300 whole notes"),
        ("".join(f"V:{voice}\n[M:4/1]C16|\n" for voice in range(1, 11)), "300 whole notes"),
        ("[CEG]/8" * 700 + "|", "2,000 notes"),
    ],
    ids=["meter", "bar", "voices", "notes"],
)
def test_bars_too_large_for_a_model_are_refused(body, cause):
    with pytest.raises(OpeningError, match=cause):
        plan_continuation(opening_of(body), 8)


@pytest.mark.parametrize("path", BAD_FORMS, ids=lambda path: path.stem)
def test_no_bad_form_becomes_an_opening(path):
    with pytest.raises(AbccontError):
        read_opening(read_first(read_text(path)))


@pytest.mark.parametrize("ending", ["H[|]|]", "[|]:|"])
def test_an_invisible_bar_line_that_abc2midi_misreads_is_refused(ending):
    with pytest.raises(OpeningError, match="misplay"):
        read_opening(read_first(f"X:1\nM:4/4\nL:1/8\nK:C\nC8|D8 {ending}\n"))


@pytest.mark.parametrize("music", ["E8-|E8|", "z8|z8|E8|", "E8|z8|F8|"])
def test_a_voice_with_words_gets_no_line_without_a_note_to_sing(music):
    opening = read_opening(read_first("X:1\nM:4/4\nL:1/8\nK:C\nC8|\nw:la\nD8|\nw:la\n"))
    held = tune_to_passage(read_first(f"X:1\nM:4/4\nL:1/8\nK:C\n{music}").tune)
    assert not abc2midi(append_continuation(opening, held)).messages
