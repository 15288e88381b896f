"""Ranking the stretches of songs by loop score."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

import numpy as np

from abccont.errors import AbccontError, NotationError, Place
from abccont.evaluation.tables import align_rows
from abccont.loops.model import Detector
from abccont.loops.stretches import BARS, find_stretches, steady_runs
from abccont.rolls.options import check_option
from abccont.rolls.output import check_output, write_rolls
from abccont.rolls.roll import Roll, excerpt
from abccont.rolls.songs import Song, read_songs

MAX_LISTED = 10_000


class Found(NamedTuple):
    place: Place
    first_bar: int  # Counted from 1 as the piece is played. A pickup is not counted.
    seconds: float  # When it starts.
    score: float
    is_loop: bool  # Whether the score is within the model's threshold.
    is_repeated: bool  # Whether the piece plays it twice in a row.
    roll: Roll


def find_in_files(
    inputs: Sequence[str],
    output: Path | None,
    top: int,
    model: str | Path | None,
    overwrite: bool,
    report: Callable[[AbccontError], None],
) -> tuple[list[Found], list[Path]]:
    """The best stretches, and the files that they were written to."""
    check_option("--top", top, 1, MAX_LISTED)
    if output:
        check_output(output)
    found = rank_stretches(read_songs(inputs, report), Detector(model), top, report)
    return found, write_rolls([each.roll for each in found], output, overwrite) if found and output else []


def rank_stretches(
    songs: Iterable[Song], detector: Detector, count: int, report: Callable[[AbccontError], None]
) -> list[Found]:
    """The best of all the songs, best first. None shares a bar with a better one, or has its notes, in its song."""
    best: list[Found] = []
    for song in songs:
        try:
            best = sorted([*best, *_song_loops(song, detector, count)], key=lambda found: found.score)[:count]
        except NotationError as error:
            report(error)
    return best


def found_to_table(found: Sequence[Found]) -> str:
    rows = [
        [
            str(rank),
            f"{each.score:.4f}",
            *("yes" if flag else "no" for flag in (each.is_loop, each.is_repeated)),
            f"{each.first_bar}-{each.first_bar + BARS - 1}",
            "{}:{:02}".format(*divmod(round(each.seconds), 60)),
            str(each.place),
        ]
        for rank, each in enumerate(found, 1)
    ]
    return align_rows([["rank", "score", "loop", "repeated", "bars", "time", "file"], *rows])


def _song_loops(song: Song, detector: Detector, count: int) -> list[Found]:
    roll, stretches = song.roll, find_stretches(song.roll)
    if not stretches:
        raise NotationError(_why_none(roll), song.place)
    scores = detector.scores(np.stack([stretch.similarities for stretch in stretches]))
    repeated = {stretch.identity for stretch in stretches if stretch.is_repeated}
    has_pickup = roll.edges[1] < roll.bar_pulses(roll.meters[0])
    is_taken, seen = np.zeros(len(roll.meters), bool), set()
    chosen: list[Found] = []
    for index in np.argsort(scores, kind="stable"):
        first, _, _, identity = stretches[index]
        if len(chosen) == count:
            break
        if is_taken[first : first + BARS].any():
            continue
        is_taken[first : first + BARS] = True
        if identity not in seen:
            seen.add(identity)
            number, score = first + 1 - has_pickup, float(scores[index])
            title = f"{roll.title or PurePath(song.place.file).stem}, bars {number}-{number + BARS - 1}"
            cut = _in_full(excerpt(roll, first, BARS))._replace(title=title)
            seconds = _seconds(roll, roll.edges[first])
            chosen.append(
                Found(
                    song.place, number, seconds, score, score <= detector.threshold, identity in repeated, cut
                )
            )
    return chosen


def _in_full(roll: Roll) -> Roll:
    """With a last bar that the piece left short filled up with silence."""
    end = max(roll.edges[-1], roll.edges[-2] + roll.bar_pulses(roll.meters[-1]))
    return roll._replace(edges=(*roll.edges[:-1], end))


def _seconds(roll: Roll, time: int) -> float:
    starts, tempos = np.array(roll.tempos).T
    return float(np.sum(np.diff(np.minimum(starts, time), append=time) * 60 / tempos) / roll.quarter)


def _why_none(roll: Roll) -> str:
    if len(roll.meters) < BARS:
        return f"has only {len(roll.meters)} of the {BARS} bars that a loop needs; choose a longer piece"
    if all(len(run.meters) < BARS for _, run in steady_runs(roll)):
        return f"never has {BARS} full bars in a row in one meter; free time and changing meters are not supported"
    return f"has no {BARS} bars in a row with notes in all but one; choose a fuller piece"
