"""ABC to a file of MIDI, audio or a score, according to the file's extension."""

from pathlib import Path

from abccont.errors import RenderError
from abccont.files import refuse_existing, write_file
from abccont.render.audio import FILE_TYPES, find_soundfont, midi_to_audio
from abccont.render.engraving import engrave_image, engrave_pages, pages_to_document
from abccont.render.midi import play_abc


def render(abc: str, out: Path, overwrite: bool = False) -> list[Path]:
    """Write one tune as `out`."""
    refuse_existing([out], overwrite)
    suffix = out.suffix.lower()
    if suffix == ".svg":
        content = engrave_image(abc).pages[0].encode()
    elif suffix in (".pdf", ".ps"):
        content = pages_to_document(engrave_pages(abc).pages, suffix)
    else:
        content, messages = play_abc(abc)
        if not content:
            raise RenderError(messages[0])
        if suffix in FILE_TYPES:
            content = midi_to_audio(content, suffix, find_soundfont())
    write_file(out, content)
    return [out]
