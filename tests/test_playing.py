import pytest
from oracle import abc2midi, our_notes

from abccont.notation.reader import parse_tune


def tune_text(body, order=""):
    return f"X:1\nM:1/4\nL:1/4\n{order}K:C\n{body}\n"


@pytest.mark.parametrize(
    ("body", "order"),
    [
        ("C|D:|E|", ""),
        ("C||D:|", ""),
        ("C|:D::E:|F|]", ""),
        ("C:|D:|", ""),
        ("|:C|", ""),
        ("|:C|1D:|2E|]F|", ""),
        ("|:C|1D:|E|]", ""),
        ("|:C|1D:|2E:|3F||", ""),
        ("|:C|1,3D:|2E:|4F||", ""),
        ("|:C|1-3D:|4E|]", ""),
        ("V:1\nC:|D:|\nV:2\nE:|F:|", ""),
        ("C & E|D|E & G|", ""),
        ("G|\nP:A\nC:|\nP:B\nD:|", "P:B(AB)2\n"),
        ("P:A\nV:1\nC|\nV:2\nE|\nP:B\nV:1\nD|\nV:2\nF|", "P:ABA\n"),
        ("P:A\nC|\nP:B\nD|", ""),
    ],
)
def test_repeats_and_parts_are_played_as_abc2midi_plays_them(body, order):
    text = tune_text(body, order)
    assert our_notes(parse_tune(text)) == abc2midi(text).notes


@pytest.mark.parametrize(
    ("body", "letters"),
    [("C||:D:|", "CDD"), ("|:C|1D:|2E||F|1G:|2A|]", "CDCEFGFA"), ("|:C|1D:|2E:|", "CDCE")],
)
def test_repeats_that_abc2midi_misses_follow_the_standard(body, letters):
    assert our_notes(parse_tune(tune_text(body))) == abc2midi(tune_text("|".join(letters))).notes
