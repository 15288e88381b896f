"""Writing candidates for each stage of a plan, and filling in whatever a plan lacks.

Each candidate has its own random stream, seeded by the plan's seed, its stage and its number.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING
from zlib import crc32

import numpy as np

from abccont.errors import SongError
from abccont.harmony.chords import parse_chord
from abccont.model.folder import PRETRAINED, open_model
from abccont.model.runtime import Model
from abccont.songwriting.chording import LEADING_PARTS, draw_chords, fit_chords, time_chords
from abccont.songwriting.composing import Brief, awkwardness, compose_melody
from abccont.songwriting.form import PARTS, SUNG_PARTS, sample_forms
from abccont.songwriting.hook import HOOK_BARS, come_to_rest, sample_hook
from abccont.songwriting.melody import Melody, find_lines, write_melody
from abccont.songwriting.plan import Plan, Shortlist
from abccont.songwriting.rhythm import beat_strength, line_bars, line_syllables, sample_rhythm
from abccont.songwriting.syllables import line_to_syllables
from abccont.songwriting.wording import Wording, read_wording, shipped_wording

if TYPE_CHECKING:
    from abccont.songwriting.lyricist import Lyricist

LANGUAGE_MODEL = "openai-community/gpt2"
LINES = {"verse": 4, "pre-chorus": 2, "chorus": 4, "bridge": 4, "intro": 2}
HEIGHTS = {"verse": 0.4, "pre-chorus": 0.5, "chorus": 0.65, "bridge": 0.55, "hook": 0.65, "intro": 0.6}
# The part whose melody prompts each other's, by preference.
PROMPTS = {"verse": ("chorus",), "intro": ("chorus", "verse"), "hook": ("chorus", "verse")}
# The syllables of a long and of a short line, as shares of what a line can take.
LINE_SHARES = ((0.7, 0.95), (0.56, 0.74))
HOOK_DRAWS = 200
# Each starts GPT-2 on short lines of plain words.
COUPLETS = (
    "The sun goes down behind the hill\nAnd I am waiting for you still",
    "The night is long, the stars are few\nI close my eyes and think of you",
    "We walked along the shore at dawn\nAnd when I turned, the tide was gone",
    "The rain is falling on the town\nI watch the leaves come drifting down",
    "I left my home a year ago\nWith nothing but the songs I know",
    "The morning light is on the sea\nAnd all the wind is calling me",
)


def random_stream(seed: int, stage: str, number: int = 0) -> np.random.Generator:
    return np.random.default_rng([seed, crc32(stage.encode()), number])


def complete(plan: Plan) -> None:
    """Make every choice that the plan lacks. Those that it has stay as they are."""

    def fill(stages: Sequence[str]) -> None:
        if missing := [stage for stage in stages if stage not in plan.choices]:
            # What has been listed may have been struck out, so a choice that was deleted gets a new number.
            asked = [
                (stage, len(plan.shortlists[stage].offered) if stage in plan.shortlists else 0)
                for stage in missing
            ]
            for stage, choice in zip(missing, write_candidates(plan, asked), strict=True):
                _, offered, struck, _ = plan.shortlists.get(stage, Shortlist("", [], [], []))
                left = [text for number, text in enumerate(offered, 1) if number not in struck]
                plan.choose(stage, left[0] if left and choice in offered and choice not in left else choice)

    fill(["form"])
    if plan.settings.language_model or not (plan.settings.title or any(map(plan.words, plan.sections))):
        fill(["phrase"])
    for part in PARTS:
        if any(section.part == part for section in plan.sections):
            fill([f"chords.{part}"])
            fill([f"melody.{part}"])
    if plan.settings.language_model:
        fill([*dict.fromkeys(plan.words_stage(each) for each in plan.sections if each.part in SUNG_PARTS)])


def write_candidates(plan: Plan, asked: Sequence[tuple[str, int]]) -> list[str]:
    """A candidate for each stage and number. The stages must be of one kind, such as all words."""
    stage, numbers = asked[0][0], [number for _, number in asked]
    kind, _, part = stage.partition(".")
    chances = [random_stream(plan.settings.seed, *each) for each in asked]
    with plan.blame(stage):
        if kind == "words":
            return _write_words(plan, [each for each, _ in asked], chances)
        if kind == "chords" and (melody := plan.melody(part)):
            found = fit_chords(melody, plan.key, plan.meter, max(numbers) + 1)
            return [found[number % len(found)] for number in numbers]
        if kind == "chords":
            return [draw_chords(part, _shape(plan, part, c)[1], plan.key, plan.meter, c) for c in chances]
        if kind == "melody":
            return [write_melody(_compose(plan, part, chance), plan.meter, plan.key) for chance in chances]
        return [(_draw_form if kind == "form" else _draw_phrase)(plan, chance) for chance in chances]


def _draw_form(plan: Plan, chance: np.random.Generator) -> str:
    settings = plan.settings
    for form in sample_forms(chance, settings.sizes, settings.repeats):
        if "hook" in form or not settings.hook:
            return form
    raise SongError(
        f"none was found with {settings.sections} sections and {settings.repeats} repeats; "
        "allow more sections or fewer repeats, or write the form yourself"
    )


def _draw_phrase(plan: Plan, chance: np.random.Generator) -> str:
    pairs = _wording(plan.settings.corpus).pairs
    weights = np.sqrt([*pairs.values()])
    words = [*pairs][chance.choice(len(pairs), p=weights / weights.sum())].split()
    return " ".join(word.capitalize() if word.partition("'")[0] == "i" else word for word in words)


def _shape(plan: Plan, part: str, chance: np.random.Generator) -> tuple[list[list[float]], int]:
    """The stresses of each line of a part, which are 0 where it has no words yet, and its bars."""
    meter = plan.meter
    words = max((plan.words(section) for section in plan.sections if section.part == part), key=len)
    lines = [
        [stress for each in line_to_syllables(line) for stress in (each.stress, *[-0.5] * each.extra_notes)]
        for line in words
    ]
    if not lines:
        usual = LINES.get(part, HOOK_BARS // line_bars(meter))
        sizes = [max(3, round(line_syllables(meter) * chance.uniform(*shares))) for shares in LINE_SHARES]
        count = max(usual, -(-len(plan.chords(part)) // line_bars(meter)))
        lines = [[0.0] * sizes[number % 2] for number in range(count)]
        if part == "chorus":
            phrase = [syllable.stress for syllable in line_to_syllables(plan.choices.get("phrase", ""))]
            lines[0][: len(phrase)] = phrase
    return lines, sum(line_bars(meter, len(line)) for line in lines)


def _compose(plan: Plan, part: str, chance: np.random.Generator) -> Melody:
    key, meter, chords = plan.key, plan.meter, plan.chords(part)
    lines, bars = _shape(plan, part, chance)
    beats = sample_rhythm(lines, meter, chance)
    symbols = time_chords(chords, bars, meter)
    last = parse_chord(symbols[max(time for time in symbols if time <= max(beats[-1].onset, 0))])
    ends_on_tonic = part not in LEADING_PARTS and bool(last and key.tonic.midi % 12 in last.pitch_classes)
    brief = Brief(key, meter, bars, symbols, plan.settings.range, HEIGHTS[part], ends_on_tonic)
    if part == "hook" and plan.settings.hook != "model":
        return _best_hook(brief, round(sum(plan.settings.midi_range) / 2), chance)
    after = next(filter(None, map(plan.melody, PROMPTS.get(part, ("verse", "chorus")))), None)
    model = Model(open_model(plan.settings.model)) if plan.settings.model else _shipped_model()
    return compose_melody(model, brief, beats, after, chance)


def _best_hook(brief: Brief, middle: int, chance: np.random.Generator) -> Melody:
    """The sampler knows nothing of chords, so its authors' way is kept: draw many, and choose."""

    def cost(hook: Melody) -> float:
        is_open = brief.ends_on_tonic and hook.sounds[-1].pitch.fifths != brief.key.tonic.fifths
        return awkwardness(hook.sounds, brief) / len(hook.sounds) + is_open

    hooks = (sample_hook(brief.key, brief.meter, chance, brief.bars, middle) for _ in range(HOOK_DRAWS))
    return min((come_to_rest(hook, brief.meter) for hook in hooks), key=cost)


