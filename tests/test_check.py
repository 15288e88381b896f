import subprocess
import sys

from oracle import FORMS


def check(*inputs, stdin=b""):
    done = subprocess.run(
        [sys.executable, "-m", "abccont", "check", *inputs], input=stdin, capture_output=True
    )
    return done.returncode, done.stdout.decode().splitlines(), done.stderr.decode()


def test_good_files_pass():
    assert check(FORMS / "good") == (0, [], "No faults in 37 tunes.\n")


def test_each_bad_file_gets_one_line():
    status, lines, _ = check(FORMS / "bad")
    assert status == 1
    assert len({line.split(":")[0] for line in lines}) == len(lines) == 9  # Free time is no fault.


def test_faults_come_in_order_with_line_and_column_and_no_control_characters():
    status, lines, _ = check("-", stdin=b"X:1\nM:2/4\nL:1/4\nK:C\nC2|D|E2|\nF-G\x1b|\n\nX:2\nK:\xe9\x1b\nC|")
    assert status == 1
    assert [line.split(": ")[0] for line in lines] == [f"<stdin>:{at}" for at in ("5:4", "6:2", "6:4", "9:1")]
    assert all(line.isprintable() for line in lines)


def test_other_formats_are_not_passed_in_silence(tmp_path):
    (tmp_path / "a.mid").write_bytes(b"MThd")
    status, _, errors = check(tmp_path / "a.mid")
    assert status == 1
    assert "only ABC" in errors
