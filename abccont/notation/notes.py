"""The text of one note, rest or chord (ABC 2.1, sections 4.1 to 4.5 and 4.17).

A tune book repeats a few hundred spellings endlessly, so each is parsed once and remembered.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from abccont.errors import LimitError, NotationError
from abccont.notation.fields import ACCIDENTALS
from abccont.notation.limits import MAX_CHORD_NOTES, MAX_WHOLE_NOTES, check_limit, read_number
from abccont.score.pitch import LETTERS, MIDDLE_C_STEP, MIDI_PITCHES, Pitch, pitch_to_midi
from abccont.score.tune import WHOLE, Marks, Note

LENGTH = r"[0-9]*(?:/+[0-9]*)?"
NOTE = rf"(?:__?|\^\^?|=)?[A-Ga-g][,']*{LENGTH}"
DECORATION = r'![^!|"]{1,40}!|\+[^+|"\s]{1,40}\+|[~.H-Wh-w]'
HEAD = re.compile(rf"(__?|\^\^?|=)?([A-Ga-gzx])([,']*)({LENGTH})(\s*-)?")
NOTE_PARTS = re.compile(rf"((?:__?|\^\^?|=)?[A-Ga-gzx][,']*{LENGTH}(?:\s*-)?)|({DECORATION}|[()])")


class Spelling(NamedTuple):
    """All that decides what the text of a note means."""

    unit_length: int
    signature: tuple[int, ...]
    shift: int = 0  # Semitones from the written pitch to the sound.
    reach: str = "pitch"  # How far an accidental carries: "pitch" (every octave), "octave" or "not".
    carried: tuple[tuple[int, int], ...] = ()  # (step, alter) for this bar's accidentals, oldest first.

    def alter(self, step: int) -> int:
        """The alteration of a note written without an accidental."""
        for earlier, alter in reversed(self.carried):
            if earlier == step or (self.reach == "pitch" and earlier % 7 == step % 7):
                return alter
        return self.signature[step % 7]

    def after(self, pitch: Pitch) -> "Spelling":
        """What is in force once `pitch` has been written with its accidental."""
        if self.reach == "not":
            return self
        others = [item for item in self.carried if item[0] != pitch.step]
        return Spelling(*self[:-1], (*others, (pitch.step, pitch.alter)))


def parse_length(text: str, unit_ticks: int) -> int:
    digits, slash, divisor = text.partition("/")
    slashes, divisor = len(slash) + divisor.count("/"), divisor.lstrip("/")
    count = read_number(digits or "1")
    division = (read_number(divisor or "2") << min(slashes - 1, 32)) if slashes else 1
    if not count or not division:
        raise NotationError(f"a note cannot have the length {text[:20]}; remove the zero")
    ticks, remainder = divmod(unit_ticks * count, division)
    if remainder:
        raise LimitError(f"the length {text[:20]} divides the beat too finely; use a tuplet or a longer note")
    check_limit((ticks - 1) // WHOLE + 1, MAX_WHOLE_NOTES, "whole notes in one note", "correct its length")
    return ticks


@lru_cache(2**12)
def _parse_head(text: str, unit_ticks: int) -> tuple[int | None, int | None, int, bool]:
    """One note's step (None for a rest), the alteration written on it, its ticks, and whether it is tied."""
    ((sign, letter, octaves, length, tie),) = HEAD.findall(text)
    ticks = parse_length(length, unit_ticks)
    if letter in "zx":
        return None, None, ticks, False
    octave = letter.islower() + octaves.count("'") - octaves.count(",")
    return MIDDLE_C_STEP + LETTERS.index(letter.upper()) + 7 * octave, ACCIDENTALS.get(sign), ticks, bool(tie)


@lru_cache(2**12)
def _playable_pitch(step: int, alter: int, shift: int) -> Pitch:
    pitch = Pitch(step, alter)
    if pitch.midi + shift not in MIDI_PITCHES:
        raise LimitError("this note is outside MIDI's range; correct its octave marks or the clef")
    return pitch


@lru_cache(2**12)
def parse_note(text: str, spelling: Spelling) -> tuple[Note, Spelling, tuple[int, ...]]:
    """A note, rest or chord, the spelling in force after it, and the steps written with an accidental."""
    inside, _, outer_length = text.partition("]")
    unit_length, signature, shift, _, carried = spelling
    pitches: list[Pitch] = []
    ties, explicit, decorations, slurs = [], [], [], ""
    ticks = 0
    for head, sign in NOTE_PARTS.findall(inside):
        if sign:
            if sign in "()":
                slurs += sign
            else:
                decorations.append(sign)
            continue
        step, alter, own_ticks, is_tied = _parse_head(head, unit_length)
        ticks = ticks or own_ticks  # The first note of a chord gives its length.
        if step is None:
            continue
        if alter is None:
            pitch = _playable_pitch(step, spelling.alter(step) if carried else signature[step % 7], shift)
        else:
            pitch = _playable_pitch(step, alter, shift)
            spelling = spelling.after(pitch)
            carried = spelling.carried
            explicit.append(step)
        pitches.append(pitch)
        if len(pitches) > MAX_CHORD_NOTES:
            check_limit(len(pitches), MAX_CHORD_NOTES, "notes in a chord", "look for a missing ]")
        if is_tied:
            ties.append(pitch)
    if not ticks:
        raise NotationError("there is no note between [ and ]; add one or remove the brackets")
    marks = None
    if decorations or slurs:
        opened, closed = slurs.count("("), slurs.count(")")
        marks = Marks(decorations=tuple(decorations), slurs_opened=opened, slurs_closed=closed)
    if outer_length:
        ticks = parse_length(outer_length, ticks)
    return Note(tuple(pitches), ticks, tuple(ties), marks), spelling, tuple(explicit)


def join_tie(before: Note, note: Note, explicit: tuple[int, ...]) -> tuple[Note, Note]:
    """The two notes with only the ties that hold, and the held pitches spelled alike.

    A tie carries its accidental over a bar line, unless the second note has one of its own.
    """
    if before.ties == note.pitches:
        return before, note
    is_exact = len(set(before.ties).intersection(note.pitches)) == len(before.ties)
    if is_exact and len(set(map(pitch_to_midi, note.pitches))) == len(note.pitches):
        return before, note
    pitches, held = list(note.pitches), []
    free = dict(enumerate(pitches))
    for tied in before.ties:
        same = [index for index, pitch in free.items() if pitch.midi == tied.midi]
        if not same and tied.step not in explicit:
            same = [index for index, pitch in free.items() if pitch.step == tied.step]
        if same:
            del free[same[0]]
            pitches[same[0]] = tied
            held.append(tied)
    respelled = dict(zip(note.pitches, pitches, strict=True))
    ties = tuple([respelled[pitch] for pitch in note.ties])
    return before._replace(ties=tuple(held)), Note(tuple(pitches), note.ticks, ties, note.marks)
