import json
import random
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from abccont.evaluation.listening import Pair, build_test, why_unfit
from abccont.evaluation.listening_files import (
    Key,
    KeyEntry,
    ListeningError,
    key_to_json,
    read_key,
    read_listeners,
)
from abccont.evaluation.listening_pairs import choose_pairs
from abccont.evaluation.listening_results import RATE, RATING, Observation, estimate, score_answers
from abccont.notation.reader import parse_tune
from abccont.score.passage import tune_to_passage


def passage(body):
    return tune_to_passage(parse_tune(f"X:1\nM:2/4\nL:1/8\nK:G\n{body}|]"))


PAIRS = [
    Pair(
        "One", "model", *map(passage, ["D|GABc|d2B2|cBAG|A3", "d|gfed|e2^c2|dBcA|G3", "B|d2d2|efge|dBAF|A3"])
    ),
    Pair("Two", "model", *map(passage, ["BdBG|cecA|BdBG|A2D2", "g2fe|dBGB|cAFA|G4", "GGGG|BBBB|dddd|B4"])),
]
KEY = Key("abc123", (KeyEntry("one", "model", 0), KeyEntry("two", "model", 1), KeyEntry("three", "copy", 1)))


def answers_file(path, preferred=(0, 1, 0), known=(), **changes):
    versions = [
        {"musicality": 3, "style": None, "computer": True},
        {"musicality": 8, "style": 5, "computer": False},
    ]
    answers = [
        {"preferred": each, "known": n in known, "versions": versions} for n, each in enumerate(preferred)
    ]
    data = {"format": "abccont-listening-answers", "version": 1, "test": KEY.test, "listener": path.stem}
    data |= {"saved": "2027-01-01T10:00:00Z", "background": "none", "answers": answers} | changes
    path.write_text(json.dumps(data))
    return path


def test_the_page_is_the_same_whichever_version_is_real():
    page, key = build_test(PAIRS)
    swapped = [pair._replace(real=pair.generated, generated=pair.real, tune="", system="") for pair in PAIRS]
    other_page, other_key = build_test(swapped[::-1])
    assert page == other_page
    assert [entry.generated for entry in key.pairs] == [1 - entry.generated for entry in other_key.pairs]


def test_the_page_keeps_no_trace_of_how_a_version_was_written():
    ornate = passage('d|"G"~g(fe){e}d||!trill!e-e _d2|=dB||cA|G3')
    assert build_test([PAIRS[0]._replace(real=ornate)])[0] == build_test(PAIRS[:1])[0]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("gfed|e2c2|dBcA|G4", "pickup"),
        ("d|gfed|[K:D]e2c2|dBcA|G3", "key"),
        ("B|d2d2|ef~ge|dBAF|A2-A", "the same"),
    ],
)
def test_pairs_that_would_not_be_a_blind_choice_are_unfit(body, reason):
    assert reason in why_unfit(PAIRS[0]._replace(real=passage(body)))
    assert not why_unfit(PAIRS[0])


def test_answers_are_turned_round_by_the_key(tmp_path):
    answers_file(tmp_path / "a.json", (0, "neither", 0))
    answers_file(tmp_path / "b.json", (1, None, 1), known=[2], background="trained")
    (tmp_path / "key.json").write_text(key_to_json(KEY))
    results = score_answers(KEY, read_listeners([tmp_path], read_key(tmp_path / "key.json")))
    model, copy = results.systems["model"], results.systems["copy"]
    assert (results.listeners, results.known) == (2, 1)
    assert [model[group]["generated_preferred"].mean for group in ("all", "none", "trained")] == [
        0.5,
        0.75,
        0,
    ]
    assert model["all"]["generated_preferred"].answers == 3
    assert "style_difference" not in model["all"]
    assert copy["all"]["musicality_difference"] == (5, None, None, 1, 1)
    assert copy["all"]["real_called_computer"].mean == 1


