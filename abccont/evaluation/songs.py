"""Whether lead sheets are sound, and how their melodies fit their chords and their words.

abc2midi and abcm2ps judge each sheet as it was saved. Each part of a song counts once, however often it returns.
"""

import io
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import mido
import numpy as np

from abccont.files import text_to_bytes, write_file
from abccont.harmony.beats import chord_voice, read_symbols, strong_beat_fits
from abccont.notation.reader import Reading, read_book
from abccont.notation.sources import find_sources, source_to_abc
from abccont.progress import track
from abccont.render.programs import run_program
from abccont.score.passage import tune_to_passage
from abccont.songwriting.chording import time_chords
from abccont.songwriting.form import SUNG_PARTS
from abccont.songwriting.hook import HOOK_BARS, sample_hook
from abccont.songwriting.melody import Melody, melody_to_passage
from abccont.songwriting.plan import Plan
from abccont.songwriting.rhythm import beat_strength
from abccont.songwriting.songs import finish_song
from abccont.songwriting.stages import random_stream
from abccont.songwriting.starting import start_plan
from abccont.songwriting.syllables import line_to_syllables
from abccont.songwriting.underlay import set_words

LYRIC_TRACK = 1


def write_songs(folder: Path, seeds: Iterable[int], **settings: Any) -> Iterator[tuple[Plan, str]]:
    """Each seed's plan and sheet. A plan that the folder already has is built again, and not written anew."""
    for seed in track(seeds, "Writing songs"):
        path = folder / f"{seed}.plan.toml"
        plan = Plan.read(path) if path.exists() else start_plan(seed=seed, **settings)
        sheet = finish_song(plan).abc
        plan.save(path)
        write_file(folder / f"{seed}.abc", sheet)
        yield plan, sheet


def sheet_faults(plan: Plan, sheet: str) -> dict[str, list[str]]:
    """What each program says of a sheet, and the syllables of its plan that abc2midi does not sing on a note."""
    files = {"song.abc": text_to_bytes(sheet)}
    played = run_program("abc2midi", ["song.abc", "-o", "song.mid"], files)
    drawn = run_program("abcm2ps", ["-q", "-O", "song.ps", "song.abc"], files)
    said = [line for line in played.log.splitlines()[1:] if not line.startswith("writing MIDI")]
    lines = (line for section in plan.sections for line in plan.words(section))
    written = [_letters(syllable.text) for line in lines for syllable in line_to_syllables(line)]
    sung = _sung_syllables(played.files["song.mid"]) if written and "song.mid" in played.files else []
    return {
        "abc2midi": [*filter(None, (*said, played.failure))],
        "abcm2ps": [*filter(None, (*drawn.log.splitlines(), drawn.failure))],
        "syllables": [text for at, text in enumerate(written) if sung[at : at + 1] != [text]]
        + sung[len(written) :],
    }


def _letters(text: str) -> str:
    return "".join(letter for letter in unicodedata.normalize("NFC", text) if letter.isalnum())


def _sung_syllables(midi: bytes) -> list[str]:
    """Those of a karaoke file that start with a note."""
    events = mido.MidiFile(file=io.BytesIO(midi), charset="utf-8").tracks[LYRIC_TRACK]
    timed = [*zip(accumulate(event.time for event in events), events, strict=True)]
    onsets = {time for time, event in timed if event.type == "note_on" and event.velocity}
    texts = (event.text for time, event in timed if event.type == "text" and time in onsets)
    # abc2midi also keeps each directive that it does not know as text.
    return [_letters(text) for text in texts if _letters(text) and not text.startswith("%")]


def chord_tones(plans: Iterable[Plan]) -> dict[str, list[bool]]:
    """For each kind of melody, whether each strong beat has a tone of its chord."""
    fits: dict[str, list[bool]] = defaultdict(list)
    for plan in plans:
        for part in dict.fromkeys(section.part for section in plan.sections):
            is_sampled = part == "hook" and plan.settings.hook != "model"
            name = "the statistical hook, as chosen" if is_sampled else "our model"
            fits[name] += _fits(plan, part, plan.melody(part) or Melody((), 0))
            if is_sampled:
                chance = random_stream(plan.settings.seed, "one draw")
                hook = sample_hook(plan.key, plan.meter, chance, HOOK_BARS)
                fits["the statistical hook, one draw"] += _fits(plan, part, hook)
    return dict(sorted(fits.items()))


def _fits(plan: Plan, part: str, melody: Melody) -> list[bool]:
    pickup = -min(melody.sounds[0].onset, 0)
    symbols = time_chords(plan.chords(part), melody.bars, plan.meter, pickup)
    return strong_beat_fits(melody_to_passage(melody, plan.meter, plan.key), symbols)


def real_chord_tones(name: str) -> list[bool]:
    """The same for the lead sheets of a file or folder."""
    fits = []
    for source in track(find_sources([name]), "Reading lead sheets"):
        for reading in read_book(source_to_abc(source), source.name):
            if isinstance(reading, Reading):
                passage = tune_to_passage(reading.tune)
                fits += strong_beat_fits(passage, read_symbols(passage, chord_voice(passage)))
    return fits


def stress_fits(plan: Plan) -> Iterator[bool]:
    """For each word of several syllables, whether its main stress has a stronger beat than its unstressed ones."""
    for section in {plan.words_stage(s): s for s in plan.sections if s.part in SUNG_PARTS}.values():
        sounds, _ = plan.melody(section.part) or Melody((), 0)
        strengths = defaultdict(list)  # Within a word, by stress.
        for sound, syllable, _ in set_words(plan.words(section), sounds, plan.meter):
            if syllable:
                strengths[syllable.stress].append(beat_strength(sound.onset, sound.ticks, plan.meter))
                if syllable.ends_word:
                    if strengths[1] and strengths[-1]:
                        yield max(strengths[1]) > max(strengths[-1])
                    strengths.clear()


def report_songs(songs: Sequence[tuple[Plan, str]], real: Sequence[str]) -> Iterator[str]:
    """Lines of figures, after one for each fault."""
    plans = [plan for plan, _ in songs]
    faults = [sheet_faults(*song) for song in songs]
    for plan, own in zip(plans, faults, strict=True):
        yield from (f"Seed {plan.settings.seed}, {kind}: {found}" for kind, found in own.items() if found)
    yield f"Different lead sheets: {len({sheet for _, sheet in songs})} of {len(songs)}"
    melodies = [text for plan in plans for stage, text in plan.choices.items() if stage.startswith("melody.")]
    yield f"Different melodies: {len(set(melodies))} of {len(melodies)}"
    for program in ("abc2midi", "abcm2ps"):
        yield f"No message from {program}: {sum(not own[program] for own in faults)}"
    lines = [line for plan in plans for section in plan.sections for line in plan.words(section)]
    syllables = sum(len(line_to_syllables(line)) for line in lines)
    yield f"Syllables not on a note: {sum(len(own['syllables']) for own in faults)} of {syllables}"
    shares = {
        "Words stressed on their strongest beat": [fit for plan in plans for fit in stress_fits(plan)],
        **{f"Chord tones, {name}": fits for name, fits in chord_tones(plans).items()},
        **{f"Chord tones, {name}": real_chord_tones(name) for name in real},
    }
    yield from (f"{name}: {np.mean(fits):.1%} of {len(fits)}" for name, fits in shares.items() if fits)
