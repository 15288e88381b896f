import json
import re

import pytest
from toys import random_book, random_tune, refusal, run, tune_text

from abccont.evaluation.evaluate import evaluate
from abccont.evaluation.scoring import results_to_values
from abccont.evaluation.trials import cut_trials


def test_real_tunes_pass_for_real_and_copies_do_not():
    result = run(
        "evaluate", "music21:oneills1850", "--limit", 150, "--systems", "real,copy,markov,model", "--json"
    )
    real, copy, markov, model = json.loads(result.stdout).values()
    assert real["detection_auc"] == pytest.approx(0.5, abs=0.13)
    assert copy["detection_auc"] > 0.97 < copy["copying"]
    assert real["cardinality_f1"] == real["pitch_score"] == 1
    assert real["bits_per_note"] is None
    assert model["valid"] == 1
    assert model["bits_per_note"] < markov["bits_per_note"]
    assert model["detection_auc"] < markov["detection_auc"]
    assert model["foil_accuracy"] > 0.5 < markov["foil_accuracy"]
    assert re.search(rb"model was trained on \d+ of these 150", result.stderr)


def test_only_training_tunes_draw_the_warning(tiny_dataset, tiny_model):
    for tunes, expected in (
        (tiny_dataset / "test", []),
        (tiny_dataset.with_name("toys.abc"), ["36 of these 40"]),
    ):
        warnings = []
        evaluate([str(tunes)], [str(tiny_model), "markov"], warnings.append, data=tiny_dataset)
        assert re.findall(r"\d+ of these \d+", " ".join(warnings)) == expected


def test_another_tools_answers_are_matched_by_their_openings_and_judged_as_written(tmp_path):
    (tmp_path / "tunes.abc").write_text(random_book(5))
    assert run("evaluate", tmp_path / "tunes.abc", "--openings", tmp_path / "openings").returncode == 0
    openings = [path.read_text() for path in sorted((tmp_path / "openings").iterdir())]
    endings = ["C8|" * 8, "C8|" * 7, "C9|" + "D8|" * 7, "C8-|" + "D8|" * 7]
    (tmp_path / "answers").mkdir()
    for name, opening, ending in zip("dcba", openings, endings, strict=False):
        (tmp_path / f"answers/{name}.abc").write_text(f"{opening}\n{ending}\n".replace("\n\n", "\n"))
    warnings = []
    _, results = evaluate([str(tmp_path / "tunes.abc")], [str(tmp_path / "answers")], warnings.append)
    (values,) = results_to_values(results).values()
    assert values["valid"] == 1 / 5
    assert values["wrong_length_bars"] == (0 + 1 / 8 + 1 / 8 + 0 + 1) / 5
    assert "no readable answer to 1 of the 5" in warnings[0]


def test_skipped_tunes_are_counted_by_reason(tmp_path):
    (tmp_path / "known.abc").write_text(random_tune(1).replace("K:C", "K:C octave=1"))
    (tmp_path / "a.abc").write_text(
        "\n".join([random_book(3), random_tune(9, 12), tune_text("C9|" * 16), tune_text("[C")])
    )
    trials, skipped = cut_trials([str(tmp_path / "a.abc")], unlike=[str(tmp_path / "known.abc")])
    assert sorted(trial.opening.reading.tune.title for trial in trials) == ["Toy 2", "Toy 3"]
    assert sorted(skipped.values()) == [1, 1, 1, 1]


def test_the_page_has_plots_and_examples_and_titles_stay_text(tmp_path):
    (tmp_path / "a.abc").write_text(random_book(25).replace("T:Toy", "T:<script>Toy"))
    result = run("evaluate", tmp_path / "a.abc", "--systems", "real,copy", "--page", tmp_path / "page.html")
    assert re.search(rb"\ncopying +0.000 \(0.00-0.00\) +1.000 \(1.00-1.00\)\n", result.stdout)
    page = (tmp_path / "page.html").read_text()
    assert (page.count("Best:"), page.count("Worst:"), page.count("<img")) == (2, 2, 5)
    assert "<script" not in page


def test_an_unknown_system_and_unusable_tunes_get_one_line(tmp_path):
    (tmp_path / "a.abc").write_text(random_tune(1, bars=8))
    assert "no system 'lstm'" in refusal(run("evaluate", tmp_path / "a.abc", "--systems", "lstm"))
    assert "fewer than 16 bars" in refusal(run("evaluate", tmp_path / "a.abc"))
