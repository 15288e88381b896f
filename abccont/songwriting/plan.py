"""The plan file: a song's settings and every choice made, as TOML that a musician edits.

Choices are stored as their own text, so building a finished plan needs no model. Changes are made in the
document as it was read, which keeps the musician's comments and layout.
"""

import builtins
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit
from tomlkit.exceptions import TOMLKitError

from abccont.errors import AbccontError, ConfigError, Place, SongError
from abccont.files import read_text, write_file
from abccont.generation.options import Options
from abccont.harmony.beats import share_bar
from abccont.harmony.chords import split_progression
from abccont.notation.reader import read_first
from abccont.score.pitch import Key
from abccont.score.tune import Bar, Meter
from abccont.songwriting.form import MAX_SECTIONS, PARTS, SUNG_PARTS, Section, parse_form
from abccont.songwriting.melody import LINE_NOTES, MAX_PART_BARS, MAX_PART_NOTES, Melody, parse_melody
from abccont.songwriting.rhythm import MAX_LINE_SYLLABLES, can_be_sung
from abccont.songwriting.syllables import line_to_syllables

PLAN_VERSION = 1
MAX_TEXT_CHARACTERS = 2**18
MAX_STANZA_LINES = MAX_PART_NOTES // LINE_NOTES.start
MAX_LINE_CHARACTERS = 300
HOOKS = ("statistical", "model")
TABLES = ("chords", "melody", "words")
STAGE = re.compile(
    rf"form|phrase|(chords|melody)\.({'|'.join(PARTS)})|words\.(verse-[1-9]\d?|({'|'.join(SUNG_PARTS[1:])})(-[1-9]\d?)?)"
)
PREFACE = """\
# Edit anything, then run `abccont song build` on this file. It writes whatever you delete again.
# Melodies are ABC in quavers, in the key and meter below. To move the whole song, set transpose.
"""


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    title: str = ""  # If empty, the phrase.
    key: str = "C"
    meter: str = "4/4"
    tempo: int = 96  # Felt beats a minute.
    transpose: int = 0
    range: str = "Bb3:E5"
    hook: str = ""  # If one is named, a drawn form has a hook.
    sections: str = "5-10"
    repeats: int = 4
    model: str = ""
    language_model: str = ""  # If empty, no words are written.
    corpus: str = ""

    def __post_init__(self) -> None:
        for field in fields(self):
            if type(value := getattr(self, field.name)) is not type(field.default):
                kind = "a whole number" if isinstance(field.default, int) else "text in quotes"
                raise ConfigError(f"{field.name} cannot be {value!r}; write {kind}")
        bounds = {
            "seed": (0, 2**63 - 1),
            "tempo": (20, 300),
            "transpose": (-24, 24),
            "repeats": (0, MAX_SECTIONS),
        }
        for name, (least, most) in bounds.items():
            if not least <= getattr(self, name) <= most:
                raise ConfigError(f"{name} cannot be {getattr(self, name)}; choose from {least} to {most}")
        if self.hook not in ("", *HOOKS):
            raise ConfigError(f"hook cannot be '{self.hook}'; choose {' or '.join(HOOKS)}")
        if self.midi_range[1] - self.midi_range[0] < 12:
            raise ConfigError(f"range {self.range} is less than an octave; widen it")
        if not self.sizes:
            raise ConfigError(f"sections cannot be '{self.sections}'; write 8 or 5-10, up to {MAX_SECTIONS}")

    @cached_property
    def midi_range(self) -> tuple[int, int]:
        return Options(range=self.range).midi_range or (0, 0)

    @cached_property
    def sizes(self) -> builtins.range:
        found = re.fullmatch(r"\s*([1-9]\d?)\s*(?:[-\u2013]\s*(\d\d?)\s*)?", self.sections)
        return range(int(found[1]), min(int(found[2] or found[1]), MAX_SECTIONS) + 1) if found else range(0)


class Shortlist(NamedTuple):
    """The candidates that have been listed for a stage."""

    basis: str  # A digest of what they were written to fit.
    offered: list[str]
    struck: list[int]  # Counted from 1.
    kept: list[int]  # Those found in the plan, which may be the musician's own. They outlast the basis.


