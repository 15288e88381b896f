"""A plan taken to its end."""

from typing import NamedTuple

from abccont.songwriting.plan import Plan
from abccont.songwriting.sheet import write_sheet
from abccont.songwriting.stages import complete


class Song(NamedTuple):
    abc: str
    plan: str


def finish_song(plan: Plan) -> Song:
    complete(plan)
    return Song(write_sheet(plan), plan.text)
