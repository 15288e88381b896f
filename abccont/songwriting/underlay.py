"""Setting words under a melody, so that every syllable has a note.

A spare note extends the syllable before it, and a spare syllable divides a note. Dynamic programming finds the
setting with the fewest of those, the most stresses on strong beats, and lines that start after a breath.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from abccont.errors import SongError
from abccont.notation.bar_writer import BINARY_GRID
from abccont.score.sounds import Sound
from abccont.score.tune import EIGHTH, Meter
from abccont.songwriting.melody import find_lines
from abccont.songwriting.rhythm import beat_strength
from abccont.songwriting.syllables import Syllable, line_to_syllables

SHORTEST = EIGHTH // 2
MAX_NOTES_A_SYLLABLE = 6
MAX_SYLLABLES_A_NOTE = 4
# Costs, beside a stress on the wrong beat, which costs up to 2.
EXTRA_NOTE, EXTRA_SYLLABLE, HURRIED_SYLLABLE, UNSUNG_NOTE = 2.0, 3.0, 3.0, 5.0
AS_ASKED = 20.0  # Earned by a syllable with as many notes as its underscores ask for.
LINE_WITHOUT_BREATH, BREATH_IN_LINE, BREATH_IN_WORD = 8.0, 2.0, 12.0
# Signs that give orders to abc2midi or abcm2ps. Their escapes are not read alike, so look-alikes stand in.
# After a $, an invisible joiner keeps a digit from choosing a font.
IN_ANY_TEXT = str.maketrans({"\\": "\u2216", "$": "$\u2060"})
IN_WORDS = IN_ANY_TEXT | str.maketrans(
    {"-": "\u2010", "_": "\u2017", "*": "\u2217", "~": "\u223c", "|": "\u2223", "%": "\u2052"}
)
AT_THE_START = str.maketrans(
    {":": "\u2236", "|": "\u2223"}
)  # After a field's colon, they look like a repeat.


class Sung(NamedTuple):
    sound: Sound
    syllable: Syllable | None  # None if the note extends the last syllable, or has no words.
    extends: bool = False


def printable(text: str, substitutes: dict[int, str] = IN_ANY_TEXT) -> str:
    text = "".join(filter(str.isprintable, " ".join(text.split()))).translate(substitutes)
    return text[:1].translate(AT_THE_START) + text[1:]


def syllable_to_abc(syllable: Syllable) -> str:
    return printable(syllable.text, IN_WORDS) + ("" if syllable.ends_word else "-")


def set_words(lines: Sequence[str], sounds: Sequence[Sound], meter: Meter) -> list[Sung]:
    syllables: list[Syllable] = []
    line_starts = set()
    for line in lines:
        line_starts.add(len(syllables))
        syllables += line_to_syllables(line)
    if not syllables:
        return [Sung(sound, None) for sound in sounds]
    too_many = SongError(
        f"{len(syllables)} syllables do not fit {len(sounds)} notes; use fewer, or more notes"
    )
    if len(syllables) > MAX_SYLLABLES_A_NOTE * len(sounds):
        raise too_many
    breaths = {line.start for line in find_lines(sounds)}
    divisions = [list(_divisions(sound)) for sound in sounds]

    def misfit(syllable: int, sound: Sound) -> float:
        return -syllables[syllable].stress * beat_strength(sound.onset, sound.ticks, meter)

    def steps(said: int, note: int) -> Iterator[tuple[float, int, int]]:
        """The cost of each way on, and the syllables and notes that it takes."""
        in_word = said and not syllables[said - 1].ends_word
        if not in_word:
            yield UNSUNG_NOTE, 0, 1
        if said == len(syllables):
            return
        if said in line_starts:
            cost = 0.0 if note in breaths else LINE_WITHOUT_BREATH
        else:
            cost = 0.0 if note not in breaths else BREATH_IN_WORD if in_word else BREATH_IN_LINE
        for taken, pieces in enumerate(divisions[note][: len(syllables) - said], 1):
            hurried = sum(piece.ticks < EIGHTH for piece in pieces[1:])
            crowded = LINE_WITHOUT_BREATH * len(line_starts.intersection(range(said + 1, said + taken)))
            fit = sum(misfit(said + at, piece) for at, piece in enumerate(pieces))
            yield cost + EXTRA_SYLLABLE * (taken - 1) + HURRIED_SYLLABLE * hurried + crowded + fit, taken, 1
        cost += misfit(said, sounds[note])
        if (asked := 1 + syllables[said].extra_notes) > 1 and note + asked <= len(sounds):
            yield -AS_ASKED, 1, asked
        for last in range(note + 1, min(note + MAX_NOTES_A_SYLLABLE, len(sounds))):
            if sounds[last - 1].onset + sounds[last - 1].ticks < sounds[last].onset:
                break
            cost += EXTRA_NOTE - syllables[said].stress / 2 + (sounds[last].pitch == sounds[last - 1].pitch)
            yield cost, 1, last + 1 - note

    # By notes and then syllables used: the least cost, and the last step.
    best: list[dict[int, tuple[float, int, int]]] = [{0: (0.0, 0, 0)}, *({} for _ in sounds)]
    for note in range(len(sounds)):
        for said, (so_far, _, _) in best[note].items():
            for cost, taken, notes in steps(said, note):
                way = (so_far + cost, taken, notes)
                best[note + notes][said + taken] = min(best[note + notes].get(said + taken, way), way)
    if len(syllables) not in best[-1]:
        raise too_many
    backwards: list[Sung] = []
    said, note = len(syllables), len(sounds)
    while note:
        _, taken, notes = best[note][said]
        said, note = said - taken, note - notes
        step = (
            [*map(Sung, divisions[note][taken - 1], syllables[said:])]
            if taken
            else [Sung(sounds[note], None)]
        )
        backwards += reversed(step + [Sung(sound, None, True) for sound in sounds[note + 1 : note + notes]])
    return backwards[::-1]


def _divisions(sound: Sound) -> Iterator[list[Sound]]:
    """A note in one piece, in two, and so on."""
    pieces = [sound]
    yield pieces
    while len(pieces) < MAX_SYLLABLES_A_NOTE:
        at = max(range(len(pieces)), key=lambda index: (pieces[index].ticks, -index))
        onset, pitch, ticks = pieces[at]
        if ticks % SHORTEST or ticks < 2 * SHORTEST:
            return
        # The longest plain length inside it.
        first = BINARY_GRID << (ticks // BINARY_GRID - 1).bit_length() - 1
        halves = [Sound(onset, pitch, first), Sound(onset + first, pitch, ticks - first)]
        pieces = [*pieces[:at], *halves, *pieces[at + 1 :]]
        yield pieces
