"""Putting new notes into some bars of a tune's text, and changing nothing else.

Within those bars, only the notes and their ornaments go. Bar lines, endings, fields, comments and overlays stay
where they are. Each result is read back, and is used only if the rest of the tune is what it was.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby, pairwise

from abccont.errors import NotationError
from abccont.generation.appending import NO_SUCH_ALTER
from abccont.generation.habits import find_habits
from abccont.generation.hornpipes import allows_broken_rhythm, shield_from_swing, swung_ticks
from abccont.notation.bar_writer import BINARY_GRID, write_bar
from abccont.notation.reader import read_again
from abccont.notation.reading import Reading, Span
from abccont.notation.style import Style
from abccont.notation.voice_text import IS_BAR_LINE, IS_NOTE, IS_STRUCTURE, Token, edit_text, voice_tokens
from abccont.score.sounds import notes_to_sounds
from abccont.score.tune import Bar, Meter, Note

NewBars = dict[int, tuple[Note, ...]]  # One voice's new notes, at written pitch, by the index of their bar.

ENDS_NOTE = ("-", ")")


def replace_bars(reading: Reading, voices: Sequence[NewBars]) -> Reading | None:
    """The tune with these bars, or None if they cannot be written without disturbing what is around them."""
    style = find_habits(reading).style
    edits = (edit for voice, new in enumerate(voices) for edit in _edits(reading, voice, new, style))
    try:
        edited = read_again(reading, edit_text(reading.text, edits))
    except NotationError:
        return None
    return edited if _is_faithful(reading, edited, voices) else None


def _edits(reading: Reading, voice: int, new: NewBars, style: Style) -> Iterator[tuple[Span, str]]:
    layout, bars = reading.layout.voices[voice], reading.tune.voices[voice].bars
    style = replace(style, every_accidental=layout.spelling.reach == "not")
    tokens = [*voice_tokens(reading, voice)][::-1]
    for span, group in groupby(range(len(bars)), layout.bars.__getitem__):
        own = []
        while tokens and tokens[-1].start < span.end:
            own.append(tokens.pop())
        if not new.keys() & (indices := [*group]):
            continue
        old = [*_old_notes(own, span.start)]
        notes = [token for token in old if IS_NOTE(token.text)]
        # The bars of Z4 share one token. Those that are not rewritten keep its letter.
        written = [
            _write(reading, bars, index, new, notes, style)
            if index in new
            else {span.start: notes[0].text[0]}
            for index in indices
        ]
        for start, text, _, _ in old:
            yield Span(start, start + len(text)), "|".join(bar[start] for bar in written if start in bar)


def _old_notes(tokens: list[Token], first_note: int) -> Iterator[Token]:
    """The notes of a bar and what belongs to them, out of the tokens since the bar before."""
    begin = end = next(at for at, token in enumerate(tokens) if token.start == first_note)
    for at in reversed(range(begin)):
        if IS_BAR_LINE(tokens[at].text) or tokens[at].text in ENDS_NOTE:
            break
        if not (IS_STRUCTURE(tokens[at].text) or tokens[at].text.isspace()):
            begin = at
    for at, (_, text, _, _) in enumerate(tokens[end:], end):
        if text == "&":
            break
        if text in ENDS_NOTE or (IS_NOTE(text) and not IS_STRUCTURE(text)):
            end = at
    for at, token in enumerate(tokens[begin : end + 1], begin):
        # White space goes only from between notes.
        near = tokens[at - 1 : at + 2] if token.text.isspace() else [token]
        if not any(IS_STRUCTURE(other.text) or other.line != token.line for other in near):
            yield token


def _write(
    reading: Reading, bars: Sequence[Bar], index: int, new: NewBars, old: list[Token], style: Style
) -> dict[int, str]:
    """A new bar's text by where it goes. One that ran over several lines does so again, at the same times."""
    bar, notes = bars[index], new[index]
    meter, key, clef = bar.meter or Meter(4, 4), bar.key, bar.clef
    previous = new.get(index - 1, bars[index - 1].notes)[-1] if index else Note((), 0)
    if swung := swung_ticks(reading, meter):
        broken_rhythm = style.broken_rhythm and allows_broken_rhythm(notes, 0, swung)
        style = replace(style, inner_lengths=True, broken_rhythm=broken_rhythm)
        if "w:" not in reading.text:  # More notes would move the words.
            notes = shield_from_swing(notes, previous, 0, swung)
    is_pickup = not index or bar.opens_repeat or bars[index - 1].ticks + bar.ticks == meter.ticks
    start = meter.ticks - bar.ticks if is_pickup else 0
    old_onsets, onsets = (
        [*accumulate((note.ticks for note in own), initial=0)] for own in (bar.notes, notes)
    )
    places = [
        at for at, token in enumerate(old[: len(bar.notes)]) if not at or token.line != old[at - 1].line
    ]
    cuts = [at for at, onset in enumerate(onsets) if not onset % BINARY_GRID]  # Not within a tuplet.
    edges = [next(cut for cut in cuts if onsets[cut] >= old_onsets[at]) for at in places]
    texts = {}
    for at, (begin, end) in zip(places, pairwise([*edges, len(notes)]), strict=True):
        token, piece = old[at], notes[begin:end]
        style = replace(style, unit_length=token.unit_length)
        if "K:" in reading.text[old[0].start : token.start]:
            style = replace(style, every_accidental=True)
        altered = {
            p.step % 7: NO_SUCH_ALTER
            for n in notes[:begin]
            for p in n.pitches
            if p.alter != key.signature[p.step % 7]
        }
        own_key = key._replace(accidentals=tuple((dict(key.accidentals) | altered).items()))
        before = notes[begin - 1] if begin else previous
        texts[token.start] = write_bar(Bar(piece, meter, own_key, clef), style, before, start + onsets[begin])
    return texts


def _is_faithful(old: Reading, edited: Reading, voices: Sequence[NewBars]) -> bool:
    def flaws(reading: Reading) -> Counter[str]:
        return Counter(flaw.message for flaw in reading.flaws)

    def essence(bar: Bar, notes: tuple[Note, ...]) -> object:
        sounds = [(onset, pitch.midi, ticks) for onset, pitch, ticks in notes_to_sounds(notes)]
        words = [note.marks.syllables for note in notes if note.marks and note.marks.syllables]
        return bar._replace(notes=()), sorted(sounds), sum(note.ticks for note in notes), words

    def blank_lines(reading: Reading) -> int:
        return sum(not line.strip() for line in reading.text.splitlines())

    if flaws(edited) - flaws(old) or blank_lines(edited) > blank_lines(old):
        return False
    return len(old.tune.voices) == len(edited.tune.voices) and all(
        len(before.bars) == len(after.bars)
        and all(
            essence(was, new[index]) == essence(now, now.notes) if index in new else was == now
            for index, (was, now) in enumerate(zip(before.bars, after.bars, strict=True))
        )
        for before, after, new in zip(old.tune.voices, edited.tune.voices, voices, strict=True)
    )
