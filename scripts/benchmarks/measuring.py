"""Timing a command or a function, each in a fresh process, and printing the figures as Markdown.

Memory is the peak of the resident sizes of a process and all its descendants added up, so pages that they share
count once for each. This process imports nothing heavy, because a child's own peak starts from its parent's.
OMP_NUM_THREADS is not passed on, so each program makes its own choice of threads unless a row sets one.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from statistics import median
from tempfile import TemporaryFile
from threading import Event, Thread
from typing import Any, NamedTuple

import psutil

from abccont.errors import AbccontError

SAMPLE_SECONDS = 0.25
ABCCONT = (sys.executable, "-m", "abccont")
SCRIPTS = Path(__file__).parents[1]
CONFIGS = SCRIPTS.parent / "configs"


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str = ""

    @property
    def result(self) -> Any:
        """What the function of a `call` returned."""
        return json.loads(self.output.splitlines()[-1])

    @property
    def cells(self) -> tuple[str, str, str]:
        return figure(self.seconds), figure(self.cpu_seconds), f"{self.megabytes:,.0f}"


USAGE_COLUMNS = ("Wall, s", "CPU, s", "Peak, MB")


def run(*command: object, variables: Mapping[str, str] | None = None, may_fail: bool = False) -> Usage:
    """Measure a command from its start to its exit. With `may_fail`, exit status 1 is no error."""
    words, peak, ended = [*map(str, command)], 0, Event()
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}

    def watch(root: psutil.Process) -> None:
        nonlocal peak
        while not ended.wait(SAMPLE_SECONDS):
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (root, *root.children(True))))

    with TemporaryFile() as output, TemporaryFile() as messages:
        began = time.perf_counter()
        process = psutil.Popen(
            words, stdout=output, stderr=messages, env={**environment, **(variables or {})}
        )
        Thread(target=watch, args=[process], daemon=True).start()
        _, status, used = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        ended.set()
        output.seek(0)
        messages.seek(0)
        said = messages.read().decode(errors="replace")
        if os.waitstatus_to_exitcode(status) not in (0, may_fail) or "Traceback (most" in said:
            raise AbccontError(f"{subprocess.list2cmdline(words)[:300]} failed: {said[-600:]}")
        megabytes = max(peak, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)) / 1e6
        return Usage(
            seconds, used.ru_utime + used.ru_stime, megabytes, output.read().decode(errors="replace")
        )


def call(function: Callable[..., Any], *arguments: Any, variables: Mapping[str, str] | None = None) -> Usage:
    """Measure a process that calls a function of this package. Arguments and result travel as JSON."""
    path = os.pathsep.join(filter(None, [str(SCRIPTS), os.environ.get("PYTHONPATH")]))
    request = json.dumps([function.__module__, function.__name__, arguments], default=str)
    return run(sys.executable, "-m", __name__, request, variables={"PYTHONPATH": path, **(variables or {})})


def timed(work: Callable[[], object], repeats: int = 1) -> tuple[float, float]:
    """Wall and CPU seconds of the quickest of some runs, within this process."""
    times = []
    for _ in range(repeats):
        cpu, began = _cpu_seconds(), time.perf_counter()
        work()
        times.append((time.perf_counter() - began, _cpu_seconds() - cpu))
    return min(wall for wall, _ in times), min(cpu for _, cpu in times)


def _cpu_seconds() -> float:
    own = psutil.Process()
    living = sum(sum(child.cpu_times()[:2]) for child in own.children(True))
    return time.process_time() + sum(own.cpu_times()[2:4]) + living


def call_timed(
    function: Callable[..., tuple[float, float]], *arguments: Any, variables: Mapping[str, str] | None = None
) -> Usage:
    """`call` a function that returns what `timed` gave it. Its figures replace those of the whole process."""
    usage = call(function, *arguments, variables=variables)
    return Usage(usage.result[0], usage.result[1], usage.megabytes)


def median_usage(usages: Iterable[Usage]) -> Usage:
    """The median times, and the highest peak."""
    seconds, cpu_seconds, megabytes, _ = zip(*usages, strict=True)
    return Usage(median(seconds), median(cpu_seconds), max(megabytes))


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names: str) -> None:
    print_row(*names)
    print("|---" * len(names) + "|", flush=True)


if __name__ == "__main__":
    module, name, values = json.loads(sys.argv[1])
    print("\n" + json.dumps(getattr(import_module(module), name)(*values)))
