"""What abc2midi and abcm2ps are allowed to see of a user's ABC.

Both take orders from the text: to open other files, or to copy PostScript or markup into a score. So each
program gets only the directives listed here, with arguments of the listed shape. Anything else becomes a bare
comment, which keeps line numbers and, unlike an empty line, does not end the tune.
"""

import re
from collections.abc import Iterator


def _one_of(words: str) -> str:
    return "(?:" + "|".join(words.split()) + ")"


MIDI_COMMANDS = _one_of("""
    barlines bassprog bassvol beat beataccents beatmod beatstring bendstring bendstringex bendvelocity channel
    chordattack chordname chordprog chordvol control controlcombo controlstring deltaloudness drone droneoff
    droneon drum drumbars drummap drumoff drumon expand fermatafixed fermataproportional gchord gchordbars
    gchordoff gchordon grace gracedivider harpmode makechordchannels nobarlines nobeataccents noportamento
    pitchbend pitchbendrange portamento program programbase randomchordattack ratio rtranspose snt stressmodel
    temperamentequal temperamentlinear temperamentnormal transpose trim tuningsystem
""")
LAYOUT_SETTINGS = _one_of("""
    aligncomposer autoclef barnumbers barsperstaff botmargin breakoneoln bstemdown cancelkey combinevoices
    composerspace contbarnb continueall dynalign flatbeams gchordbox graceslurs gracespace hyphencont indent
    infoline infospace keywarn landscape leftmargin lineskipfac maxshrink maxstaffsep maxsysstaffsep
    measurebox measurefirst measurenb musicspace newpage notespacingfactor pageheight pagescale pagewidth
    parskipfac partsbox partsspace repbra rightmargin scale sep setbarnb shiftunison slurheight squarebreve
    staff staffbreak staffnonote staffsep staffwidth stemheight straightflags stretchlast stretchstaff
    subtitlespace sysstaffsep textspace timewarn titlecaps titleleft titlespace titletrim topmargin topspace
    tuplets vocalspace voicecombine vskip wordsspace
""")

# No "=" in arguments: in an I: field it would start a second directive.
PLAYER_DIRECTIVES = re.compile(
    rf"MIDI[\s=]+{MIDI_COMMANDS}(?:\s[\w\s.,'^/#+-]*|\s+octave=-?\d|\s+\d+\s+octave=-?\d)?"
    r"|(?:octave|transpose|vol|volinc)[\s=]+[-+]?\d+"
    r"|propagate-accidentals\s+\w+|temperament[-+.\d\s]+|MidiOff|MidiOn",
    re.ASCII,
)
ENGRAVER_DIRECTIVES = re.compile(
    rf"{LAYOUT_SETTINGS}(?:\s(?:[-+.\d\s]|cm|in|pt|true|false|yes|no|box)*)?"
    r"|(?:score|staves)\s[\w\s()\[\]{}|*]*"
    r"|(?:pos|writefields|abc-charset|transpose|clef)\s[\w\s+#-]*"
    r"|linebreak\s(?:[$!\s]|<EOL>|<none>)*|decoration\s+[+!]|(?:text|center)(?:\s.*)?",
    re.ASCII,
)

LINE_END = re.compile(r"\r\n?|\n")
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
# abcm2ps decodes these before it parses, so they could spell a directive. \001 to \005 are accidentals.
ASCII_ESCAPE = re.compile(r"\\(?:(?!00[1-5])[01][0-7]{2}|u00[0-7][0-9a-fA-F]|u[dD][89abAB][0-9a-fA-F]{2})")
ESCAPED_PUNCTUATION = {r"\u0022": "\u201d", r"\u0025": r"\%", r"\u0026": r"\&"}
BLOCK_EDGE = re.compile(r"\s*(?:%%|I\s*:)\s*(begin|end)(\w*)", re.IGNORECASE)
FIELD = re.compile(r"\s*([A-Za-z+])\s*:")
TEXT_FIELDS = frozenset("ABCDFGHNORSTWZw")
INLINE_DIRECTIVE = re.compile(r"\[\s*[Ii]\s*:([^\]]*)\]?")
# abcm2ps runs a quoted clef name as PostScript, and does not escape the label of an ending.
ENDING_LABEL = re.compile(r'\["(?:\\.|[^"])*')
QUOTED_CLEF = re.compile(r'clef\s*=\s*"[^"]*"?', re.IGNORECASE)


def keep_directives(text: str, allowed: re.Pattern[str]) -> str:
    """The text with LF line ends and no directive but the allowed ones."""
    lines, continues_text = [], False
    for line in _unfold_blocks(text):
        if field := FIELD.match(line):
            if field[1] != "+":
                continues_text = field[1] in TEXT_FIELDS
            elif not continues_text:
                line = "%"
        elif line.lstrip().startswith("%%"):
            continues_text = False
        lines.append(_clean_line(line, allowed))
    return "\n".join(lines) + "\n"


def _unfold_blocks(text: str) -> Iterator[str]:
    """Plain lines. Those of a text block become %%text lines, and those of any other block comments."""
    block = None
    for line in LINE_END.split(text.lstrip("\ufeff")):
        line = ASCII_ESCAPE.sub(
            lambda escape: ESCAPED_PUNCTUATION.get(escape[0], " "), CONTROL.sub(" ", line)
        )
        if edge := BLOCK_EDGE.match(line):
            block = edge[2] if edge[1].lower() == "begin" else None
            yield "%"
        elif block is None or line.startswith("X:"):
            block = None
            yield line
        else:
            yield "%%text " + line.removeprefix("%%") if block == "text" else "%"


def _clean_line(line: str, allowed: re.Pattern[str]) -> str:
    def permitted(directive: str) -> str:
        directive = directive.partition("%")[0].strip()
        return directive if allowed.fullmatch(directive) else ""

    if line.lstrip().startswith("%") and not line.lstrip().startswith("%%"):
        return "%"  # Even a comment can give orders: under %abc-2.0, abcm2ps joins lines.
    # A remark stands in for an inline directive, so that its neighbours cannot join into a new one.
    line = INLINE_DIRECTIVE.sub(
        lambda inline: f"[I:{kept}]" if (kept := permitted(inline[1])) else "[r:]", line
    )
    line = QUOTED_CLEF.sub("clef=treble ", line)
    line = ENDING_LABEL.sub(lambda label: re.sub(r"[()<>&\\]", " ", label[0]), line)
    if (field := FIELD.match(line)) and field[1] in "Ii":
        return f"I:{kept}" if (kept := permitted(line[field.end() :])) else "%"
    # abc2midi obeys a directive at the end of any line.
    before, marker, directive = line.partition("%%")
    if marker:
        return before + (f"%%{kept}" if (kept := permitted(directive)) else "%")
    return line
