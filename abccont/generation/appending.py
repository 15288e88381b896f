"""Writing a continuation at the very end of its opening's text, in every voice and in the author's style."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, zip_longest
from string import ascii_uppercase

from abccont.errors import OpeningError
from abccont.generation.habits import Habits, find_habits
from abccont.generation.hornpipes import allows_broken_rhythm, shield_from_swing, swung_ticks
from abccont.generation.opening import Opening
from abccont.notation.bar_writer import write_bar
from abccont.score.passage import Passage, clef_interval, transpose_notes, untied
from abccont.score.tune import Bar

NO_SUCH_ALTER = 3  # In a key signature, it makes every note on that letter show its accidental.


def append_continuation(opening: Opening, continuation: Passage) -> str:
    """The opening's text followed by `continuation`, which is its plan filled with notes as they sound."""
    reading, habits = opening.reading, find_habits(opening.reading)
    text, label = _name_new_part(opening)
    join = opening.join
    if join.opens_repeat and join.lead_in and not join.is_pickup:
        # abc2midi would leave a note that is tied into the repeat silent on the second pass.
        continuation = (untied(continuation[0]), *continuation[1:])
    voices = [_write_voice(opening, continuation, index, habits) for index in range(len(reading.tune.voices))]
    sung = [_sung_measures(opening, continuation, index) for index in range(len(voices))]

    def lines_of(bars: list[list[str]]) -> Iterator[str]:
        staves = [_lay_out(own, habits, sings) for own, sings in zip(bars, sung, strict=True)]
        return _arrange(opening, staves, habits)

    if label:
        # What finishes the opening's last bar still belongs to the old part.
        lines = [*lines_of([[old] if old else [] for old, _ in voices]), f"P:{label}"]
        lines += lines_of([new for _, new in voices])
    else:
        lines = [*lines_of([[_butt(old, new[0]), *new[1:]] for old, new in voices])]
    if reading.layout.open_block:
        lines.insert(0, f"%%end{reading.layout.open_block}")
    if not text.endswith(("\n", "\r")):
        text += reading.newline
    return text + "".join(line + "\n" for line in lines).replace("\n", reading.newline)


def _butt(closing: str, bar: str) -> str:
    """An opening repeat sign serves as the bar line before it."""
    return (closing.rstrip(" ").rstrip("|") if bar.startswith("|:") else closing) + bar


def _name_new_part(opening: Opening) -> tuple[str, str]:
    """The text with any new part added to its P: order, and the label that must be written for it."""
    reading, text = opening.reading, opening.text
    order, span = reading.tune.part_order, reading.layout.part_order
    waiting = reading.layout.voices[0].part[:1]
    labels = [bar.part[0] for bar in reading.tune.voices[0].bars if bar.part] + list(waiting)
    closes_old_repeat = opening.join.closes_repeat and not opening.join.opens_repeat
    if not span or not labels or order.find(labels[-1]) == len(order) - 1:
        return text, ""
    if waiting or closes_old_repeat:
        label, letter = "", "" if labels[-1] in order else labels[-1]
    else:
        label = letter = next((new for new in ascii_uppercase if new not in order and new not in labels), "")
        if not label:
            raise OpeningError("no letter is left for a new part; remove the P: order", opening.place)
    return text[: span.end] + letter + text[span.end :], label


def _write_voice(
    opening: Opening, continuation: Passage, index: int, habits: Habits
) -> tuple[str, list[str]]:
    """What ends the opening's last bar, and each new bar with its bar line. A pickup is part of the first."""
    join, space = opening.join, " " * habits.spaces_bar_lines
    bars = [bar + space for bar in _write_bars(opening, continuation, index, habits)]
    closing = ""
    if join.lead_in and not join.is_pickup:
        closing = f"{bars.pop(0)}|{space}"
    elif not opening.reading.tune.voices[index].bars[-1].line:
        closing = ("||" if join.is_pickup else "|") + space
    if join.is_pickup:
        bars[:2] = [f"{bars[0]}|{space}{bars[1]}"]
    if join.opens_repeat:
        bars[0] = f"|:{space}{bars[0]}"
    return closing, [*(bar + "|" for bar in bars[:-1]), bars[-1] + _final_bar_line(opening, habits)]


