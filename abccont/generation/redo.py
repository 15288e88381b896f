"""Rewriting some bars of a tune so that they fit both sides.

The model writes only forwards. So the search starts from the bars on the left and samples many candidates, and
these are put in order by how likely each makes the bars on the right: the rest of its phrase, and the next one.
Bars in several phrases are rewritten a phrase at a time.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from abccont.errors import LimitError, OpeningError
from abccont.generation.batching import in_batches
from abccont.generation.continuer import Continuer, encode_pair, random_stream
from abccont.generation.fitting_in import Slot, carry_marks, find_slots, fit_notes
from abccont.generation.opening import has_symbols
from abccont.generation.options import CONTRASTS, REGISTERS, Options, Search, choose_search
from abccont.generation.originality import only_reproductions, reproduction_test, searches_to_try
from abccont.generation.ranking import Candidate, rank
from abccont.generation.replacing import replace_bars
from abccont.generation.rules import make_rules
from abccont.generation.search import Request, beam_search
from abccont.generation.versions import Version
from abccont.model.runtime import Model
from abccont.notation.reading import Reading
from abccont.score.passage import (
    Passage,
    clef_interval,
    count_bars,
    first_bars,
    last_bars,
    transpose_notes,
    tune_to_passage,
    untied,
)
from abccont.score.pitch import Interval
from abccont.score.similarity import onset_points
from abccont.score.tune import Note
from abccont.tokens.atoms import atoms_to_passage, home_interval, passage_to_atoms
from abccont.tokens.examples import WINDOW_BARS, Example, Level, Stage, why_oversized

if TYPE_CHECKING:
    from abccont.generation.following import Guide
    from abccont.generation.symbols import Rewrite

REDO_BEAMS = 32
MAX_PHRASE_NOTES = 4_000
# What the new bars' own likelihood counts for, beside that of the bars after them.
OWN_WEIGHT = 0.5


class Phrase(NamedTuple):
    """Up to 8 bars of a tune as the model's target. Ranges index the measures of `tune`."""

    tune: Passage
    window: range
    span: range  # The part of the window that is rewritten.
    prompt: Passage
    interval: Interval
    guide: "Guide | None" = None  # If the span has chords to follow.


def bars_to_span(reading: Reading, passage: Passage, bars: Sequence[int]) -> range:
    """The measures of these bars, counted from 1. A pickup before the first is not among them."""
    starts = [index for index, measure in enumerate(passage) if not measure.start]
    if bars[-1] > len(starts):
        raise OpeningError(f"cannot redo bar {bars[-1]}: the tune has bars 1 to {len(starts)}", reading.place)
    return range(starts[bars[0] - 1], len(first_bars(passage, bars[-1])))


def redo_tune(continuer: Continuer, reading: Reading, bars: Sequence[int], options: Options) -> list[Version]:
    """`options.count` versions of a tune with other notes in these bars, best first."""
    if fault := reading.grave_fault:
        raise OpeningError(fault.message, fault.place)
    passage = tune_to_passage(reading.tune)
    span = bars_to_span(reading, passage, bars)
    model = continuer.model_for(passage[: span.start + WINDOW_BARS])
    if options.ending and find_phrase(passage, span[-1:]).window.stop != span.stop:
        raise OpeningError("an ending needs the last bar of a phrase; redo up to there", reading.place)
    versions, left = [reading], span
    while left:
        phrase = find_phrase(passage, left)
        own = options if left == span else replace(options, count=1, contrast=None, register=None)
        is_last = phrase.span.stop == span.stop
        versions = [new for old in versions for new in _redo_phrase(model, old, span, left, own, is_last)]
        left = range(phrase.span.stop, span.stop)
    given = passage[: span.stop + WINDOW_BARS]
    return [
        Version(
            new.text, reading, tune_to_passage(new.tune)[span.start : span.stop], given, span.start, model
        )
        for new in versions
    ]


def find_phrase(tune: Passage, span: range) -> Phrase:
    """The phrase in which `span` starts. As in training, one begins at each section and every 8 bars into it."""
    begin = bars = 0
    for index, measure in enumerate(tune[: span.start + 1]):
        if measure.opens_section or (bars == WINDOW_BARS and not measure.start):
            begin, bars = index, 0
        bars += not measure.start
    window = range(begin, begin + len(first_bars(tune[begin:], WINDOW_BARS)))
    before, after = last_bars(tune[:begin], WINDOW_BARS), first_bars(tune[window.stop :], WINDOW_BARS)
    if count_bars(before):
        prompt, interval = before, home_interval(before)
    elif count_bars(after) >= WINDOW_BARS // 2:
        prompt, interval = (*after[:-1], untied(after[-1])), home_interval(after)
    else:
        first = tune[span.start]
        silence = ((Note((), first.meter.ticks),),) * len(first.voices)
        prompt = (first._replace(voices=silence, ticks=first.meter.ticks, start=0),)
        interval = home_interval(tune[begin : window.stop])
    return Phrase(tune, window, range(span.start, min(span.stop, window.stop)), prompt, interval)


