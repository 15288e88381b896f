import json
import sys
from pathlib import Path

import pytest
from toys import random_tune

from abccont.errors import AbccontError
from abccont.notation.reader import read_first
from abccont.score.passage import count_bars, tune_to_passage
from abccont.score.similarity import fingerprint

sys.path.append(str(Path(__file__).parents[1] / "scripts"))
from benchmarks.inputs import first_files, read_texts, recombine
from benchmarks.learning import compare_training
from benchmarks.measuring import run


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder = tmp_path_factory.mktemp("work")
    (folder / "few.abc").write_text("\n".join(random_tune(seed) for seed in range(10)))
    recombine(str(folder / "few.abc"), folder / "pieces", count=200, bars=16)
    return folder


def test_a_few_tunes_give_many_sound_pieces_with_distinct_melodies(work):
    passages = [tune_to_passage(read_first(text).tune) for text in read_texts(work / "pieces")]
    assert len(set(map(fingerprint, passages))) == 200
    assert {count_bars(passage) for passage in passages} == {16}
    assert not any(measure.is_faulty for passage in passages for measure in passage)


def test_a_smaller_input_is_a_part_of_the_large_one(work):
    assert len(set(read_texts(first_files(work, "pieces", 20))) & set(read_texts(work / "pieces"))) == 20
    with pytest.raises(AbccontError, match="fewer than 201"):
        first_files(work, "pieces", 201)


def test_a_command_that_fails_gives_no_figure():
    with pytest.raises(AbccontError, match="broken"):
        run(sys.executable, "-c", "exit('bro' 'ken')")


def write_run(folder, dataset, *validations):
    folder.mkdir()
    (folder / "recipe.yaml").write_text(f"# Dataset {dataset}, from new weights\n")
    entries = [{"eval_bits_per_note": bits, "cpu_seconds": seconds} for seconds, bits in validations]
    (folder / "log.jsonl").write_text("\n".join(map(json.dumps, [{"loss": 1, "cpu_seconds": 1}, *entries])))
    return folder


def test_training_is_timed_to_the_first_validation_as_good_as_the_originals_best(tmp_path, capsys):
    original = write_run(tmp_path / "original", "a", (300, 3.5), (600, 3.0), (900, 3.2))
    quick = write_run(tmp_path / "quick", "a", (50, 3.1), (100, 2.9), (150, 2.5))
    compare_training(tmp_path, original, [quick, write_run(tmp_path / "weak", "a", (50, 3.1))], None)
    assert capsys.readouterr().out.splitlines()[2:] == [
        "| original | 3.000 | 900 | 600 | 1.00 |",
        "| quick | 2.500 | 150 | 100 | 6.00 |",
        "| weak | 3.100 | 50.0 | not reached |  |",
    ]
    with pytest.raises(AbccontError, match="other pairs"):
        compare_training(tmp_path, original, [write_run(tmp_path / "elsewhere", "b", (50, 1.0))], None)
