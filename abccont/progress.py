"""Progress bars. They go to standard error, and only when it is a terminal or the work is long."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

LOG_EVERY_SECONDS = 10


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items`, showing a bar on a terminal and an occasional line in a log."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            yield from bar.track(items, total, description=description)
        return
    logged = time.monotonic()
    for count, item in enumerate(items, 1):
        yield item
        if time.monotonic() - logged > LOG_EVERY_SECONDS:
            logged = time.monotonic()
            print(f"{description}: {count}" + (f"/{total}" if total else ""), file=sys.stderr)
