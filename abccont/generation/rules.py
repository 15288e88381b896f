"""What each voice of one continuation may play, worked out from the opening and the options.

Everything here is in the model's key and register.
"""

from typing import NamedTuple

from abccont.errors import OpeningError
from abccont.generation.options import Options
from abccont.score.passage import Passage, is_melody, voice_notes
from abccont.score.pitch import Interval, Pitch
from abccont.score.tune import QUARTER
from abccont.tokens.atoms import STEPS, model_pitch

# Semitones below and above its opening that a voice may go. Second parts of tunes often leap an octave.
MELODY_REACH = (9, 12)
CHORDS_REACH = (7, 7)
ENSEMBLE_REACH = (4, 4)
MIN_SPAN = 14
# Sounding pitches that players and engravers handle, and what the atoms can name.
PLAYABLE = (21, 108)
NAMEABLE = (Pitch(0).midi, Pitch(STEPS - 1).midi)
# From F double flat to B double sharp on the line of fifths.
WRITABLE_FIFTHS = (-15, 19)


class VoiceRule(NamedTuple):
    lowest: int  # MIDI pitch
    highest: int
    chord_size: int
    tied_steps: frozenset[int]  # The first note must hold these, and can hold no others.


class Rules(NamedTuple):
    voices: tuple[VoiceRule, ...]
    fifths: tuple[int, int]  # The spellings that can be moved back to the opening's key.
    final_classes: frozenset[int] | None  # What the top of the first voice may end on, if that is bound.


def make_rules(
    opening: Passage, prompt: Passage, interval: Interval, options: Options, ends: bool, plan: Passage = ()
) -> Rules:
    """Rules for a `plan` after `prompt`. Ranges come from the user's `opening`, so long results do not drift."""
    voices = [_voice_rule(opening, prompt, voice, interval) for voice in range(len(opening[0].voices))]
    if options.midi_range:
        low, high = options.midi_range
        if any(not low <= pitch.midi <= high for pitch in prompt[-1].voices[0][-1].ties):
            raise OpeningError(
                f"ends tied to a note outside {options.range}; widen the range or drop the tie"
            )
        lowest, highest = _within(low + interval.semitones, high + interval.semitones, interval)
        if lowest > highest:
            raise OpeningError(f"the range {options.range} is too far from this opening; choose a nearer one")
        voices[0] = voices[0]._replace(lowest=lowest, highest=highest)
    final_classes = None
    if options.ending and ends:
        tonic = (prompt[-1].key.tonic.midi + interval.semitones) % 12
        in_range = {midi % 12 for midi in range(voices[0].lowest, voices[0].highest + 1)}
        final_classes = frozenset(in_range & {tonic} if options.ending == "tonic" else in_range - {tonic})
        if not final_classes:
            raise OpeningError(
                f"the range {options.range} has no note for an ending that is {options.ending}; widen it"
            )
        if voices[0].tied_steps and len(plan) == 1 and plan[0].ticks < QUARTER:
            raise OpeningError("one bar this short cannot hold the tie and an ending; ask for more bars")
    flattest, sharpest = (fifths + interval.fifths for fifths in WRITABLE_FIFTHS)
    return Rules(tuple(voices), (flattest, sharpest), final_classes)


def _within(lowest: int, highest: int, interval: Interval) -> tuple[int, int]:
    floor, ceiling = (midi + interval.semitones for midi in PLAYABLE)
    return max(lowest, floor, NAMEABLE[0]), min(highest, ceiling, NAMEABLE[1])


def _voice_rule(opening: Passage, prompt: Passage, voice: int, interval: Interval) -> VoiceRule:
    count = len(opening[0].voices)
    notes = [note for note in voice_notes(opening, voice) if note.pitches]
    notes = notes or [note for other in range(count) for note in voice_notes(opening, other) if note.pitches]
    heights = [pitch.midi + interval.semitones for note in notes for pitch in note.pitches]
    below, above = ENSEMBLE_REACH if count > 1 else MELODY_REACH if is_melody(opening) else CHORDS_REACH
    floor, ceiling = _within(*NAMEABLE, interval)
    lowest, highest = min(heights, default=floor) - below, max(heights, default=ceiling) + above
    slack = max(0, MIN_SPAN - (highest - lowest) + 1) // 2
    lowest, highest = _within(
        min(lowest - slack, ceiling - MIN_SPAN), max(highest + slack, floor + MIN_SPAN), interval
    )
    tied_steps = frozenset(model_pitch(pitch, interval).step for pitch in prompt[-1].voices[voice][-1].ties)
    chord_size = max(len(tied_steps), 1, *(len(note.pitches) for note in notes))
    return VoiceRule(lowest, highest, chord_size, tied_steps)
