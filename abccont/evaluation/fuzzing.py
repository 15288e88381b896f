"""Random damage to ABC, to show that reading and continuing end in a result or an AbccontError."""

import signal
import time
import traceback
from collections import Counter
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

from abccont.errors import AbccontError
from abccont.generation.appending import append_continuation
from abccont.generation.opening import plan_continuation, read_opening
from abccont.notation.reader import Reading, read_book
from abccont.progress import track
from abccont.score.pitch import Pitch
from abccont.score.playing import play
from abccont.score.tune import Note

HANG_SECONDS = 10
SIGNS = r"""| || |] [| |: :| :: :||: ||: [1 |2 [1,3 [1-16 [ ] ( ) (3 (3:2:2 (0 (9999:1:2 { } {/ " ! + - > <<< & / //
0 3 64 9999 99999 ^ __ = , ,,,, ''' z x Z Z4 Z9999 X y \ % %% ~ . * _ [K:F#m] [K:] [M:6/8] [M:none] [L:1/1024]
[V:2] [V:] [P:B] [I:MIDI=transpose] [w:a] [r:] [ceg] [c-e]2 C/1024 C512"""
LINES = """X:2,K:,K:none,K:G# lyd,K:D exp _b,K:C clef=bass-8 octave=-9,K:C transpose=7,M:,M:C|,M:2+3/8,M:1/1024,L:64,V:1
V:2 octave=1,V:a,P:A,P:B,P:(AB)9,P:((A)9)9B,R:hornpipe,w:a b-c_ * | d,+:e,U:i=!trill!,W:words,%%begintext,%%endtext,
%%propagate-accidentals not,%%MIDI transpose -30,Some words"""
PIECES = (
    *SIGNS.split(),
    *(f"\n{line}\n" for line in LINES.replace("\n", ",").split(",")),
    *" \t\r\n\0\x85\ufeff\udce9\u00e9\u0663",
)


class Failure(NamedTuple):
    text: str
    traceback: str


def damage(seeds: Sequence[str], random: Random) -> str:
    text = random.choice(seeds)
    for _ in range(random.choice((1, 1, 2, 3, 5, 20))):
        start = random.randint(0, len(text))
        end, kind = start + random.choice((0, 0, 0, 1, 1, 3, 30, 3000)), random.random()
        if kind < 0.7:
            new = random.choice(PIECES)
        elif kind < 0.85:
            other = random.choice(seeds)
            new = other[random.randint(0, len(other)) :][: random.choice((5, 50, 500))]
        else:
            new = ""
        text = text[:start] + new * random.choices((1, 3, 70, 5000), (960, 30, 9, 1))[0] + text[end:]
    return text


def exercise(text: str, cut: int | None) -> Iterator[str]:
    """Take each tune as far as it will go, and say how far that was."""
    for reading in read_book(text, "fuzz"):
        if not isinstance(reading, Reading):
            yield "unreadable"
            continue
        play(reading.tune)
        yield "read with faults" if reading.faults else "read without"
        try:
            opening = read_opening(reading, cut)
            plan = plan_continuation(opening, 2)
            filled = [
                bar._replace(voices=((Note((Pitch(32),), bar.ticks),),) * len(bar.voices)) for bar in plan
            ]
            append_continuation(opening, tuple(filled))
        except AbccontError:
            continue
        yield "continued"


def fuzz(seeds: Sequence[str], seconds: float, seed: int) -> tuple[Counter[str], Failure | None]:
    """Counts of the outcomes, and the first failure. Both time limits are in processor time."""

    def give_up(*_: object) -> None:
        raise TimeoutError(f"no result after {HANG_SECONDS} s")

    signal.signal(signal.SIGPROF, give_up)
    random, stop = Random(seed), time.process_time() + seconds
    counts: Counter[str] = Counter()
    for _ in track(iter(lambda: time.process_time() < stop, False), "Fuzzing"):
        text = damage(seeds, random)
        counts["texts"] += 1
        signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
        try:
            counts.update(exercise(text, random.choice((None, 1, 3, 8))))
        except Exception:
            return counts, Failure(text, traceback.format_exc())
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    return counts, None
