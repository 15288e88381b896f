"""How an author writes chord symbols: their spelling, which kinds, on which beats, and how many."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from abccont.harmony.beats import chords_at, passage_to_beats
from abccont.harmony.chords import SYMBOL, Chord, note_name, parse_chord
from abccont.harmony.features import MODEL_QUALITIES, NEAREST_QUALITY
from abccont.score.passage import Passage

PLAIN_QUALITIES = frozenset(("", "m"))
PRINTED_SIGNS = str.maketrans("#b", "♯♭")


@dataclass(frozen=True)
class Spelling:
    suffixes: Mapping[str, str] = field(default_factory=dict)  # By quality, where the author has shown one.
    has_printed_signs: bool = False

    def write(self, chord: Chord) -> str:
        root = note_name(chord.root)
        suffix = self.suffixes.get(chord.quality, chord.quality)
        return (root.translate(PRINTED_SIGNS) if self.has_printed_signs else root) + suffix


@dataclass(frozen=True)
class Manner:
    qualities: frozenset[str] = frozenset(MODEL_QUALITIES)
    restated: frozenset[int] = frozenset([0])  # The beats of a bar on which a held chord is written again.
    places: frozenset[int] | None = None  # Those on which a chord may change, if not all.
    most_a_bar: int | None = None
    symbols_a_bar: float | None = None


def find_spelling(symbols: Mapping[int, str]) -> Spelling:
    suffixes: dict[str, str] = {}
    for symbol in symbols.values():
        chord, match = parse_chord(symbol), SYMBOL.fullmatch(symbol)
        if chord and match and not match["more"]:
            suffixes[chord.quality] = match["suffix"]
            if match["minor"]:
                suffixes = {"m": match["minor"], "m7": match["minor"] + "7"} | suffixes
    return Spelling(suffixes, any(sign in symbol for symbol in symbols.values() for sign in "♯♭"))


def find_manner(passage: Passage, symbols: Mapping[int, str]) -> Manner:
    """What holds from the bar of the first symbol on, so that an introduction does not lower the rate."""
    beats = passage_to_beats(passage)
    times = [beat.time for beat in beats]
    chords = chords_at(symbols, times)
    first = next((beat.measure for beat, chord in zip(beats, chords, strict=True) if chord), 0)
    bars = sum(not measure.start for measure in passage[first:])
    votes: dict[int, int] = {}
    for beat, before, chord in zip(beats[1:], chords, chords[1:], strict=False):
        if chord and chord == before:
            votes[beat.place] = votes.get(beat.place, 0) + (1 if beat.time in symbols else -1)
    used = {NEAREST_QUALITY.get(chord.quality, chord.quality) for chord in chords if chord}
    places = {0, *(beat.place for beat in beats if beat.time in symbols)}
    if not symbols.keys() <= set(times):  # Those between beats are written on beats.
        places |= {beat.place for beat in beats if beat.is_strong}
    rate = len(symbols) / max(bars, 1)
    votes.setdefault(0, 1 if rate >= 1 else -1)
    restated = frozenset(place for place, vote in votes.items() if vote > 0)
    return Manner(PLAIN_QUALITIES | used, restated, frozenset(places), symbols_a_bar=rate)