def parse_key(text: str) -> Key:
    bar = _empty_bar("4/4", text.replace("\u266d", "b").replace("\u266f", "#"))
    if not bar or not re.match(r"\s*[A-G]", text) or any(bar.clef):
        raise ConfigError(f"key cannot be '{text}'; write one such as G, Bb, F#m or Ddor")
    return bar.key


def parse_meter(text: str) -> Meter:
    bar = _empty_bar(text, "C")
    if not bar or not bar.meter or not can_be_sung(bar.meter):
        raise ConfigError(f"a song cannot be in '{text}'; choose a meter such as 4/4, 3/4 or 6/8")
    return bar.meter


def _empty_bar(meter: str, key: str) -> Bar | None:
    try:
        reading = read_first(f"X:1\nM:{meter}\nL:1/8\nK:{key}\nz")
    except AbccontError:
        return None
    is_sound = (meter + key).isprintable() and meter.strip() and not reading.flaws
    return reading.tune.voices[0].bars[0] if is_sound else None


def parse_stanza(text: str, most_lines: int = MAX_STANZA_LINES) -> list[str]:
    lines = [" ".join(line.split()) for line in text.splitlines() if any(map(str.isalnum, line))]
    if len(lines) > most_lines:
        raise SongError(f"a section has more than {most_lines} lines; divide it with a blank line")
    for line in lines:
        if (
            len(line) > MAX_LINE_CHARACTERS
            or len(line_to_syllables(line)) + line.count("_") > MAX_LINE_SYLLABLES
        ):
            raise SongError(f"'{line[:30]}...' is too long to sing as one line; divide it")
    return lines


def checked_text(text: str, name: str) -> str:
    """The text of a plan or of lyrics, with LF line ends."""
    if len(text) > MAX_TEXT_CHARACTERS:
        raise SongError(
            f"has more than {MAX_TEXT_CHARACTERS:,} characters; check that it is the right file", Place(name)
        )
    if re.search(r"[\0\udc80-\udcff]|^\{\\rtf", text):
        raise SongError("is not plain text in UTF-8; save it as that", Place(name))
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))


def checked_stage(stage: str) -> str:
    stage = {"hook": "melody.hook"}.get(stage.lower(), stage.lower())
    if not STAGE.fullmatch(stage):
        raise ConfigError(
            f"there is no stage '{stage}'; write form, phrase, hook, or one such as chords.verse, melody.chorus, "
            "words.verse-1 or words.chorus"
        )
    return stage


