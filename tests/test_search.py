import gc
import math
from collections import Counter

import numpy as np
import onnx
import pytest
from toys import passage_of, random_tune, tune_text, write_recipe

from abccont import continue_tune, train
from abccont.corpus.dataset import read_pairs
from abccont.errors import OpeningError
from abccont.generation.constraints import CACHED_VOCABULARIES, Constraints
from abccont.generation.continuer import Continuer, encode_pair
from abccont.generation.options import Options
from abccont.generation.rules import VoiceRule, make_rules
from abccont.generation.search import Request, beam_search
from abccont.model.folder import open_model
from abccont.model.runtime import Model
from abccont.score.tune import WHOLE
from abccont.tokens.atoms import home_interval
from abccont.tokens.context import Context
from abccont.tokens.vocabulary import Vocabulary

OPENINGS = [
    passage_of(random_tune(50, bars=8).splitlines()[-1]),
    passage_of("G|c2e gec|", meter="6/8"),
    passage_of("V:1\n[ce]4 [df]4-|\nV:2\nC2 D2 (3EFG A2|"),
]


def request_for(model, prompt, seed=None, ticks=None, bars=2):
    blank = prompt[-1]._replace(voices=((),) * len(prompt[0].voices), ticks=ticks or prompt[-1].ticks)
    interval = home_interval(prompt)
    example = encode_pair(model, prompt, (blank,) * bars, interval, 8)
    chance = None if seed is None else np.random.default_rng(seed)
    return Request(example, make_rules(prompt, prompt, interval, Options(), True), chance)


@pytest.fixture(scope="module")
def model(tiny_model):
    return Model(open_model(tiny_model))


@pytest.fixture(scope="module")
def torch_model(tiny_model):
    return Model(open_model(tiny_model), "torch")


def masked_odds(torch_model, request, tokens):
    """Log-probabilities of the token after `tokens`, from a whole forward pass with no cache."""
    import torch

    context = Context([request.example], torch_model.vocabulary)
    constraints = Constraints(torch_model.vocabulary, [request.rules], context)
    for token in tokens:
        constraints.advance(np.array([token]))
        context.extend(np.array([[token]]))
    mask = torch.tensor(constraints.mask()[0])
    context.extend(np.array([[0]]))
    logits = torch_model.runtime.network(*map(torch.tensor, (*context.prompts(), *context.all_steps())))
    return logits[0, -1].masked_fill(~mask, -math.inf).log_softmax(0)


@pytest.mark.parametrize("prompt", OPENINGS)
def test_one_plain_beam_is_greedy_search(prompt, model, torch_model):
    request = request_for(model, prompt)
    greedy = []
    while token := int(masked_odds(torch_model, request, greedy).argmax()):
        greedy.append(token)
    assert [beam.tokens for beam in beam_search(model, [request], 1, 1.0)[0]] == [greedy]


@pytest.mark.parametrize("seed", [None, 3])
def test_beams_differ_and_carry_the_score_of_their_own_tokens(seed, model, torch_model):
    request = request_for(model, OPENINGS[1], seed)
    (beams,) = beam_search(model, [request], 5, 1.0)
    assert len({tuple(beam.tokens) for beam in beams}) == 5
    for tokens, score in beams:
        steps = (
            masked_odds(torch_model, request, tokens[:index])[token] for index, token in enumerate(tokens)
        )
        assert float(sum(steps)) == pytest.approx(score, abs=1e-3)


@pytest.mark.parametrize("seed", [None, 1])
def test_the_two_runtimes_agree_and_a_batch_changes_nothing(seed, model, torch_model):
    def search(searcher, prompts):
        found = beam_search(
            searcher, [request_for(model, prompt, seed, bars=8) for prompt in prompts], 4, 0.9
        )
        return [[beam.tokens for beam in beams] for beams in found]

    alone = [search(model, [prompt])[0] for prompt in OPENINGS]
    assert search(model, OPENINGS) == search(torch_model, OPENINGS) == alone


def test_the_two_runtimes_give_the_same_bits(tiny_model):
    pairs = [(prompt, prompt[-1:]) for prompt in OPENINGS[:2]]
    assert Continuer(tiny_model).bits(pairs) == pytest.approx(
        Continuer(tiny_model, "torch").bits(pairs), rel=1e-4
    )


