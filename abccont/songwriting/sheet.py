"""A finished plan as one lead sheet: every section written out, with chord symbols and words.

A section's pickup stands in the last bar of the section before, so every bar but the first is whole.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median

from abccont.harmony.chords import QUALITIES, parse_chord
from abccont.notation.writer import write_tune
from abccont.score.transposing import transpose_tune
from abccont.score.tune import EIGHTH, Bar, Clef, Marks, Note, Tune, Voice
from abccont.songwriting.chording import time_chords
from abccont.songwriting.form import Section
from abccont.songwriting.melody import Melody, melody_to_passage
from abccont.songwriting.plan import Plan
from abccont.songwriting.rhythm import foot_edges
from abccont.songwriting.underlay import Sung, printable, set_words, syllable_to_abc

# For a foot of so many quavers, abc2midi's pattern of bass notes and chords.
STRUMS = {2: "fc", 3: "f2c", 4: "f2c2", 6: "f2c2c2"}
DIRECTIVES = (
    "MIDI program 73",
    "MIDI chordprog 24",
    "MIDI bassprog 32",
    "MIDI chordvol 60",
    "MIDI bassvol 70",
)
BASS_CLEF_BELOW = 59
PLAIN_SYMBOL = re.compile(r"[A-G][#b]?+([a-zM0-9#+-]{0,7})(?:/[A-G][#b]?)?")


def write_sheet(plan: Plan) -> str:
    meter = plan.meter
    sung: list[Sung] = []
    symbols: dict[int, str] = {}
    headings: dict[int, str] = {}
    bars = 0
    for section, notes, length in _sections(plan):
        if sung and (pickup := bars * meter.ticks + min(notes[0].sound.onset, 0)) < _end(sung[-1]):
            last = sung[-1].sound
            if pickup - last.onset >= EIGHTH:
                sung[-1] = sung[-1]._replace(sound=last._replace(ticks=pickup - last.onset))
            else:
                bars += 1
        start, chords = bars * meter.ticks, plan.chords(section.part)
        headings[bars] = section.heading
        sung += [note._replace(sound=note.sound._replace(onset=start + note.sound.onset)) for note in notes]
        symbols |= time_chords(chords, max(length, len(chords)), meter, start)
        bars += max(length, len(chords))
    spelled, definitions = _playable_symbols({*symbols.values()})
    written = _bars(sung, {time: spelled[symbol] for time, symbol in symbols.items()}, headings, bars, plan)
    strum = "".join(STRUMS[(end - start) // EIGHTH] for start, end in pairwise(foot_edges(meter)))
    directives = (*DIRECTIVES, f"MIDI gchord {strum}", *definitions)
    tempo = f"{'3/8' if meter.is_compound and meter.beat_unit == 8 else '1/4'}={plan.settings.tempo}"
    fields = (("Q", tempo), *(("I", directive) for directive in directives))
    title = plan.settings.title or re.sub(
        r"(?<!\S)\w", lambda m: m[0].upper(), plan.choices.get("phrase", "")
    )
    tune = Tune((Voice(written),), printable(title), fields=fields)
    text = write_tune(transpose_tune(tune, plan.settings.transpose))
    # How many bars fit a staff depends on their words, so abcm2ps breaks the lines, and each part starts one.
    header, *sections = text.replace("\nM:", "\n%%continueall\nM:", 1).split("\nP:")
    return f"{header}\nP:" + "\n%%vskip 0\nP:".join(sections)


def _sections(plan: Plan) -> Iterator[tuple[Section, list[Sung], int]]:
    for section in plan.sections:
        sounds, bars = plan.melody(section.part) or Melody((), 0)
        with plan.blame(plan.words_stage(section)):
            notes = set_words(plan.words(section), sounds, plan.meter)
        yield section, notes, bars


def _end(note: Sung) -> int:
    return note.sound.onset + note.sound.ticks


def _playable_symbols(symbols: set[str]) -> tuple[dict[str, str], list[str]]:
    """How to write each symbol, and the directives that teach abc2midi those it may not know, such as add9."""
    spelled, definitions = {}, set()
    for symbol in symbols:
        chord, plain = parse_chord(symbol), PLAIN_SYMBOL.fullmatch(symbol)
        spelled[symbol] = symbol if plain or not chord else chord.symbol
        if chord and plain and plain[1] not in QUALITIES:
            definitions.add(f"MIDI chordname {plain[1]} {' '.join(map(str, QUALITIES[chord.quality]))}")
    return spelled, sorted(definitions)


def _bars(
    sung: Sequence[Sung], symbols: dict[int, str], headings: dict[int, str], count: int, plan: Plan
) -> tuple[Bar, ...]:
    marks: dict[int, Marks] = {}
    for note, following in zip(sung, [*sung[1:], None], strict=True):
        goes_on = bool(following and following.extends)
        marks[note.sound.onset] = Marks(
            slurs_opened=goes_on and not note.extends,
            slurs_closed=note.extends and not goes_on,
            syllables=(syllable_to_abc(note.syllable),) if note.syllable else ("_",) * note.extends,
        )
    passage = melody_to_passage(
        Melody(tuple(note.sound for note in sung), count), plan.meter, plan.key, symbols
    )
    time, held = min(sung[0].sound.onset, 0), Marks()
    is_low = median(note.sound.pitch.midi for note in sung) + plan.settings.transpose < BASS_CLEF_BELOW
    clef = Clef("bass") if is_low else Clef()
    bars: list[Bar] = []
    for measure in passage:
        number, notes = time // plan.meter.ticks, []
        for pitches, ticks, ties, _ in measure.voices[0]:
            own = marks.get(time, held if pitches else Marks())
            held = Marks(syllables=("_",) * len(own.syllables))  # For a note that is tied on.
            own = own._replace(chord_symbols=(symbols[time],) if time in symbols else ())
            notes.append(Note(pitches, ticks, ties, own if any(own) else None))
            time += ticks
        line = "|]" if number == count - 1 else "||" if number + 1 in headings and number >= 0 else "|"
        part = headings.get(number, "") if number > 0 else "" if bars else headings[0]
        bars.append(Bar(tuple(notes), plan.meter, plan.key, clef, line=line, part=part))
    return tuple(bars)
