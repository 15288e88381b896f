"""Whether our reader and writer agree with abc2midi on the onset and pitch of every note.

Ornaments, swing and accompaniment are abc2midi's own additions, so they are taken out of the text that it plays.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from abccont.notation.lines import FIELD, LINE, TOKEN
from abccont.notation.reading import Reading, Unreadable, standalone
from abccont.notation.writer import write_tune
from abccont.render import play_abc
from abccont.score.playing import play
from abccont.score.tune import QUARTER

MIDI_QUARTER = 480
SLACK = 8  # MIDI ticks: it rounds tuplets and very short notes.
OPTIONS = ("-NGUI", "-NGRA", "-NFER")
ORNAMENT = re.compile(r"[T~R]|[!+](?:trill|roll|arpeggio)[!+]")
ADDITION = re.compile(r"\s*(?:R:|(?:%%|I:)\s*MIDI[\s=]+(?:drum|drone|ratio|(?:random)?chordattack))")
Onsets = list[tuple[int, int]]  # (MIDI pitch, onset), sorted.


class Agreement(NamedTuple):
    """Each is empty if the notes agree, and otherwise says where they first differ."""

    reader: str
    writer: str


def compare_with_abc2midi(reading: Reading | Unreadable, book: str) -> Agreement | None:
    """None for a tune that abc2midi does not play without a message."""
    text = book[reading.start : reading.end]
    if isinstance(reading, Reading):
        text = standalone(text, reading)
    playback = play_abc(without_additions(text), OPTIONS)
    if playback.messages or not (theirs := sorted(midi_onsets(playback.midi))):
        return None
    if isinstance(reading, Unreadable):
        return Agreement(reading.error.message, reading.error.message)
    sounds = (sound for voice in play(reading.tune) for sound in voice)
    ours = sorted((sound.pitch.midi, sound.onset * MIDI_QUARTER // QUARTER) for sound in sounds)
    converted = play_abc(without_additions(write_tune(reading.tune)), OPTIONS)
    rewritten = sorted(midi_onsets(converted.midi))
    return Agreement(first_difference(ours, theirs), first_difference(rewritten, theirs))


def without_additions(text: str) -> str:
    def plain(match: re.Match[str]) -> str:
        line = match[0]
        if ADDITION.match(line):
            return "%"
        if FIELD.match(line):
            return line
        return "".join(token for token in TOKEN.findall(line) if not ORNAMENT.fullmatch(token)) or "%"

    return re.sub(r"[\r\n]+", "\n%%MIDI chordattack 0\n", LINE.sub(plain, text), count=1)


def first_difference(ours: Onsets, theirs: Onsets) -> str:
    if len(ours) == len(theirs) and all(
        one[0] == other[0] and abs(one[1] - other[1]) <= SLACK
        for one, other in zip(ours, theirs, strict=True)
    ):
        return ""
    mine, others = ({(round(onset / 20) / 24, pitch) for pitch, onset in notes} for notes in (ours, theirs))
    quarters, pitch = min(mine ^ others, default=(0, 0))
    who = "only we play" if (quarters, pitch) in mine else "only abc2midi plays"
    return f"{who} pitch {pitch} after {quarters:g} quarter notes ({len(ours)} notes to its {len(theirs)})"


def midi_onsets(midi: bytes) -> Iterator[tuple[int, int]]:
    """The (pitch, onset) of each note in a file from abc2midi, which gives every event its status byte."""
    at, now = 14, 0

    def read_quantity() -> int:
        nonlocal at
        value = 0
        while True:
            value, at = value << 7 | midi[at] & 127, at + 1
            if midi[at - 1] < 128:
                return value

    while at < len(midi):
        end, at, now = at + 8 + int.from_bytes(midi[at + 4 : at + 8]), at + 8, 0
        while at < end:
            now += read_quantity()
            status = midi[at]
            if status >= 0xF0:
                at += 2 if status == 0xFF else 1
                length = read_quantity()
                at += length
                continue
            if status >> 4 == 9 and midi[at + 2]:
                yield midi[at + 1], now - 1  # It starts every note one tick late.
            at += 2 if status >> 4 in (12, 13) else 3