def test_a_listeners_last_save_is_the_only_one_that_counts(tmp_path):
    late = answers_file(tmp_path / "a.json", (1, 1, 1), listener="x", saved="2027-01-01T11:00:00Z")
    early = answers_file(tmp_path / "b.json", (0, 0, 0), listener="x")
    (listener,) = read_listeners([late, early], KEY)
    assert listener.answers[0].preferred == 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"test": "other"}, "another test"),
        ({"version": 2}, "version 1"),
        ({"format": None}, "wrong kind"),
        ({"background": ["none"]}, "damaged"),
        ({"answers": [{}]}, "'versions' is missing"),
        ({"answers": []}, "0 answers for 3 pairs"),
        ({"preferred": (0, 1, "A")}, 'preferred cannot be "A"'),
    ],
)
def test_a_wrong_answers_file_is_named(changes, message, tmp_path):
    with pytest.raises(ListeningError, match=f"a.json: .*{message}"):
        read_listeners([answers_file(tmp_path / "a.json", **changes)], KEY)


def test_independent_answers_get_the_textbook_intervals():
    ratings = [3, 5, 6, 6, 8, 4]
    found = estimate([Observation(str(n), n, value) for n, value in enumerate(ratings)], RATING)
    assert found[1:3] == pytest.approx(stats.ttest_1samp(ratings, 0).confidence_interval())
    found = estimate([Observation(str(n), n, n % 10 == 0) for n in range(1000)], RATE)
    assert found[1:3] == pytest.approx(stats.binomtest(100, 1000).proportion_ci(method="wilson"), abs=1e-4)


def test_agreement_among_a_few_is_not_certainty():
    found = estimate([Observation(listener, pair, 1) for listener in "abc" for pair in range(12)], RATE)
    assert found.low < 0.5
    assert found.high == pytest.approx(1)


def test_intervals_cover_the_truth_when_listeners_and_tunes_differ():
    chance = np.random.default_rng(0)
    covered = []
    for _ in range(300):
        liking = chance.normal(size=(8, 1)) + chance.normal(size=12) + chance.normal(size=(8, 12))
        found = estimate(
            [Observation(str(who), pair, each > 0) for (who, pair), each in np.ndenumerate(liking)], RATE
        )
        covered.append(found.low < 0.5 < found.high)
    assert 0.92 < np.mean(covered) < 0.995


def write_book(path):
    """Six unrelated tunes, the first again in another key, and one whose second half alone has a pickup."""
    chance = random.Random(0)
    halves = ["|".join("".join(chance.choices("DEFGABcdefg", k=4)) for _ in range(8)) for _ in range(14)]
    bodies = [f"{first}||{second}" for first, second in zip(halves[::2], halves[1::2], strict=True)]
    tunes = [("G", body) for body in bodies[:6]] + [
        ("Gb", bodies[0]),
        ("G", f"{halves[12]}||A|{halves[13][:-1]}"),
    ]
    path.write_text("\n".join(f"X:1\nT:Secret\nM:2/4\nL:1/8\nK:{key}\n{body}|]\n" for key, body in tunes))
    return str(path)


def test_each_tune_is_heard_once_and_systems_share_them_evenly(tmp_path):
    warnings = []
    pairs = choose_pairs([write_book(tmp_path / "book.abc")], ["copy", "markov"], 12, warnings.append)
    assert [pair.system for pair in pairs] == ["copy"] * 3 + ["markov"] * 3
    assert len({pair.tune for pair in pairs}) == 6
    assert "give it away: 1" in warnings[0]
    assert "variant of another tune: 1" in warnings[0]
    assert "only 6 of the 12" in warnings[1]


def test_the_commands_build_a_test_and_score_it(tmp_path):
    def listen(*arguments):
        command = [sys.executable, "-m", "abccont", "listen", *arguments]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)

    build = (
        "build",
        write_book(tmp_path / "book.abc"),
        "-o",
        "test.html",
        "--systems",
        "copy",
        "--pairs",
        "3",
    )
    assert listen(*build).returncode == 0
    assert "Secret" not in (tmp_path / "test.html").read_text()
    assert "already exists" in listen(*build).stderr
    key = read_key(tmp_path / "test.key.json")
    for name in ("a.json", "b.json"):
        answers_file(tmp_path / name, [entry.generated for entry in key.pairs], test=key.test)
    scores = json.loads(listen("score", "test.key.json", ".", "--json").stdout)
    assert scores["systems"]["copy"]["all"]["generated_preferred"]["mean"] == 1
    assert "generated_preferred        1.00 (" in listen("score", "test.key.json", "a.json", "b.json").stdout
