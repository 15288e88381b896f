"""ABC to a score, through abcm2ps.

abcm2ps only ever writes SVG, which is checked to be a plain drawing. PDF and PostScript are converted from
that, because abcm2ps's own PostScript is a program with the user's text in it, and lacks non-Latin letters.
"""

import base64
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple
from xml.etree import ElementTree

from abccont.errors import RenderError
from abccont.files import text_to_bytes
from abccont.render.directives import ENGRAVER_DIRECTIVES, keep_directives
from abccont.render.programs import run_program

BUFFER_KIBIBYTES = 2**13  # abcm2ps holds a whole image in a buffer of fixed size.
DRAWING_ELEMENTS = frozenset(
    {"svg", "style", "defs", "g", "use", "path", "rect", "circle", "ellipse", "line"}
)
TEXT_ELEMENTS = frozenset({"text", "tspan"})
# The date, the command line and the name of the temporary file.
PROLOGUE = re.compile(r"<title>.*?(?=^<(?!!--))", re.DOTALL | re.MULTILINE)
PAPER = '<rect width="100%" height="100%" fill="white"/>\n'  # Or the score is lost on a dark background.
ERROR = re.compile(r"^tune\.abc:(\d+):(\d+): error: (.*)", re.MULTILINE)


class Engraving(NamedTuple):
    pages: tuple[str, ...]  # SVG.
    messages: tuple[str, ...]  # abcm2ps's errors, worded as abc2midi's are.


def engrave_pages(text: str, options: Sequence[str] = ("-v",)) -> Engraving:
    """The score of one tune, an image for each page."""
    arguments = ["-S", "-q", "-k", str(BUFFER_KIBIBYTES), "-O", "page", *options, "tune.abc"]
    safe = text_to_bytes(keep_directives(text, ENGRAVER_DIRECTIVES))
    outcome = run_program("abcm2ps", arguments, {"tune.abc": safe})
    names = sorted(outcome.files, key=len)  # So that page 1000 follows page 999.
    images = (outcome.files[name].decode("utf-8", "replace") for name in names)
    pages = tuple(PROLOGUE.sub(PAPER, image[image.find("<svg") :], count=1) for image in images)
    if not pages or not all(map(_is_plain_drawing, pages)):
        raise RenderError(
            f"{outcome.failure or 'abcm2ps drew no usable score'}; try it after `abccont convert`"
        )
    errors = ERROR.findall(outcome.log)
    return Engraving(
        pages, tuple(f"Error in line-char {line}-{column} : {why}" for line, column, why in errors)
    )


def engrave_image(text: str, options: Sequence[str] = ()) -> Engraving:
    """The score of one tune as a single image, as tall as it needs to be."""
    with suppress(RenderError):  # abcm2ps crashes if one image needs more than about 80 staves.
        if len((engraving := engrave_pages(text, ["-g", *options])).pages) == 1:
            return engraving
    pages, messages = engrave_pages(text, ["-v", *options])
    width = top = 0.0
    stacked = []
    for page in pages:
        stacked.append(f'<g transform="translate(0,{top:g})">{page}</g>')
        size = ElementTree.fromstring(page).attrib
        width = max(width, float(size["width"].removesuffix("px")))
        top += float(size["height"].removesuffix("px"))
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}px" height="{top:g}px">'
    return Engraving((opening + "".join(stacked) + "</svg>\n",), messages)


def _is_plain_drawing(svg: str) -> bool:
    try:
        elements = list(ElementTree.fromstring(svg).iter())
    except ElementTree.ParseError:
        return False
    return all(
        element.tag.rpartition("}")[2] in DRAWING_ELEMENTS | TEXT_ELEMENTS
        and not any(
            name.startswith("on") or (name.endswith("href") and not value.startswith("#"))
            for name, value in element.items()
        )
        for element in elements
    )


def pages_to_document(pages: Sequence[str], suffix: str) -> bytes:
    """One .pdf or .ps file."""
    inputs = {f"{number}.svg": page.encode() for number, page in enumerate(pages)}
    outcome = run_program(
        "rsvg-convert", ["-f", suffix[1:], "-o", "score", *inputs], inputs, memory_bytes=2**32
    )
    if outcome.failure:
        raise RenderError(f"{outcome.failure}; write an .svg file instead")
    return outcome.files["score"]


def score_image(abc: str, width_cm: float = 18) -> str:
    """A tune's score as a data URI for an <img>, in which nothing can run."""
    options = ["--pagewidth", f"{width_cm}cm", "--leftmargin", "0.1cm", "--rightmargin", "0.1cm"]
    options += ["--topspace", "0", "--stretchlast", "1"]
    (page,) = engrave_image(abc, options).pages
    return "data:image/svg+xml;base64," + base64.b64encode(page.encode()).decode()
