"""`abccont loops`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from abccont.cli import carrying_on

if TYPE_CHECKING:
    from abccont.rolls.roll import Roll

app = typer.Typer(help="Find 8-bar loops in songs, or generate new ones.", no_args_is_help=True)

OUTPUT = typer.Option("-o", "--output", metavar="OUT", help="A .mid or .abc file, or .svg for a picture.")
Model = Annotated[str | None, typer.Option(metavar="DIR", help="A run folder of your own.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")]


@app.command()
def find(
    inputs: Annotated[
        list[str], typer.Argument(metavar="INPUT...", help="MIDI or ABC files, folders, archives, or -.")
    ],
    top: Annotated[int, typer.Option(min=1, max=10_000, help="How many to list, at most.")] = 10,
    output: Annotated[Path | None, OUTPUT] = None,
    model: Model = None,
    overwrite: Overwrite = False,
) -> None:
    """List the 8-bar stretches that are most like loops. With -o, also write them."""
    from abccont.loops.finding import found_to_table, rank_stretches
    from abccont.loops.model import Detector
    from abccont.rolls.output import check_output
    from abccont.rolls.songs import read_songs

    with carrying_on() as note:
        if output:
            check_output(output)
        if found := rank_stretches(read_songs(inputs, note), Detector(model), top, note):
            if output:
                _write([each.roll for each in found], output, overwrite)
            print(found_to_table(found))


@app.command()
def generate(
    output: Annotated[Path, OUTPUT],
    count: Annotated[int, typer.Option("-n", min=1, max=10_000, help="How many different loops.")] = 1,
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
    from abccont.loops.generating import generate_loops
    from abccont.rolls.output import plan_files

    plan_files(output, count, overwrite)
    loops = generate_loops(
        count, seed, temperature=temperature, top_k=top_k, max_score=max_score, tempo=tempo, model=model
    )
    _write(loops, output, overwrite)


def _write(rolls: Sequence["Roll"], output: Path, overwrite: bool) -> None:
    from abccont.rolls.output import write_rolls

    paths = write_rolls(rolls, output, overwrite)
    print(f"Wrote {paths[0]}" + (f" to {paths[-1].name}" if paths[1:] else ""), file=sys.stderr)
