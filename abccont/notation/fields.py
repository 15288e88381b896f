"""The values of the fields that change how notes are read: M:, L:, K:, V: and P: (ABC 2.1, 3 and 4.6).

Errors are raised without a place, which the caller adds.
"""

import re
from functools import lru_cache

from abccont.errors import NotationError
from abccont.notation.limits import MAX_PARTS_PLAYED, MAX_WHOLE_NOTES, check_limit, read_number
from abccont.score.pitch import LETTER_FIFTHS, LETTERS, MODE_FIFTHS, Key
from abccont.score.tune import WHOLE, Clef, Meter

ACCIDENTALS = {"__": -2, "_": -1, "=": 0, "^": 1, "^^": 2}
MODES = {name[:3]: name for name in MODE_FIFTHS} | {"": "major", "m": "minor", "ion": "major", "aeo": "minor"}
HIGHLAND_PIPES = Key(2, "mixolydian")

METER = re.compile(r"\(?([0-9]+(?:\+[0-9]+)*)\)?/([0-9]+)")
UNIT_LENGTH = re.compile(r"([0-9]+)(?:/([0-9]+))?")
TONIC = re.compile(
    r"([A-G])([#b]?)(?:\s*((?i:(?:maj|min|ion|aeo|mix|dor|phr|lyd|loc)[a-z]*|m)))?(?![A-Za-z0-9#])"
)
KEY_ACCIDENTAL = re.compile(r"(__|\^\^|[_=^])([A-Ga-g])[,']*")
KEY_ACCIDENTALS = re.compile(f"(?:{KEY_ACCIDENTAL.pattern})+")
SETTING = re.compile(r'([A-Za-z-]{2,20}|m|t)(?:=\s*|\s+=\s+)("[^"]*"|\S+)|"[^"]*"|\S+')
CLEF = re.compile(r"((?i:treble|bass|baritone|tenor|alto|mezzo|soprano|perc)[a-z]*[1-5]?)([+-](?:8|15))?")
ANY_CLEF = re.compile(r"(.*?)([+-](?:8|15))?")
OCTAVE_MARKS = {None: 0, "-8": -1, "+8": 1, "-15": -2, "+15": 2}
PART_ORDER = re.compile(r"[(\s.]*[A-Z][A-Z0-9().\s]*")


@lru_cache(256)
def parse_meter(value: str) -> Meter | None:
    text = "".join(value.split())
    if text.lower() in ("none", ""):
        return None
    if text.upper() in ("C", "C|"):
        return Meter(2, 2, symbol="C|") if "|" in text else Meter(4, 4, symbol="C")
    if match := METER.fullmatch(text):
        groups, beat_unit = tuple(map(read_number, match[1].split("+"))), read_number(match[2])
        if all(groups) and beat_unit and not WHOLE % beat_unit:
            check_limit(sum(groups) // beat_unit, MAX_WHOLE_NOTES, "whole notes in a bar", "correct M:")
            return Meter(sum(groups), beat_unit, groups if len(groups) > 1 else ())
    raise NotationError(f"M:{value[:20]} is not a meter; write one such as M:4/4, M:6/8 or M:C")


def parse_unit_length(value: str) -> int:
    if match := UNIT_LENGTH.fullmatch("".join(value.split())):
        count, division = read_number(match[1]), read_number(match[2] or "1")
        if count and division and not WHOLE % division:
            check_limit(count // division, MAX_WHOLE_NOTES, "whole notes in the unit length", "correct L:")
            return WHOLE * count // division
    raise NotationError(f"L:{value[:20]} is not a note length; write one such as L:1/8")


def default_unit_length(meter: Meter | None) -> int:
    return WHOLE // 16 if meter and 4 * meter.ticks < 3 * WHOLE else WHOLE // 8


def parse_key(value: str, key: Key, clef: Clef) -> tuple[Key, Clef, list[str]]:
    """The key and clef after a K: field, and the words in it that mean nothing."""
    rest = value
    if value[:2] in ("HP", "Hp"):
        key, rest = HIGHLAND_PIPES, value[2:]
    elif value[:4].lower() == "none":
        key, rest = Key(), value[4:]
    elif match := TONIC.match(value):
        mode = MODES[(match[3] or "")[:3].lower()]
        tonic = LETTER_FIFTHS[LETTERS.index(match[1])] + {"#": 7, "b": -7, "": 0}[match[2]]
        key, rest = Key(tonic - MODE_FIFTHS[mode], mode), value[match.end() :]
    clef, _, words = parse_settings(rest, clef)
    explicit, unknown = dict(key.accidentals), []
    for word in words:
        if word.lower() == "exp":
            explicit = dict.fromkeys(range(7), 0) | explicit
        elif KEY_ACCIDENTALS.fullmatch(word):
            for sign, letter in KEY_ACCIDENTAL.findall(word):
                explicit[LETTERS.index(letter.upper())] = ACCIDENTALS[sign]
        else:
            unknown.append(word)
    if (unknown and value.startswith(unknown[0])) or abs(key.fifths) > 12:
        raise NotationError(f"K:{value[:20]} is not a key; write one such as K:G, K:F#m or K:Bb mix")
    usual = Key(key.fifths).signature
    accidentals = tuple(sorted(item for item in explicit.items() if item[1] != usual[item[0]]))
    return key._replace(accidentals=accidentals), clef, unknown


def parse_settings(text: str, clef: Clef) -> tuple[Clef, str, list[str]]:
    """The clef and the voice name that the rest of a K: or V: field gives, and its other bare words."""
    name, words = "", []
    for match in SETTING.finditer(text):
        setting, value = (match[1] or "").lower(), match[2]
        if named := ANY_CLEF.fullmatch(value) if setting == "clef" else CLEF.fullmatch(match[0]):
            clef = clef._replace(name=named[1], octave_mark=OCTAVE_MARKS[named[2]])
        elif setting == "octave":
            clef = clef._replace(octave=parse_shift(value))
        elif setting == "transpose":
            clef = clef._replace(transpose=parse_shift(value))
        elif setting in ("name", "nm"):
            name = value.strip('"')
        elif not setting:
            words.append(match[0])
    return clef, name, words


def parse_shift(value: str) -> int:
    if not re.fullmatch(r"[+-]?[0-9]{1,2}", value):
        raise NotationError(f"cannot transpose by {value[:20]}; write a small whole number such as -2")
    return int(value)


def parse_part_order(value: str) -> str:
    """P:A(BC)2 as "ABCBC", or nothing if the field is a remark rather than an order."""
    if not PART_ORDER.fullmatch(value):
        return ""
    groups, last = [""], ""
    for token in re.findall(r"[0-9]+|[A-Z()]", value):
        if token == "(":
            groups.append("")
            last = ""
        elif token.isdigit():
            groups[-1] += last * (read_number(token) - 1)
        elif token == ")" and len(groups) == 1:
            return ""
        else:
            last = groups.pop() if token == ")" else token
            groups[-1] += last
        check_limit(len(groups[-1]), MAX_PARTS_PLAYED, "parts to play", "shorten the P: field")
    return groups[0] if len(groups) == 1 else ""
