import re
import subprocess
import sys

import music21
import pytest
from oracle import BAD_FORMS, GOOD_FORMS, abc2midi
from toys import refusal, run, tune_text

import abccont
from abccont.cli import TRAIN_EXTRA
from abccont.errors import ConfigError, LimitError, ModelError, NotationError
from abccont.files import read_text
from abccont.harmony.harmonizing import Choices, harmonize_book

SYMBOL = re.compile(r'"([A-G][#b♯♭]?(?:m7?|min7?|7|maj7|dim)?)"')
# Arpeggios that leave little doubt.
PLAIN = "G2B2 d2B2|c2e2 g2e2|d2f2 a2f2|g2d2 B2G2|G2B2 d2B2|c2e2 g2e2|d2f2 a2f2|g8|]"
TUNE = tune_text(PLAIN, key="G")
REEL = tune_text(
    "dc|BGdG ecgc|BGdB AFDF|GBdg ecAc|BGAF GABc|dBGB ceAc|BdGB AcFA|GBdB cedc|BGAF G2|]", key="G"
)


def by_bar(text):
    return [SYMBOL.findall(bar) for bar in text.split("K:")[1].split("|")[:-1]]


def music21_chords(text):
    return [*music21.converter.parse(text, format="abc").flatten().getElementsByClass("ChordSymbol")]


def test_arpeggios_get_their_chords_on_the_beats_where_music21_finds_them():
    chords = music21_chords(abccont.harmonize(TUNE, per_bar=1, triads=True))
    assert [(chord.offset, chord.figure) for chord in chords] == [
        *zip(range(0, 32, 4), "GCDGGCDG", strict=True)
    ]


@pytest.mark.parametrize("path", GOOD_FORMS, ids=lambda path: path.stem)
def test_only_symbols_are_added_and_abc2midi_plays_them(path):
    text = read_text(path)
    result = abccont.harmonize(text)
    assert SYMBOL.search(result)
    assert SYMBOL.sub("", result) == SYMBOL.sub("", text)
    assert abc2midi(result) == abc2midi(text)
    assert not [message for message in abc2midi(result, options=()).messages if "chord name" in message]


@pytest.mark.parametrize(
    "path", [path for path in BAD_FORMS if path.stem != "metre-none"], ids=lambda path: path.stem
)
def test_every_bad_form_is_reported_at_its_place(path):
    problems = []
    assert harmonize_book(read_text(path), "bad.abc", Choices(), problems.append) is None
    assert [problem.place.file for problem in problems] == ["bad.abc"]


@pytest.mark.parametrize(("key", "symbols"), [("Gb", "Gb Cb Db Gb"), ("G#m", "G#m C#m D# G#m")])
def test_roots_are_spelt_as_the_key_has_them(key, symbols):
    result = abccont.harmonize(
        tune_text(PLAIN.replace("f2", "^^f2") if key == "G#m" else PLAIN, key=key), per_bar=1, triads=True
    )
    assert SYMBOL.findall(result) == symbols.split() * 2


def test_free_time_is_counted_in_crotchets():
    result = abccont.harmonize(tune_text("C2E2G2E2 F2A2c2A2 G2B2d2B2 c8|]", meter="none"), triads=True)
    assert SYMBOL.findall(result) == ["C", "F", "G", "C"]


def test_a_change_of_key_takes_the_chords_with_it():
    text = tune_text(PLAIN.replace("|]", "||[K:Gb]") + PLAIN, key="G")
    chords = SYMBOL.findall(abccont.harmonize(text, per_bar=1, triads=True))
    assert chords[8:] == [f"{chord}b" for chord in chords[:8]]


def test_notes_under_the_melody_decide_the_chord():
    def chords(under):
        text = tune_text("V:1\n" + "e8|" * 4 + f"\nV:2\n{under}|")
        return SYMBOL.findall(abccont.harmonize(text))

    assert chords("[CG]8|[A,C]8|[E^GB]8|[A,C]8") == ["C", "Am", "E", "Am"]
    assert chords("[A,C]8|[GB]8|[A^c]8|[CG]8") == ["Am", "Em", "A", "C"]


def test_percussion_gets_no_chords_and_does_not_sway_them():
    drums = "V:1 clef=perc\n" + "^C4 _B4|" * 8
    assert abccont.harmonize(tune_text(drums, key="G")) == tune_text(drums, key="G")
    band = abccont.harmonize(tune_text(f"V:1\n{PLAIN}\n{drums.replace('1', '2')}", key="G"))
    assert SYMBOL.findall(band) == SYMBOL.findall(abccont.harmonize(TUNE))