def test_a_network_without_echoes_is_exported_too(tiny_dataset, tmp_path):
    recipe = write_recipe(tmp_path / "recipe.yaml", model={"echoes": False})
    train(tiny_dataset, tmp_path / "run", config=recipe, max_steps=0)
    pairs = [(prompt, prompt[-1:]) for prompt in OPENINGS]
    exact = Continuer(tmp_path / "run", "torch").bits(pairs)
    assert Continuer(tmp_path / "run", "onnx").bits(pairs) == pytest.approx(exact, rel=1e-4)


def test_calls_that_name_a_model_do_not_pile_up_in_memory(tiny_model):
    def vocabularies_after(calls):
        for _ in range(calls):
            continue_tune(tune_text("C8|"), model=tiny_model, bars=1, beams=1, chords="G")
        gc.collect()
        return sum(type(each) is Vocabulary for each in gc.get_objects())

    assert vocabularies_after(CACHED_VOCABULARIES) == vocabularies_after(2)


def test_integer_layers_cost_few_bits_and_give_a_tune_the_same_scores_in_any_batch(tiny_dataset, tmp_path):
    recipe = write_recipe(tmp_path / "recipe.yaml", model={"width": 128, "feed_forward": 128}, batch_size=8)
    train(tiny_dataset, tmp_path / "run", config=recipe, max_steps=10)
    assert "MatMulIntegerToFloat" in {
        node.op_type for node in onnx.load(tmp_path / "run/step.onnx").graph.node
    }
    pairs = list(read_pairs(tiny_dataset, "test"))
    exact = Continuer(tmp_path / "run", "torch").bits(pairs)
    assert Continuer(tmp_path / "run").bits(pairs) == pytest.approx(exact, rel=0.01)
    model = Model(open_model(tmp_path / "run"))
    alone = [beam_search(model, [request_for(model, prompt, 1)], 4, 1.0)[0] for prompt in OPENINGS]
    assert beam_search(model, [request_for(model, prompt, 1) for prompt in OPENINGS], 4, 1.0) == alone


def test_plain_beams_are_those_of_a_search_that_sorts_every_child(model, torch_model):
    request = request_for(model, OPENINGS[0], ticks=WHOLE // 2, bars=1)
    kept = [(0.0, [])]
    while any(tokens[-1:] != [0] for _, tokens in kept):
        children = [
            (score + odds, [*tokens, token])
            for score, tokens in kept
            for token, odds in enumerate(masked_odds(torch_model, request, tokens).tolist())
        ]
        kept = sorted(children, reverse=True)[:3]
    (beams,) = beam_search(model, [request], 3, 1.0)
    assert [beam.tokens for beam in beams] == [[*filter(None, tokens)] for _, tokens in kept]


def test_the_first_stochastic_beam_is_a_sample_from_the_model(model, torch_model):
    requests = [request_for(model, OPENINGS[0], seed, WHOLE // 4, bars=1) for seed in range(600)]
    counts = Counter(beams[0].tokens[0] for beams in beam_search(model, requests, 3, 1.0))
    chances = masked_odds(torch_model, requests[0], []).exp()
    for token in chances.argsort(descending=True)[:10].tolist():
        expected = 600 * float(chances[token])
        assert abs(counts[token] - expected) < 3.5 * math.sqrt(expected)


@pytest.mark.parametrize(("body", "options"), [("|:C7|D8|D8-|", {"bars": 1}), ("C7|D8|D8-|D|]", {"redo": 3})])
def test_a_tie_that_leaves_no_room_for_the_ending_is_refused(body, options):
    with pytest.raises(OpeningError, match="cannot hold the tie and an ending"):
        continue_tune(tune_text(body), ending="tonic", **options)


def test_more_beams_than_there_are_ways_gives_each_way_once(model):
    request = request_for(model, passage_of("C8|"), 0, WHOLE // 64, bars=1)
    request = request._replace(rules=request.rules._replace(voices=(VoiceRule(67, 72, 1, frozenset()),)))
    (beams,) = beam_search(model, [request], 64, 1.0)
    assert len(beams) < 64
    assert sum(math.exp(beam.log_probability) for beam in beams) == pytest.approx(1, abs=1e-4)
