import json

import pytest
from toys import random_tune

from abccont.cli import main
from abccont.errors import OutputError
from abccont.generation.continuer import Continuer
from abccont.generation.folders import Destination, generate_files
from abccont.generation.options import Options
from abccont.generation.submission import make_submission

OPTIONS = Options(bars=1, beams=1)


@pytest.fixture
def prompts(tmp_path):
    (tmp_path / "in").mkdir()
    for number in (1, 2):
        (tmp_path / f"in/{number}.abc").write_text(random_tune(number, bars=2))
    return tmp_path / "in"


def generate(source, report=print, **destination):
    return generate_files([str(source)], Continuer(), OPTIONS, Destination(**destination), report)


def statuses(manifest):
    return sorted(json.loads(line)["status"] for line in manifest.read_text().splitlines())


def test_a_batch_killed_before_its_first_result_resumes(prompts, tmp_path):
    destination = {"output": f"{tmp_path}/out", "manifest": tmp_path / "log.jsonl"}
    for number in (1, 2):
        (prompts / f"0{number}.abc").write_text("nothing")

    def kill_at_second(error):
        if "02.abc" in str(error):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        generate(prompts, kill_at_second, **destination)
    assert statuses(tmp_path / "log.jsonl") == ["failed"]
    assert generate(prompts, **destination).continued == 2
    assert statuses(tmp_path / "log.jsonl") == ["done", "done", "failed", "failed"]


def test_a_manifest_loses_nothing_to_another_batch(prompts, tmp_path):
    destination = {"output": f"{tmp_path}/out", "manifest": tmp_path / "log.jsonl"}
    generate(prompts, **destination)
    generate(prompts, shard="1/2", **destination)
    with pytest.raises(OutputError, match="already exists"):
        generate(prompts, **destination | {"output": f"{tmp_path}/other"})
    assert statuses(tmp_path / "log.jsonl") == ["done", "done"]


def test_a_manifest_never_replaces_an_input(prompts):
    with pytest.raises(OutputError, match="is an input"):
        generate(prompts / "1.abc", manifest=prompts / "1.abc", overwrite=True)


def test_a_submission_says_when_it_keeps_earlier_answers(prompts, tmp_path):
    notices = []
    generate(prompts, output=f"{tmp_path}/entry", shard="1/2")
    make_submission(prompts, tmp_path / "entry.zip", Continuer(), OPTIONS, notices.append)
    assert ["kept 1 earlier" in notice for notice in notices] == [True]
    for name, remedy in (("entry.zip", "delete it"), ("in.zip", "among the prompts")):
        with pytest.raises(OutputError, match=remedy):
            make_submission(prompts, tmp_path / name, Continuer(), OPTIONS, print)


def test_running_out_of_memory_gets_one_line(prompts, monkeypatch, capsys):
    monkeypatch.setattr(Continuer, "compose", lambda *_: bytes(2**60))
    monkeypatch.setattr("sys.argv", ["abccont", "generate", str(prompts)])
    with pytest.raises(SystemExit, match="1"):
        main()
    assert capsys.readouterr().err.startswith("abccont: out of memory")


def test_worker_processes_write_what_one_process_does(prompts, tmp_path, monkeypatch):
    def files(threads):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        out, manifest, problems = tmp_path / "out", tmp_path / f"{threads}.jsonl", []
        destination = Destination(f"{out}/", midi=True, manifest=manifest)
        tally = generate_files([str(prompts)], Continuer("melody"), OPTIONS, destination, problems.append)
        written = {path.name: path.read_bytes() for path in out.rename(tmp_path / threads).iterdir()}
        return tally, written, [*map(str, problems)], manifest.read_text()

    (prompts / "1b.abc.gz").write_text("not packed")
    (prompts / "3.abc").write_text("nothing")
    (prompts / "4.abc").write_text(random_tune(4, bars=2) + "\n" + random_tune(5, bars=2))
    monkeypatch.setattr("abccont.generation.pools.POOL_FILES", 2)
    expected = files("1")
    assert expected[0][:2] == (4, 2)
    monkeypatch.delattr(Continuer, "compose")  # Now only another process can do the work.
    assert files("2") == expected
