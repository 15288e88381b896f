"""`abccont train`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    dataset: Annotated[
        list[Path],
        typer.Argument(
            metavar="DIR",
            help="A folder made by 'abccont prepare'. For a loops or arranger recipe, folders of MIDI files.",
        ),
    ],
    output: Annotated[
        Path, typer.Option("-o", "--output", help="The run folder. An unfinished run resumes.")
    ],
    config: Annotated[Path | None, typer.Option(help="A recipe; see configs/.")] = None,
    start: Annotated[
        str | None,
        typer.Option("--from", help="Fine-tune melody, polyphony, an earlier run or a Hub encoder-decoder."),
    ] = None,
    max_steps: Annotated[int | None, typer.Option(min=0, help="Train for this many optimiser steps.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Discard an earlier run.")] = False,
) -> None:
    """Train a model on a prepared dataset, or the loop model or the arranger on songs."""
    from abccont import train

    train(dataset, output, config=config, start=start, max_steps=max_steps, overwrite=overwrite)
