"""`abccont generate`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from abccont.cli import report


def _option(panel: str, text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel)


def command(
    inputs: Annotated[list[str], typer.Argument(metavar="INPUT...", help="Files, books, folders, or -.")],
    output: Annotated[
        str | None, _option("Output", "A file or folder.", "-o", "--output", metavar="OUT")
    ] = None,
    midi: Annotated[bool, _option("Output", "Write MIDI beside each result.", "--midi")] = False,
    only_new: Annotated[
        bool, _option("Output", "Write the new bars alone, as a tune.", "--only-new")
    ] = False,
    page: Annotated[
        Path | None, _option("Output", "Show the versions on an HTML page.", metavar="FILE")
    ] = None,
    overwrite: Annotated[bool, _option("Output", "Replace files that exist.", "--overwrite")] = False,
    bars: Annotated[int, _option("Music", "How many bars to add.")] = 8,
    count: Annotated[int, _option("Music", "How many versions to write, best first.", "-n", "--count")] = 1,
    seed: Annotated[int, _option("Music", "Another seed gives other music.")] = 0,
    cut: Annotated[int | None, _option("Music", "First keep only this many bars of each tune.")] = None,
    redo: Annotated[
        str | None, _option("Music", "Rewrite these bars, and add none.", metavar="11-12")
    ] = None,
    ending: Annotated[
        str | None, _option("Music", "End on the tonic, or off it.", metavar="tonic|open")
    ] = None,
    pitch_range: Annotated[
        str | None, _option("Music", "D4:B5, or fiddle, whistle, flute or voice.", "--range", metavar="RANGE")
    ] = None,
    chords: Annotated[
        str | None, _option("Music", "Follow these chords, and write them.", metavar='"G | Em C | D7"')
    ] = None,
    contrast: Annotated[str | None, _option("Music", "With the opening.", metavar="low|medium|high")] = None,
    register: Annotated[
        str | None, _option("Music", "Beside the opening.", metavar="higher|same|lower")
    ] = None,
    model: Annotated[
        str | None, _option("Search", "A run folder, melody or polyphony.", metavar="DIR")
    ] = None,
    search: Annotated[str | None, _option("Search", "The kind of beams.", metavar="stochastic|plain")] = None,
    beams: Annotated[int | None, _option("Search", "How many beams to keep.")] = None,
    temperature: Annotated[float | None, _option("Search", "Higher is bolder.")] = None,
    allow_reproductions: Annotated[
        bool, _option("Search", "Accept bars that repeat a training tune.", "--allow-reproductions")
    ] = False,
    runtime: Annotated[
        str | None, _option("Search", "torch uses a GPU, if any.", metavar="onnx|torch")
    ] = None,
    shard: Annotated[str | None, _option("Batches", "Take only share I of N.", metavar="I/N")] = None,
    manifest: Annotated[Path | None, _option("Batches", "Record each file's outcome as JSON lines.")] = None,
) -> None:
    """Continue tunes."""
    from abccont.generation.continuer import Continuer
    from abccont.generation.folders import Destination, generate_files
    from abccont.generation.options import Options

    options = Options(
        bars=bars,
        count=count,
        seed=seed,
        cut=cut,
        ending=ending,
        range=pitch_range,
        contrast=contrast,
        register=register,
        search=search,
        beams=beams,
        temperature=temperature,
        chords=chords,
        redo=redo,
        only_new=only_new,
        allow_reproductions=allow_reproductions,
    )
    destination = Destination(None if output == "-" else output, midi, shard, manifest, overwrite, page)
    tally = generate_files(inputs, Continuer(model, runtime), options, destination, report)
    for notice in tally.notices:
        report(notice)
    if tally.kept:
        print(
            f"Kept {tally.kept} files that were there already; --overwrite writes them anew", file=sys.stderr
        )
    if tally.continued + tally.failed > 1:
        print(
            f"{'Redid' if redo else 'Continued'} {tally.continued} tunes, and {tally.failed} failed",
            file=sys.stderr,
        )
    if tally.failed:
        raise typer.Exit(1)
