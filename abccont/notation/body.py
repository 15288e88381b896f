"""Reading one tune line by line: its header, the fields in its body, and which voice gets the music."""

import re
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from string import ascii_letters

from abccont.errors import NotationError
from abccont.notation import fields, limits
from abccont.notation.limits import check_limit
from abccont.notation.lines import FIELD, LINE, TOKEN, is_music, is_prose, strip_comment
from abccont.notation.reading import Context, FileHeader, Flaw, Layout, Span, Switch
from abccont.notation.voice import VoiceBuilder
from abccont.score.pitch import Key
from abccont.score.tune import Clef, Marks, Meter, Tune

MAX_FLAWS = 1_000  # Those kept for one tune, besides the first grave one.
USUAL_SYMBOLS = "~.HJLMOPRSTuv"
TYPOGRAPHY = dict(zip("\u201c\u201d\u201e\u2018\u2019\u00b4\u2013\u2014\uff5c", "\"\"\"'''--|", strict=True))
CREDIT_FIELDS = "ABCDFGHNORSZ"
REACH = re.compile(r"propagate-accidentals\s+(not|octave|pitch)|MIDI[\s=]+nobarlines")
MIDI_TRANSPOSE = re.compile(r"MIDI[\s=]+(r?)transpose\s+([+-]?[0-9]+)")
Handler = Callable[[VoiceBuilder, str, int], None]


def read_file_header(text: str) -> FileHeader:
    values: dict[str, str] = {}
    kept: list[tuple[str, str]] = []
    reach = "pitch"
    for match in LINE.finditer(text):
        line = match[0]
        if line.startswith(("%%", "I:")) and (directive := REACH.match(line[2:].strip())):
            reach = directive[1] or "not"
        elif field := FIELD.match(line):
            values[field[1]] = strip_comment(line[field.end() :])
            if field[1] in CREDIT_FIELDS + "U" and len(kept) < limits.MAX_MARKS:
                kept.append((field[1], values[field[1]]))
    return FileHeader(values.get("M"), values.get("L"), reach, tuple(kept))


