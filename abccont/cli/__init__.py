"""The command line. Each command is the `command` function, or the Typer `app`, of the module of its name."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module

import typer

from abccont.errors import AbccontError

COMMANDS = (
    "generate",
    "harmonize",
    "render",
    "check",
    "convert",
    "prepare",
    "train",
    "evaluate",
    "listen",
    "song",
    "arrange",
    "loops",
)
TRAIN_EXTRA = {
    "Levenshtein",
    "accelerate",
    "datasets",
    "matplotlib",
    "onnx",
    "pyarrow",
    "pydantic",
    "rapidfuzz",
    "safetensors",
    "scipy",
    "sklearn",
    "torch",
    "transformers",
    "yaml",
}


def report(problem: object) -> None:
    """Print a problem as one line on standard error. Control characters in users' text are dropped."""
    line = " ".join(str(problem).split())
    print("abccont: " + "".join(filter(str.isprintable, line)), file=sys.stderr)


@contextmanager
def carrying_on() -> Iterator[Callable[[object], None]]:
    """A way to report problems that do not stop the command. If there were any, it ends with status 1."""
    problems = []

    def note(problem: object) -> None:
        problems.append(problem)
        report(problem)

    yield note
    if problems:
        raise typer.Exit(1)


def build_app(names: tuple[str, ...]) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(help="Continue music in ABC notation.")(lambda: None)
    for name in names:
        module = import_module(f"abccont.cli.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name)(module.command)
    return app


@contextmanager
def reporting_errors() -> Iterator[None]:
    """Turn an error that a user can cause into one line and exit status 1. It decorates each script's `main`."""
    try:
        yield
        return
    except AbccontError as error:
        report(error)
    except OSError as error:
        report(f"{error.filename}: {error.strerror}" if error.filename else error)
    except MemoryError:
        report("out of memory; use fewer beams, voices or files at a time")
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in TRAIN_EXTRA:
            raise
        report(f"this needs {error.name}; in the abccont folder, run: pip install '.[train]'")
    sys.exit(1)


@reporting_errors()
def main() -> None:
    asked = tuple(name for name in sys.argv[1:2] if name in COMMANDS)
    build_app(asked or COMMANDS)(prog_name="abccont")