def test_a_symbol_stands_before_a_notes_other_signs_and_in_no_pickup_or_silent_bar():
    result = abccont.harmonize(tune_text("G|(~C4 E4)|(3{d}c4B4G4|z8|Z2|!fermata![CE]8|]"), per_bar=1)
    assert SYMBOL.sub("@", result).endswith("G|@(~C4 E4)|@(3{d}c4B4G4|z8|Z2|@!fermata![CE]8|]\n")


def test_the_authors_symbols_stay_and_set_the_spelling():
    text = tune_text('"Gmin"' + PLAIN.replace("g8", '"Fine"g8').replace("g2d2", '"N.C."g2d2'), key="Gm ^f")
    result = abccont.harmonize(text, per_bar=1, triads=True)
    assert by_bar(result)[:5] == [["Gmin"], ["Cmin"], ["D"], [], ["Gmin"]]
    assert '"Gmin""Fine"g8' in result


def test_replace_removes_symbols_and_keeps_words():
    text = tune_text('"Ab""^slow"' + PLAIN.replace("g8", '"Fine""Db/F"g8'), key="G")
    result = abccont.harmonize(text, replace=True)
    assert re.sub('"(.slow|Fine)"', "", result) == abccont.harmonize(TUNE)
    assert '"^slow"' in result
    assert '"Fine"' in result


def test_harmonizing_twice_changes_nothing():
    assert abccont.harmonize(once := abccont.harmonize(REEL)) == once


def test_the_rate_and_the_qualities_can_be_limited():
    free = abccont.harmonize(REEL)
    assert max(map(len, by_bar(free))) > 1
    assert "D7" in SYMBOL.findall(free)
    assert [*map(len, by_bar(abccont.harmonize(REEL, per_bar=1)))] == [0] + [1] * 8
    assert not any("7" in symbol for symbol in SYMBOL.findall(abccont.harmonize(REEL, triads=True)))


def test_further_versions_differ_and_get_numbers_of_their_own():
    versions = abccont.harmonize(REEL, count=3).split("\n\n")
    assert [version[:3] for version in versions] == ["X:1", "X:2", "X:3"]
    assert versions[0] + "\n" == abccont.harmonize(REEL)
    assert len({str(by_bar(version)) for version in versions}) == 3


@pytest.mark.parametrize("choices", [{"count": 0}, {"count": 33}, {"per_bar": 0}])
def test_impossible_choices_are_refused(choices):
    with pytest.raises(ConfigError, match="choose from 1"):
        abccont.harmonize(TUNE, **choices)


def test_too_long_a_tune_a_text_without_one_and_a_missing_model_are_refused(tmp_path):
    with pytest.raises(LimitError, match="beats"):
        abccont.harmonize(tune_text("C32|" * 1300, meter="16/4"))
    with pytest.raises(NotationError):
        abccont.harmonize("")
    with pytest.raises(ModelError, match=r"harmony\.json"):
        abccont.harmonize(TUNE, model=tmp_path)


def test_a_book_keeps_its_bytes_and_its_bad_tune_and_is_not_overwritten(tmp_path):
    book, out = tmp_path / "book.abc", tmp_path / "out.abc"
    bad = tune_text("C8|", 2, key="H")
    data = f"Caf\xe9 tunes\n\n{bad}\n{TUNE}".replace("\n", "\r\n").encode("latin-1")
    book.write_bytes(data)
    assert refusal(run("harmonize", book, "-o", out)).startswith(f"abccont: {book}:7")
    assert re.sub(rb'"\w+"', b"", out.read_bytes()) == data != out.read_bytes()
    assert "already exists" in refusal(run("harmonize", book, "-o", book))
    assert book.read_bytes() == data


def test_a_folder_gets_a_file_for_each_input(tmp_path):
    (tmp_path / "in").mkdir()
    for name, text in (("a.abc", TUNE), ("b.abc", REEL)):
        (tmp_path / "in" / name).write_text(text)
    assert run("harmonize", tmp_path / "in", "-o", tmp_path / "out").returncode == 0
    assert [path.read_text() for path in sorted((tmp_path / "out").iterdir())] == [
        *map(abccont.harmonize, (TUNE, REEL))
    ]


def test_the_base_install_writes_and_follows_chords():
    def without_extra(text, *arguments):
        hidden = TRAIN_EXTRA - {"pydantic"}  # Typer may bring that itself.
        hide = f"import sys, abccont.cli as c; sys.modules.update(dict.fromkeys({hidden})); c.main()"
        command = [sys.executable, "-c", hide, *arguments]
        return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout

    assert (sheet := without_extra(REEL, "harmonize", "-")) == abccont.harmonize(REEL)
    assert without_extra(sheet, "generate", "-") == abccont.continue_tune(sheet)
    assert without_extra(REEL, "generate", "-", "--chords", "G|D") == abccont.continue_tune(
        REEL, chords="G|D"
    )
