"""The index of training tunes, and passing over what reproduces one."""

import csv
import json
import random
import shutil

import numpy as np
import pytest
from toys import passage_of, random_bars, random_book, refusal, run, tune_text, write_recipe

import abccont
from abccont.errors import ModelError, OpeningError
from abccont.evaluation.controls import flagged_shares, redo_effects
from abccont.generation import continuer
from abccont.generation.originality import nearest_tune
from abccont.model.tune_index import INDEX_FILE, TuneIndex, find_figures
from abccont.notation.reader import parse_tune
from abccont.score.passage import merge_voices, transpose_passage, tune_to_passage
from abccont.score.pitch import Interval

OPENING = tune_text("|".join(random_bars(random.Random(1000), 8)) + "|")


def bars_of(seed, count=8, **how):
    return random_bars(random.Random(seed), count, lengths=(1,), **how)


def passage(bars):
    return passage_of("|".join(bars) + "|")


def index_of(tunes, stock=frozenset()):
    marks = ((title, {figure.fingerprint for figure in find_figures(own)}) for title, own in tunes.items())
    return TuneIndex.build(marks, stock)


def nearest(index, bars):
    return nearest_tune(index, bars, passage_of("C8|"))


def new_bars(text):
    return tune_to_passage(parse_tune(text))[8:]


@pytest.fixture(scope="module")
def index():
    return index_of({f"Tune {seed}": passage(bars_of(seed)) for seed in range(50)})


def test_a_tune_is_found_in_any_key_and_rhythm(index):
    moved = transpose_passage(passage(bars_of(7)), Interval(2, 3))
    dotted = passage([f"{bar[0]}>{bar[1:]}" for bar in bars_of(7)])
    assert nearest(index, moved) == nearest(index, dotted) == ("Tune 7", tuple(range(1, 9)), True)


def test_the_shared_bars_are_named_and_a_few_are_no_reproduction(index):
    mostly = nearest(index, passage([*bars_of(7)[:6], *bars_of(900, 2)]))
    assert mostly.is_reproduction and set(mostly.bars) <= {1, 2, 3, 4, 5, 6}
    assert nearest(index, passage([*bars_of(900, 7), bars_of(7)[0]])) == ("Tune 7", (8,), False)
    assert nearest(index, passage(bars_of(900))) is None


def test_stock_figures_and_echoes_of_the_opening_do_not_count(index):
    tune = passage(bars_of(7))
    assert nearest_tune(index, tune, given=tune) is None
    assert (
        nearest(index_of({"Any": tune}, {figure.fingerprint for figure in find_figures(tune)}), tune) is None
    )


def test_chords_are_found_however_the_voices_share_them_out():
    bass = "|".join(bar.replace("C", "C,").replace("D", "D,") for bar in bars_of(3, letters="CDEFG"))
    duet = passage_of(f"V:1\n{'g8|' * 8}\nV:2\n{bass}|")
    assert nearest(index_of({"Duet": duet}), merge_voices(duet)).is_reproduction


def test_a_melody_is_found_without_its_accompaniment():
    duet = passage_of(f"V:1\n{'|'.join(bars_of(3))}|\nV:2\n{'C,8|' * 8}")
    assert nearest(index_of({"Duet": duet}), passage(bars_of(3))).is_reproduction


def test_an_index_survives_saving_and_merging(index, tmp_path):
    other = index_of({"Ríl \udce9": passage(bars_of(99))})
    index.merge(other).merge(index).save(tmp_path)
    loaded = TuneIndex.load(tmp_path)
    assert loaded.titles == [*index.titles, "Ríl \udce9"]
    assert [nearest(loaded, passage(bars_of(seed))).title for seed in (7, 99)] == ["Tune 7", "Ríl \udce9"]


def test_a_damaged_or_later_index_is_named(index, tmp_path):
    index.save(tmp_path)
    (tmp_path / INDEX_FILE).write_bytes((tmp_path / INDEX_FILE).read_bytes()[:-99])
    with pytest.raises(ModelError, match=r"tune_index\.npz: damaged"):
        TuneIndex.load(tmp_path)
    np.savez(tmp_path / INDEX_FILE, version=2)
    with pytest.raises(ModelError, match="upgrade"):
        TuneIndex.load(tmp_path)


