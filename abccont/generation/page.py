"""One offline page on which to read, hear, copy and download the versions of each tune."""

import base64
import io
import re
from collections import defaultdict, deque
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from abccont.errors import AbccontError, ConfigError, LimitError, Place, RenderError
from abccont.files import refuse_existing, text_to_bytes, write_file
from abccont.generation.versions import Version
from abccont.notation.reading import standalone
from abccont.progress import track
from abccont.render.clips import Clip
from abccont.render.engraving import score_image
from abccont.render.output import render
from abccont.render.programs import find_program

MAX_VERSIONS = 60
MAX_CHARACTERS = 20_000  # Of one version.
MAX_MIDI_BYTES = 100_000
WIDTHS_CM = {"wide": 22, "narrow": 11}
CONTEXT_MEASURES = 2
DRUM_CHANNEL = 9


class Page:
    """Collects versions, up to the limits, and then writes them."""

    def __init__(self, path: Path, overwrite: bool) -> None:
        if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
            raise ConfigError("a page must be a file whose name ends in .html", Place(str(path)))
        refuse_existing([path], overwrite)
        find_program("abc2midi")
        find_program("abcm2ps")
        self.path = path
        self.tunes: list[Sequence[Version]] = []
        self.left_out = 0  # Tunes.

    def add(self, versions: Sequence[Version]) -> None:
        is_full = sum(map(len, self.tunes)) + len(versions) > MAX_VERSIONS
        if is_full or any(len(version.text) > MAX_CHARACTERS for version in versions):
            self.left_out += 1
        else:
            self.tunes.append(versions)

    @property
    def notice(self) -> str:
        limits = f"it holds {MAX_VERSIONS} versions, each of up to {MAX_CHARACTERS:,} characters"
        return f"Tunes left off the page: {self.left_out}; {limits}" if self.left_out else ""

    def write(self) -> None:
        from abccont.render.pages import render_page  # Jinja is slow to import, and most runs write no page.

        tunes = [_tune(versions) for versions in track(self.tunes, "Engraving", len(self.tunes))]
        write_file(
            self.path, render_page("abccont.generation", "versions.html", tunes=tunes, notice=self.notice)
        )


def _tune(versions: Sequence[Version]) -> dict[str, Any]:
    source = versions[0].source
    title = source.tune.title or "Untitled"
    stem = "-".join(re.findall(r"[^\W_]+", title))[:60] or "tune"
    return {
        "title": title,
        "score": _score(standalone(source.text, source)),
        "versions": [_version(version, f"{stem}-{rank}") for rank, version in enumerate(versions, 1)],
    }


def _version(version: Version, name: str) -> dict[str, Any]:
    text = standalone(version.text, version.source)
    try:
        midi = _midi(text)
        clips, problem = (
            {"new": midi_to_clip(_midi(version.in_context(CONTEXT_MEASURES))), "whole": midi_to_clip(midi)},
            "",
        )
    except AbccontError as error:
        midi, clips, problem = b"", {}, error.message
    return {
        "name": name,
        "bars": name_bars(version.bar_numbers),
        "score": _score(version.only_new()),
        "text": text,
        "abc": base64.b64encode(text_to_bytes(text)).decode(),
        "midi": base64.b64encode(midi).decode(),
        "clips": clips,
        "problem": problem,
        "is_checked": version.model.tune_index is not None,
        "likeness": version.likeness,
        "shared": name_bars(version.likeness.bars if version.likeness else ()),
    }


def name_bars(numbers: Sequence[int]) -> str:
    """Such as "bar 9" or "bars 9-11, 14"."""
    firsts = [number for number in numbers if number - 1 not in numbers]
    lasts = [number for number in numbers if number + 1 not in numbers]
    runs = (f"{a}\u2013{b}" if a < b else str(a) for a, b in zip(firsts, lasts, strict=True))
    return ("bar " if len(numbers) == 1 else "bars ") + ", ".join(runs)


def _score(abc: str) -> dict[str, str]:
    """An image for each width of screen, of the music alone. None if it cannot be engraved."""
    bare = re.sub(r"(?<![^\r\n])X *:[^\r\n]*", "X:1\n%%writefields TCOPQ false", abc, count=1)
    try:
        return {name: score_image(bare, width) for name, width in WIDTHS_CM.items()}
    except AbccontError:
        return {}


def _midi(abc: str) -> bytes:
    with TemporaryDirectory() as folder:
        midi = render(abc, Path(folder, "tune.mid"))[0].read_bytes()
    if len(midi) > MAX_MIDI_BYTES:
        raise LimitError("it is too long to play here; use abccont render")
    return midi


def midi_to_clip(midi: bytes) -> Clip:
    """The pitched notes of a MIDI file, so that the page plays what it offers to download."""
    import mido

    try:
        events = list(mido.MidiFile(file=io.BytesIO(midi), clip=True))
    except (OSError, EOFError, ValueError, mido.KeySignatureError) as error:
        raise RenderError("it gives broken MIDI; check its key and %%MIDI lines") from error
    clip, now = [], 0.0
    sounding: dict[tuple[int, int], deque[float]] = defaultdict(deque)
    for event in events:
        now += event.time
        if event.type in ("note_on", "note_off") and event.channel != DRUM_CHANNEL:
            onsets = sounding[event.channel, event.note]
            if event.type == "note_on" and event.velocity:
                onsets.append(now)
            elif onsets:
                onset = onsets.popleft()
                clip.append((round(onset, 3), round(now - onset, 3), event.note))
    return sorted(clip)
