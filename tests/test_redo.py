"""Rewriting some bars, and writing the new bars alone, with abc2midi as the judge."""

import re

import pytest
from oracle import GOOD_FORMS, abc2midi, our_notes, same_notes
from toys import random_tune, tune_text

import abccont
from abccont.errors import AbccontError
from abccont.files import read_text
from abccont.generation.books import Book, continue_books
from abccont.generation.continuer import Continuer
from abccont.generation.options import Options
from abccont.generation.redo import find_phrase, order_by_fit, redo_tune
from abccont.notation.reader import parse_tune, read_book, read_first
from abccont.score.passage import count_bars, tune_to_passage
from abccont.score.similarity import onset_points

BAR = 4 * 480


@pytest.fixture(scope="module")
def continuer(untrained_model):
    return Continuer(untrained_model)


@pytest.fixture
def redo(continuer):
    """The versions of a tune, each checked to play for as long as before, with no new complaint."""

    def versions(text, bars, count=3, **more):
        options = Options(redo=bars, count=count, beams=6, **more)
        texts = [new.text for new in redo_tune(continuer, read_first(text), options.redo_bars, options)]
        before = abc2midi(text)
        assert len(set(texts)) == count
        for new in texts:
            after = abc2midi(new)
            assert after.messages <= before.messages
            assert after.notes != before.notes
            assert [m.ticks for m in passage_in(new)] == [m.ticks for m in passage_in(text)]
            if same_notes(our_notes(parse_tune(text)), before.notes):
                assert same_notes(our_notes(parse_tune(new)), after.notes)
        return texts

    return versions


def passage_in(text):
    return tune_to_passage(parse_tune(text))


def assert_only_marked_text_changes(redo, marked, bars, **options):
    """`marked` has the text that may change between « and »."""
    pattern = "[^|\r\n]+".join(map(re.escape, re.split("«.*?»", marked)))
    versions = redo(re.sub("[«»]", "", marked), bars, **options)
    for version in versions:
        assert re.fullmatch(pattern, version)
    return versions


@pytest.mark.parametrize("path", GOOD_FORMS, ids=lambda path: path.stem)
def test_every_ordinary_form_can_be_redone(path, continuer):
    for reading in read_book(read_text(path), path.name):
        before, old = abc2midi(f"X:1\n{reading.text}"), tune_to_passage(reading.tune)
        for bars in (range(1, 3), range(count_bars(old) - 1, count_bars(old) + 1)):
            (version,) = redo_tune(continuer, reading, bars, Options(beams=3))
            new, span = tune_to_passage(version.reading.tune), version.span
            assert new[: span.start] + new[span.stop :] == old[: span.start] + old[span.stop :]
            assert onset_points(version.bars) != onset_points(old[span.start : span.stop])
            if not reading.layout.inherited:
                assert abc2midi(f"X:1\n{version.text}").messages <= before.messages
            assert not abc2midi(version.only_new()).messages - before.messages


@pytest.mark.parametrize(
    ("body", "bars"),
    [
        ("CDEF GABc|  «~c4 (3BAG F2»  | % why\r\n«{g}E>D C6» |G8|]", "2-3"),
        ("G2|:«CDEF GABc»|c8|1 E8:|2 D6||", 1),
        ("|:C8|«D8»|1 E8:|2 «F8»|]", "2-3"),
        ("C8|D8|«E6»:|\n|:«G2»|«A8»|B6:|", "3-4"),
        ('C8|[K:Eb][L:1/16] «E8 G8» !fine!|[M:3/4]«B12»[Q:1/4=60]|"Cm"c12|]', "2-3"),
        ("C8|«E4 G4»\\\n|c8|d8", 2),
        ("C8|«e4 g4» & C8|c8|]", 2),
        ("V:1\nc8|«d8»|\nV:2 clef=bass octave=-1\nC8|«[DF]8»|\nV:1\n«e8»|f8|]\nV:2\n«E8»|F8|]", "2-3"),
        ("[V:S] c8|«d8»|e8|]\n[V:A] C8|«D8»|E8|]", 2),
        ("C8|D8|E8|F8|G8|A8|«B8»|«c8»|\n«d8»|e8|f8|g8|]", "7-9"),
    ],
)
def test_every_other_byte_stays(body, bars, redo):
    assert_only_marked_text_changes(redo, tune_text(body), bars)


def test_a_rest_of_several_bars_is_opened_up(redo):
    for version in redo(tune_text("V:1\nc8|d8|e8|f8|]\nV:2\nZ3|C8|]"), 2):
        assert re.search(r"V:2\nZ\|[^|Z]+\|Z\|C8\|]", version)


