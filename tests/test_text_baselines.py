import json
import math
import shutil
from pathlib import Path

import pytest
import torch
from toys import passage_of, random_book, tune_text, write_recipe

import abccont
from abccont.corpus.dataset import open_dataset, read_pairs
from abccont.errors import ConfigError, ModelError
from abccont.evaluation.scoring import is_valid
from abccont.evaluation.systems import open_system
from abccont.evaluation.text_systems import text_to_attempt, trial_to_pair
from abccont.evaluation.trials import cut_trials
from abccont.model.folder import open_model
from abccont.model.text_codes import END, PAD, START, Characters, Pieces
from abccont.model.text_model import BANNED_REPEAT, MAX_GROWTH, Request, TextModel
from abccont.model.text_pairs import TextPair, cut_after_bar_lines, shift_pair, write_pair
from abccont.notation.reader import parse_tune
from abccont.recipe import SearchSettings, read_recipe
from abccont.render import play_abc
from abccont.score.passage import passage_to_sounds, tune_to_passage
from abccont.tokens.examples import Stage
from abccont.training.text_jobs import text_job, write_rows

RECIPES = sorted((Path(__file__).parents[1] / "configs/baselines").rglob("*.yaml"))
CELLS = ["rnn", "lstm", "gru"]


@pytest.fixture(scope="module")
def runs(tiny_dataset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("baselines")
    for name in [*CELLS, "original"]:
        model = {"architecture": name, "text_vocabulary_size": 200}
        recipe = write_recipe(folder / "r.yaml", model, batch_size=4, optimizer="adamw", learning_rate=0.02)
        abccont.train(tiny_dataset, folder / name, config=recipe, max_steps=20)
    return folder


@pytest.fixture(scope="module")
def texts(tiny_dataset):
    prepared = open_dataset(tiny_dataset)
    return write_rows(prepared, prepared.splits["train"])


def requests_for(texts):
    return [Request(pair.prompt, 8, "z8", [index]) for index, pair in enumerate(texts)]


def test_the_cue_gives_the_frame_and_the_target_has_only_notes_and_bar_lines():
    prompt = passage_of("A|BAG FGA|d3 d2|]", meter="6/8")
    target = passage_of("e|^f3 (3efg a|z3 A2|]", meter="6/8")
    assert write_pair(prompt, target, Stage.LATER) == (
        "M:6/8\nL:1/8\nK:C\nA | BAG FGA | d3 d2 |\nM:6/8%1,2,1,5\n",
        "e | ^f3 (3efg a | z3 A2 |",
    )


@pytest.mark.parametrize(
    ("steps", "prompt", "target"),
    [(2, "D^dd'2 z|[M:C][eG]|", "E, _b'|"), (-1, "A,^Aa2 z|[M:C][BD]|", "B,, _f'|")],
)
def test_a_shift_moves_the_notes_and_no_field(steps, prompt, target):
    pair = TextPair("K:C\nV:1\nB,^Bb2 z|[M:C][cE]|\nM:4/4%0,8,0,8\n", "C, _g'|")
    assert shift_pair(pair, steps) == (f"K:C\nV:1\n{prompt}\nM:4/4%+0,8,0,8\n", target)


def test_only_training_rows_are_shifted(tiny_dataset, tmp_path):
    recipe = read_recipe(write_recipe(tmp_path / "r.yaml", {"architecture": "gru"}, shifted_share=0.5))
    job = text_job(open_dataset(tiny_dataset), recipe, None)
    shifted = (job.collate(job.rows)["tokens"] == ord("+")).sum()
    assert 0.2 < shifted / len(job.rows) < 0.8
    assert ord("+") not in job.validation_collate(job.rows)["tokens"]


def test_the_texts_spell_the_notes_of_the_prepared_pairs(tiny_dataset, texts):
    code = Characters()
    for pair, (prompt, target) in zip(texts, read_pairs(tiny_dataset, "train"), strict=True):
        tune = parse_tune("".join(map(code.decode, code.encode_pair(pair))))
        assert passage_to_sounds(tune_to_passage(tune)) == passage_to_sounds(prompt + target)


@pytest.mark.parametrize("trainer", ["tokenizers", "youtokentome"])
def test_pieces_join_notes_and_spell_any_text_back(trainer, texts):
    pytest.importorskip(trainer)
    code = Pieces.learn((pair.target for pair in texts), 150, trainer)
    assert code.size == 150
    assert len(code.encode(texts[0].target)) < 0.8 * len(texts[0].target)
    unseen = "V:1\n[^F,_b']3/2- z/ ||\nV:2\n(5:4:5CDEFG |"
    assert code.decode(code.encode(unseen)) == unseen


@pytest.mark.parametrize(("count", "kept"), [(1, "A||"), (2, "A||B|"), (3, "A||B|c")])
def test_a_double_bar_line_counts_once(count, kept):
    assert cut_after_bar_lines("A||B|c", count) == kept


@pytest.mark.parametrize("name", [*CELLS, "original"])
def test_a_loaded_model_gives_the_bits_that_training_reported(name, runs, tiny_dataset):
    prepared, folder = open_dataset(tiny_dataset), open_model(runs / name)
    rows = prepared.splits["validation"]
    bits = sum(TextModel(folder).bits(write_rows(prepared, rows))) / sum(rows["notes"])
    assert bits == pytest.approx(folder.manifest["validation_bits_per_note"], rel=0.002)
    assert bits < 10  # It has learned something.
    assert len(folder.trained_on())


@pytest.mark.parametrize("name", CELLS)
def test_bits_are_those_of_reading_one_character_at_a_time(name, runs, texts):
    model = TextModel(open_model(runs / name))
    prompt, target = model.code.encode_pair(texts[0])
    states, nats = [None, None], 0
    with torch.no_grad():
        logits = model.network.advance(torch.tensor([prompt]), states)
        for token in target:
            nats -= logits[0, -1].log_softmax(0)[token].item()
            logits = model.network.advance(torch.tensor([[token]]), states)
    assert model.bits(texts[:5])[0] == pytest.approx(nats / math.log(2), rel=1e-4)


@pytest.mark.parametrize("name", CELLS)
def test_a_sample_closes_its_bars_and_does_not_depend_on_its_batch(name, runs, texts):
    model, requests = TextModel(open_model(runs / name)), requests_for(texts[:4])
    together = model.write(requests)
    assert together == [model.write([request])[0] for request in requests]
    assert all(text.endswith("|") and len([*filter(None, text.split("|"))]) in (7, 8) for text in together)
    assert model.write([requests[0]._replace(seed=[99])]) != together[:1]


def test_a_cold_sample_takes_the_likeliest_characters_until_the_cap(runs, texts):
    model = TextModel(open_model(runs / "lstm"))
    model.search = SearchSettings.model_construct(temperature=1e-6)
    prompt = model.code.encode(texts[0].prompt)
    sample = [*model.write([Request(texts[0].prompt, 10**6, "z8", [0])])[0].encode()]
    assert len(sample) == MAX_GROWTH * len(prompt)
    likeliest = model.network(torch.tensor([prompt + sample[:-1]]))[0].argmax(1).tolist()
    assert likeliest[len(prompt) - 1 :] == sample


def test_beams_keep_the_original_bans(runs, texts):
    model = TextModel(open_model(runs / "original"))
    model.search = SearchSettings(beams=2)
    request = requests_for(texts[:1])[0]
    prompt = model.code.encode(request.prompt)
    (tokens,) = model._beams([prompt], [request])
    assert tokens[0] == START and PAD not in tokens and END not in tokens[:32]
    runs_of_tokens = [tuple(tokens[at : at + BANNED_REPEAT]) for at in range(len(tokens) - BANNED_REPEAT + 1)]
    assert len(set(runs_of_tokens)) == len(runs_of_tokens)
    # Whatever it is told is the whole-bar rest, it does not write.
    assert "|" in model.write([request])[0]
    assert "|" not in model.write([request._replace(bar_rest="|")])[0].split()


@pytest.fixture
def jig(tmp_path):
    first, second = "A|" + "~dAF {g}DFA|" * 7 + "d3 d2:|", "e|" + "f=ga [Ac]^GA|" * 7 + "d3- d2:|"
    (tmp_path / "jig.abc").write_text(tune_text(f"|:{first}\n|:{second}", meter="6/8", key="D"))
    return cut_trials([str(tmp_path / "jig.abc")])[0][0]


def test_a_baseline_works_in_c_and_its_notes_come_back_in_the_tunes_key(jig):
    pair = trial_to_pair(jig, jig.real)
    assert pair.prompt.startswith("M:6/8\nL:1/8\nK:C\nG | cGE CEG |")
    assert pair.target.startswith("d | efg [BG]^FG |")
    attempt = text_to_attempt(jig, pair.target)
    assert passage_to_sounds(attempt.passage) == passage_to_sounds(jig.real)
    assert is_valid(attempt, jig.plan, play_abc)


@pytest.mark.parametrize(
    ("right", "wrong"), [("efg", "efg2"), ("c3- c2 |", ""), ("c3- c2", "c3- d2"), ("efg", "e?fg")]
)
def test_a_baselines_mistakes_are_not_repaired(right, wrong, jig):
    text = trial_to_pair(jig, jig.real).target
    assert right in text
    assert not is_valid(text_to_attempt(jig, text.replace(right, wrong, 1)), jig.plan, play_abc)


def test_a_meter_sign_changes_nothing_for_a_baseline(runs, tmp_path):
    system, results = open_system(str(runs / "gru"), print), []
    for meter in ("2/2", "C|"):
        (tmp_path / "reel.abc").write_text(random_book(1).replace("4/4", meter))
        trials, _ = cut_trials([str(tmp_path / "reel.abc")])
        results.append((system.write(trials, 0)[0].text, system.bits(trials, [trials[0].real])))
    assert results[0] == results[1]


def test_a_run_folder_is_a_system(runs, tiny_dataset, tmp_path):
    (tmp_path / "toys.abc").write_text(random_book(4))
    trials, _ = cut_trials([str(tmp_path / "toys.abc")])
    system = open_system(str(runs / "gru"), print)
    assert all(attempt.passage for attempt in system.write(trials, 0))
    assert any(system.was_trained_on(trial.whole) for trial in trials)

    held_out, _ = cut_trials([str(tiny_dataset / "validation")])
    assert not any(system.was_trained_on(trial.whole) for trial in held_out)
    notes = sum(open_dataset(tiny_dataset).splits["validation"]["notes"])
    bits = sum(system.bits(held_out, [trial.real for trial in held_out])) / notes
    assert bits == pytest.approx(open_model(runs / "gru").manifest["validation_bits_per_note"], rel=0.002)


def test_a_baseline_cannot_be_fine_tuned(runs, tiny_dataset, tmp_path):
    recipe = write_recipe(tmp_path / "r.yaml", {"architecture": "lstm"})
    with pytest.raises(ConfigError, match="drop --from"):
        abccont.train(tiny_dataset, tmp_path / "run", config=recipe, start=runs / "lstm")


@pytest.mark.parametrize("name", ["model.json", "model.safetensors", "tokenizer.json"])
def test_a_damaged_file_is_named(name, runs, tmp_path):
    folder = Path(shutil.copytree(runs / "original", tmp_path / "run"))
    (folder / name).write_text(json.dumps({"version": 1, "kind": "text"}))
    with pytest.raises(ModelError, match=name):
        TextModel(open_model(folder))


@pytest.mark.parametrize("path", RECIPES, ids=lambda path: path.stem)
def test_a_shipped_recipe_is_a_text_model_and_the_long_ones_share_a_budget(path):
    recipe = read_recipe(path)
    assert recipe.model.is_text
    assert recipe.train.cpu_minutes == (20 if path.parent.name == "baselines" else None)
