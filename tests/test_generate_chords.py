"""Chord symbols on new bars, and new bars that follow chords. music21 says where symbols stand and what they mean."""

import re

import music21
import pytest
from oracle import FORMS, abc2midi
from toys import tune_text

import abccont
from abccont.errors import ConfigError, OpeningError
from abccont.files import read_text

BARS = ["GABc d2B2", "cdef g2e2", "d2B2 GABc", "A2F2 D2F2", "E2G2 B2G2", "c2A2 e2c2", "BdGB AcFA", "G4 G4"]
QUOTED = re.compile(r'"([^"]*)"')


def lead_sheet(symbols="", **header):
    """Each bar's symbols are one word, with a comma before that of its second half."""
    bars = []
    for at, bar in enumerate(BARS):
        own = [
            f'"{name}"' for word in symbols.split()[at : at + 1] for name in word.split(",") if name != "-"
        ]
        bars.append(" ".join(map(str.__add__, [*own, "", ""], bar.split())))
    return tune_text("|".join(bars) + "|", **{"key": "G"} | header)


def added(opening, result):
    assert result.startswith(opening)
    assert abc2midi(result, options=()).messages <= abc2midi(opening, options=()).messages
    return result[len(opening) :]


def chords_in(text, start=32):
    found = music21.converter.parse(text, format="abc").flatten().getElementsByClass("ChordSymbol")
    return [(chord.offset, chord.figure) for chord in found if chord.offset >= start]


def tone_share(texts, chords, start=32, shift=0):
    """Of the notes that abc2midi strikes on half bars from crotchet `start` on, under one chord a bar."""
    tones = [set(music21.harmony.ChordSymbol(chord).pitchClasses) for chord in chords]
    fits = [
        (pitch - shift) % 12 in tones[(onset - 480 * start) // 1920 % len(tones)]
        for text in texts
        for onset, pitch in abc2midi(text).notes
        if onset >= 480 * start and not onset % 960
    ]
    return sum(fits) / len(fits)


@pytest.mark.parametrize("opening", [lead_sheet(), lead_sheet("Intro - - - - - - Fine")])
def test_an_opening_without_chords_gets_none(opening):
    assert '"' not in abccont.continue_tune(opening)[len(opening) :]


@pytest.mark.parametrize(
    ("symbols", "count"),
    [("G C G D Em Am D G", 8), ("G,G C,C G,G D,D Em,Em Am,Am G,D G,G", 16), ("G - - D Em - - G", 4)],
)
def test_symbols_go_on_at_the_openings_rate_and_on_its_beats(symbols, count):
    opening = lead_sheet(symbols)
    found = [chords_in(result) for result in abccont.suggest(opening, 4)]
    assert sum(map(len, found)) / len(found) == pytest.approx(count, rel=0.25)
    for chords in found:
        assert chords[0][0] == 32
        assert all(not offset % (2 if count > 8 else 4) for offset, _ in chords)
        assert all(re.fullmatch("[A-G][#-]?m?", figure) for _, figure in chords)


def test_symbols_go_on_in_the_openings_spelling():
    opening = lead_sheet("Gmin Cmin B♭ F E♭ Cmin F Gmin", key="Gm")
    new = [symbol for text in abccont.suggest(opening, 4) for symbol in QUOTED.findall(text[len(opening) :])]
    assert all(re.fullmatch("[A-G][♭♯]?(min)?", symbol) for symbol in new)
    assert {"Gmin", "B♭"} <= set(new)


def test_symbols_fit_the_new_notes_and_do_not_change_them():
    opening = lead_sheet("G C G D Em Am D G")
    results = abccont.suggest(opening, 4)
    assert [QUOTED.sub("", result) for result in results] == abccont.suggest(lead_sheet(), 4)
    shares = [tone_share([text], QUOTED.findall(added(opening, text))) for text in results]
    assert sum(shares) / len(shares) > 0.6


@pytest.mark.parametrize(("header", "shift"), [("G", 0), ("G transpose=-2", -2)])
def test_given_chords_are_written_and_followed(header, shift):
    opening, chords = lead_sheet(key=header), ["Am", "F", "B7", "Em"]
    results = abccont.suggest(opening, 3, chords=" | ".join(chords))
    assert all(QUOTED.findall(added(opening, result)) == chords * 2 for result in results)
    assert tone_share(results, chords, shift=shift) > 0.75
    assert tone_share(abccont.suggest(opening, 3), chords, shift=shift) < 0.6


def test_even_an_untrained_model_strikes_a_note_under_each_symbol(untrained_model):
    result = abccont.continue_tune(
        lead_sheet(), model=untrained_model, beams=16, bars=10, chords="G D | Em / / C | D7"
    )
    turn = [(0, "G"), (2, "D"), (4, "Em"), (7, "C"), (8, "D7")]
    expected = [(start + offset, name) for start in range(32, 72, 12) for offset, name in turn]
    assert chords_in(result) == [chord for chord in expected if chord[0] < 72]


@pytest.mark.parametrize(
    "name", ["pickup-jig", "voices-block", "midi2abc-piano", "chord-symbols-annotations"]
)
def test_chords_suit_other_forms_and_their_new_bars_alone(name):
    opening = read_text(FORMS / f"good/{name}.abc")
    whole = abccont.continue_tune(opening, chords="Bb | F7", bars=4)
    assert QUOTED.findall(added(opening, whole)) == ["Bb", "F7"] * 2
    alone = abccont.continue_tune(opening, chords="Bb | F7", bars=4, only_new=True)
    assert QUOTED.findall(alone.partition("K:")[2]) == ["Bb", "F7"] * 2


def test_symbols_stay_in_the_voice_that_has_them():
    upper, lower = (text.split("K:G\n")[1] for text in (lead_sheet(), lead_sheet("G C G D Em Am D G")))
    opening = tune_text(f"V:1\n{upper}V:2\n{lower.strip()}", key="G")
    first, second = added(opening, abccont.continue_tune(opening, bars=2)).split("V:2")
    assert [len(QUOTED.findall(voice)) for voice in (first, second)] == [0, 2]


def test_redone_bars_follow_their_own_chords_or_new_ones():
    old = lead_sheet("G C G D Em Am Am F")
    kept = abccont.suggest(old, 3, redo="7-8")
    assert all(QUOTED.findall(text) == QUOTED.findall(old) for text in kept)
    assert tone_share(kept, ["Am", "F"], start=24) > 0.7
    changed = abccont.suggest(old, 3, redo="7-8", chords="B7 | Em")
    assert all(QUOTED.findall(text) == [*QUOTED.findall(old)[:6], "B7", "Em"] for text in changed)
    assert tone_share(changed, ["B7", "Em"], start=24) > 0.7


def test_chords_that_cannot_be_placed_are_refused():
    with pytest.raises(ConfigError, match="fill 3 bars"):
        abccont.continue_tune(lead_sheet(), bars=2, chords="G C D")
    with pytest.raises(OpeningError, match="cannot hold 5 chords") as refused:
        abccont.continue_tune(lead_sheet(), chords="G C D G C |")
    assert refused.value.place.line == 1
