"""abccont check"""

import sys
from typing import Annotated

import typer


def command(
    inputs: Annotated[
        list[str],
        typer.Argument(metavar="INPUT...", help="ABC files, folders, archives, music21:NAME, or -."),
    ],
) -> None:
    """List wrong bar lengths and other faults, with file, line and column."""
    from abccont.notation.checking import check_inputs
    from abccont.progress import track

    tunes = faulty = faults = 0
    for found in track(check_inputs(inputs), "Checking"):
        tunes, faulty, faults = tunes + 1, faulty + bool(found), faults + len(found)
        for fault in found:
            print("".join(filter(str.isprintable, str(fault))))
    if faults:
        print(f"Faults: {faults}, in {faulty} of {tunes} tunes.", file=sys.stderr)
        raise typer.Exit(1)
    print(f"No faults in {tunes} {'tune' if tunes == 1 else 'tunes'}.", file=sys.stderr)
