"""The two JSON formats of a listening test: its key, and one listener's answers.

A pair's two versions are known by their places in the page, 0 and 1.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from abccont.errors import AbccontError, Place
from abccont.files import read_text

Parsed = TypeVar("Parsed")

KEY_FORMAT = "abccont-listening-key"
ANSWERS_FORMAT = "abccont-listening-answers"
VERSION = 1
SCALE = range(1, 11)
BACKGROUNDS = {
    "none": "I do not play or sing",
    "amateur": "I play or sing for pleasure",
    "trained": "I have studied music, or work as a musician",
}


class ListeningError(AbccontError):
    """A listening test cannot be built or scored."""


class KeyEntry(NamedTuple):
    tune: str
    system: str
    generated: int  # The place of the generated version.


class Key(NamedTuple):
    test: str  # A digest of what the page shows.
    pairs: tuple[KeyEntry, ...]


class Rating(NamedTuple):
    """What a listener said of one version. None is a question left blank."""

    musicality: int | None
    style: int | None
    computer: bool | None


class Answer(NamedTuple):
    preferred: int | str | None  # A place, or "neither".
    known: bool
    versions: tuple[Rating, Rating]


class Listener(NamedTuple):
    id: str
    saved: str  # ISO 8601, in UTC.
    background: str
    answers: tuple[Answer, ...]  # In the order of the key.


def key_to_json(key: Key) -> str:
    pairs = [entry._asdict() for entry in key.pairs]
    return (
        json.dumps({"format": KEY_FORMAT, "version": VERSION, "test": key.test, "pairs": pairs}, indent=1)
        + "\n"
    )


def read_key(path: Path) -> Key:
    data = _load(path, KEY_FORMAT, "the key that `abccont listen build` wrote")

    def parse() -> Key:
        entries = (
            KeyEntry(str(pair["tune"]), str(pair["system"]), _one_of(pair, "generated", (0, 1)))
            for pair in data["pairs"]
        )
        return Key(data["test"], tuple(entries))

    return _checked(parse, path)


def read_listeners(paths: Iterable[Path], key: Key) -> list[Listener]:
    """The listeners in these files and folders. Of several saves by one listener, the last counts."""
    listeners = [_read_listener(path, key) for path in _answer_files(paths)]
    if not listeners:
        raise ListeningError("no answers were given; name the .json files that listeners saved")
    return list({each.id: each for each in sorted(listeners, key=lambda each: each.saved)}.values())


def _answer_files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        found = sorted(path.rglob("[!.]*.[jJ][sS][oO][nN]")) if path.is_dir() else [path]
        # The key often lies beside the answers, and so comes along with a folder or with *.json.
        found = [file for file in found if KEY_FORMAT not in read_text(file)[:100]]
        if path.is_dir() and not found:
            raise ListeningError("holds no answers; put the listeners' .json files in it", Place(str(path)))
        yield from found


def _read_listener(path: Path, key: Key) -> Listener:
    data = _load(path, ANSWERS_FORMAT, "a file saved by the listening page")
    if data.get("test") != key.test:
        raise ListeningError("answers another test; leave it out, or use that test's key", Place(str(path)))

    def parse() -> Listener:
        answers = tuple(map(_parse_answer, data["answers"]))
        if len(answers) != len(key.pairs):
            raise ValueError(f"it has {len(answers)} answers for {len(key.pairs)} pairs")
        return Listener(
            str(data["listener"]), str(data["saved"]), _one_of(data, "background", BACKGROUNDS), answers
        )

    return _checked(parse, path)


def _parse_answer(answer: Any) -> Answer:
    first, second = (
        Rating(
            _one_of(version, "musicality", (*SCALE, None)),
            _one_of(version, "style", (*SCALE, None)),
            _one_of(version, "computer", (True, False, None)),
        )
        for version in answer["versions"]
    )
    preferred = _one_of(answer, "preferred", (0, 1, "neither", None))
    return Answer(preferred, _one_of(answer, "known", (True, False)), (first, second))


def _one_of(owner: Any, name: str, allowed: Iterable[object]) -> Any:
    if owner[name] not in allowed:
        raise ValueError(f"{name} cannot be {json.dumps(owner[name])[:40]}")
    return owner[name]


def _load(path: Path, format: str, wanted: str) -> dict[str, Any]:
    try:
        data = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        place = Place(str(path), getattr(error, "lineno", 0), getattr(error, "colno", 0))
        raise ListeningError(f"is not JSON in UTF-8; give {wanted}", place) from error
    if not isinstance(data, dict) or data.get("format") != format:
        raise ListeningError(f"is the wrong kind of file; give {wanted}", Place(str(path)))
    if data.get("version") != VERSION:
        raise ListeningError(
            f"is not in version {VERSION} of its format; use the abccont that built the test",
            Place(str(path)),
        )
    return data


def _checked(parse: Callable[[], Parsed], path: Path) -> Parsed:
    try:
        return parse()
    except (KeyError, TypeError, ValueError) as error:
        why = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ListeningError(f"is damaged ({why}); get a fresh copy", Place(str(path))) from error
