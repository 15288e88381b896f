"""`abccont loops`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from abccont.cli import carrying_on

app = typer.Typer(help="Find 8-bar loops in songs, or generate new ones.", no_args_is_help=True)

OUTPUT = typer.Option("-o", "--output", metavar="OUT", help="A .mid or .abc file, or .svg for a picture.")
Model = Annotated[str | None, typer.Option(metavar="DIR", help="A run folder of your own.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")]


@app.command()
def find(
    inputs: Annotated[
        list[str], typer.Argument(metavar="INPUT...", help="MIDI or ABC files, folders, archives, or -.")
    ],
    top: Annotated[int, typer.Option(help="How many to list, at most.")] = 10,
    output: Annotated[Path | None, OUTPUT] = None,
    model: Model = None,
    overwrite: Overwrite = False,
) -> None:
    """List the 8-bar stretches that are most like loops. With -o, also write them."""
    from abccont.loops.finding import find_in_files, found_to_table
    from abccont.rolls.output import describe_written

    with carrying_on() as note:
        found, paths = find_in_files(inputs, output, top, model, overwrite, note)
        if paths:
            print(describe_written(paths), file=sys.stderr)
        if found:
            print(found_to_table(found))


@app.command()
def generate(
    output: Annotated[Path, OUTPUT],
    count: Annotated[int, typer.Option("-n", help="How many different loops.")] = 1,
    seed: Annotated[int, typer.Option(help="Another seed gives other loops.")] = 0,
    temperature: Annotated[float | None, typer.Option(help="Lower is plainer, and higher is wilder.")] = None,
    top_k: Annotated[int | None, typer.Option(help="Draw each beat from so many of the likeliest.")] = None,
    max_score: Annotated[
        float | None, typer.Option(help="Reject loops whose loop score is higher. inf keeps them all.")
    ] = None,
    tempo: Annotated[float, typer.Option(help="Beats a minute.")] = 120,
    model: Model = None,
    overwrite: Overwrite = False,
) -> None:
    """Write new 8-bar loops for bass and drums."""
    from abccont.loops.generating import write_loops
    from abccont.rolls.output import describe_written

    sampling = {"temperature": temperature, "top_k": top_k, "max_score": max_score}
    paths = write_loops(output, count, overwrite, seed=seed, tempo=tempo, model=model, **sampling)
    print(describe_written(paths), file=sys.stderr)
