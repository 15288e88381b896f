"""One voice, built up token by token (ABC 2.1, section 4).

Notes are kept in flat lists, one for the voice and one for each depth of overlay, because ties, broken rhythm
and lyrics reach back across bar lines. They are shared out into bars at the end.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from operator import attrgetter

from abccont.errors import LimitError, NotationError
from abccont.notation import limits
from abccont.notation.limits import check_limit, read_number
from abccont.notation.lyrics import align_syllables
from abccont.notation.notes import NOTE, Spelling, join_tie, parse_note
from abccont.notation.reading import Context, Flaw, LyricLine, Span, VoiceLayout
from abccont.score.passage import transpose_notes
from abccont.score.pitch import semitones_to_interval
from abccont.score.tune import WHOLE, Bar, Marks, Note, Voice

NO_MARKS = Marks()
TUPLET_TIMES = {2: 3, 3: 2, 4: 3, 6: 2, 8: 3}
LINE_WEIGHTS = {"": 0, "|": 1, "||": 2, "|]": 3}
# A last ending that runs this many bars past the length of the one before has lost its double bar.
ENDING_SLACK = 3


@dataclass(slots=True)
class Draft:
    """A bar whose notes are still in the flat lists."""

    first_note: int
    context: Context
    ending: tuple[int, ...] = ()
    opens_repeat: bool = False
    closes_repeat: bool = False
    line: str = ""
    part: str = ""
    overlays: tuple[int, ...] = ()  # Where each starts in its own list.
    line_marks: Marks | None = None
    fields: tuple[tuple[str, str], ...] = ()
    start: int = 0
    end: int = 0


@dataclass(slots=True)
class Tuplet:
    count: int
    time: int
    notes_left: int
    remainder: int = 0


@lru_cache(1024)
def context_to_spelling(context: Context, reach: str) -> Spelling:
    return Spelling(context.unit_length, context.key.signature, context.clef.shift, reach)


def merge_marks(first: Marks | None, second: Marks | None) -> Marks | None:
    if not first or not second:
        return first or second
    merged = Marks(*[one + other for one, other in zip(first, second, strict=True)])  # type: ignore[operator]
    count = max(len(merged.decorations), len(merged.chord_symbols + merged.annotations), len(merged.grace))
    check_limit(count, limits.MAX_MARKS, "marks on one note", "remove some")
    return merged._replace(grace_is_slashed=bool(merged.grace_is_slashed))


class VoiceBuilder:
    """Each method that takes a token also takes its offset in the tune's text."""

    def __init__(self, id: str, context: Context, reach: str, report: Callable[[Flaw], None]) -> None:
        self.id, self.name = id, ""
        self.context, self.reach, self.report = context, reach, report
        self.spelling = self.bar_spelling = context_to_spelling(context, reach)
        self.layers: list[list[Note]] = [[]]
        self.notes = self.layers[0]  # The layer being written.
        self.drafts: list[Draft] = []
        self.bar_starts: list[int] = []
        self.draft = Draft(0, context)
        self.is_empty = True  # The bar has no note yet.
        self.is_plain = False  # Nothing waits for the next note, so it can simply be added.
        self.marks: Marks | None = None
        self.tuplet: Tuplet | None = None
        self.broken = 0  # How many > wait for their second note; negative for <.
        self.resting_bars = 0  # Of a multi-bar rest, beyond the first.
        self.tie_offset = 0
        self.last_lines: list[Span] = []
        self.lyrics: list[LyricLine] = []
        self.line_first_note = self.first_unsung = self.verse = 0
        self.verse_notes = 0  # How many notes there were when the last w: line came.
        self.line_continues = False

    def set_context(self, context: Context, is_new_key: bool = False) -> None:
        carried = () if is_new_key else self.spelling.carried
        self.context = context
        self.bar_spelling = context_to_spelling(context, self.reach)
        self.spelling = self.bar_spelling._replace(carried=carried)
        self.is_plain = False
        if self.is_empty:
            self.draft.context = context

    def start_line(self) -> None:
        if not self.line_continues:
            self.line_first_note = len(self.layers[0])

    def add_note(self, token: str, offset: int) -> None:
        note, self.spelling, explicit = parse_note(token, self.spelling)
        if self.is_plain and not note.ties:
            self.notes.append(note)
        else:
            self._place_note(note, explicit, offset)

    def _place_note(self, note: Note, explicit: tuple[int, ...], offset: int) -> None:
        notes = self.notes
        if self.is_empty:
            self.is_empty, self.draft.start, self.last_lines = False, offset, []
        # A bar has one clef, so what follows a change within it is moved to sound right under the first.
        shift = self.spelling.shift - self.draft.context.clef.shift
        if shift:
            (note,) = transpose_notes((note,), semitones_to_interval(shift))
        if self.marks:
            note = Note(note.pitches, note.ticks, note.ties, merge_marks(self.marks, note.marks))
            self.marks = None
        if tuplet := self.tuplet:
            ticks, tuplet.remainder = divmod(note.ticks * tuplet.time + tuplet.remainder, tuplet.count)
            note = _resize(note, ticks)
            tuplet.notes_left -= 1
            if not tuplet.notes_left:
                self.tuplet = None
        if self.broken and notes:
            halvings = abs(self.broken)
            first, second = notes[-1].ticks >> halvings, note.ticks >> halvings
            if self.broken > 0:
                first = 2 * notes[-1].ticks - first
            else:
                second = 2 * note.ticks - second
            notes[-1], note = _resize(notes[-1], first), _resize(note, second)
        self.broken = 0
        if notes and (ties := notes[-1].ties):
            notes[-1], note = join_tie(notes[-1], note, explicit)
            if len(notes[-1].ties) < len(ties):
                message = "this tie leads to a different note; remove it, or write a slur as (AB)"
                self.report(Flaw(self.tie_offset, message))
        notes.append(note)
        self.tie_offset = offset
        self.is_plain = not (self.tuplet or note.ties or shift)

    def add_bar_rest(self, token: str, offset: int) -> None:
        count = read_number(token[1:] or "1")
        if not count or not self.context.meter:
            raise NotationError(f"{token} needs a meter and at least one bar; write the rest with z")
        self._place_note(Note((), self.context.meter.ticks), (), offset)
        self.resting_bars += count - 1
        check_limit(len(self.drafts) + self.resting_bars, limits.MAX_BARS, "bars")

    def add_tie(self, token: str, offset: int) -> None:
        if self.notes:
            last = self.notes[-1]
            self.notes[-1] = Note(last.pitches, last.ticks, last.pitches, last.marks)
        self.tie_offset, self.is_plain = offset, False

    def add_broken_rhythm(self, token: str, offset: int) -> None:
        if not self.notes:
            self.report(Flaw(offset, f"{token} has no note before it; remove it"))
        self.broken, self.is_plain = len(token) if token[0] == ">" else -len(token), False

    def add_tuplet(self, token: str, offset: int) -> None:
        count, time, notes = (read_number(part or "0") for part in f"{token[1:]}::".split(":")[:3])
        if not count:
            raise NotationError(f"{token} is not a tuplet; write one such as (3")
        if self.tuplet:
            self.report(Flaw(offset, "this tuplet starts inside another; finish the first one"))
        in_threes = self.context.meter and self.context.meter.beats % 3 == 0
        self.tuplet = Tuplet(count, time or TUPLET_TIMES.get(count, 3 if in_threes else 2), notes or count)
        self.is_plain = False

    def add_marks(self, marks: Marks) -> None:
        self.marks, self.is_plain = merge_marks(self.marks, marks), False

    def close_slur(self, token: str, offset: int) -> None:
        if self.notes:
            pitches, ticks, ties, marks = self.notes[-1]
            self.notes[-1] = Note(pitches, ticks, ties, _with_closed_slur(marks or NO_MARKS))

    def add_grace(self, token: str, offset: int) -> None:
        grace = []
        for text in re.findall(NOTE, token):
            note, self.spelling, _ = parse_note(text, self.spelling)
            grace.append(note)
        check_limit(len(grace), limits.MAX_MARKS, "grace notes in a row", "look for a missing }")
        self.add_marks(Marks(grace=tuple(grace), grace_is_slashed=token[1] == "/"))

    def add_overlay(self, token: str, offset: int) -> None:
        if self.is_empty:
            self.report(Flaw(offset, "& has no notes before it in the bar; remove it", is_grave=True))
            return
        depth = len(self.draft.overlays) + 1
        check_limit(depth, limits.MAX_OVERLAYS, "overlays in a bar", "use voices")
        if depth == len(self.layers):
            self.layers.append([])
        self.notes = self.layers[depth]
        if self.notes and len(self.drafts[-1].overlays) < depth:
            self.notes[-1] = self.notes[-1]._replace(ties=())
        self.draft.overlays += (len(self.notes),)
        self.spelling, self.is_plain = self.bar_spelling, False

    def add_bar_line(self, token: str, offset: int) -> None:
        sign, closes, line, opens, ending = parse_bar_line(token)
        end = offset + len(sign)
        if not self.is_empty:
            self._close_bar(end)
        self.last_lines.append(Span(offset, end))
        if self.drafts:
            # Signs with no notes between them count as one.
            last = self.drafts[-1]
            if closes or (LINE_WEIGHTS[line] > LINE_WEIGHTS[last.line]):
                last.line, last.end = max(line, last.line, key=LINE_WEIGHTS.__getitem__), end
                last.closes_repeat |= closes
            if self.marks and not self.marks.slurs_opened:
                last.line_marks, self.marks = merge_marks(last.line_marks, self.marks), None
        if closes or opens or line != "|":
            self.draft.ending = ()
            self.draft.opens_repeat = opens or (self.draft.opens_repeat and not closes)
        if ending:
            self.draft.ending = ending

    def add_ending(self, token: str, offset: int) -> None:
        if not self.is_empty:
            self._close_bar(offset)
            self.drafts[-1].line = "|"
        self.draft.ending = parse_passes(token[1:])

    def start_part(self, label: str, offset: int) -> None:
        if not self.is_empty:
            self._close_bar(offset)
        self.draft.part, self.draft.ending = label, ()

    def _close_bar(self, end: int) -> None:
        draft, main = self.draft, self.layers[0]
        draft.end = end
        self.drafts.append(draft)
        self.bar_starts.append(draft.first_note)
        for _ in range(self.resting_bars):
            self.drafts[-1].line = "|"
            self.drafts.append(Draft(len(main), self.context, draft.ending, start=draft.start, end=end))
            self.bar_starts.append(len(main))
            main.append(Note((), self.context.meter.ticks if self.context.meter else main[-1].ticks))
        check_limit(len(self.drafts), limits.MAX_BARS, "bars")
        self.draft = Draft(len(main), self.context, draft.ending)
        self.notes, self.spelling, self.resting_bars = main, self.bar_spelling, 0
        self.is_empty, self.is_plain = True, False

    def add_lyrics(self, words: str, offset: int, is_continued: bool = False) -> None:
        """Put a w: line under the last line of music or, if too long for that, under all unsung notes."""
        notes, starts = self.layers[0], self.bar_starts
        starts.append(self.draft.first_note)
        if is_continued and self.lyrics:
            first = self.first_unsung
        elif self.lyrics and self.verse_notes == len(notes):
            first, self.verse = self.line_first_note, self.verse + 1
            check_limit(self.verse + 1, limits.MAX_VERSES, "verses under one line", "use W: lines")
        else:
            first = self.line_first_note = max(self.line_first_note, self.verse_notes)
            self.verse = 0
            aligned = align_syllables(words, notes, first, starts)
            if sum(index == len(notes) and syllable[0] != "|" for index, syllable in aligned) > 2:
                first = self.line_first_note = self.verse_notes
        self.verse_notes, self.line_continues = len(notes), False
        self.lyrics.append(LyricLine(Span(offset, offset + len(words)), first))
        for index, syllable in align_syllables(words, notes, first, starts):
            self.first_unsung = min(index + (syllable[0] != "|"), len(notes))
            if syllable[0] == "|":
                continue
            if index == len(notes):
                self.report(
                    Flaw(
                        offset + syllable.start(), "there are more syllables than notes; join or remove some"
                    )
                )
                break
            if syllable[0] != "*":
                pitches, ticks, ties, marks = notes[index]
                marks = marks or NO_MARKS
                sung = (*marks.syllables, *[""] * (self.verse - len(marks.syllables)), syllable[0])
                notes[index] = Note(pitches, ticks, ties, Marks(*marks[:-1], sung))
        starts.pop()

    def finish(self, offset: int) -> tuple[Voice, VoiceLayout]:
        spelling, is_in_overlay = self.spelling, bool(self.draft.overlays)
        if self.tuplet or self.broken:
            unfinished = "a tuplet" if self.tuplet else "a broken rhythm"
            self.report(
                Flaw(self.tie_offset, f"the music stops inside {unfinished}; finish it", is_grave=True)
            )
        if not self.is_empty:
            self._close_bar(offset)
        if self.marks:
            self.drafts[-1].line_marks = merge_marks(self.drafts[-1].line_marks, self.marks)
        _shorten_runaway_endings(self.drafts)
        spans = tuple([Span(draft.start, draft.end) for draft in self.drafts])
        last = (tuple(self.last_lines), self.draft.opens_repeat, self.draft.part, is_in_overlay)
        layout = VoiceLayout(spans, tuple(self.lyrics), self.context, spelling, *last)
        return Voice(self._share_out(), self.id, self.name), layout

    def _share_out(self) -> tuple[Bar, ...]:
        bars, ends = [], [len(layer) for layer in self.layers]
        for draft in reversed(self.drafts):
            layers = []
            for depth, first in enumerate((draft.first_note, *draft.overlays)):
                layers.append(tuple(self.layers[depth][first : ends[depth]]))
                ends[depth] = first
            meter, key, clef, _ = draft.context
            signs = (draft.opens_repeat, draft.closes_repeat, draft.line, draft.ending, draft.part)
            overlays = tuple(filter(None, layers[1:]))
            bars.append(Bar(layers[0], meter, key, clef, *signs, overlays, draft.line_marks, draft.fields))
        return tuple(reversed(bars))


