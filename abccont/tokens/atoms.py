"""Notes as words of atoms, and back.

A word is one note: a rest or its pitches from the top down, then a length. A pitch that is tied over from the
previous note is a hold, which names only its staff step. Each atom is one character, so BPE can merge atoms but
never split one. Voices are interleaved measure by measure. Bar lines and voices need no atoms, because the
lengths so far say where they fall.

Lengths are in units of a 192nd of a whole note. Any passage can be written: finer rhythms are rounded to that
grid, an unusual length becomes tied notes, and a pitch beyond nine octaves moves in by octaves. Of two pitches
on one staff step in a chord, only the higher is kept.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain, repeat
from typing import NamedTuple

from abccont.score.passage import Measure, Passage, pitch_total
from abccont.score.pitch import Interval, Pitch, pitch_to_midi, transpose_pitch
from abccont.score.tune import WHOLE, Note

UNITS_PER_WHOLE = 192
UNIT_TICKS = WHOLE // UNITS_PER_WHOLE
STEPS = 63  # C0 to B8, so that a set of steps fits in 64 bits.
LENGTHS = (1, 2, 3, 4, 6, 8, 9, 16, 18, 21, 30, 32, 42, 64, 128, *range(12, 193, 12), 216, 240, 288, 336, 384)
NO_PITCHES: tuple[Pitch, ...] = ()
CENTRE_MIDI = 68
FIRST_CHARACTER = 0x4E00  # A long run of code points that no tokenizer takes for white space.


class Hold(NamedTuple):
    step: int


class Length(NamedTuple):
    units: int


PITCHES = tuple(Pitch(step, alter) for step in range(STEPS) for alter in range(-2, 3))
ATOMS: tuple[Pitch | Hold | Length | None, ...] = (
    None,  # The rest.
    *PITCHES,
    *map(Hold, range(STEPS)),
    *map(Length, LENGTHS),
)
ALPHABET = "".join(chr(FIRST_CHARACTER + index) for index in range(len(ATOMS)))
REST = ALPHABET[0]
WORD = re.compile(f".*?[{ALPHABET[-len(LENGTHS) :]}]")
CHARACTER_TO_ATOM = dict(zip(ALPHABET, ATOMS, strict=True))
_CHARACTERS = {(type(atom), atom): character for character, atom in CHARACTER_TO_ATOM.items()}


def _character(atom: Pitch | Hold | Length) -> str:
    return _CHARACTERS[type(atom), atom]


def ticks_to_units(ticks: int) -> int:
    return (ticks + UNIT_TICKS // 2) // UNIT_TICKS


def measure_units(measure: Measure) -> int:
    return max(1, ticks_to_units(measure.ticks))


def home_interval(prompt: Passage) -> Interval:
    """The move that takes a prompt's last key signature to C and its mean pitch near the middle."""
    fifths = prompt[-1].key.fifths
    total, count = pitch_total(prompt)
    if not count:
        total, count = CENTRE_MIDI, 1
    octaves = ((CENTRE_MIDI + 6 + 7 * fifths) * count - total) // (12 * count)
    return Interval(7 * octaves - 4 * fifths, 12 * octaves - 7 * fifths)


@cache
def model_pitch(pitch: Pitch, interval: Interval) -> Pitch:
    """A pitch as the model sees it."""
    step, alter = transpose_pitch(pitch, interval)
    return Pitch(step if 0 <= step < STEPS else step % 7 + (STEPS - 7) * (step > 0), alter)


@lru_cache(maxsize=2**10)
def _length_atoms(units: int) -> str:
    """The length, or those of the tied notes that make it up."""
    atoms = ""
    while units not in LENGTHS:
        # Whole 64ths first, so that only the last piece can belong to a triplet.
        piece = max((length for length in LENGTHS if length < units and length % 3 == 0), default=1)
        atoms += _character(Length(piece))
        units -= piece
    return atoms + _character(Length(units))


@cache
def _pitch_atoms(pitch: Pitch, interval: Interval) -> tuple[int, int, Pitch, str, str]:
    """The model's step and alteration, by which chords are sorted, the pitch, and its atoms struck and held."""
    moved = model_pitch(pitch, interval)
    return *moved, pitch, _character(moved), _character(Hold(moved.step))


