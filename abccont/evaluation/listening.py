"""Building a blind listening test: one offline page, and a key that is kept apart from it.

The page is the same, byte for byte, if the real and generated versions change places. Both are written afresh
from their sounds alone, in the same bars, and are put in order by their content.
"""

import hashlib
import json
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from abccont.evaluation.framing import join_split_bars
from abccont.evaluation.listening_files import ANSWERS_FORMAT, BACKGROUNDS, SCALE, VERSION, Key, KeyEntry
from abccont.notation.writer import write_tune
from abccont.progress import track
from abccont.render.clips import sounds_to_clip, ticks_to_seconds
from abccont.render.engraving import score_image
from abccont.render.pages import render_page
from abccont.score.passage import (
    Passage,
    last_bars,
    measure_edges,
    passage_to_sounds,
    passage_to_tune,
    voice_notes,
)
from abccont.score.pitch import spell
from abccont.score.sounds import notes_to_sounds, sounds_to_bars
from abccont.score.tune import QUARTER

LEAD_IN_BARS = 2
ONSETS_A_SECOND = 4.5  # About that of a jig or a steady reel.
SLOWEST, FASTEST = 60, 140  # Quarter notes a minute.
SCORE_WIDTH_CM = 15
SECONDS_TO_ANSWER = 30


class Pair(NamedTuple):
    tune: str  # Where it came from, for the key.
    system: str
    opening: Passage
    real: Passage
    generated: Passage


def have_same_bars(first: Passage, second: Passage) -> bool:
    """Whether two passages differ only in their notes."""
    return _frame(first) == _frame(second)


def why_unfit(pair: Pair) -> str:
    """Why a pair cannot be in a blind test, or nothing if it can."""
    if not have_same_bars(pair.real, pair.generated):
        return "the two versions differ in pickup, length, meter or key"
    if not passage_to_sounds(pair.generated):
        return "the generated version is silent"
    if _rewrite(pair.real) == _rewrite(pair.generated):
        return "the two versions are the same"
    return ""


def build_test(pairs: Sequence[Pair], tempo: float | None = None) -> tuple[str, Key]:
    """The page and its key. Without a tempo, in quarter notes a minute, each opening sets its own."""
    items = sorted(
        (_item(pair, tempo) for pair in track(pairs, "Engraving")), key=lambda item: _digest(item[0])
    )
    shown = [item for item, _ in items]
    seconds = sum(2 * item["versions"][0]["clip"][-1][0] + SECONDS_TO_ANSWER for item in shown)
    key = Key(_digest(shown), tuple(entry for _, entry in items))
    page = render_page(
        "abccont.evaluation",
        "listening.html",
        pairs=shown,
        test=key.test,
        minutes=math.ceil(seconds / 60),
        backgrounds=BACKGROUNDS,
        scale=[(value, value) for value in SCALE],
        answers_format=ANSWERS_FORMAT,
        version=VERSION,
    )
    return page, key


def choose_tempo(opening: Passage) -> float:
    onsets = len({sound.onset for sound in passage_to_sounds(opening)})
    quarters = measure_edges(opening)[-1] / QUARTER
    return round(min(FASTEST, max(SLOWEST, 60 * ONSETS_A_SECOND * quarters / max(onsets, 1))))


def _item(pair: Pair, tempo: float | None) -> tuple[dict[str, Any], KeyEntry]:
    opening = pair.opening
    tempo = tempo or choose_tempo(opening)

    def present(shown: Passage, played: Passage) -> dict[str, Any]:
        score = score_image(write_tune(passage_to_tune(_rewrite(shown))), SCORE_WIDTH_CM)
        return {"score": score, "clip": sounds_to_clip(passage_to_sounds(played), tempo)}

    real, generated = (present(version, opening + version) for version in (pair.real, pair.generated))
    versions = sorted([real, generated], key=_digest)
    join = measure_edges(opening)[-1]
    item = {
        "opening": present(opening, opening),
        "versions": versions,
        "join": ticks_to_seconds(join, tempo),
        "lead_in": ticks_to_seconds(join - measure_edges(last_bars(opening, LEAD_IN_BARS))[-1], tempo),
    }
    return item, KeyEntry(pair.tune, pair.system, versions.index(generated))


def _frame(passage: Passage) -> list[tuple[object, ...]]:
    return [(len(bar.voices), bar.meter, bar.key, bar.start, bar.ticks) for bar in join_split_bars(passage)]


def _rewrite(passage: Passage) -> Passage:
    """The same sounds with no trace of how they were written: ornaments, ties, spelling or double bars."""
    bars = join_split_bars(passage)
    fifths, edges = bars[0].key.fifths, measure_edges(bars)
    voices = []
    for voice in range(len(bars[0].voices)):
        sounds = notes_to_sounds(voice_notes(bars, voice))
        voices.append(
            sounds_to_bars((each._replace(pitch=spell(each.pitch.midi, fifths)) for each in sounds), edges)
        )
    return tuple(
        bar._replace(voices=notes, opens_section=False, is_faulty=False)
        for bar, notes in zip(bars, zip(*voices, strict=True), strict=True)
    )


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
