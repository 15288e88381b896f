import subprocess

import pytest

from abccont.corpus.fetching import fetch_sources
from abccont.errors import DatasetError


def test_only_the_listed_files_of_the_listed_commit_are_fetched(tmp_path):
    def git(*arguments):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", *arguments]
        return subprocess.run(
            command, cwd=tmp_path / "repo", check=True, capture_output=True, text=True
        ).stdout

    (tmp_path / "repo/tunes").mkdir(parents=True)
    for name, text in {
        "tunes/a.abc": "free",
        "tunes/b.abc": "free, not",
        "tunes/c.abc": "",
        "d.abc": "free",
    }.items():
        (tmp_path / "repo" / name).write_text(text)
    git("init")
    git("add", ".")
    git("commit", "-m", "Add tunes")
    commit = git("rev-parse", "HEAD").strip()
    git("rm", "tunes/a.abc")
    git("commit", "-m", "Remove a tune")
    source = f'repository = "{(tmp_path / "repo").as_uri()}"\npaths = ["/tunes/*.abc"]\nkeep = "free"\ndrop = "not"'
    (tmp_path / "list.toml").write_text(
        f'[good]\ncommit = "{commit}"\n{source}\n[bad]\ncommit = "{"0" * 40}"\n{source}'
    )
    assert list(fetch_sources(tmp_path / "list.toml", tmp_path / "out", ["good"])) == [("good", 1)]
    assert (tmp_path / "out/good/tunes/a.abc").read_text() == "free"
    with pytest.raises(DatasetError, match="git failed"):
        list(fetch_sources(tmp_path / "list.toml", tmp_path / "out"))
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["good"]