@pytest.mark.parametrize(("held", "struck"), [("^F", 1), ("[CE]", 2)])
def test_ties_into_and_out_of_the_bars_stay_whole(held, struck, redo):
    text = tune_text(f"A4 {held}4-|{held}2 GA B2 _B2-|B4 B4|]")
    for version in redo(text, 2):
        notes = abc2midi(version).notes
        assert len([note for note in notes if note[0] == BAR // 2]) == struck
        assert not {pitch for onset, pitch in notes if onset == BAR} & {66, 60, 64} - (
            {66} if struck > 1 else {60, 64}
        )
        assert [note for note in notes if note[0] >= 2 * BAR] == [(5 * BAR // 2, 71)]


def test_a_tie_into_two_endings_stays_whole(redo):
    for version in redo(tune_text("|:C8|D4 E4-|1 E8:|2 E4 F4|]"), "2-3"):
        _, tied, _, last = parse_tune(version).voices[0].bars
        assert tied.notes[-1].ties[0].midi == last.notes[0].pitches[0].midi == 64


def test_bars_with_words_keep_their_rhythm(redo):
    text = tune_text(
        "C2 D2 E4|(FG) A2- A2 z2|G3 F E2 D2|C8|]\nw:one two three four_ five_ six se-ven eight nine"
    )
    for version in redo(text, "2-3"):
        assert [onset for onset, _ in abc2midi(version).notes] == [onset for onset, _ in abc2midi(text).notes]
        assert version.splitlines()[-1] == text.splitlines()[-1]


def test_a_bar_that_runs_over_two_lines_of_words_stays_on_both(redo):
    marked = tune_text("C4 D4|«E4 ^F2» \\\nw:one two three four\n«F2»|G8|]\nw:five six")
    for version in assert_only_marked_text_changes(redo, marked, 2):
        notes = parse_tune(version).voices[0].bars[1].notes
        assert [note.marks.syllables for note in notes] == [("three",), ("four",), ("five",)]


def test_chord_symbols_directions_and_long_slurs_are_kept(redo):
    for version in redo(tune_text('C4 (D4|!segno!"G"TE2) F2 "^slow""D7"G2 (A2|B8)|]'), 2):
        bar = version.split("|")[1]
        assert re.findall(r'"[^"]*"', bar) == ['"G"', '"D7"', '"^slow"']
        assert "!segno!" in bar and "T" not in bar
        assert re.findall(r"\((?![0-9])|\)", bar) == [")", "("]


def test_the_range_and_the_ending_bind(redo):
    for version in redo(random_tune(1), "15-16", ending="tonic", range="G4:E5"):
        pitches = [pitch for onset, pitch in abc2midi(version).notes if onset >= 14 * BAR]
        assert pitches[-1] == 72 and 67 <= min(pitches) <= max(pitches) <= 76


def test_the_bars_on_the_right_decide_the_order(tiny_model):
    model, one, other = Continuer(tiny_model).chosen, passage_in(random_tune(1)), passage_in(random_tune(2))
    found = [other[at : at + 1] for at in range(6)]

    def scores(tune):
        ranked = order_by_fit(model, find_phrase(tune, range(10, 11)), found, looks_right=True)
        by_bars = dict(ranked)
        assert [*by_bars.values()] == sorted(by_bars.values(), reverse=True)
        return [by_bars[bars] - by_bars[found[0]] for bars in found]

    assert scores(one) == scores(one[:10] + other[10:11] + one[11:])
    assert scores(one) != pytest.approx(scores(one[:11] + other[11:]), abs=1e-3)


def test_a_book_keeps_its_text_and_numbers_further_versions(untrained_model):
    book = "M:4/4\nL:1/4\n\nX:1\nK:C\nCDEF|GABc|"
    result = abccont.continue_tune(book, model=untrained_model, redo=2, count=2)
    assert re.fullmatch(r"M:4/4\nL:1/4\n\nX:1\nK:C\nCDEF\|[^|]+\|\n\nX:2\nK:C\nCDEF\|[^|]+\|", result)
    assert abc2midi(abccont.suggest(book, 1, model=untrained_model, redo=2)[0]).notes[1] == (480, 62)


@pytest.mark.parametrize(
    ("body", "options", "reason"),
    [
        ("C8|D8|", {"redo": "2-3"}, "has bars 1 to 2"),
        ("C8|D8|", {"redo": "2-1"}, "such as 11-12"),
        ("C8|D8|", {"redo": 0}, "such as 11-12"),
        ("C8|D8|", {"redo": 1, "bars": 4}, "leave out"),
        ("C8|D7|E8|", {"redo": 2}, "6:4: this bar does not fit"),
        ("C8|D8|E8|", {"redo": 2, "ending": "tonic"}, "last bar of a phrase"),
        ("C8|D8|E8|", {"redo": 2, "register": "higher"}, "the first has none"),
        ("C8|D8-|D8|", {"redo": 2, "range": "G4:G5"}, "tied to a note outside"),
        ("C8-|C8|D8|\nw:a_ b", {"redo": 2}, "no other notes"),
    ],
)
def test_what_cannot_be_redone_is_refused_with_the_reason(body, options, reason, untrained_model):
    with pytest.raises(AbccontError, match=reason):
        abccont.continue_tune(tune_text(body), model=untrained_model, beams=2, **options)


@pytest.mark.parametrize("path", GOOD_FORMS, ids=lambda path: path.stem)
def test_the_new_bars_alone_play_as_they_do_in_the_tune(path, continuer):
    books = [Book(path.name, read_text(path))]
    for outcome in continue_books(continuer, books, Options(bars=2, beams=1)):
        (version,) = outcome.versions
        alone = version.only_new()
        assert onset_points(passage_in(alone)) == onset_points(version.bars)
        assert abc2midi(alone).messages <= abc2midi(version.text).messages
        assert parse_tune(alone).title == version.source.tune.title


def test_only_new_gives_a_book_of_the_new_bars_with_their_tempo_and_repeats(untrained_model):
    first = "X:7\nT:One\nM:3/4\nL:1/4\nQ:1/4=80\nK:G\n|:GAB|[Q:1/4=140]c3:|\nW:Words\n"
    book = f"A preface\n\n{first}\n{tune_text('C8|', 9)}"
    result = abccont.continue_tune(book, model=untrained_model, only_new=True, bars=2)
    assert re.fullmatch(
        r"X:7\nT:One\nM:3/4\nL:1/4\nQ:1/4=140\nK:G\n\|:[^\n]+:\|\n\nX:9\n.*", result, re.DOTALL
    )
