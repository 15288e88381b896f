"""Whole tunes as tidy ABC: about four bars a line, a new line for each section, and voices line by line."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import accumulate, pairwise

from abccont.notation.bar_writer import ACCIDENTALS, plain_text, quoted, write_bar
from abccont.notation.style import Style
from abccont.score.passage import clef_interval
from abccont.score.pitch import LETTERS, Key
from abccont.score.transposing import simplify_key, transpose_bar
from abccont.score.tune import WHOLE, Bar, Clef, Meter, Note, Tune, Voice

__all__ = ["write_bar", "write_key", "write_meter", "write_tune"]

BARS_A_LINE = 4
MODE_SUFFIXES = {"major": "", "minor": "m"}
# The writer makes the first of these itself, and the others only have a meaning among the notes.
STRUCTURAL_FIELDS = "XKLMPVws"
# These say how the source was spelled, which no longer holds.
SPELLING_DIRECTIVES = ("propagate-accidentals", "linebreak", "decoration", "continueall")


def write_tune(tune: Tune, number: int = 1) -> str:
    """A tune from its X: line to a closing line end."""
    style = Style(tune.unit_length)
    has_voices = len(tune.voices) > 1 or any(voice.id or voice.name for voice in tune.voices)
    voices = [_playable(voice, index) for index, voice in enumerate(tune.voices) if voice.bars]
    first = voices[0].bars[0]
    lines = [f"X:{number}", *_header_fields(tune, first.meter)]
    if has_voices:
        lines += map(_declare_voice, voices)
    lines.append(f"K:{write_key(first.key)}" + ("" if has_voices else _clef_change(Clef(), first.clef)))

    breaks = _line_breaks(voices[0].bars)
    systems = [_voice_lines(voice.bars, _align(breaks, voices[0], voice), first, style) for voice in voices]
    for begin, *staves in zip(breaks[:-1], *systems, strict=True):
        if part := voices[0].bars[begin].part:
            lines.append(f"P:{plain_text(part)}")
        for voice, staff in zip(voices, staves, strict=True):
            if staff and has_voices and (len(voices) > 1 or not begin or part):
                lines.append(f"V:{voice.id}")
            lines += staff
    lines += _field_lines(field for field in tune.fields if field[0] == "W")
    return "\n".join(lines) + "\n"


def write_key(key: Key) -> str:
    """The value of a K: field, such as "F#m" or "DPhr ^f"."""
    tonic = key.tonic
    name = LETTERS[tonic.step % 7] + "#" * tonic.alter + "b" * -tonic.alter
    mode = MODE_SUFFIXES.get(key.mode, key.mode[:3].title())
    explicit = (ACCIDENTALS[alter] + LETTERS[letter].lower() for letter, alter in key.accidentals)
    return " ".join([name + mode, *explicit])


def write_meter(meter: Meter | None) -> str:
    """The value of an M: field."""
    if meter is None:
        return "none"
    return meter.symbol or f"{'+'.join(map(str, meter.groups or [meter.beats]))}/{meter.beat_unit}"


def _header_fields(tune: Tune, meter: Meter | None) -> Iterator[str]:
    unit = Fraction(tune.unit_length, WHOLE)
    if tune.title:
        yield f"T:{plain_text(tune.title)}"
    yield from _field_lines(field for field in tune.fields if field[0] not in ("Q", "W"))
    yield f"M:{write_meter(meter)}"
    yield f"L:{unit.numerator}/{unit.denominator}"
    yield from _field_lines(field for field in tune.fields if field[0] == "Q")  # It may count in units of L:.
    if tune.part_order:
        yield f"P:{plain_text(tune.part_order)}"


def _field_lines(fields: Iterable[tuple[str, str]]) -> Iterator[str]:
    for name, text in fields:
        if name == "I" and text.startswith(SPELLING_DIRECTIVES):
            continue
        if name == "I" and not re.match("(octave|MIDI) *=", text):
            yield f"%%{plain_text(text)}"  # In this form, a program passes over a directive it does not know.
        elif re.fullmatch("[A-Za-z]", name) and name not in STRUCTURAL_FIELDS:
            yield f"{name}:{plain_text(text)}"


def _declare_voice(voice: Voice) -> str:
    name = f" name={quoted(voice.name)}" if voice.name else ""
    return f"V:{voice.id}{name}{_clef_change(Clef(), voice.bars[0].clef)}"


def _clef_change(old: Clef, new: Clef) -> str:
    """What to add to a K: or V: field to get from one clef to another."""
    text = ""
    if (old.name, old.octave_mark) != (new.name, new.octave_mark):
        text += f" clef={new.name or 'treble'}" + (f"{8 * new.octave_mark:+}" if new.octave_mark else "")
    if old.octave != new.octave:
        text += f" octave={new.octave}"
    if old.transpose != new.transpose:
        text += f" transpose={new.transpose}"
    return text


def _playable(voice: Voice, index: int) -> Voice:
    """The same sounds, under a plain id and with keys and clefs that every reader follows."""
    bars = voice.bars
    if len({bar.clef[1:] for bar in bars}) > 1:  # abc2midi cannot undo a clef's shift.
        bars = tuple(
            transpose_bar(bar, clef_interval(bar))._replace(clef=Clef(bar.clef.name)) for bar in bars
        )
    name = re.sub(r"[^\w.+-]", "_", voice.id) or str(index + 1)
    return Voice(tuple(map(simplify_key, bars)), name, voice.name)


def _is_short(bar: Bar) -> bool:
    return bar.meter is not None and bar.ticks < bar.meter.ticks


def _line_breaks(bars: Sequence[Bar]) -> list[int]:
    """The index of the first bar of each line, and then the number of bars."""
    breaks = [0]
    count = 0  # Of bars on the line, without its pickup.
    for index, (bar, following) in enumerate(pairwise(bars), 1):
        count += index - 1 > breaks[-1] or not _is_short(bar)
        ends_section = bar.closes_repeat or bar.line in ("||", "|]") or following.opens_repeat
        is_later_ending = bool(bar.ending and following.ending)
        is_full = count >= BARS_A_LINE + 2 * bool(following.ending)
        has_heading = following.part or any(name != "Q" for name, _ in following.fields)
        if has_heading or (bar.line and (is_full or (ends_section and count and not is_later_ending))):
            breaks.append(index)
            count = 0
    return [*breaks, len(bars)]


def _align(breaks: list[int], lead: Voice, voice: Voice) -> list[int]:
    """The first voice's line breaks in the bars of another."""
    if len(voice.bars) == len(lead.bars):
        return breaks
    times, own = (list(accumulate((bar.ticks for bar in each.bars), initial=0)) for each in (lead, voice))
    return [*(min(bisect_left(own, times[at]), len(voice.bars)) for at in breaks[:-1]), len(voice.bars)]


