import os

from abccont.files import write_file


def test_a_replaced_file_stays_private(tmp_path):
    path = tmp_path / "tune.abc"
    path.touch(0o600)
    write_file(path, "new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_file(pipe, "music")
        assert reader.read() == "music"
    assert pipe.is_fifo()
