import csv
import random

import pytest
from toys import passage_of, random_bars, random_book, random_tune, refusal, run, tune_text, write_recipe

import abccont
from abccont.corpus.dataset import read_pairs
from abccont.corpus.filters import note_distance, rejection, text_distance
from abccont.corpus.variants import group_variants
from abccont.corpus.windows import cut_pairs, in_texture
from abccont.errors import ConfigError, DatasetError, OutputError
from abccont.notation.reader import parse_tune, read_book
from abccont.notation.writer import write_tune
from abccont.recipe import PrepareSettings, read_recipe
from abccont.score.passage import passage_to_sounds, tune_to_passage
from abccont.score.similarity import melody_shape
from abccont.score.transposing import transpose_tune

A, B, C = (random_bars(random.Random(seed), 8) for seed in range(3))


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def pitches(passage):
    return [sound.pitch.midi for sound in passage_to_sounds(passage)]


def test_an_aabb_tune_teaches_a_to_b_with_pickups_and_last_endings():
    (pair,) = cut_pairs(passage_of("|:G2|" + "C8|" * 7 + "1 D6:|2 E6||\n|:g2|" + "c8|" * 7 + "e6:|"))
    assert pitches(pair.prompt) == [67, *[60] * 7, 64]
    assert pitches(pair.target) == [79, *[72] * 7, 76]


def test_pairs_cover_the_whole_of_a_tune_with_no_sections():
    assert [pair.bar for pair in cut_pairs(passage_of("C8|" * 35))] == [8, 16, 24]
    assert [pair.bar for pair in cut_pairs(passage_of("C8|" * 24), stride_bars=4)] == [8, 12, 16]


def test_a_four_bar_section_gives_a_pair_only_on_request():
    passage = passage_of("|:" + "C8|" * 3 + "D8:|" + "E8|" * 8)
    assert not list(cut_pairs(passage))
    assert [(len(pair.prompt), pair.is_extra) for pair in cut_pairs(passage, halves=True)] == [(4, True)]


@pytest.mark.parametrize(
    ("target", "reason", "loose"),
    [
        ([*B[:6], "z8", "z8"], "silence", {"max_silent_bars": 2}),
        ([*A[:7], B[0]], "target too like the prompt", {"min_distance": 0}),
        (B[:2] * 4, "repetition in the target", {"max_equal_bar_pairs": 24}),
    ],
)
def test_each_filter_has_its_setting(target, reason, loose):
    (pair,) = cut_pairs(passage_of("|".join(A + target) + "|"))
    assert rejection(pair, PrepareSettings()) == reason
    assert rejection(pair, PrepareSettings(**loose)) is None


def test_a_pair_too_large_for_a_model_is_removed():
    (pair,) = cut_pairs(passage_of("C512|" * 16, meter="64/1"))
    assert rejection(pair, PrepareSettings()) == "too large for a model"


def test_likeness_is_of_notes_and_the_original_measure_is_of_text():
    sharps, flats = passage_of("^C2 D2 E2 F2|"), passage_of("_D2 =D2 E2 F2|")
    assert note_distance(sharps, flats) == 0
    assert note_distance(sharps, passage_of("^C2 D2 E2 G2|")) == 1 / 4
    assert text_distance(sharps, flats) == 3 / (9 + 10)


def test_textures_merge_voices_or_take_the_top_line():
    passage = passage_of("V:1\n[ce]4 d4|\nV:2\nC8|")
    (merged,) = in_texture(passage, "merged")[0].voices
    assert [([p.midi for p in note.pitches], len(note.ties)) for note in merged] == [
        ([76, 72, 60], 1),
        ([74, 60], 0),
    ]
    assert pitches(in_texture(passage, "top")) == [76, 74]


def test_variants_in_other_keys_and_overlapping_excerpts_are_grouped():
    varied = [*A[:3], C[0], *A[4:], *B[:6], C[1], B[7]]
    tunes = [parse_tune(tune_text("|".join(bars) + "|")) for bars in (A + B, varied, B + C)]
    tunes = [
        tunes[0],
        transpose_tune(tunes[1], 5),
        tunes[2],
        *(parse_tune(random_tune(n)) for n in range(10, 40)),
    ]
    assert group_variants([melody_shape(tune_to_passage(tune)) for tune in tunes]) == [0, 0, 0, *range(3, 33)]