def _voice_lines(bars: Sequence[Bar], breaks: list[int], header: Bar, style: Style) -> Iterator[list[str]]:
    """For each line of the tune, this voice's music and the verses under it."""
    before = Bar((), header.meter, header.key, bars[0].clef, line="||")
    is_sung = any(note.marks and any(note.marks.syllables) for bar in bars for note in bar.notes)
    filled = 0  # Of a bar that the previous one left unfinished.
    for begin, end in pairwise(breaks):
        words: list[str] = []
        for index in range(begin, end):
            bar = bars[index]
            if bar.opens_repeat and words and words[-1] in ("|", ":|"):
                words[-1] = "|:" if words[-1] == "|" else "::"
            elif bar.opens_repeat:
                words.append("|:")
            if bar.ending and (bar.ending != before.ending or before.closes_repeat):
                words.append("[" + ",".join(map(str, bar.ending)))
            words += _changes(before, bar)
            missing = max(bar.meter.ticks - bar.ticks, 0) if bar.meter else 0
            is_pickup = filled == missing or before.line != "|" or before.closes_repeat or bar.opens_repeat
            start = missing if is_pickup and not bar.closes_repeat else 0
            filled = bar.ticks if missing and not start else 0
            # With no bar line between them, the accidentals of the last bar are still in force.
            spelling = style if before.line else Style(style.unit_length, every_accidental=True)
            words.append(write_bar(bar, spelling, before.notes[-1] if before.notes else None, start))
            words.append(_bar_line(bar, bars[index + 1] if filled and index + 1 < len(bars) else None))
            before = bar
        fields = (field for bar in bars[begin:end] for field in bar.fields if field[0] != "Q")
        notes = [note for bar in bars[begin:end] for note in bar.notes if note.pitches]
        # In a voice with words, abc2midi warns of a line that has none, and sings it to the next words it finds.
        verses = list(_verses(notes, at_least=int(is_sung and bool(notes))))
        yield [*_field_lines(fields), " ".join(filter(None, words)), *verses] if words else []


def _bar_line(bar: Bar, remainder: Bar | None) -> str:
    """The sign after a bar. `remainder` is the next bar, if this one is short and may be its first half."""
    # abc2midi counts the beats at every | or || that is not part of a repeat sign, and warns if some are missing.
    if bar.closes_repeat:
        return ":|" if remainder else ":" + (bar.line or "|")
    if remainder and bar.line == "|" and (remainder.opens_repeat or (remainder.ending and not bar.ending)):
        return ""
    return bar.line


def _changes(before: Bar, bar: Bar) -> Iterator[str]:
    if bar.meter != before.meter:
        yield f"[M:{write_meter(bar.meter)}]"
    if bar.key != before.key or bar.clef != before.clef:
        yield f"[K:{write_key(bar.key)}{_clef_change(before.clef, bar.clef)}]"
    yield from (f"[Q:{re.sub(r'[][]', '', plain_text(text))}]" for name, text in bar.fields if name == "Q")


def _verses(notes: Sequence[Note], at_least: int) -> Iterator[str]:
    sung = [note.marks.syllables if note.marks else () for note in notes]
    for verse in range(max([at_least, *map(len, sung)])):
        syllables = (plain_text(each[verse]).replace(" ", "~") if verse < len(each) else "" for each in sung)
        # abc2midi reads bytes above ASCII in pairs, so a character of three can swallow the space after it.
        spaced = (each + " " * (max(each) > "\u07ff") if each else "*" for each in syllables)
        yield "w:" + " ".join(spaced).rstrip(" ")
