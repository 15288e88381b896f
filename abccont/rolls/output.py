"""Writing rolls as MIDI, ABC or SVG files, according to the extension."""

from collections.abc import Sequence
from pathlib import Path

from abccont.errors import OutputError, Place
from abccont.files import refuse_existing, write_file
from abccont.rolls.abc import roll_to_abc
from abccont.rolls.drawing import rolls_to_svg
from abccont.rolls.midi import roll_to_midi
from abccont.rolls.roll import Roll

MIDI_SUFFIXES = (".mid", ".midi")
SUFFIXES = (*MIDI_SUFFIXES, ".abc", ".svg")


def check_output(output: Path) -> None:
    if output.suffix.lower() not in SUFFIXES or output.is_dir():
        raise OutputError("choose a file name that ends in .mid, .abc or .svg", Place(str(output)))


def plan_files(output: Path, count: int, overwrite: bool) -> list[Path]:
    """The files for so many rolls: one book or picture, or MIDI files numbered like out-1.mid if there are several."""
    check_output(output)
    paths = [output]
    if count > 1 and output.suffix.lower() in MIDI_SUFFIXES:
        paths = [output.with_stem(f"{output.stem}-{n:0{len(str(count))}}") for n in range(1, count + 1)]
    refuse_existing(paths, overwrite)
    return paths


def write_rolls(rolls: Sequence[Roll], output: Path, overwrite: bool) -> list[Path]:
    paths = plan_files(output, len(rolls), overwrite)
    if output.suffix.lower() == ".abc":
        write_file(output, "\n".join(roll_to_abc(roll, number) for number, roll in enumerate(rolls, 1)))
    elif output.suffix.lower() == ".svg":
        write_file(output, rolls_to_svg(rolls))
    else:
        for path, roll in zip(paths, rolls, strict=True):
            write_file(path, roll_to_midi(roll))
    return paths


def describe_written(paths: Sequence[Path]) -> str:
    return f"Wrote {paths[0]}" + (f" to {paths[-1].name}" if paths[1:] else "")
