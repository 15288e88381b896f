import os
from itertools import count, islice

import pytest

from abccont.errors import AbccontError, LimitError
from abccont.notation.limits import read_number
from abccont.parallel import in_processes


def test_results_come_in_order_before_the_tasks_run_out():
    results = in_processes(read_number, map(str, count()), workers=2)
    assert list(islice(results, 30)) == [(str(number), number) for number in range(30)]
    results.close()


def test_a_workers_error_is_raised_as_it_was():
    with pytest.raises(LimitError, match="123456 is above"):
        list(in_processes(read_number, ["1", "123456"], workers=2))


def test_a_worker_that_dies_gives_one_line():
    with pytest.raises(AbccontError, match="was killed"):
        list(in_processes(os._exit, [1], workers=2))


def test_workers_keep_to_one_thread(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    assert [threads for _, threads in in_processes(os.getenv, ["OMP_NUM_THREADS"], workers=2)] == ["1"]