def _redo_phrase(
    model: Model, reading: Reading, whole: range, left: range, options: Options, is_last: bool
) -> list[Reading]:
    """Versions with the first phrase rewritten of what is `left` of the `whole` span."""
    phrase = find_phrase(tune_to_passage(reading.tune), left)
    tune, window, span = phrase.tune, phrase.window, phrase.span
    around = tune[max(window.start - WINDOW_BARS, 0) : window.stop + WINDOW_BARS]
    if sum(len(note.pitches) or 1 for m in around for notes in m.voices for note in notes) > MAX_PHRASE_NOTES:
        raise LimitError(
            f"more than {MAX_PHRASE_NOTES:,} notes around these bars; use fewer voices", reading.place
        )
    following = first_bars(tune[window.stop :], WINDOW_BARS)
    if reason := why_oversized(phrase.prompt, tune[window.start : window.stop], following):
        raise LimitError(reason, reading.place)
    slots = [find_slots(reading, voice, tune, span) for voice in range(len(tune[0].voices))]
    _refuse_impossible(reading, phrase, slots[0], options, is_last)
    old, chords = tune[span.start : span.stop], None
    if options.chords or has_symbols(reading.tune):
        from abccont.generation.symbols import Rewrite

        chords = Rewrite(reading, tune, whole, span, options)
        phrase = phrase._replace(guide=chords.guide(model, window, phrase.interval))
    reproduces = reproduction_test(model, around, options)
    first = choose_search(options, model.folder)
    first = first if options.beams else first._replace(beams=max(REDO_BEAMS, first.beams))
    versions: list[Reading] = []
    new: list[Passage] = []
    for retries, search in enumerate(searches_to_try(first)):
        try:
            new = sample_bars(model, phrase, slots, options, search, retries, is_last)
        except OpeningError as error:
            raise OpeningError(error.message, reading.place) from error
        ranked = order_by_fit(model, phrase, new, is_last)
        if phrase.guide:
            order = phrase.guide.order([each.passage for each in ranked], tune[window.start : span.start])
            ranked = [ranked[at] for at in order]
        ranked = rank(old, ranked, len(new), reproduces)
        written = (_write(reading, slots, candidate.passage, chords) for candidate in ranked)
        versions = max(versions, [*islice(filter(None, written), options.count)], key=len)
        if len(versions) == options.count or (ranked and not versions):
            break
    if versions:
        return versions
    if new and all(map(reproduces, new)):
        raise only_reproductions(reading.place)
    reason = (
        "something joins these bars to their neighbours, such as a tuplet or a >"
        if new
        else "the ties, words and range leave no other notes for these bars"
    )
    start = reading.layout.voices[0].bars[slots[0][0].bar].start
    raise OpeningError(f"{reason}; change that, or redo more bars", reading.locate(start))


def _refuse_impossible(
    reading: Reading, phrase: Phrase, slots: list[Slot], options: Options, is_last: bool
) -> None:
    tied = [pitch for slot in slots for pitch in (*(slot.tied_in or ()), *(slot.tied_out or ()))]
    low, high = options.midi_range or (0, 127)
    if (options.contrast or options.register) and not count_bars(phrase.tune[: phrase.window.start]):
        message = (
            "contrast and register compare with the phrase before, and the first has none; leave them out"
        )
    elif options.ending and is_last and slots[-1].tied_out:
        message = "the last note is tied to the next bar, so it cannot change; drop the tie or the ending"
    elif any(not low <= pitch.midi <= high for pitch in tied):
        message = f"these bars are tied to a note outside {options.range}; widen the range or drop the tie"
    else:
        return
    raise OpeningError(message, reading.place)


def _example(model: Model, phrase: Phrase, target: Passage) -> Example:
    bars_before = count_bars(phrase.tune[: phrase.window.start])
    example = encode_pair(model, phrase.prompt, target, phrase.interval, bars_before)
    return example if bars_before else example._replace(stage=Stage.REVERSED)


