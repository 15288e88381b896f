import random
import shutil

import numpy as np
from toys import passage_of, random_book, random_tune

import abccont
from abccont.generation.critic_training import train_critic
from abccont.model.critic import FACTS, NoteFacts
from abccont.model.folder import open_model
from abccont.model.runtime import Model
from abccont.notation.reader import parse_tune
from abccont.score.passage import passage_to_sounds, tune_to_passage


def test_facts_say_how_long_a_run_the_prompt_and_the_target_already_had():
    facts = NoteFacts(passage_of("C2D2E2G2|")).of(passage_of("D2E2G2A2|G2A2c4|"))
    values = dict(zip(FACTS, (facts - np.cumsum([1, *FACTS.values()])[:-1]).T.tolist(), strict=True))
    assert values["pitch_run_from_prompt"] == [1, 2, 3, 0, 1, 0, 0]
    assert values["pitch_run_from_itself"] == [0, 0, 0, 0, 1, 2, 0]


def test_the_shipped_critic_prefers_a_tune_to_its_notes_shuffled():
    opening = "dAF DFA|BAG FGA|dAF DFA|Bcd e2A|dAF DFA|BAG FGA|Bdg fdB|AFE D3|"
    tune = "faf dfa|gfe fdB|faf dfa|bag a3|faf dfa|gfe fdB|Bdg fdB|AFE D3|"
    notes = iter(random.Random(0).sample([note for note in tune if note.isalpha()], 44))
    shuffled = "".join(next(notes) if note.isalpha() else note for note in tune)
    prompt, *targets = (passage_of(body, meter="6/8", key="D") for body in (opening, tune, shuffled))
    real, jumbled = Model(open_model("melody")).critic.judge(prompt, targets)
    assert real > jumbled + 2


def test_a_critic_learns_what_a_model_gets_wrong_and_generate_heeds_it(untrained_model, tmp_path):
    def accidentals():
        texts = [random_tune(number, bars=8) for number in range(500, 508)]
        results = abccont.continue_tunes(texts, model=run, beams=16)
        sounds = [
            sound for text in results for sound in passage_to_sounds(tune_to_passage(parse_tune(text))[8:])
        ]
        return sum(sound.pitch.alter != 0 for sound in sounds) / len(sounds)

    run = shutil.copytree(untrained_model, tmp_path / "run")
    (tmp_path / "toys.abc").write_text(random_book(150))
    abccont.prepare(tmp_path / "toys.abc", tmp_path / "data")
    before = accidentals()
    assert train_critic(tmp_path / "data", run, pairs=150) < 0.4
    assert accidentals() < before - 0.02
