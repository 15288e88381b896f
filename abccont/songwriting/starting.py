"""A new plan, from settings and from whatever the musician brings: an opening, lyrics, a phrase or a form."""

import re
from dataclasses import fields
from pathlib import Path
from typing import Any

from abccont.errors import AbccontError, ConfigError, OpeningError, Place, SongError
from abccont.generation.continuer import Continuer
from abccont.generation.opening import read_opening
from abccont.generation.options import Options
from abccont.generation.symbols import continue_symbols
from abccont.harmony.beats import chord_voice, read_symbols, timed_notes
from abccont.harmony.chords import note_name, parse_chord
from abccont.notation.reader import Reading, read_book, read_first
from abccont.notation.sources import find_sources, is_collection, source_to_abc
from abccont.notation.writer import write_key, write_meter
from abccont.score.passage import Passage, count_bars
from abccont.score.pitch import spell
from abccont.songwriting.chording import symbols_to_text
from abccont.songwriting.form import SUNG_PARTS
from abccont.songwriting.melody import checked_melody, find_lines, write_melody
from abccont.songwriting.plan import Plan, Settings, checked_text, parse_meter
from abccont.songwriting.stages import LANGUAGE_MODEL, random_stream
from abccont.songwriting.stanzas import parse_lyrics

# Each as often as it is to be drawn.
KEYS = ("C", "C", "G", "G", "D", "D", "F", "F", "A", "Bb", "Eb", "Am", "Em", "Dm")
METERS = ("4/4", "4/4", "4/4", "4/4", "3/4", "6/8")
TEMPOS = {"3/4": (116, 144), "6/8": (56, 72)}
USUAL_TEMPOS = (88, 116)
VERSE_BARS = 8

NamedText = tuple[str, str]  # A file's text and its name.


