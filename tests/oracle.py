"""abc2midi as an independent judge of what ABC means and whether it is right."""

import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import mido

from abccont.score.playing import play
from abccont.score.tune import QUARTER

FORMS = Path(__file__).parent / "forms"
GOOD_FORMS = sorted((FORMS / "good").iterdir())
BAD_FORMS = sorted((FORMS / "bad").iterdir())
TICKS_A_QUARTER = 480


class Heard(NamedTuple):
    messages: set[str]  # Without their line and column.
    notes: list[tuple[int, int]]  # (onset, MIDI pitch) in order, at 480 ticks a quarter note.
    ticks: int  # When the last note stops.


def abc2midi(text, options=("-NGUI", "-NGRA", "-NFER")):
    """Play the first tune of a text, with the notes of a chord struck together."""
    text = re.sub(r"(?<![^\r\n])X:[^\r\n]*", "\\g<0>\n%%MIDI chordattack 0", text, count=1)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.abc").write_bytes(text.encode("utf-8", "surrogateescape"))
        command = ["abc2midi", "in.abc", "-o", "out.mid", *options]
        output = subprocess.run(command, cwd=folder, capture_output=True, timeout=20).stdout.decode("latin-1")
        tracks = mido.MidiFile(Path(folder, "out.mid")).tracks if Path(folder, "out.mid").exists() else []
    messages = set(re.findall(r"(?:Error|Warning) in line-char [-\d]+ : (.*)", output))
    notes, end = [], 0
    for track in tracks:
        now = 0
        for event in track:
            now += event.time
            if event.type == "note_on" and event.velocity:
                notes.append((now - 1, event.note))  # It starts every note one tick late.
            elif event.type in ("note_on", "note_off"):
                end = max(end, now)
    return Heard(messages, sorted(notes), end)


def our_notes(tune):
    """The notes of a tune in the form of `Heard.notes`."""
    sounds = (sound for voice in play(tune) for sound in voice)
    return sorted((round(sound.onset * TICKS_A_QUARTER / QUARTER), sound.pitch.midi) for sound in sounds)


def same_notes(ours, theirs, slack=3):
    """Whether two lists of notes agree, allowing for abc2midi's rounding of tuplets."""
    ours, theirs = (sorted((pitch, onset) for onset, pitch in notes) for notes in (ours, theirs))
    pairs = zip(ours, theirs, strict=False)
    return len(ours) == len(theirs) and all(a[0] == b[0] and abs(a[1] - b[1]) <= slack for a, b in pairs)
