"""The critic: a small network that judges whether a continuation was written by a person.

It reads a row of plain facts about each note and learns for itself what to make of them. It shares nothing with
the classifier of `evaluate`, which would otherwise only be marking its own work.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from abccont.model.folder import CRITIC_FILE, ModelFolder
from abccont.model.onnx_runtime import open_session
from abccont.score.passage import Passage, count_bars
from abccont.score.tune import WHOLE
from abccont.tokens.atoms import home_interval
from abccont.tokens.timeline import Ints

Lines = list[tuple[str, str, str]]  # Each voice's pitches, intervals and rhythm, a character a note.
Struck = dict[tuple[int, int, int], tuple[int, int]]  # The top pitch and interval at a voice, bar and time.

BARS_BACK = (1, 2, 3, 4, 8)
LONGEST_MATCH = 9
LOWEST_MIDI = 35  # Anything lower counts as this, and a rest as one less.
# The number of values of each fact. Larger values share the last.
FACTS = {
    "top": 64,
    "interval": 27,
    "degree_from_prompts_end": 12,
    "length": 49,
    "semiquaver": 24,
    "bar": 9,
    "notes_to_come": 4,
    "size": 7,
    "held": 3,
    "span": 37,
    "voice": 4,
    "below_voice_above": 14,
    **{f"like_{back}_bars_back": 4 for back in BARS_BACK},
    **{
        f"{line}_run_from_{side}": LONGEST_MATCH
        for line in ("pitch", "interval", "rhythm")
        for side in ("prompt", "itself")
    },
}
_LIMITS = np.array([*FACTS.values()]) - 1
_OFFSETS = np.cumsum([1, *FACTS.values()])[:-1]  # Row 0 of the embedding table is padding.


def _runs_found(line: str, earlier: str | None) -> list[int]:
    """For each item, the length of the longest run ending there that is in `earlier`, or earlier in `line`."""
    runs, run = [], 0
    for end in range(1, len(line) + 1):
        run = min(run + 1, LONGEST_MATCH - 1)
        while run and line[end - run : end] not in (line[: end - 1] if earlier is None else earlier):
            run -= 1
        runs.append(run)
    return runs


class NoteFacts:
    """[note, fact] rows for a prompt, and for any number of its continuations."""

    def __init__(self, prompt: Passage) -> None:
        self.shift = home_interval(prompt).semitones
        tops = (max(note.pitches).midi for measure in prompt for note in measure.voices[0] if note.pitches)
        self.last = [0, *tops][-1]
        self.lines: Lines = [("", "", "")] * len(prompt[0].voices)
        self.struck: Struck = {}
        self.prompt, self.lines, self.struck = self._read(prompt, -count_bars(prompt))

    def of(self, continuation: Passage) -> Ints:
        return self._read(continuation, 0)[0]

    def _read(self, passage: Passage, first_bar: int) -> tuple[Ints, Lines, Struck]:
        struck, blocks, lines = dict(self.struck), [], []
        for voice in range(len(passage[0].voices)):
            rows, bar, previous, held = [], first_bar, 0, 0
            count = sum(len(measure.voices[voice]) for measure in passage)
            for measure in passage:
                bar, time = bar + (not measure.start), measure.start
                for note in measure.voices[voice]:
                    heights = [pitch.midi for pitch in note.pitches] or [0]
                    top = max(heights)
                    interval = top - previous if top and previous else 0
                    struck[voice, bar, time] = top, interval
                    above = struck.get((voice - 1, bar, time), (0,))[0]
                    echoes = (struck.get((voice, bar - back, time)) for back in BARS_BACK)
                    count -= 1
                    rows.append(
                        (
                            top and max(top + self.shift - LOWEST_MIDI, 0) + 1,
                            max(interval + 13, 0),
                            (top - self.last) % 12,
                            48 * note.ticks // WHOLE,
                            16 * time // WHOLE,
                            bar - first_bar,
                            count,
                            len(note.pitches),
                            held,
                            top - min(heights),
                            voice,
                            (above - top) % 12 + 1 if above and top else 0,
                            *(
                                0 if not echo else 3 if echo[0] == top else 1 + (echo[1] == interval)
                                for echo in echoes
                            ),
                        )
                    )
                    time, previous, held = time + note.ticks, top or previous, len(note.ties)
            pitches, intervals = ("".join([chr(row[column]) for row in rows]) for column in (0, 1))
            lines.append(
                (pitches, intervals, "".join([chr(min(row[3], 99) * 24 + row[4] % 24) for row in rows]))
            )
            pairs = zip(lines[-1], self.lines[voice], strict=True)
            runs = [_runs_found(line, earlier) for line, before in pairs for earlier in (before, None)]
            blocks.append(np.concatenate([np.array(rows), np.array(runs).T], 1))
        return np.minimum(np.concatenate(blocks), _LIMITS) + _OFFSETS, lines, struck


def pad_facts(passages: Sequence[Ints]) -> Ints:
    padded = np.zeros((len(passages), max(map(len, passages)), len(FACTS)), np.int64)
    for into, facts in zip(padded, passages, strict=True):
        into[: len(facts)] = facts
    return padded


class Critic:
    def __init__(self, folder: ModelFolder) -> None:
        self.session = open_session(folder, CRITIC_FILE)

    def judge(self, prompt: Passage, continuations: Sequence[Passage]) -> NDArray[np.float32]:
        """The log odds that each is real."""
        facts = NoteFacts(prompt)
        inputs = {"prompt": facts.prompt[None], "target": pad_facts([*map(facts.of, continuations)])}
        (logits,) = self.session.run(None, inputs)
        return logits[:, 0, 1] - logits[:, 0, 0]