def start_plan(
    *,
    opening: NamedText | None = None,
    lyrics: NamedText | None = None,
    no_lyrics: bool = False,
    form: str | None = None,
    phrase: str | None = None,
    **asked: Any,
) -> Plan:
    """`asked` are fields of `Settings`, and None leaves one to chance or to its default."""
    asked = {name: _as_setting(name, value) for name, value in asked.items() if value is not None}
    if unknown := set(asked) - {field.name for field in fields(Settings)}:
        raise ConfigError(f"a song has no setting '{min(unknown)}'; docs/songs.md lists them")
    if no_lyrics + bool(lyrics) + ("language_model" in asked) > 1:
        raise ConfigError("--lyrics, --no-lyrics and --language-model exclude each other; give one")
    settings = Settings(**asked)
    chance = random_stream(settings.seed, "settings")
    drawn: dict[str, Any] = {
        "seed": settings.seed,
        "key": str(chance.choice(KEYS)),
        "meter": str(chance.choice(METERS)),
    }
    choices: dict[str, str] = {}
    if opening:
        if {"key", "meter"} & set(asked):
            raise ConfigError("the opening sets the key and meter; leave them out, or use --transpose")
        reading = _only_tune(*opening)
        try:
            own, choices = _from_opening(reading, settings)
        except AbccontError as error:
            raise type(error)(error.message, error.place or reading.place) from error
        drawn |= own
    meter = parse_meter(asked.get("meter", drawn["meter"]))
    tempos = TEMPOS.get(
        "6/8" if meter.is_compound and meter.beat_unit == 8 else write_meter(meter), USUAL_TEMPOS
    )
    drawn.setdefault("tempo", 4 * (int(chance.integers(*tempos)) // 4))
    if no_lyrics or lyrics:
        choices.pop("words.verse-1", None)
    else:
        drawn["language_model"] = LANGUAGE_MODEL
    if lyrics:
        title, own_form, words = parse_lyrics(*lyrics)
        first_line = (words.get("words.chorus") or next(filter(None, words.values()))).partition("\n")[0]
        if title or not (phrase or "title" in drawn):
            drawn["title"] = title or first_line.strip(" ,.;:")
        choices |= {"form": own_form, **words}
    plan = Plan.start(drawn | asked)
    given = {stage: text for stage, text in {"form": form, "phrase": phrase}.items() if text is not None}
    for stage, choice in (choices | given).items():
        plan.choose(stage, choice.strip())
    if form:
        _refuse_unused(plan, choices)
    return plan


def read_tune_file(name: str) -> NamedText:
    if is_collection(name):
        raise ConfigError("is a folder or an archive; name one file", Place(name))
    source = next(find_sources([name]))
    return source_to_abc(source), source.name


def _as_setting(name: str, value: Any) -> Any:
    """A folder gets its full path, so that the plan can be built from anywhere."""
    if name in ("model", "language_model", "corpus"):
        return str(Path(value).resolve() if str(value) and Path(value).is_dir() else value)
    return value


def _refuse_unused(plan: Plan, choices: dict[str, str]) -> None:
    sung = [plan.words_stage(section) for section in plan.sections if section.part in SUNG_PARTS]
    used = {
        "form",
        *sung,
        *(f"{kind}.{each.part}" for each in plan.sections for kind in ("chords", "melody")),
    }
    if unused := [stage for stage in choices if stage not in used]:
        raise SongError(f"the form has no place for your {unused[0]}; add the section, or leave --form out")
    if "form" in choices and (unsung := [stage for stage in sung if stage not in choices]):
        raise SongError(f"the lyrics have nothing for {unsung[0]}; write it, or take it out of the form")


def _only_tune(text: str, name: str) -> Reading:
    tunes = read_book(text, name)
    next(tunes)
    if next(tunes, None):
        raise OpeningError("has several tunes; give a file with one", Place(name))
    return read_first(text, name)


def _from_opening(reading: Reading, settings: Settings) -> tuple[dict[str, Any], dict[str, str]]:
    """The settings and choices that an opening makes. It is the verse, and is continued if it is short."""
    opening = read_opening(reading)
    passage, meter = opening.passage, parse_meter(write_meter(opening.meter))
    if any(measure.meter.ticks != meter.ticks for measure in passage):
        raise OpeningError("changes meter, and a song keeps one; give only the bars of one meter")
    if (missing := VERSE_BARS - count_bars(passage)) > 0:
        heights = [
            *settings.midi_range,
            *(p.midi for _, note in timed_notes(passage, 0) for p in note.pitches),
        ]
        bounds = (spell(min(heights)), spell(max(heights)))
        reach = ":".join(f"{note_name(pitch.fifths)}{pitch.step // 7}" for pitch in bounds)
        options = Options(bars=missing, seed=settings.seed, ending="tonic", range=reach)
        (found,) = Continuer(settings.model or None).compose([opening], options)
        if isinstance(found, OpeningError):
            raise found
        passage += continue_symbols(opening, found[0])
    key, melody = passage[0].key, checked_melody(passage, meter)
    choices = {"melody.verse": write_melody(melody, meter, key)}
    pickup = passage[0].ticks if passage[0].start else 0
    symbols = {time - pickup: text for time, text in read_symbols(passage, chord_voice(passage)).items()}
    if any(map(parse_chord, symbols.values())):
        choices["chords.verse"] = symbols_to_text(symbols, melody.bars, meter)
    line_starts = {melody.sounds[line.start].onset + pickup for line in find_lines(melody.sounds)}
    if words := _sung_words(passage, line_starts):
        choices["words.verse-1"] = words
    own: dict[str, Any] = {"key": write_key(key), "meter": write_meter(meter)}
    checked_text(reading.tune.title + words, reading.place.file)
    if reading.tune.title:
        own["title"] = reading.tune.title
    if tempo := re.search(r"(\d{1,2})/([1-9]\d?)\s*=\s*(\d{1,4})", dict(reading.tune.fields).get("Q", "")):
        beat = 3 / 8 if meter.is_compound and meter.beat_unit == 8 else 1 / 4
        own["tempo"] = min(max(round(int(tempo[3]) * int(tempo[1]) / int(tempo[2]) / beat), 20), 300)
    return own, choices


def _sung_words(passage: Passage, line_starts: set[int]) -> str:
    """The first verse under the notes, as lines of hyphenated words with an underscore for each extra note."""
    text, is_due, is_tied = "", False, False
    for time, note in timed_notes(passage, 0):
        is_due |= time in line_starts
        syllable = note.marks.syllables[0] if note.marks and note.marks.syllables else ""
        if re.search(r"[^\W_]", syllable):
            if not text.endswith("-"):
                text, is_due = text + ("\n" if is_due else " "), False
            text += re.sub(r"^\d+\.~", "", syllable).replace("~", " ")
        elif syllable in ("_", "-") and text and not is_tied:
            text = re.sub(r"(-?)$", r"_\1", text, count=1)
        is_tied = bool(note.ties)
    return text.strip()