def sample_bars(
    model: Model,
    phrase: Phrase,
    slots: list[list[Slot]],
    options: Options,
    search: Search,
    retries: int = 0,
    is_last: bool = True,
) -> list[Passage]:
    """Candidates for the span that differ from it and from each other, in the order of the search."""
    tune, window, span, prompt, interval, guide = phrase
    kept, old = tune[window.start : span.start], tune[span.start : span.stop]
    example = _example(model, phrase, tune[window.start : window.stop])._replace(
        target=[],
        contrast=CONTRASTS.get(options.contrast or "", Level.ANY),
        register=REGISTERS.get(options.register or "", Level.ANY),
    )
    before = (*prompt, *kept)[-1]._replace(key=old[-1].key)
    rules = make_rules(tune, (before,), interval, options, is_last, old)
    prefix = model.vocabulary.encode(" ".join(passage_to_atoms(kept, interval, prompt[-1]))) if kept else []
    chance = random_stream(search, example, options.seed, span.start, retries, *prefix)
    request = Request(example, rules, chance, prefix, span.stop - window.start, lean=guide)
    found: dict[frozenset[tuple[int, int]], Passage] = {}
    for tokens, _ in beam_search(model, [request], search.beams, search.temperature)[0]:
        bars = atoms_to_passage(model.vocabulary.decode(tokens[len(prefix) :]), old, interval, before)
        voices = [fit_notes(own, [bar.voices[voice] for bar in bars]) for voice, own in enumerate(slots)]
        bars = tuple(
            bar._replace(voices=notes) for bar, notes in zip(bars, zip(*voices, strict=True), strict=True)
        )
        found.setdefault(frozenset(onset_points(bars)), bars)
    found.pop(frozenset(onset_points(old)), None)
    return list(found.values())


def order_by_fit(model: Model, phrase: Phrase, found: list[Passage], looks_right: bool) -> list[Candidate]:
    """The candidates, best first. They stay as they are if the bars on the right are to be rewritten too."""
    if not looks_right or phrase.span.stop == len(phrase.tune):
        return [Candidate(bars, 0) for bars in found]
    scores = [OWN_WEIGHT * own + right for own, right in likelihoods(model, phrase, found)]
    return sorted(map(Candidate, found, scores), key=lambda candidate: -candidate.log_probability)


def likelihoods(model: Model, phrase: Phrase, found: list[Passage]) -> list[tuple[float, float]]:
    """For each candidate, the log probability of its phrase up to its end, and that of the bars after it."""
    tune, window, span, *_ = phrase
    heads = [tune[window.start : span.start] + bars for bars in found]
    targets = [head + tune[span.stop : window.stop] for head in heads]
    edges = [len(_example(model, phrase, head).target) for head in heads]
    within = _log_probabilities(model, [_example(model, phrase, target) for target in targets])
    beyond: list[list[float]] = [[] for _ in found]
    if count_bars(following := first_bars(tune[window.stop :], WINDOW_BARS)):
        bars_before, interval = (
            count_bars(tune[: window.stop]),
            home_interval(tune[window.start : window.stop]),
        )
        examples = [encode_pair(model, target, following, interval, bars_before) for target in targets]
        beyond = _log_probabilities(model, examples)
    return [
        (sum(own[:edge]), sum(own[edge:]) + sum(rest))
        for own, edge, rest in zip(within, edges, beyond, strict=True)
    ]


def _log_probabilities(model: Model, examples: list[Example]) -> list[list[float]]:
    return in_batches(
        examples,
        lambda _: None,
        lambda example: len(example.prompt + example.target),
        lambda batch: model.token_log_probabilities(batch).tolist(),
    )


def _write(
    reading: Reading, slots: list[list[Slot]], bars: Passage, chords: "Rewrite | None"
) -> Reading | None:
    voices = [carry_marks(own, [bar.voices[voice] for bar in bars]) for voice, own in enumerate(slots)]
    bars = tuple(
        bar._replace(voices=notes) for bar, notes in zip(bars, zip(*voices, strict=True), strict=True)
    )
    bars = chords.write(bars) if chords else bars

    def written(voice: int) -> Iterator[tuple[int, tuple[Note, ...]]]:
        for slot, notes in zip(slots[voice], (bar.voices[voice] for bar in bars), strict=True):
            to_written = clef_interval(reading.tune.voices[voice].bars[slot.bar]).inverse
            yield slot.bar, transpose_notes(notes, to_written)

    return replace_bars(reading, [dict(written(voice)) for voice in range(len(slots))])
