import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from abccont.errors import OutputError
from abccont.generation.submission import check_answer

SCRIPT = Path(__file__).parents[1] / "scripts/submit.py"
# As converted from MIDI: ties note by note, one of them broken and one left open, and no final line end.
PROMPT = (
    b"X:1\nT:\nM:4/4\nL:1/8\nK:Db%5flats\nV:1\n" + b"[B2-G2-G,2][BGD]x[c2-A2]d2|\n" * 7 + b"[F6D6]x[A-F-]|"
)


def test_a_test_folder_becomes_a_zip_only_when_every_answer_is_sound(tmp_path):
    def submit():
        return subprocess.run(
            [sys.executable, SCRIPT, tmp_path / "test", tmp_path / "entry.zip"], capture_output=True
        )

    (tmp_path / "test").mkdir()
    (tmp_path / "test/1.abc").write_bytes(PROMPT)
    (tmp_path / "test/2.abc").write_bytes(b"")
    assert b"2.abc: has no answer" in submit().stderr
    assert not (tmp_path / "entry.zip").exists()
    (tmp_path / "test/2.abc").write_bytes(PROMPT.replace(b"Db%5", b"Ab%4"))
    assert submit().returncode == 0
    with zipfile.ZipFile(tmp_path / "entry.zip") as entry:
        assert sorted(entry.namelist()) == ["abc/1.abc", "abc/2.abc", "midi/1.mid", "midi/2.mid"]
        assert entry.read("abc/1.abc").startswith(PROMPT)
        assert entry.read("midi/1.mid").startswith(b"MThd")


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        (PROMPT[1:] + b"[AF]8|" * 8, "byte for byte"),
        (PROMPT + b"[AF]8|" * 7, "adds 7 bars"),
        (PROMPT + b"[AF]9|" * 8, "abc2midi says"),
    ],
)
def test_a_faulty_answer_is_caught(answer, fault):
    with pytest.raises(OutputError, match=fault):
        check_answer(PROMPT, answer, "1.abc", 8)