class TuneReader:
    """Errors are raised without a place; `offset` says how far the reading had come."""

    def __init__(self, text: str, file_header: FileHeader) -> None:
        self.text, self.file_header = text, file_header
        self.offset = 0
        self.flaws: list[Flaw] = []
        self.has_grave_flaw = False
        self.title: str | None = None
        self.fields: list[tuple[str, str]] = []
        self.given: set[str] = set()  # The names of the header's fields.
        self.context = Context(Meter(4, 4), Key(), Clef(), 0)
        self.reach, self.symbols = file_header.reach, USUAL_SYMBOLS
        self.transposition = 0  # From a %%MIDI directive in the header.
        self.declared: list[tuple[str, int]] = []  # The header's V: fields.
        self.part_order = ""
        self.order_span: Span | None = None
        self.key_line: Span | None = None
        self.inherited: list[str] = []
        self.voices: dict[str, VoiceBuilder] = {}
        self.voice = VoiceBuilder("", self.context, self.reach, self.report)
        self.switches: list[tuple[int, VoiceBuilder, bool]] = []
        self.part = self.block = ""
        self.last_field = ""

    def report(self, flaw: Flaw) -> None:
        if len(self.flaws) < MAX_FLAWS or (flaw.is_grave and not self.has_grave_flaw):
            self.flaws.append(flaw)
            self.has_grave_flaw |= flaw.is_grave

    def read(self) -> tuple[Tune, Layout]:
        check_limit(len(self.text), limits.MAX_TUNE_CHARACTERS, "characters in one tune")
        if "\0" in self.text:
            self.offset = self.text.index("\0")
            raise NotationError("there is a NUL byte here; remove it, or save the file as UTF-8 text")
        self.symbols += "".join(value[:1] for name, value in self.file_header.fields if name == "U")
        for match in LINE.finditer(self.text):
            line, self.offset = match[0], match.start()
            if line.startswith(("%%begin", "%%end")):
                self.block = line.split()[0].removeprefix("%%begin") if line[2] == "b" else ""
            elif self.block:
                continue
            elif line.startswith("%%"):
                self.read_field("I", strip_comment(line[2:]).strip(), self.offset + 2)
            elif field := FIELD.match(line):
                self.read_field(field[1], strip_comment(line[field.end() :]), self.offset + field.end())
                if field[1] == "K" and not self.key_line:
                    self.key_line = Span(*match.span())
                    self.start_body()
            elif line.lstrip().startswith("%"):
                continue
            elif not self.key_line:
                if is_music(line):
                    raise NotationError("the music starts before any K: line; add one above it, such as K:C")
            elif is_prose(line, self.symbols):
                self.report(Flaw(self.offset, "this line is not music; start it with % or W:", is_grave=True))
            else:
                self.read_music(line)
        self.offset = 0
        return self.finish()

    def read_field(self, name: str, value: str, offset: int, is_inline: bool = False) -> None:
        if name == "+" and self.last_field != "w":
            if self.fields and self.fields[-1][0] == self.last_field and len(self.fields[-1][1]) < 10_000:
                self.fields[-1] = (self.last_field, f"{self.fields[-1][1]} {value}")
            return
        self.last_field = "w" if name == "+" else name
        if name == "U":
            self.symbols += value[:1] if value[:1] not in self.symbols else ""
        if name == "I" and self.read_directive(value):
            return
        if not self.key_line:
            self.read_header_field(name, value, offset)
        elif name in "KLM":
            self.voice.set_context(self.change(self.voice.context, name, value), name == "K")
            self.given.add(name)
            if not any(voice.layers[0] for voice in self.voices.values()) and not self.switches:
                self.context = self.voice.context
        elif name == "V":
            self.voice = self.find_voice(value)
            self.switches.append((self.offset, self.voice, is_inline))
        elif name == "P":
            self.start_part(value)
        elif name in "w+":
            self.voice.add_lyrics(value, offset, name == "+")
        elif name == "W":
            self.fields.append((name, value))
        elif name not in "rs" and len(self.voice.draft.fields) < limits.MAX_MARKS:
            self.voice.draft.fields += ((name, value),)

    def read_header_field(self, name: str, value: str, offset: int) -> None:
        self.given.add(name)
        if name in "KLM":
            self.context = self.change(self.context, name, value)
            if name == "K" and not value:
                self.report(
                    Flaw(self.offset, "the K: line is empty; name the key, such as K:C", is_grave=True)
                )
        elif name == "T" and self.title is None:
            self.title = value
        elif name == "V":
            self.declared.append((value, self.offset))
        elif name == "P" and (order := fields.parse_part_order(value)):
            self.part_order, self.order_span = order, Span(offset, offset + len(value))
        elif name not in "Xrw":
            self.fields.append((name, value))

    def read_directive(self, value: str) -> bool:
        """Obey a directive if it changes pitches, and say whether it did."""
        if reach := REACH.match(value):
            self.reach = reach[1] or "not"
            for voice in self.voices.values():
                voice.reach = self.reach
                voice.set_context(voice.context)
        elif shift := MIDI_TRANSPOSE.match(value):
            semitones = fields.parse_shift(shift[2])
            if not self.key_line:
                self.transposition = semitones + (self.transposition if shift[1] else 0)
            else:
                clef = self.voice.context.clef
                clef = clef._replace(transpose=semitones + (clef.transpose if shift[1] else 0))
                self.voice.set_context(self.voice.context._replace(clef=clef))
        return bool(reach or shift)

    def change(self, context: Context, name: str, value: str) -> Context:
        if name == "M":
            return context._replace(meter=fields.parse_meter(value))
        if name == "L":
            return context._replace(unit_length=fields.parse_unit_length(value))
        key, clef, unknown = fields.parse_key(value, context.key, context.clef)
        if unknown:
            self.report(Flaw(self.offset, f"{unknown[0][:20]} means nothing in a K: field; remove it"))
        return context._replace(key=key, clef=clef)

    def start_body(self) -> None:
        for name, value in (("M", self.file_header.meter), ("L", self.file_header.unit_length)):
            if value is not None and name not in self.given:
                self.context = self.change(self.context, name, value)
                self.inherited.append(f"{name}:{value}")
                self.given.add(name)
        if self.reach == self.file_header.reach != "pitch":
            self.inherited.append(f"%%propagate-accidentals {self.reach}")
        meter, key, clef, unit_length = self.context
        clef = clef._replace(transpose=clef.transpose + self.transposition)
        self.context = Context(meter, key, clef, unit_length or fields.default_unit_length(meter))
        for value, offset in self.declared:
            self.offset = offset
            self.find_voice(value)
        self.voice = next(iter(self.voices.values())) if self.voices else self.find_voice("")

    def find_voice(self, value: str) -> VoiceBuilder:
        """The voice that a V: field names, with the field's settings applied."""
        id, settings = [*value.split(None, 1), "", ""][:2]
        if id and "" in self.voices:
            # Music above the first V: field belongs to voice 1.
            unnamed = self.voices.pop("")
            unnamed.id = "1" if unnamed.layers[0] else id
            self.voices[unnamed.id] = unnamed
            if unnamed.layers[0] and not id.isdecimal():
                message = "the music above has no voice; put a V: line before it"
                self.report(Flaw(self.offset, message, is_grave=True))
        if not id and self.voices:
            raise NotationError("this V: field names no voice; write one such as V:1")
        if id not in self.voices:
            check_limit(len(self.voices) + 1, limits.MAX_VOICES, "voices", "remove some")
            self.voices[id] = VoiceBuilder(id, self.context, self.reach, self.report)
            self.voices[id].draft.part = self.part
        voice = self.voices[id]
        if settings:
            clef, name, _ = fields.parse_settings(settings, voice.context.clef)
            voice.name = name or voice.name
            voice.set_context(voice.context._replace(clef=clef))
        return voice

    def start_part(self, label: str) -> None:
        """A label holds for every voice that has come as far as the one it is written in."""
        self.part = label
        for voice in self.voices.values():
            if voice is self.voice or self.part_order or len(voice.drafts) == len(self.voice.drafts):
                voice.start_part(label, self.offset)

    def read_music(self, line: str) -> None:
        voice, offset = self.voice, self.offset
        voice.start_line()
        try:
            for token in TOKEN.findall(line):
                if handler := HANDLERS.get(token[0]):
                    handler(voice, token, offset)
                elif token[0] not in " \t`y$%\\":
                    self.offset = offset
                    self.read_sign(token, offset)
                    voice = self.voice
                offset += len(token)
        finally:
            self.offset = offset
        voice.line_continues = strip_comment(line).endswith("\\")
        self.last_field = ""

    def read_sign(self, token: str, offset: int) -> None:
        """A token whose first character does not settle what it is."""
        voice, first = self.voice, token[0]
        if len(token) == 1:
            if token in self.symbols or token == "(":
                voice.add_marks(sign_to_marks(token))
            elif token == "[":
                raise NotationError("this [ is never closed; add the ] that ends the chord or field")
            elif token in '"{':
                self.report(Flaw(offset, f"this {token} is never closed; close it on the same line", True))
            elif token in TYPOGRAPHY:
                self.report(
                    Flaw(offset, f"{token} is a word processor's sign; type {TYPOGRAPHY[token]}", True)
                )
            elif token != "!":  # Old files break their lines with it.
                shown = token if token.isprintable() else ascii(token)
                self.report(Flaw(offset, f"{shown} means nothing here; remove it"))
        elif first in "^_=":
            voice.add_note(token, offset)
        elif first in '"!+':
            voice.add_marks(sign_to_marks(token))
        elif first == "(":
            voice.add_tuplet(token, offset)
        elif first == "{":
            voice.add_grace(token, offset)
        elif first != "[" or token[1] == "|":
            voice.add_bar_line(token, offset)
        elif token[1] in "0123456789":
            voice.add_ending(token, offset)
        elif token[2:3] == ":" and token[1] in ascii_letters:
            self.read_field(token[1], token[3:-1].strip(), offset + 3, is_inline=True)
            if self.voice is not voice:
                self.voice.start_line()
        else:
            voice.add_note(token, offset)

    def finish(self) -> tuple[Tune, Layout]:
        if not self.key_line:
            raise NotationError("this tune has no K: line; end its header with one, such as K:C")
        builders = [voice for voice in self.voices.values() if voice.layers[0]]
        if not builders:
            raise NotationError("this tune has no notes; write them under the K: line")
        if "M" not in self.given:
            self.report(Flaw(0, "there is no M: line, so the meter is taken as 4/4; add one"))
        voices, layouts = zip(*(builder.finish(len(self.text)) for builder in builders), strict=True)
        passes = max(max(bar.ending, default=2) for voice in voices for bar in voice.bars)
        turns = max(Counter(self.part_order).values(), default=1)
        notes = sum(len(layer) for builder in builders for layer in builder.layers)
        check_limit(notes * passes * turns, limits.MAX_NOTES_PLAYED, "notes to play", "repeat it less")
        inherited = [field for field in self.file_header.fields if field[0] not in self.given]
        tune = Tune(
            voices, self.title or "", self.context.unit_length, self.part_order, (*inherited, *self.fields)
        )
        indices = {builder: index for index, builder in enumerate(builders)}
        first = (self.key_line.end, next(iter(self.voices.values())), False)
        switches = tuple(
            Switch(at, indices.get(voice, -1), inline) for at, voice, inline in (first, *self.switches)
        )
        header = ("X" in self.given, "M" in self.given, tuple(self.inherited), self.key_line, self.order_span)
        return tune, Layout(layouts, switches, *header, self.file_header, self.block)


@lru_cache(1024)
def sign_to_marks(token: str) -> Marks:
    if token == "(":
        return Marks(slurs_opened=1)
    if token[0] != '"':
        return Marks(decorations=(token,))
    return Marks(annotations=(token[1:-1],)) if token[1] in "^_<>@" else Marks(chord_symbols=(token[1:-1],))


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys("ABCDEFGabcdefgzx", VoiceBuilder.add_note),
    **dict.fromkeys("ZX", VoiceBuilder.add_bar_rest),
    **dict.fromkeys("<>", VoiceBuilder.add_broken_rhythm),
    "|": VoiceBuilder.add_bar_line,
    "-": VoiceBuilder.add_tie,
    ")": VoiceBuilder.close_slur,
    "&": VoiceBuilder.add_overlay,
}