def _write_words(plan: Plan, stages: Sequence[str], chances: Sequence[np.random.Generator]) -> list[str]:
    lyricist = _lyricist(plan.settings.language_model or LANGUAGE_MODEL, plan.settings.corpus)
    from abccont.songwriting.lyricist import Stanza

    phrase = " ".join(plan.choices.get("phrase", "").split())
    stanzas = []
    # With the same couplet, two stanzas would start alike.
    for stage, chance, couplet in zip(stages, chances, cycle(chances[0].permutation(COUPLETS)), strict=False):
        part = part_of(stage)
        sounds, _ = plan.melody(part) or Melody((), 0)
        strengths = [beat_strength(sound.onset, sound.ticks, plan.meter) for sound in sounds]
        lines = [strengths[line.start : line.stop] for line in find_lines(sounds)]
        prompt = f'"{(phrase or plan.settings.title[:100]).title()}" lyrics\n\n{couplet}\n\n'
        stanzas.append(Stanza(prompt, lines, chance, phrase * (part == "chorus")))
    return ["\n".join(lines) for lines in lyricist.write(stanzas)]


def part_of(stage: str) -> str:
    return stage.partition(".")[2].rstrip("0123456789").removesuffix("-")


@cache
def _shipped_model() -> Model:
    return Model(open_model(PRETRAINED / "melody"))


def _wording(corpus: str) -> Wording:
    return read_wording(Path(corpus)) if corpus else shipped_wording()


@lru_cache(maxsize=1)
def _lyricist(name: str, corpus: str) -> "Lyricist":
    try:
        from abccont.songwriting.lyricist import Lyricist
    except ModuleNotFoundError as error:
        raise SongError(
            f"GPT-2 needs {error.name}; pass --no-lyrics or --lyrics FILE, "
            "or in the abccont folder run: pip install '.[lyrics]'"
        ) from error
    return Lyricist(name, _wording(corpus).words | shipped_wording().words)
