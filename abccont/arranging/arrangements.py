"""From the pieces in a user's file to written arrangements."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path

from abccont.arranging.arranger import Arranger
from abccont.arranging.assigning import different_assignments, study
from abccont.arranging.features import pitched_notes
from abccont.arranging.instruments import Ensemble
from abccont.arranging.parts import part_clashes, share_out
from abccont.errors import AbccontError, NotationError
from abccont.rolls.abc import round_roll
from abccont.rolls.options import check_option
from abccont.rolls.output import check_output, plan_files, write_rolls
from abccont.rolls.roll import Roll
from abccont.rolls.songs import read_songs

MAX_ARRANGEMENTS = 100  # Of one piece.


def arrange(
    arranger: Arranger, roll: Roll, ensemble: Ensemble, count: int = 1, seed: int = 0, notated: bool = False
) -> list[Roll]:
    """`count` different arrangements, or all that a very short piece has. `notated` ones can be written as ABC."""
    notes, voices = pitched_notes(roll)
    piece = study(arranger, roll, notes, voices)
    assignments = islice(different_assignments(arranger, piece, ensemble, seed), count)
    shared = (share_out(roll, notes, instruments) for instruments in assignments)
    # Rounding comes first, because it can make two notes clash.
    return [part_clashes(round_roll(each) if notated else each) for each in shared]


def arrange_file(
    source: str,
    output: Path,
    *,
    model: str | Path | None,
    ensemble: Ensemble,
    count: int,
    seed: int,
    overwrite: bool,
    report: Callable[[AbccontError], None],
) -> list[Path]:
    """Write the arrangements of each piece in turn. A piece that fails is reported, and the rest go on."""
    check_option("-n", count, 1, MAX_ARRANGEMENTS)
    check_option("--seed", seed, 0)
    check_output(output)
    songs = list(read_songs([source], report))
    if songs:
        plan_files(output, count * len(songs), overwrite)
    arranger, rolls = Arranger(model), []
    for place, roll in songs:
        try:
            made = arrange(arranger, roll, ensemble, count, seed, output.suffix.lower() == ".abc")
        except NotationError as error:
            report(type(error)(error.message, place))
            continue
        if len(made) < count:
            report(NotationError(f"is too short for {count} different arrangements; made {len(made)}", place))
        rolls += made
    return write_rolls(rolls, output, overwrite) if rolls else []
