"""How much one tune may hold. Each limit is far above real use, and is checked before the work is done."""

from abccont.errors import LimitError

MAX_TUNE_CHARACTERS = 1_000_000
MAX_BARS = 10_000  # In one voice.
MAX_VOICES = 32
MAX_OVERLAYS = 8  # In one bar.
MAX_CHORD_NOTES = 32
MAX_MARKS = 64  # Decorations, quoted texts or grace notes on one note.
MAX_VERSES = 64
MAX_WHOLE_NOTES = 64  # The length of a note, a bar's meter or the unit length.
MAX_NUMBER = 9_999  # Any number in a length, a meter or a field.
MAX_PASSES = 16  # The highest number on an ending.
MAX_PARTS_PLAYED = 256
MAX_NOTES_PLAYED = 2_000_000


def check_limit(count: int, limit: int, what: str, remedy: str = "split the tune") -> None:
    if count > limit:
        raise LimitError(f"more than {limit:,} {what}; {remedy}")


def read_number(digits: str) -> int:
    if len(digits) > len(str(MAX_NUMBER)):
        raise LimitError(f"the number {digits[:12]} is above the limit of {MAX_NUMBER:,}; correct it")
    return int(digits)
