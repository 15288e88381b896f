"""`abccont harmonize`."""

from pathlib import Path
from typing import Annotated

import typer

from abccont.cli import carrying_on


def command(
    inputs: Annotated[list[str], typer.Argument(metavar="INPUT...", help="Files, books, folders, or -.")],
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="OUT", help="A file, a folder, or - to print.")
    ] = "-",
    count: Annotated[int, typer.Option("--count", "-n", help="How many versions to write, best first.")] = 1,
    per_bar: Annotated[int | None, typer.Option(metavar="N", help="At most so many chords in a bar.")] = None,
    triads: Annotated[bool, typer.Option("--triads", help="Write no sevenths.")] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="First remove the symbols that are there.")
    ] = False,
    model: Annotated[Path | None, typer.Option(metavar="DIR", help="A chord model of your own.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")] = False,
) -> None:
    """Add chord symbols to tunes."""
    from abccont.harmony.harmonizing import Choices, harmonize_files

    with carrying_on() as note:
        choices = Choices(count, per_bar, triads, replace, model)
        harmonize_files(inputs, None if output == "-" else output, choices, overwrite, note)
