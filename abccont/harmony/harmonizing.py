"""Adding chord symbols to the text of tunes. Nothing else in the text changes."""

import sys
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from pathlib import Path

from abccont.errors import AbccontError, ConfigError, LimitError, NotationError, OutputError, Place
from abccont.files import refuse_existing, text_to_bytes, write_file
from abccont.harmony.beats import names_chord, read_symbols
from abccont.harmony.choosing import choose_chords
from abccont.harmony.chords import MAX_CHORDS_A_BAR
from abccont.harmony.features import MODEL_QUALITIES, TRIADS
from abccont.harmony.manner import Manner, find_spelling
from abccont.harmony.networks import ChordModel, open_chord_model, shipped_chord_model
from abccont.harmony.sheets import tune_to_sheet
from abccont.notation.converting import plan_outputs
from abccont.notation.reader import Reading, Unreadable, read_book
from abccont.notation.reading import Span
from abccont.notation.sources import find_sources, source_to_abc
from abccont.notation.splicing import splice_versions
from abccont.notation.voice_text import IS_NOTE, IS_STRUCTURE, Token, edit_text, voice_tokens
from abccont.progress import track
from abccont.score.passage import measure_edges

MAX_VERSIONS = 32
# What ends the run of ornaments and other signs that belong to the note after them.
ENDS_SIGNS = ("-", ")", "<", ">", "y", "`")


@dataclass(frozen=True)
class Choices:
    count: int = 1
    per_bar: int | None = None
    triads: bool = False
    replace: bool = False
    model: str | Path | None = None

    def __post_init__(self) -> None:
        for name, value, most in (
            ("count", self.count, MAX_VERSIONS),
            ("per-bar", self.per_bar, MAX_CHORDS_A_BAR),
        ):
            if value is not None and not 1 <= value <= most:
                raise ConfigError(f"{name} cannot be {value}; choose from 1 to {most}")

    @cached_property
    def chord_model(self) -> ChordModel:
        return open_chord_model(Path(self.model)) if self.model else shipped_chord_model()


def harmonize_tune(reading: Reading, choices: Choices) -> list[str]:
    """Up to `choices.count` different texts of a tune, best first. A bar that has a symbol is left alone."""
    if fault := reading.grave_fault:
        raise NotationError(fault.message, fault.place)
    passage, voice = tune_to_sheet(reading.tune)
    given = read_symbols(passage, voice)
    spelling, removals = find_spelling(given), []
    if choices.replace:
        given, removals = {}, [*_old_symbols(reading)]
    edges, spans = measure_edges(passage), reading.layout.voices[voice].bars
    marked = {bisect_right(edges, time) - 1 for time in given}
    free = {
        at
        for at, bar in enumerate(reading.tune.voices[voice].bars)
        # The bars of Z4 have one place for a symbol.
        if at not in marked and bar.clef.name != "perc" and not (at and spans[at] == spans[at - 1])
    }
    manner = Manner(
        frozenset(TRIADS.values() if choices.triads else MODEL_QUALITIES), most_a_bar=choices.per_bar
    )
    try:
        versions = choose_chords(choices.chord_model, passage, voice, given, free, manner, choices.count)
    except LimitError as error:
        raise LimitError(error.message, reading.place) from error
    places = _symbol_places(reading, voice)
    return [
        edit_text(
            reading.text,
            removals
            + [(Span(places[at], places[at]), f'"{spelling.write(chord)}"') for at, chord in own.items()],
        )
        for own in versions
    ]


def _old_symbols(reading: Reading) -> Iterator[tuple[Span, str]]:
    for voice in range(len(reading.tune.voices)):
        for start, text, _, _ in voice_tokens(reading, voice):
            if text[0] == '"' and names_chord(text[1:-1]):
                yield Span(start, start + len(text)), ""


def _symbol_places(reading: Reading, voice: int) -> dict[int, int]:
    """For the time of each note, where its symbol goes in the text: before its slur, tuplet and ornaments."""
    tokens = [*voice_tokens(reading, voice)]
    starts = [token.start for token in tokens]
    places, time = {}, 0
    for bar, span in zip(reading.tune.voices[voice].bars, reading.layout.voices[voice].bars, strict=True):
        own = range(bisect_left(starts, span.start), bisect_left(starts, span.end))
        written = (at for at in own if IS_NOTE(tokens[at].text) and not IS_STRUCTURE(tokens[at].text))
        for note, at in zip(bar.notes, written, strict=False):  # Overlays come after these.
            while at and _is_sign_before(tokens[at - 1], tokens[at]):
                at -= 1
            places[time] = starts[at]
            time += note.ticks
    return places


def _is_sign_before(token: Token, following: Token) -> bool:
    text = token.text
    is_other = text.isspace() or text.startswith(ENDS_SIGNS) or IS_NOTE(text) or IS_STRUCTURE(text)
    return token.start + len(text) == following.start and not is_other


def harmonize_book(
    text: str, name: str, choices: Choices, report: Callable[[AbccontError], None]
) -> str | None:
    """The text with symbols on each tune, or None if none could take any. A tune that fails stays as it was."""
    finished = []
    for reading in track(read_book(text, name), "Tunes"):
        try:
            if isinstance(reading, Unreadable):
                raise reading.error
            finished.append((Span(reading.start, reading.end), harmonize_tune(reading, choices)))
        except NotationError as error:
            report(error)
    return splice_versions(text, finished) if finished else None


def harmonize_files(
    inputs: Sequence[str],
    output: str | None,
    choices: Choices,
    overwrite: bool,
    report: Callable[[object], None],
) -> None:
    """Write to standard output, to one file, or to a file for each input in a folder."""
    plan = plan_outputs(inputs, output) if output else {}
    if any(len(own) > 1 for own in plan.values()):
        raise OutputError("is one file, and there are several inputs; name a folder", Place(str(output)))
    refuse_existing(plan, overwrite)
    sources = [own[0] for own in plan.values()] or [*find_sources(inputs)]
    gap = ""
    for source, path in zip_longest(sources, plan):
        try:
            text = source_to_abc(source)
        except AbccontError as error:
            report(error)
            continue
        book = harmonize_book(text, source.name, choices, report)
        if book and path:
            write_file(path, book)
        elif book:
            sys.stdout.buffer.write(text_to_bytes(gap + book))
            gap = "\n" if book.endswith(("\n", "\r")) else "\n\n"