def test_training_indexes_its_own_split_and_that_of_the_starting_model(tiny_dataset, tiny_model, tmp_path):
    def training_titles(dataset):
        with (dataset / "tunes.csv").open() as stream:
            return {row["title"] for row in csv.DictReader(stream) if row["split"] == "train"}

    stock = "CEGc egdB"
    tunes = (tune_text("|".join([stock, *bars_of(n, 15)]) + "|]", n) for n in range(100, 130))
    (tmp_path / "more.abc").write_text("\n".join(tunes))
    abccont.prepare(tmp_path / "more.abc", tmp_path / "data")
    recipe = write_recipe(tmp_path / "recipe.yaml")
    abccont.train(tmp_path / "data", tmp_path / "run", config=recipe, start=tiny_model, max_steps=0)
    index = TuneIndex.load(tmp_path / "run")
    assert set(index.titles) == training_titles(tiny_dataset) | training_titles(tmp_path / "data")
    assert nearest(index, passage([stock])) is None
    for text in random_book(40).split("\n\n"):
        title, found = parse_tune(text).title, nearest(index, new_bars(text))
        assert bool(found and found.is_reproduction and found.title == title) == (title in index.titles)


@pytest.fixture
def knowing(tiny_model, tmp_path):
    """A model whose index can be made to hold what it is about to write."""
    folder = shutil.copytree(tiny_model, tmp_path / "model")

    def learn(*texts):
        index_of({f"Old {n}": new_bars(text) for n, text in enumerate(texts)}).save(folder)

    return folder, learn


@pytest.mark.parametrize("search", [{}, {"beams": 1}])
def test_a_reproduction_is_passed_over_even_if_it_is_the_only_beam(search, knowing):
    model, learn = knowing
    first = abccont.continue_tune(OPENING, model=model, **search)
    learn(first)
    second = abccont.continue_tune(OPENING, model=model, **search)
    assert nearest(TuneIndex.load(model), new_bars(first)).is_reproduction
    assert nearest(TuneIndex.load(model), new_bars(second)) is None
    assert abccont.continue_tune(OPENING, model=model, allow_reproductions=True, **search) == first


def test_a_model_that_only_reproduces_is_refused(knowing, monkeypatch):
    model, learn = knowing
    monkeypatch.setattr(continuer, "searches_to_try", lambda first: [first])
    learn(abccont.continue_tune(OPENING, model=model, beams=1))
    with pytest.raises(OpeningError, match="--allow-reproductions"):
        abccont.continue_tune(OPENING, model=model, beams=1)


def test_the_manifest_names_the_nearest_tune(knowing, tmp_path):
    model, learn = knowing
    learn(abccont.continue_tune(OPENING, model=model))
    log = tmp_path / "log.jsonl"
    run("generate", "-", "--model", model, "--allow-reproductions", "--manifest", log, stdin=OPENING.encode())
    (entry,) = json.loads(log.read_text())["nearest"]
    assert entry == {"line": 1, "rank": 1, "title": "Old 0", "bars": [*range(9, 17)], "is_reproduction": True}


def test_the_command_says_when_the_index_is_missing_or_damaged(knowing):
    model, _ = knowing
    (model / INDEX_FILE).write_text("words")
    assert "damaged" in refusal(run("generate", "-", "--model", model, stdin=OPENING.encode()))
    (model / INDEX_FILE).unlink()
    result = run("generate", "-", "--model", model, stdin=OPENING.encode())
    assert result.returncode == 0 and b"originality was not checked" in result.stderr


def test_the_measurements_tell_training_from_validation(tiny_model, tiny_dataset):
    model = continuer.Continuer(tiny_model).chosen
    shares = flagged_shares(model.tune_index, tiny_dataset, most=10)
    assert (shares["training, transposed"], shares["validation"][0]) == ((1, 10), 0)
    effects = redo_effects(model, tiny_dataset, most=2)
    assert effects["the hidden bars"]["overlap with the hidden bars"] == (1, 0, 2)
    assert effects["both sides"]["overlap with the hidden bars"][0] < 1
