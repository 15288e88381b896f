from random import Random

import pytest
from oracle import BAD_FORMS, GOOD_FORMS

from abccont.errors import LimitError, NotationError
from abccont.evaluation.fuzzing import damage, exercise
from abccont.files import bytes_to_text, read_text
from abccont.notation.reader import Reading, Unreadable, parse_tune, read_book
from abccont.score.tune import QUARTER, Meter

HEADER = "X:1\nT:Air\nM:4/4\nL:1/4\nK:G\n"
TUNE = HEADER + "G A B c|\nd2 F2|]\n"


@pytest.mark.parametrize(
    "text",
    [
        TUNE.replace("\n", "\r\n"),
        TUNE.replace("\n", "\r"),
        TUNE.replace("\n", " \t\n"),
        TUNE.rstrip(),
        "\ufeff" + TUNE,
        "\n \n" + TUNE + "\n\n",
        "Here is my tune:\n" + TUNE,
        "Here is my tune:\n" + TUNE.removeprefix("X:1\n"),
        f"```abc\n{TUNE}```\n",
        "".join(f"    {line}" for line in TUNE.splitlines(keepends=True)),
        TUNE.replace(":", ": "),
        TUNE + "\nPlay it twice | or not at all.\n",
        TUNE + "%%begintext\nA faded cabbage\n%%endtext\n",
    ],
)
def test_a_tune_reads_the_same_however_it_was_saved(text):
    (reading,) = read_book(text, "a.abc")
    assert reading.tune == parse_tune(TUNE)
    assert not reading.faults


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_bad_tune_costs_only_itself(newline):
    book = f"{TUNE}\n{HEADER}[GB A|\n{TUNE}\nThe end.\n".replace("\n", newline)
    first, bad, last = read_book(book, "a.abc")
    assert isinstance(bad, Unreadable)
    assert bad.error.place == ("a.abc", 14, 1)
    assert [tune.place.line for tune in (first, bad, last)] == [1, 9, 15]
    assert book[last.start : last.end] == first.text == TUNE.replace("\n", newline)


def test_tunes_with_titles_need_no_numbers():
    book = "\n".join([TUNE.removeprefix("X:1\n")] * 3)
    assert [type(tune) for tune in read_book(book, "a.abc")] == [Reading] * 3


def test_the_file_header_gives_defaults():
    first, second = read_book("M:3/4\nL:1/4\nO:Here\n\nX:1\nK:C\nC3|\n\nX:2\nM:C\nO:There\nK:C\nC4|", "a.abc")
    assert first.tune.voices[0].bars[0].meter == Meter(3, 4)
    assert second.tune.voices[0].bars[0].ticks == 4 * QUARTER
    assert [first.tune.fields, second.tune.fields] == [(("O", "Here"),), (("O", "There"),)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        (bytes_to_text(TUNE.encode("utf-16")), "UTF-16"),
        (bytes_to_text(TUNE.encode("utf-16-be")), "UTF-16"),
        (TUNE.replace("d2", "d\0"), "NUL"),
        ("{\\rtf1\\ansi X:1\\par}", "RTF"),
        (TUNE.replace("\n", "\n\n"), "blank line"),
        (TUNE.replace("K:G\n", "K:G\n\n"), "blank line"),
        (TUNE.replace("K:G\n", ""), "K: line"),
        (TUNE.replace("K:G", "K:H"), "not a key"),
        (TUNE.replace("K:G", "K:Es"), "not a key"),
        ("G A B c|d2 F2|]", "header lines"),
    ],
)
def test_what_cannot_be_read_says_why(text, cause):
    (reading,) = read_book(text, "a.abc")
    assert cause in reading.error.message


@pytest.mark.parametrize(
    "path", [path for path in BAD_FORMS if path.stem != "metre-none"], ids=lambda path: path.stem
)
def test_bad_forms_are_refused(path):
    with pytest.raises(NotationError, match=path.name):
        parse_tune(read_text(path), path.name)


PAST_LIMITS = {
    "bars": HEADER + "Z9999|Z2|",
    "voices": HEADER + "".join(f"V:{number}\nC4|\n" for number in range(33)),
    "long note": HEADER + "C257|",
    "short note": HEADER + "C/4096|",
    "chord": HEADER + f"[{'C' * 33}]|",
    "pitch": HEADER + "c''''''|",
    "sounding pitch": HEADER + "[K:C octave=-9]C|",
    "parts": "X:1\nP:(((A9)9)9)9\nK:C\nC|",
    "passes": HEADER + "C4|1-99 C4:|",
    "played notes": "X:1\nP:A256\nK:C\nP:A\n" + "C" * 4000,
    "marks": HEADER + "~" * 65 + "C|",
    "text": HEADER + "C" * 1_000_000,
}


@pytest.mark.parametrize("limit", PAST_LIMITS)
def test_input_past_a_limit_is_refused(limit):
    with pytest.raises(LimitError):
        parse_tune(PAST_LIMITS[limit])


def test_damaged_text_is_read_or_refused_without_a_crash():
    seeds, random = [read_text(path) for path in GOOD_FORMS], Random(0)
    outcomes = {outcome for _ in range(1500) for outcome in exercise(damage(seeds, random), None)}
    assert outcomes == {"unreadable", "read with faults", "read without", "continued"}
