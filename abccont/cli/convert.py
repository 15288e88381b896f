"""abccont convert"""

import sys
from typing import Annotated

import typer

from abccont.cli import carrying_on
from abccont.files import text_to_bytes


def command(
    inputs: Annotated[
        list[str], typer.Argument(metavar="INPUT...", help="Files, folders, archives, music21:NAME, or -.")
    ],
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="OUT", help="An .abc file, a folder, or - to print.")
    ] = "-",
    transpose: Annotated[
        int, typer.Option(metavar="SEMITONES", min=-48, max=48, help="Move up, or down if negative.")
    ] = 0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")] = False,
) -> None:
    """Write ABC, MusicXML, kern or MIDI as tidy ABC."""
    from abccont.notation.converting import convert_files, convert_sources
    from abccont.notation.sources import find_sources

    with carrying_on() as note:
        if output == "-":
            sys.stdout.buffer.write(
                text_to_bytes(convert_sources(list(find_sources(inputs)), transpose, note))
            )
        else:
            convert_files(inputs, output, transpose, overwrite, note)