class Plan:
    """A stage is a key of the file, such as "form" or "chords.verse", and its choice is text."""

    def __init__(self, text: str, name: str = "") -> None:
        self.place = Place(name) if name else None
        try:
            self.document: Any = tomlkit.parse(checked_text(text, name))
        except TOMLKitError as error:
            why = str(error).partition(" at line ")[0]
            place = Place(name, getattr(error, "line", 0))
            raise SongError(
                f"not a song's plan in TOML ({why}); check the quotes and = signs", place
            ) from error
        self.is_changed = False
        content = self.document.unwrap()
        with self.blame():
            version = content.pop("version", None)
            if type(version) is not int or version < 1:
                raise SongError(f"not a song's plan; one starts with version = {PLAN_VERSION}")
            if version > PLAN_VERSION:
                raise SongError(f"has format {version}, which is newer; upgrade abccont")
            named = {
                field.name: content.pop(field.name) for field in fields(Settings) if field.name in content
            }
            self.settings = Settings(**named)
            self.key, self.meter = parse_key(self.settings.key), parse_meter(self.settings.meter)
            self.shortlists = _read_shortlists(content.pop("candidates", {}))
            self.choices = dict(_read_choices(content))
        for stage, choice in self.choices.items():
            self._check(stage, choice)

    @classmethod
    def read(cls, path: Path) -> "Plan":
        return cls(read_text(path), str(path))

    @classmethod
    def start(cls, settings: dict[str, Any]) -> "Plan":
        return cls(PREFACE + tomlkit.dumps({"version": PLAN_VERSION, **settings}))

    @property
    def text(self) -> str:
        return tomlkit.dumps(self.document)

    def save(self, path: Path) -> None:
        if self.is_changed or self.place != Place(str(path)):
            write_file(path, self.text)

    @contextmanager
    def blame(self, stage: str = "") -> Iterator[None]:
        """Name the plan and the stage in any error that has no file of its own."""
        try:
            yield
        except AbccontError as error:
            if error.place and not error.place.file.startswith("<"):
                raise
            raise type(error)(f"{stage}: {error.message}" if stage else error.message, self.place) from error

    def _check(self, stage: str, choice: str) -> None:
        with self.blame(stage):
            kind = stage.partition(".")[0]
            if kind == "form":
                parse_form(choice)
            elif kind == "melody":
                parse_melody(choice, self.meter, self.key)
            elif kind == "chords":
                if len(bars := split_progression(choice)) > MAX_PART_BARS:
                    raise SongError(f"a part has at most {MAX_PART_BARS} bars; shorten it")
                for bar in bars:
                    share_bar(self.meter, len(bar))
            elif len(parse_stanza(choice)) != 1 and kind == "phrase":
                raise SongError("write a few words on one line")

    def choose(self, stage: str, choice: str) -> None:
        self._check(stage, choice)
        self.choices[stage], self.is_changed = choice, True
        table, _, key = stage.rpartition(".")
        home = self.document
        for name in TABLES[: TABLES.index(table) + 1] if table else ():  # So that they stand in this order.
            home = self.document.setdefault(name, tomlkit.table())
        home[key] = _string(f"{choice}\n" if table == "words" and choice else choice)

    def keep_shortlist(self, stage: str, shortlist: Shortlist) -> None:
        if shortlist == self.shortlists.get(stage):
            return
        self.shortlists[stage], self.is_changed = shortlist, True
        offered = tomlkit.array()
        offered.extend(map(_string, shortlist.offered))
        content = {**shortlist._asdict(), "offered": offered.multiline(True)}
        self.document.setdefault("candidates", tomlkit.table(is_super_table=True))[stage] = content

    @property
    def sections(self) -> list[Section]:
        return parse_form(self.choices["form"]) if "form" in self.choices else []

    def chords(self, part: str) -> tuple[tuple[str, ...], ...]:
        return split_progression(text) if (text := self.choices.get(f"chords.{part}")) else ()

    def melody(self, part: str) -> Melody | None:
        text = self.choices.get(f"melody.{part}")
        return parse_melody(text, self.meter, self.key) if text else None

    def words_stage(self, section: Section) -> str:
        """Each verse has its own words. Other parts return with the same, unless a section is given its own."""
        own = f"words.{section.name}"
        return own if section.part == "verse" or own in self.choices else f"words.{section.part}"

    def words(self, section: Section) -> list[str]:
        return parse_stanza(self.choices.get(self.words_stage(section), ""))


def _string(text: str) -> Any:
    """In the quotes that need the fewest escapes. Several lines start below their opening quotes."""
    is_literal = bool(re.search(r'["\\]', text)) and "'" not in text and text.replace("\n", "").isprintable()
    quoted = tomlkit.string(text, literal=is_literal, multiline="\n" in text).as_string()
    return tomlkit.value(f"{quoted[:3]}\n{quoted[3:]}" if "\n" in text else quoted)


def _read_choices(content: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in content.items():
        is_table = name in TABLES and isinstance(value, dict)
        for stage, choice in (
            ((f"{name}.{key}", each) for key, each in value.items()) if is_table else [(name, value)]
        ):
            if not STAGE.fullmatch(stage):
                hint = (
                    "name a part, or under [words] a verse such as verse-1"
                    if is_table
                    else "check its spelling"
                )
                raise SongError(f"a plan has no {stage}; {hint}, and keep settings above the first [table]")
            if not isinstance(choice, str):
                raise SongError(f"{stage} is not text; put it in quotes")
            yield stage, choice.strip()


def _read_shortlists(content: Any) -> dict[str, Shortlist]:
    try:
        shortlists = {stage: Shortlist(**each) for stage, each in content.items()}
        if all(
            isinstance(offered, list)
            and all(isinstance(text, str) for text in offered)
            and {*struck, *kept} <= set(range(1, len(offered) + 1))
            for _, offered, struck, kept in shortlists.values()
        ):
            return shortlists
    except (TypeError, AttributeError):
        pass
    raise SongError("a [candidates] table is damaged; delete it, and list them again")
