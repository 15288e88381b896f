import math
import random
from collections import Counter
from statistics import fmean

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from toys import passage_of, random_bars

from abccont.evaluation import descriptors, mirex
from abccont.evaluation.detection import area_under_curve, detect
from abccont.evaluation.features import describe
from abccont.evaluation.framing import fit_to_plan
from abccont.evaluation.manifold import compare_samples, manifold_scores, piano_roll
from abccont.evaluation.markov import Markov
from abccont.evaluation.scoring import bootstrap, wrong_length_share
from abccont.evaluation.trials import read_tunes
from abccont.score.passage import passage_to_sounds, tune_to_passage
from abccont.score.pitch import Key
from abccont.score.similarity import is_copy, is_looping, overlap
from abccont.score.tune import QUARTER


def random_passage(seed, bars=8, **kinds):
    return passage_of("|".join(random_bars(random.Random(seed), bars, **kinds)) + "|")


@pytest.mark.parametrize(
    ("notes", "degree"), [("C4C4", 1), ("C4G4", 4), ("G4C4", 4), ("C4^F4", 14), ("C4e4", 7)]
)
def test_gradus_of_an_interval(notes, degree):
    assert descriptors.gradus(passage_of(notes)) == degree


def test_gradus_of_airds_airs_is_the_published_figure():
    tunes = read_tunes(["music21:airdsAirs"], Counter())
    assert fmean(descriptors.gradus(tune_to_passage(t.tune)) for t in tunes) == pytest.approx(7.059, abs=0.1)


def test_counts_of_pitches_onsets_and_foreign_notes():
    passage = passage_of("C2 C2 [EG]2 ^F2-|F4 z4|")
    assert descriptors.unique_pitches(passage) == (4 + 1) / 2
    assert descriptors.note_density(passage) == 4 / 2
    assert descriptors.out_of_key_share(passage, Key()) == 1 / 5
    assert descriptors.out_of_key_share(passage, Key(1)) == 0


@pytest.mark.parametrize(
    ("body", "expected"), [("B4 A2 z2|", True), ("A4 c4|", False), ("[EA]4 [A,Ec]4|", True)]
)
def test_ending_on_the_tonic(body, expected):
    assert descriptors.ends_on_tonic(passage_of(body), Key(0, "minor")) == expected


def test_looping_is_four_distinct_bars_or_fewer():
    assert is_looping(passage_of("C8|D8|E8|F8|" * 2))
    assert not is_looping(passage_of("C8|D8|E8|F8|C8|D8|E8|G8|"))


def test_copying_is_an_f1_above_four_fifths():
    opening = passage_of("CDEFGABc|C4D4|")
    assert overlap(opening, passage_of("CDEFGABc|E4E4|")) == 0.8
    assert not is_copy(opening, passage_of("CDEFGABc|E4E4|"))
    assert is_copy(opening, passage_of("CDEFGABc|C4E4|"))


@pytest.mark.parametrize(
    ("body", "share"),
    [
        ("C8|" * 8, 0),
        ("C8|" * 6, 2 / 8),
        ("C8|C7|C9|" + "C8|" * 5, 2 / 8),
        ("C8|" * 7 + "C4|", 1 / 8),
        ("G|" + "C8|" * 7 + "C7|", 0),
    ],
)
def test_wrong_length_bars(body, share):
    assert wrong_length_share(passage_of(body), passage_of("z8|" * 8)) == share


def test_cardinality_counts_the_points_under_the_best_shift():
    truth = [(0, 60), (1, 62), (2, 64), (3, 65), (4, 67)]
    assert mirex.cardinality(truth, [(onset + 7, pitch - 3) for onset, pitch in truth]) == (1, 1, 1)
    assert mirex.cardinality(truth, [(0, 72), (1, 74), (2, 76), (3, 60)]) == pytest.approx(
        (2 / 3, 2 / 4, 4 / 7)
    )


def test_mirex_scores_only_ten_beats_after_the_last_onset():
    points = mirex.scored_points(passage_of("C4 D4|"), passage_of("C2D2E2F2|" * 8))
    assert [onset // QUARTER for onset, _ in points] == list(range(2, 11))


def test_pitch_score_is_the_overlap_of_histograms():
    truth, output = [(0, 60), (1, 60), (2, 64), (3, 67)], [(0, 60), (1, 76)]
    assert mirex.pitch_score(truth, output) == 0.5
    assert mirex.pitch_score(truth, output, fold_octaves=True) == 0.75


def test_a_truth_two_bits_cheaper_than_its_foil_gets_four_fifths():
    assert mirex.truth_probability(100, 102) == pytest.approx(0.8)


def test_precision_recall_density_and_coverage_on_a_line():
    real = np.arange(6.0)[:, None]  # Radii 5, 4, 3, 3, 4, 5.
    scores = compare_samples(real, np.array([[-4.5], *[[100.0 + n] for n in range(5)]]))
    assert {name: values.mean() for name, values in scores.items()} == pytest.approx(
        {"precision": 1 / 6, "recall": 1, "density": 1 / 30, "coverage": 1 / 6}
    )


def test_random_networks_see_when_music_is_of_another_kind():
    real, alike, unlike = (
        np.array([piano_roll(random_passage(seed + n, **kinds), 0) for n in range(60)])
        for seed, kinds in ((0, {}), (100, {}), (200, {"letters": ["[C,G,]", "D,"], "lengths": [4]}))
    )
    assert manifold_scores(real, alike, [True] * 60)["coverage"].mean() > 0.85
    assert manifold_scores(real, unlike, [True] * 60)["coverage"].mean() < 0.05


def test_auc_is_scikit_learns():
    values = np.random.default_rng(0).integers(9, size=40).astype(float)
    assert area_under_curve(values[:15], values[15:]) == pytest.approx(
        roc_auc_score(np.arange(40) >= 15, values)
    )


def test_detection_finds_a_difference_only_where_there_is_one():
    def features(seed, **kinds):
        return [describe(random_passage(n), random_passage(seed + n, **kinds)) for n in range(100)]

    real = features(1000)
    assert area_under_curve(*detect(real, features(2000), range(100))) == pytest.approx(0.5, abs=0.12)
    assert area_under_curve(*detect(real, features(2000, letters="CDEFGAB"), range(100))) > 0.98
    assert area_under_curve(*detect(real, [{}] * 100, range(100))) == 1


def test_the_bootstrap_interval_of_a_mean_is_about_two_standard_errors():
    values = np.random.default_rng(0).normal(size=400)
    estimate = bootstrap(lambda tunes: values[tunes].mean(), 400)
    assert estimate.high - estimate.low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.12)


def test_music_is_fitted_to_the_pickup_and_last_bar_of_a_plan():
    fitted = fit_to_plan(passage_of("AB|C8|D4 E2|"), passage_of("z|z8|z7|"))
    assert passage_to_sounds(fitted) == passage_to_sounds(passage_of("B|C8|D4 E3|"))


def test_markov_learns_a_figure_and_its_probabilities_sum_to_one_at_most():
    figure = passage_of("G2A2B2c2|" * 8)
    model = Markov([(figure, figure)] * 50)
    assert passage_to_sounds(model.write(figure, figure[:2], random.Random(0))) == passage_to_sounds(
        figure[:2]
    )
    total = sum(2 ** -model.bits(figure, passage_of(f"{letter}2A2B2c2|")) for letter in "GABc")
    assert 0.9 < total <= 1
    assert math.isfinite(model.bits(figure, passage_of("[^C,_e']8|")))
