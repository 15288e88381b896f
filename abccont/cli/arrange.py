"""`abccont arrange`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from abccont.cli import carrying_on


def command(
    source: Annotated[
        str,
        typer.Argument(metavar="INPUT", help="A MIDI, ABC, MusicXML or kern file, or - to read ABC or MIDI."),
    ],
    output: Annotated[
        Path,
        typer.Option("-o", "--output", metavar="OUT", help="A .mid or .abc file, or .svg for a picture."),
    ],
    count: Annotated[int, typer.Option("-n", help="How many different arrangements.")] = 1,
    seed: Annotated[int, typer.Option(help="Another seed gives another arrangement.")] = 0,
    instruments: Annotated[
        str, typer.Option(metavar="NAMES", help="Two or more that may play.")
    ] = "winds,strings,piano,guitar,bass",
    model: Annotated[str | None, typer.Option(metavar="DIR", help="A run folder of your own.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")] = False,
) -> None:
    """Share the notes of a piano-style piece among instruments."""
    from abccont.arranging.arrangements import arrange_file
    from abccont.arranging.instruments import names_to_ensemble
    from abccont.rolls.output import describe_written

    with carrying_on() as note:
        ensemble = names_to_ensemble(instruments)
        paths = arrange_file(
            source,
            output,
            model=model,
            ensemble=ensemble,
            count=count,
            seed=seed,
            overwrite=overwrite,
            report=note,
        )
        if paths:
            print(describe_written(paths), file=sys.stderr)