def test_prepare_counts_and_lists_what_it_removes_and_keeps_variants_in_one_split(tmp_path):
    short, bad = random_tune(98, bars=9), tune_text("[CE|")
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.abc").write_text(f"{short}\n{bad}\n{random_book(30)}")
    moved = (write_tune(transpose_tune(parse_tune(random_tune(n)), 3), n) for n in range(1, 31))
    (tmp_path / "in/b.ABC").write_text("\n".join(moved).replace("T:Toy", "T:=Toy"))
    recipe = write_recipe(tmp_path / "r.yaml", prepare={"test_share": 0.2, "validation_share": 0.2})
    result = run("prepare", tmp_path / "in", "-o", tmp_path / "out", "--config", recipe)
    assert b"1  too short for a pair" in result.stdout
    assert b"30  same as an earlier pair" in result.stdout
    removed = [(row["reason"], row["file"][-5:], row["line"]) for row in table(tmp_path / "out/removed.csv")]
    assert removed[:2] == [("too short for a pair", "a.abc", "1"), ("unreadable", "a.abc", "13")]
    splits = {row["title"]: row["split"] for row in table(tmp_path / "out/tunes.csv")}
    assert all(splits[f"Toy {n}"] == splits[f"'=Toy {n}"] for n in range(1, 31))
    assert list(splits.values()).count("test") == (tmp_path / "out/test/in.abc").read_text().count("X:") == 12


def test_the_dataset_holds_the_tunes_that_it_was_given(tiny_dataset):
    given = {melody_shape(tune_to_passage(parse_tune(random_tune(n)))) for n in range(1, 41)}
    pairs = [pair for split in ("train", "validation", "test") for pair in read_pairs(tiny_dataset, split)]
    assert {melody_shape(prompt + target) for prompt, target in pairs} == given


def test_held_out_tunes_keep_what_their_books_header_gave_them(tmp_path):
    book = "M:4/2\nL:1/4\n\n" + random_book(6).replace("M:4/4\nL:1/8\n", "")
    (tmp_path / "book.abc").write_text(book)
    abccont.prepare(tmp_path / "book.abc", tmp_path / "data")
    given = {reading.tune.title: reading.tune.voices for reading in read_book(book, "")}
    (held_out,) = read_book((tmp_path / "data/test/book.abc").read_text(), "")
    assert held_out.tune.voices == given[held_out.tune.title]


def test_a_collection_of_music21_needs_no_download(tmp_path):
    summary = abccont.prepare("music21:airdsAirs/book1.abc", tmp_path / "out")
    assert summary.pairs["train"] > 50


def test_prepare_replaces_only_its_own_folder_and_only_when_asked(tiny_dataset, tmp_path):
    source = tiny_dataset.with_name("toys.abc")
    assert "--overwrite" in refusal(run("prepare", source, "-o", tiny_dataset))
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(OutputError, match="holds other files"):
        abccont.prepare(source, tmp_path, overwrite=True)


def test_a_dataset_inside_its_source_is_not_read_back_in(tmp_path):
    (tmp_path / "book.abc").write_text(random_book(6))
    first = abccont.prepare(tmp_path, tmp_path / "data")
    assert abccont.prepare(tmp_path, tmp_path / "data", overwrite=True) == first


def test_too_little_music_is_explained_and_leaves_nothing_behind(tmp_path):
    (tmp_path / "a.abc").write_text(random_book(3, bars=8))
    with pytest.raises(DatasetError, match="too short for a pair: 3"):
        abccont.prepare(tmp_path / "a.abc", tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["a.abc"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train:\n  epochs: 2\n  bach_size: 3\n", "r.yaml:3: train.bach_size: unknown setting; use one of"),
        ("\ntrain:\n  batch_size: 0\n", "r.yaml:3: train.batch_size: Input should be greater"),
        ("model:\n  width: 30\n", "r.yaml:1: model: .*multiple of heads"),
        ("train:\n  seed: 1\n  seed: 2\n", "r.yaml:3: train.seed is set twice"),
        ("train:\n\tseed: 1\n", "r.yaml:2: .*mend the YAML"),
        ("just words\n", "r.yaml:1: not a recipe"),
        ("generate:\n  temperature: 20\n", "r.yaml:2: generate.temperature"),
        ("train:\n\xa0\xa0seed:\xa0-1\n", "r.yaml:2: train.seed"),
        ("version: 2\n", "r.yaml:1: version"),
    ],
)
def test_a_bad_recipe_names_its_line(text, message, tmp_path):
    (tmp_path / "r.yaml").write_text(text)
    with pytest.raises(ConfigError, match=message):
        read_recipe(tmp_path / "r.yaml")


def test_a_recipe_from_windows_reads_like_any_other(tmp_path):
    (tmp_path / "r.yaml").write_bytes(b"\xef\xbb\xbfprepare:\r\ntrain:\r\n  learning_rate: 1e-4\r\n")
    assert read_recipe(tmp_path / "r.yaml").train.learning_rate == 1e-4
