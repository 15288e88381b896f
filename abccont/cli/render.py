from pathlib import Path
from typing import Annotated

import typer

from abccont.cli import report
from abccont.errors import AbccontError, ConfigError, Place


def command(
    file: Annotated[str, typer.Argument(help="A tune or a book of tunes, or - for standard input.")],
    out: Annotated[
        Path,
        typer.Option("--out", "-o", help="MIDI (.mid), audio (.wav .flac .ogg) or a score (.svg .pdf .ps)."),
    ],
    tune: Annotated[
        int | None, typer.Option(min=1, help="Only the tune at this position in the book, counting from 1.")
    ] = None,
    soundfont: Annotated[
        Path | None, typer.Option(help="A General MIDI .sf2 or .sf3 file, for audio.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace existing files.")] = False,
) -> None:
    """Write a tune as MIDI, audio or a score. A book gives a numbered file for each tune."""
    from abccont.notation.sources import find_sources, is_collection, source_to_abc
    from abccont.render.output import render_book

    if is_collection(file):
        raise ConfigError("is a folder or an archive; name one file", Place(file))
    source = next(find_sources([file]))
    has_failed = False
    for result in render_book(source_to_abc(source), source.name, out, overwrite, soundfont, tune):
        if isinstance(result, AbccontError):
            has_failed = True
            report(result)
        else:
            for complaint in result.complaints:
                report(f"{complaint.place}: warning: {complaint.message}")
            print(result.path)
    raise typer.Exit(has_failed)
