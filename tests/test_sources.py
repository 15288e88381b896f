import bz2
import gzip
import io
import lzma
import pickle
import tarfile
import zipfile
from pathlib import Path

import pytest

from abccont.errors import LimitError, NotationError
from abccont.files import MAX_FILE_BYTES
from abccont.notation.sources import find_sources, source_to_abc

TUNE = b"X:1\r\nT:Caf\xe9\r\nK:C\r\nCDEF|\r\n"


def make(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return str(folder)


def relatives(*inputs):
    return [source.relative.as_posix() for source in find_sources([str(name) for name in inputs])]


def test_folder_gives_its_music_in_order(tmp_path):
    music = dict.fromkeys(["b.ABC", "a/z.abc", "c.txt", "d.Mid", ".hidden.abc", ".git/e.abc", "f.pdf"], TUNE)
    assert relatives(make(tmp_path, music | {"notes.txt": b"Play it slowly."})) == [
        "a/z.abc",
        "b.ABC",
        "c.txt",
        "d.Mid",
    ]


def test_linked_folders_are_followed_but_not_in_circles(tmp_path, monkeypatch):
    make(tmp_path, {"in/a.abc": TUNE, "other/b.abc": TUNE})
    (tmp_path / "in/again").symlink_to(tmp_path / "in")
    (tmp_path / "in/more").symlink_to(tmp_path / "other")
    (tmp_path / "other/back").symlink_to(tmp_path / "in")
    assert relatives(tmp_path / "in") == ["a.abc", "more/b.abc"]
    monkeypatch.chdir(tmp_path / "in")
    assert relatives(".") == ["a.abc", "more/b.abc"]


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_book_keeps_its_bytes(tmp_path, suffix, module):
    (source,) = find_sources([make(tmp_path, {f"book.abc.{suffix}": module.compress(TUNE)})])
    assert source.relative == Path("book.abc")
    assert source_to_abc(source).encode("utf-8", "surrogateescape") == TUNE


def test_archive_members_stay_inside_and_can_go_to_another_process(tmp_path):
    with tarfile.open(tmp_path / "set.tar.gz", "w:gz") as archive:
        for name in ("./a.abc", "../../b.abc", "/c/d.abc", "__MACOSX/a.abc"):
            member = tarfile.TarInfo(name)
            member.size = len(TUNE)
            archive.addfile(member, io.BytesIO(TUNE))
    assert relatives(tmp_path / "set.tar.gz") == ["a.abc", "b.abc", "c/d.abc"]
    assert relatives(tmp_path) == ["set/a.abc", "set/b.abc", "set/c/d.abc"]
    assert pickle.loads(pickle.dumps(next(find_sources([str(tmp_path)])))).read_bytes() == TUNE


def test_damaged_or_huge_member_costs_only_itself(tmp_path):
    path = tmp_path / "set.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.abc", b"spoil me")
        archive.writestr("b.abc", bytes(MAX_FILE_BYTES + 1), zipfile.ZIP_DEFLATED, 1)
        archive.writestr("c.abc", TUNE)
    path.write_bytes(path.read_bytes().replace(b"spoil me", b"spoiled!"))
    damaged, huge, good = find_sources([str(path)])
    with pytest.raises(NotationError, match=r"set.zip/a.abc: cannot be unpacked"):
        damaged.read_bytes()
    with pytest.raises(LimitError):
        huge.read_bytes()
    assert good.read_bytes() == TUNE


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz", "a.abc.gz", "a.abc.xz", "a.abc.bz2"])
def test_damaged_archive_fails_only_when_it_is_read(tmp_path, name):
    damaged, good = find_sources([make(tmp_path, {name: b"not an archive", "b.abc": TUNE})])
    with pytest.raises(NotationError, match="cannot be unpacked"):
        damaged.read_bytes()
    assert good.read_bytes() == TUNE


def test_collections_of_music21_are_found_by_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "bwv66.6.mxl" in relatives("music21:bach")
    assert relatives("bach") == relatives("music21:bach")
    make(tmp_path, {"bach/mine.abc": TUNE})
    assert relatives("bach") == ["mine.abc"]


@pytest.mark.parametrize(
    ("name", "message"), [("no.abc", "no such file"), ("music21:no", "bach"), (".", "no music")]
)
def test_missing_input_is_named(tmp_path, monkeypatch, name, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(NotationError, match=message):
        relatives(name)
