import pytest
from typer.testing import CliRunner

from abccont.cli import build_app
from abccont.errors import OutputError


def tune(body, number=1):
    return f"X:{number}\nM:4/4\nL:1/8\nK:C\n{body}\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ABCCONT_CACHE", str(tmp_path / ".cache"))
    (tmp_path / "in/sub").mkdir(parents=True)
    (tmp_path / "in/a.abc").write_text(tune("C8|", 7))
    return tmp_path


def convert(*arguments, input=None):
    return CliRunner().invoke(build_app(("convert",)), ["convert", *arguments], input, catch_exceptions=False)


def files(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*.*")}


def test_standard_input_is_transposed_to_standard_output_with_its_bytes():
    result = convert("-", "--transpose", "-3", input=b"X:1\nT:Caf\xe9\nM:4/4\nK:C\nC8|")
    assert (result.exit_code, result.stdout_bytes) == (0, b"X:1\nT:Caf\xe9\nM:4/4\nL:1/8\nK:A\nA,8 |\n")


def test_folder_is_mirrored_and_names_that_collide_keep_both_files(folder):
    (folder / "in/A.krn").write_text("**kern\n*M4/4\n1d\n*-")
    (folder / "in/sub/b.txt").write_text(tune("E8|"))
    assert convert("in", "in/a.abc", "-o", "out").exit_code == 0
    expected = {"a.abc": tune("C8 |", 7), "A.krn.abc": tune("D8 |"), "sub/b.abc": tune("E8 |")}
    assert files(folder / "out") == expected | {"a-2.abc": expected["a.abc"]}


def test_book_keeps_the_numbers_that_are_free(folder):
    convert("in", "in", "-o", "book.abc")
    assert (folder / "book.abc").read_text() == tune("C8 |", 7) + "\n" + tune("C8 |", 1)


def test_bad_tunes_and_files_are_reported_and_the_rest_is_written(folder):
    (folder / "in/b.abc").write_text(tune("[CE|") + "\n" + tune("D8|", 2))
    (folder / "in/c.mid").write_text("not MIDI")
    result = convert("in", "-o", "out")
    assert result.exit_code == 1
    assert [line.split()[1] for line in result.stderr.splitlines()] == ["in/b.abc:5:1:", "in/c.mid:"]
    assert files(folder / "out") == {"a.abc": tune("C8 |", 7), "b.abc": tune("D8 |", 2)}


def test_nothing_is_replaced_unless_asked(folder):
    with pytest.raises(OutputError, match="--overwrite"):
        convert("in", "-o", "in")
    assert convert("in", "-o", "in", "--overwrite").exit_code == 0
    assert files(folder / "in") == {"a.abc": tune("C8 |", 7)}


@pytest.mark.parametrize("rest", [tune("[CE|", 2), "D8|E8|\n"])
def test_input_is_not_replaced_by_less_than_it_held(folder, rest):
    book = tune("C8|") + "\n" + rest
    (folder / "in/a.abc").write_text(book)
    assert convert("in/a.abc", "-o", "in/a.abc", "--overwrite").exit_code == 1
    assert files(folder / "in") == {"a.abc": book}


def test_earlier_results_inside_the_input_are_not_converted_again(folder):
    for _ in range(2):
        convert("in", "-o", "in/out", "--overwrite")
    assert sorted(files(folder / "in")) == ["a.abc", "out/a.abc"]


def test_other_formats_are_not_written(folder):
    with pytest.raises(OutputError, match="render"):
        convert("in/a.abc", "-o", "a.mid")
