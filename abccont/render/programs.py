"""The one way outside programs are run: with no shell, in an empty folder, with limits on time and memory."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from abccont.errors import RenderError

TIME_LIMIT_SECONDS = 20
MEMORY_LIMIT_BYTES = 2**29
# The package that holds each program, in Debian and in Homebrew.
PACKAGES = {
    "abc2midi": ("abcmidi", "abcmidi"),
    "abcm2ps": ("abcm2ps", "abcm2ps"),
    "fluidsynth": ("fluidsynth timgm6mb-soundfont", "fluid-synth"),
    "rsvg-convert": ("librsvg2-bin", "librsvg"),
}


class Outcome(NamedTuple):
    files: dict[
        str, bytes
    ]  # What the program wrote in its folder, in order of name; nothing if it was cut short.
    log: str  # Its standard output and error.
    failure: str  # Why it did not end well, or empty if it did.


def find_program(name: str) -> str:
    if path := shutil.which(name):
        return str(Path(path).absolute())
    debian, homebrew = PACKAGES[name]
    line = f"brew install {homebrew}" if sys.platform == "darwin" else f"sudo apt-get install {debian}"
    raise RenderError(f"{name} is not installed; run: {line}")


def run_program(
    name: str,
    arguments: Sequence[str],
    inputs: Mapping[str, bytes],
    seconds: float = TIME_LIMIT_SECONDS,
    memory_bytes: int = MEMORY_LIMIT_BYTES,
) -> Outcome:
    """Run a program in a new folder that holds only `inputs`. Only a missing program raises."""
    command = [find_program(name), *arguments]
    with tempfile.TemporaryDirectory(prefix="abccont-") as folder:
        for file, content in inputs.items():
            Path(folder, file).write_bytes(content)
        with subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as process:
            try:
                _limit_memory(process.pid, memory_bytes)
                log = process.communicate(timeout=seconds)[0].decode("utf-8", "replace")
            except subprocess.TimeoutExpired:
                return Outcome({}, "", f"{name} was stopped after {seconds:g} seconds")
            finally:
                process.kill()
        written = sorted(path for path in Path(folder).iterdir() if path.name not in inputs)
        files = {path.name: path.read_bytes() for path in written}
    if process.returncode < 0:
        return Outcome({}, log, f"{name} crashed")
    return Outcome(files, log, f"{name} ended with status {process.returncode}" if process.returncode else "")


def _limit_memory(pid: int, size: int) -> None:
    # Set from outside, because `preexec_fn` is unsafe beside threads.
    if sys.platform == "linux":
        import resource

        with suppress(OSError, ValueError):  # It has already ended, or inherits a tighter limit.
            resource.prlimit(pid, resource.RLIMIT_AS, (size, size))
