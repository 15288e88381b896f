"""Sharing work among processes. Results come in order, and only a few wait in memory."""

import gc
import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from threading import Thread
from typing import TypeVar

from abccont.errors import AbccontError

Task = TypeVar("Task")
Result = TypeVar("Result")

TASKS_PER_WORKER = 4  # Under way or waiting, so that one slow task leaves no worker idle.
# Notes are many small tuples, which Python's default of a collection every few hundred would scan endlessly.
OBJECTS_PER_COLLECTION = 50_000


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_limit() -> int:
    """How many cores models may keep busy: all, unless OMP_NUM_THREADS gives a number."""
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return int(allowed) if allowed.isdecimal() and int(allowed) else core_count()


def in_processes(
    work: Callable[[Task], Result], tasks: Iterable[Task], workers: int, start_method: str | None = None
) -> Iterator[tuple[Task, Result]]:
    """Each task with its result."""
    running: deque[tuple[Task, Future[Result]]] = deque()

    def collect(leave: int) -> Iterator[tuple[Task, Result]]:
        while len(running) > leave or (running and running[0][1].done()):
            task, future = running.popleft()
            yield task, future.result()

    pool = ProcessPoolExecutor(workers, multiprocessing.get_context(start_method), _start_worker)
    try:
        for task in tasks:
            running.append((task, pool.submit(work, task)))
            yield from collect(leave=TASKS_PER_WORKER * workers)
        yield from collect(leave=0)
    except BrokenExecutor as error:
        raise AbccontError("a worker process was killed; free some memory, or split large files") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    gc.freeze()
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker without a traceback.
    Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
