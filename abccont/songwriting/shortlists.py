"""The musician's side of a stage: listing candidates, striking some out, and picking or drawing one.

Candidates are kept in the plan, so their numbers hold from one command to the next.
"""

from collections.abc import Sequence
from zlib import crc32

from abccont.errors import SongError
from abccont.songwriting.plan import Plan, Shortlist
from abccont.songwriting.stages import complete, part_of, random_stream, write_candidates

NEW_CANDIDATES = 5
MAX_CANDIDATES = 200
ROUNDS = 3  # Of writing more, when some come out the same.


def list_candidates(plan: Plan, stage: str, more: int = 0) -> Shortlist:
    """Those listed before, unless what they were written for has changed, and then `more`."""
    complete(plan)
    kind, part = stage.partition(".")[0], part_of(stage)
    if part and part not in [section.part for section in plan.sections]:
        raise SongError(f"the form has no {part}; add one, or name another stage", plan.place)
    if kind == "words" and stage not in [f"words.{n}" for s in plan.sections for n in (s.name, s.part)]:
        raise SongError(f"the form has no section for {stage}; name an earlier one", plan.place)
    shortlist = plan.shortlists.get(stage, Shortlist("", [], [], []))
    if shortlist.basis != _basis(plan, stage):
        kept = [shortlist.offered[number - 1] for number in shortlist.kept if number not in shortlist.struck]
        shortlist = Shortlist(_basis(plan, stage), kept, [], [*range(1, len(kept) + 1)])
        more += NEW_CANDIDATES
    shortlist = _with_choice(plan, stage, shortlist)
    offered = shortlist.offered
    wanted = len(offered) + more
    if wanted > MAX_CANDIDATES:
        raise SongError(f"a stage keeps at most {MAX_CANDIDATES} candidates; delete its list", plan.place)
    number = len(offered)
    for _ in range(ROUNDS):
        if asked := [(stage, number + extra) for extra in range(wanted - len(offered))]:
            offered = [*dict.fromkeys(offered + write_candidates(plan, asked))]
            number += len(asked)
    plan.keep_shortlist(stage, shortlist._replace(offered=offered))
    return plan.shortlists[stage]


def strike(plan: Plan, stage: str, numbers: Sequence[int]) -> None:
    """If the one in use is struck out, another is drawn."""
    shortlist = _listed(plan, stage, numbers)
    shortlist = shortlist._replace(struck=sorted({*shortlist.struck, *numbers}))
    if len(shortlist.struck) == len(shortlist.offered):
        raise SongError(f"that would leave nothing for {stage}; first list it with --more", plan.place)
    plan.keep_shortlist(stage, shortlist)
    if plan.choices.get(stage) in [shortlist.offered[number - 1] for number in numbers]:
        draw(plan, stage)


def pick(plan: Plan, stage: str, number: int) -> None:
    shortlist = _listed(plan, stage, [number])
    plan.keep_shortlist(stage, shortlist._replace(struck=[n for n in shortlist.struck if n != number]))
    plan.choose(stage, shortlist.offered[number - 1])


def draw(plan: Plan, stage: str) -> None:
    """Use one of the candidates that are left, and if possible another than now."""
    _, offered, struck, _ = list_candidates(plan, stage)
    left = [number for number in range(1, len(offered) + 1) if number not in struck]
    left = [number for number in left if offered[number - 1] != plan.choices.get(stage)] or left
    if not left:
        raise SongError(f"all candidates for {stage} are struck out; list it with --more", plan.place)
    chance = random_stream(plan.settings.seed, f"{stage} {left}")
    pick(plan, stage, int(chance.choice(left)))


def show(plan: Plan, stage: str) -> str:
    """A numbered list. A star marks the candidate in use, and an x those struck out."""
    _, offered, struck, _ = plan.shortlists[stage]
    rows = []
    for number, text in enumerate(offered, 1):
        mark = "*" if text == plan.choices.get(stage) else "x" if number in struck else " "
        rows.append(f"{mark} {number}  " + "".join(filter(str.isprintable, " / ".join(text.splitlines()))))
    return "\n".join(rows)


def _listed(plan: Plan, stage: str, numbers: Sequence[int]) -> Shortlist:
    shortlist = plan.shortlists.get(stage)
    if not shortlist or shortlist.basis != _basis(plan, stage):
        raise SongError(f"{stage} has no candidates for the plan as it is now; list them first", plan.place)
    if wrong := [number for number in numbers if not 1 <= number <= len(shortlist.offered)]:
        raise SongError(
            f"{stage} has no candidate {wrong[0]}; choose 1 to {len(shortlist.offered)}", plan.place
        )
    return _with_choice(plan, stage, shortlist)


def _with_choice(plan: Plan, stage: str, shortlist: Shortlist) -> Shortlist:
    """The choice in use is always a candidate, so that one written by hand is not lost to a draw."""
    choice = plan.choices.get(stage)
    if not choice or choice in shortlist.offered:
        return shortlist
    offered = [*shortlist.offered, choice]
    return shortlist._replace(offered=offered, kept=[*shortlist.kept, len(offered)])


def _basis(plan: Plan, stage: str) -> str:
    settings, choice, part = plan.settings, plan.choices.get, part_of(stage)
    basis = {
        "form": (settings.sections, settings.repeats, bool(settings.hook)),
        "phrase": (settings.corpus,),
        "chords": (settings.key, settings.meter),
        "melody": (settings.key, settings.meter, settings.range, settings.hook, choice(f"chords.{part}")),
        "words": (settings.language_model, choice("phrase"), choice(f"melody.{part}")),
    }[stage.partition(".")[0]]
    return f"{crc32(repr(basis).encode()):08x}"