def _final_bar_line(opening: Opening, habits: Habits) -> str:
    if opening.join.closes_repeat:
        return ":|"
    # Files made from MIDI have one bar a line, and no other kind of bar line.
    is_plain = all(bar.line == "|" for bar in opening.reading.tune.voices[0].bars)
    return "|" if is_plain and habits.bars_a_line == 1 and not opening.join.shortfall else "|]"


def _write_bars(opening: Opening, continuation: Passage, index: int, habits: Habits) -> Iterator[str]:
    layout, last = opening.reading.layout.voices[index], opening.reading.tune.voices[index].bars[-1]
    meter, key, clef, unit_length = layout.context
    style = replace(habits.style, unit_length=unit_length, every_accidental=layout.spelling.reach == "not")
    to_written = clef_interval(Bar((), meter, key, clef)).inverse
    doubtful = {step % 7: NO_SUCH_ALTER for step, _ in layout.spelling.carried}
    bar_key = key._replace(accidentals=tuple((dict(key.accidentals) | doubtful).items()))
    previous, swung = last.notes[-1], swung_ticks(opening.reading, opening.meter)
    style = replace(style, inner_lengths=True) if swung else style  # abc2midi would swing [CE]2.
    join = opening.join
    start = last.ticks if join.lead_in and not join.is_pickup and not last.line else 0
    for measure in continuation:
        notes = shield_from_swing(transpose_notes(measure.voices[index], to_written), previous, start, swung)
        own_style = (
            style if allows_broken_rhythm(notes, start, swung) else replace(style, broken_rhythm=False)
        )
        yield write_bar(Bar(notes, meter, bar_key, clef), own_style, previous, measure.start)
        previous, bar_key, start = notes[-1], key, 0


def _sung_measures(opening: Opening, continuation: Passage, index: int) -> list[bool] | None:
    """In a voice with words, whether each measure strikes a note."""
    if not opening.reading.layout.voices[index].lyrics:
        return None
    bars = (measure.voices[index] for measure in (opening.passage[-1], *continuation))
    return [
        any(
            note.pitches and note.pitches != previous.ties
            for previous, note in pairwise((before[-1], *notes))
        )
        for before, notes in pairwise(bars)
    ]


def _lay_out(bars: list[str], habits: Habits, sings: list[bool] | None) -> list[str]:
    """Bars as staves. A staff is one line, or several joined by backslashes.

    Once a voice has words, abc2midi wants each of its lines to have a w: line and a note to sing. So there a
    line runs on until it has such a note, and takes in the last bars if they have none.
    """
    space, words = " " * habits.spaces_bar_lines, "" if sings is None else "\nw:*"
    sings = [True] * len(bars) if sings is None else sings[len(sings) - len(bars) :]
    last = max((at for at, is_sung in enumerate(sings) if is_sung), default=0)
    staves, staff, begin = [], "", 0
    for end in range(1, len(bars) + 1):
        place = end % habits.bars_a_staff
        may_break = not place % habits.bars_a_line and end <= last and any(sings[begin:end])
        if may_break or end == len(bars):
            staff, begin = staff + space.join(bars[begin:end]), end
            if place and may_break:
                staff += f"{space}\\{words}\n"
            else:
                staves.append(staff + words)
                staff = ""
    return staves


def _arrange(opening: Opening, staves: list[list[str]], habits: Habits) -> Iterator[str]:
    """The staves of all voices in the author's order, each under its voice's name where that is needed."""
    voices = opening.reading.tune.voices
    needs_names = len(voices) > 1 or habits.names_voices_inline or opening.reading.layout.switches[-1].voice
    turns = [[[staff] for staff in own] if habits.interleaves_voices else [own] for own in staves]
    for turn in zip_longest(*turns):
        for voice, lines in zip(voices, turn, strict=True):
            if lines and needs_names and not habits.names_voices_inline:
                yield f"V:{voice.id}"
            for staff in lines or ():
                yield f"[V:{voice.id}] {staff}" if habits.names_voices_inline else staff