def _resize(note: Note, ticks: int) -> Note:
    if not 0 < ticks <= 2 * limits.MAX_WHOLE_NOTES * WHOLE:
        raise LimitError("a tuplet or broken rhythm makes this note too short or too long; correct it")
    return Note(note.pitches, ticks, note.ties, note.marks)


@lru_cache(256)
def _with_closed_slur(marks: Marks) -> Marks:
    return marks._replace(slurs_closed=marks.slurs_closed + 1)


@lru_cache(256)
def parse_bar_line(token: str) -> tuple[str, bool, str, bool, tuple[int, ...]]:
    """The sign without its ending, whether it closes a repeat, its line, whether it opens one, the ending."""
    sign = token.rstrip("0123456789,-")
    closes, opens, strokes = sign[0] == ":", sign[-1] == ":", sign.strip(".:")
    line = "|" if strokes in ("", "|", "[|]") or (closes and opens) else "|]" if "]" in strokes else "||"
    return sign, closes, line, opens, parse_passes(token[len(sign) :])


def parse_passes(text: str) -> tuple[int, ...]:
    passes: set[int] = set()
    for first, last in re.findall(r"([0-9]+)(?:-([0-9]+))?", text):
        check_limit(read_number(last or first), limits.MAX_PASSES, "passes", "correct the ending's number")
        passes.update(range(read_number(first) or 1, int(last or first) + 1))
    return tuple(sorted(passes))


def _shorten_runaway_endings(drafts: list[Draft]) -> None:
    runs = [list(run) for _, run in groupby(drafts, attrgetter("ending"))]
    for before, run, after in zip(runs, runs[1:], [*runs[2:], []], strict=False):
        is_last = before[0].ending and not (after and after[0].ending and 1 not in after[0].ending)
        if is_last and run[0].ending and 1 not in run[0].ending and len(run) > len(before) + ENDING_SLACK:
            for draft in run[len(before) :]:
                draft.ending = ()