@lru_cache(maxsize=2**12)
def note_to_words(pitches: tuple[Pitch, ...], held: tuple[Pitch, ...], units: int, interval: Interval) -> str:
    holdable = {}
    for step, _, pitch, _, _ in sorted(map(_pitch_atoms, held, repeat(interval))):
        holdable[step] = pitch
    struck = holds = ""
    above = None
    for step, _, pitch, atom, hold in sorted(map(_pitch_atoms, pitches, repeat(interval)), reverse=True):
        if step != above:
            struck += hold if holdable.get(step) == pitch else atom
            holds += hold
        above = step
    return (struck or REST) + f" {holds or REST}".join(_length_atoms(units))


def passage_to_atoms(passage: Passage, interval: Interval, before: Measure | None = None) -> list[str]:
    """The words of each measure, with spaces between them. Ties may come in from the measure `before`."""
    held = [notes[-1].ties for notes in before.voices] if before else [NO_PITCHES] * len(passage[0].voices)
    texts = []
    for measure in passage:
        words = []
        for voice, notes in enumerate(measure.voices):
            ticks = written = 0
            for note in notes:
                ticks += note.ticks
                end = measure_units(measure) if ticks == measure.ticks else ticks_to_units(ticks)
                if end > written:
                    words.append(note_to_words(note.pitches, held[voice], end - written, interval))
                    held[voice], written = note.ties, end
        texts.append(" ".join(words))
    return texts


@cache
def _shift_table(steps: int) -> dict[int, str]:
    return {
        ord(character): _character(atom._replace(step=atom.step + steps))
        for character, atom in CHARACTER_TO_ATOM.items()
        if isinstance(atom, Pitch | Hold) and 0 <= atom.step + steps < STEPS
    }


def shift_atoms(atoms: str, steps: int) -> str:
    """Move the notes along the staff, keeping their accidentals."""
    return atoms.translate(_shift_table(steps))


def split_words(atoms: str) -> Iterator[str]:
    """The words in a run of atoms with no spaces."""
    return iter(WORD.findall(atoms))


def atoms_to_passage(atoms: str, plan: Passage, interval: Interval, before: Measure | None = None) -> Passage:
    """Fill the measures of `plan` from a run of atoms with no spaces, moving the pitches back."""
    words = split_words(atoms)
    back = interval.inverse
    lines: list[list[Note]] = [[] for _ in plan[0].voices]
    sounding: list[dict[int, tuple[Pitch, ...]]] = [{} for _ in lines]  # By the step that a hold would name.
    for voice, notes in enumerate(before.voices if before else ()):
        for pitch in notes[-1].ties:
            step = model_pitch(pitch, interval).step
            sounding[voice][step] = (*sounding[voice].get(step, ()), pitch)
    ends = [[0] * len(lines)]
    for measure in plan:
        for voice, line in enumerate(lines):
            left = measure_units(measure)
            while left > 0:
                units, sounding[voice], held = _read_word(next(words), sounding[voice], back)
                if held and line:
                    last = line[-1]
                    line[-1] = Note(last.pitches, last.ticks, tuple([p for p in last.pitches if p in held]))
                pitches = dict.fromkeys(chain(*sounding[voice].values()))
                line.append(Note(tuple(pitches), units * UNIT_TICKS))
                left -= units
        ends.append([len(line) for line in lines])
    return tuple(
        measure._replace(voices=tuple(tuple(line[a:b]) for line, a, b in zip(lines, begin, end, strict=True)))
        for measure, begin, end in zip(plan, ends, ends[1:], strict=False)
    )


def _read_word(
    word: str, sounding: dict[int, tuple[Pitch, ...]], back: Interval
) -> tuple[int, dict[int, tuple[Pitch, ...]], Sequence[Pitch]]:
    """A word's length, its pitches by step, and those of them that are held."""
    atoms = [CHARACTER_TO_ATOM[character] for character in word]
    held = [pitch for atom in atoms if type(atom) is Hold for pitch in sounding[atom.step]]
    # Two spellings of one sound, such as E and F flat, are one note.
    by_midi = {pitch_to_midi(pitch): pitch for pitch in held}
    chord = {}
    units = 0
    for atom in atoms:
        if type(atom) is Hold:
            chord[atom.step] = sounding[atom.step]
        elif type(atom) is Pitch:
            pitch = transpose_pitch(atom, back)
            chord[atom.step] = (by_midi.setdefault(pitch_to_midi(pitch), pitch),)
        elif type(atom) is Length:
            units = atom.units
    return units, chord, held
