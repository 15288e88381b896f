"""ABC to MIDI, through abc2midi."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from abccont.files import text_to_bytes
from abccont.render.directives import PLAYER_DIRECTIVES, keep_directives
from abccont.render.programs import run_program

MESSAGE = re.compile(r"^(?:Error|Warning)\b.*", re.MULTILINE)
POSITION = re.compile(r" in line-char [-\d]+ ")


class Playback(NamedTuple):
    midi: bytes  # Empty if abc2midi wrote none, or gave up part of the way through.
    messages: tuple[str, ...]  # Each starts with "Error" or "Warning".

    def complaints_beyond(self, other: "Playback") -> list[str]:
        """The messages that another playback did not have, wherever in its text."""
        known = {POSITION.sub("", message) for message in other.messages}
        return [message for message in self.messages if POSITION.sub("", message) not in known]


def play_abc(text: str, options: Sequence[str] = ()) -> Playback:
    """What abc2midi makes of the first tune, with no repairs. Bad ABC gives messages, not an exception."""
    safe = text_to_bytes(keep_directives(text, PLAYER_DIRECTIVES))
    outcome = run_program("abc2midi", ["tune.abc", *options, "-o", "tune.mid"], {"tune.abc": safe})
    messages = tuple(message.rstrip() for message in MESSAGE.findall(outcome.log))
    # The exit status says little, as it varies with the version. A finished file ends with its last track.
    midi = outcome.files.get("tune.mid", b"")
    if midi.endswith(b"\xff\x2f\x00"):
        return Playback(midi, messages)
    return Playback(b"", (*messages, f"Error: {outcome.failure or 'abc2midi wrote no MIDI'}"))
