import io
import random
import zipfile

import mido
import pytest
from oracle import abc2midi, our_notes, same_notes

from abccont.errors import LimitError, NotationError
from abccont.notation.importing import cache_folder, import_as_abc, import_tune
from abccont.notation.reader import parse_tune
from abccont.notation.sources import find_sources, source_to_abc
from abccont.notation.writer import write_tune
from abccont.score.pitch import Key
from abccont.score.tune import Meter


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ABCCONT_CACHE", str(tmp_path / "cache"))


def imported(data, format):
    return write_tune(import_tune(data.encode() if isinstance(data, str) else data, format, "piece"))


KERN = """!!!OTL: Little Dance
**kern	**kern	**text
*clefF4	*clefG2	*
*k[b-]	*k[b-]	*
*d:	*d:	*
*M3/4	*M3/4	*
*MM96	*MM96	*
*>A	*>A	*>A
4r	(8aL	Come
.	8gJ)	.
=1	=1	=1
*	*^	*
*	*	*^	*
2.D	[2.ff	2a	4d	a-
.	.	.	4e	.
.	.	4b-	4f	.
*	*v	*v	*v	*
=2	=2	=2
*>A1	*>A1	*>A1
2AA 2A	4ff]	.
.	8qgg	.
.	12ee	-way
.	12dd	.
.	12cc#	.
=:|!	=:|!	=:|!
*>A2	*>A2	*>A2
2DD	2dd	.
==	==	==
*-	*-	*-
"""
KERN_AS_ABC = """X:1
T:Little Dance
M:3/4
L:1/8
Q:1/4=96
V:1 clef=treble
V:2 clef=bass
K:Dm
V:1
AG | [f-A-D]2 [f-AE]2 [f-BF]2 | [1 f2 (3ed^c :| [2 d4 |]
w:Come * a- * * * way * * *
V:2
z2 | D,6 | [1 [A,A,,]4 :| [2 D,,4 |]
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_kern_keeps_twice_split_spines_endings_and_words(line_end):
    assert imported(KERN.replace("\n", line_end), "kern") == KERN_AS_ABC


def test_kern_without_a_meter_gets_the_one_that_fits():
    assert "M:3/4\n" in imported("**kern\n2.c\n=\n2.d\n=\n2e\n*-", "kern")


def test_repeats_are_paired_so_that_abc2midi_has_nothing_to_guess():
    text = imported("**kern\n*M2/4\n2c\n=:|!\n2d\n=:|!|:\n2e\n==\n*-", "kern")
    assert text.endswith("C4 :|\n|: D4 :|\nE4 |]\n")
    assert not abc2midi(text).messages


def test_length_that_no_note_head_shows_is_tied():
    assert imported("**kern\n*M4/4\n8r\n[2c\n8c]\n4d\n*-", "kern").endswith("zC- C4 D2 |\n")


def note(step, octave, duration, more=""):
    pitch = f"<pitch><step>{step}</step><octave>{octave}</octave></pitch>"
    return f"<note>{pitch}<duration>{duration}</duration>{more}</note>"


MUSICXML = f"""<?xml version="1.0"?>
<score-partwise><work><work-title>Duet &amp; more</work-title></work>
<part-list><score-part id="a"><part-name>Clarinet</part-name></score-part>
<score-part id="b"><part-name>Piano</part-name></score-part></part-list>
<part id="a"><measure number="1"><attributes><divisions>1</divisions><key><fifths>0</fifths></key>
<time><beats>2</beats><beat-type>4</beat-type></time><clef><sign>G</sign><line>2</line></clef>
<transpose><diatonic>-1</diatonic><chromatic>-2</chromatic></transpose></attributes>
<harmony><root><root-step>C</root-step></root><kind>major</kind></harmony>
<harmony><root><root-step>D</root-step></root><kind>minor-seventh</kind><offset>1</offset></harmony>
{note("C", 5, 2, "<lyric><syllabic>single</syllabic><text>Oh</text></lyric>")}</measure>
<measure number="2"><barline location="left"><ending number="1" type="start"/></barline>{note("D", 5, 2)}
<barline location="right"><ending number="1" type="stop"/><repeat direction="backward"/></barline></measure>
<measure number="3"><barline location="left"><ending number="2" type="start"/></barline>{note("E", 5, 2)}
<barline location="right"><ending number="2" type="discontinue"/></barline></measure></part>
<part id="b"><measure number="1"><attributes><divisions>1</divisions><key><fifths>-2</fifths></key>
<time><beats>2</beats><beat-type>4</beat-type></time><staves>2</staves>
<clef number="1"><sign>G</sign><line>2</line><clef-octave-change>-1</clef-octave-change></clef>
<clef number="2"><sign>F</sign><line>4</line></clef></attributes>
{note("F", 4, 2, "<voice>1</voice><staff>1</staff>")}<backup><duration>2</duration></backup>
{note("D", 4, 1, "<voice>2</voice><staff>1</staff>")}{note("C", 4, 1, "<voice>2</voice><staff>1</staff>")}
<backup><duration>2</duration></backup>{note("F", 2, 2, '<tie type="start"/><voice>3</voice><staff>2</staff>')}
</measure><measure number="2">{note("F", 2, 2, '<tie type="stop"/><voice>3</voice><staff>2</staff>')}</measure>
</part></score-partwise>"""
MUSICXML_AS_ABC = """X:1
T:Duet & more
M:2/4
L:1/8
V:1 name="Clarinet" clef=treble
V:2 name="Piano" clef=treble-8
V:3 name="Piano" clef=bass
K:Bb
V:1
"Bb"B2- "Cm7"B2 | [1 c4 :| [2 d4 ||
w:Oh * * *
V:2
[f-d]2 [fc]2 | [1 z4 :| [2 z4 ||
V:3
F,,4- | [1 F,,4 :| [2 z4 ||
"""


def test_musicxml_gives_a_voice_a_staff_at_concert_pitch():
    assert imported(MUSICXML, "musicxml") == MUSICXML_AS_ABC


def test_zipped_musicxml_is_found_even_with_a_careless_index():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("part.xml", "<other/>")
        archive.writestr(
            "META-INF/container.xml", "<container><rootfile full-path='Kate's.xml'/></container>"
        )
        archive.writestr("Kate's.xml", MUSICXML.encode("utf-16"))
    assert imported(packed.getvalue(), "musicxml") == MUSICXML_AS_ABC


def test_chorale_plays_as_music21_plays_it():
    from music21 import converter

    (source,) = find_sources(["music21:bach/bwv66.6.mxl"])
    score = converter.parse(source.path, forceSource=True, storePickle=False).stripTies()
    expected = [(round(each.offset * 480), each.pitch.midi) for each in score.flatten().notes]
    assert same_notes(expected, abc2midi(source_to_abc(source)).notes)


def midi(*tracks, meta=()):
    """A file from lists of (start, length, pitch, channel), at 480 ticks a quarter note."""
    file = mido.MidiFile(ticks_per_beat=480)
    file.add_track().extend(meta)
    for notes in tracks:
        events = [(start, 80, pitch, channel) for start, _, pitch, channel in notes]
        events += [(start + length, 0, pitch, channel) for start, length, pitch, channel in notes]
        track, now = file.add_track(), 0
        for time, velocity, pitch, channel in sorted(events):
            track.append(
                mido.Message("note_on", note=pitch, velocity=velocity, channel=channel, time=time - now)
            )
            now = time
    saved = io.BytesIO()
    file.save(file=saved)
    return saved.getvalue()


def test_loose_playing_is_written_as_it_was_meant():
    meant = parse_tune("X:1\nM:4/4\nL:1/8\nK:D\nD2 FA (3dcB A>G | F/G/A BC D4 |]")
    onsets = our_notes(meant)
    ends = [onset for onset, _ in onsets[1:]] + [3840]
    chance = random.Random(0)
    notes = [
        (
            480 * 4 + onset + chance.randint(-12, 12),
            int(0.85 * (end - onset)) if end < 3840 else 950,
            pitch,
            0,
        )
        for (onset, pitch), end in zip(onsets, ends, strict=True)
    ]
    drums = [(beat * 480, 60, 36, 9) for beat in range(12)]
    assert imported(midi(notes, drums), "midi") == write_tune(meant)


def test_midi_meter_key_tempo_and_pickup_are_kept():
    meta = [
        mido.MetaMessage("time_signature", numerator=1, denominator=4),
        mido.MetaMessage("key_signature", key="Gm"),
        mido.MetaMessage("set_tempo", tempo=600_000),
        mido.MetaMessage("time_signature", numerator=3, denominator=4, time=480),
    ]
    data = midi([(0, 480, 62, 0), (480, 960, 70, 0), (1440, 480, 66, 0)], [(480, 1440, 43, 1)], meta=meta)
    assert imported(data, "midi").endswith(
        "M:3/4\nL:1/8\nQ:1/4=100\nV:1\nV:2 clef=bass\nK:Gm\nV:1\nD2 | B4 ^F2 |]\nV:2\nz2 | G,,6 |]\n"
    )


def test_default_c_major_gives_way_to_the_key_of_the_notes():
    notes = [(beat * 480, 480, pitch, 0) for beat, pitch in enumerate([65, 68, 72, 70, 68, 67, 73, 72, 65])]
    tune = import_tune(midi(notes, meta=[mido.MetaMessage("key_signature", key="C")]), "midi", "piece")
    assert tune.voices[0].bars[0][1:3] == (Meter(4, 4), Key(-4, "minor"))


@pytest.mark.parametrize(
    ("data", "format", "message"),
    [
        (b"", "kern", "is empty"),
        (b"words", "midi", "cannot be read as MIDI"),
        pytest.param(midi([(0, 480, 60, 0)] * 9)[:-20], "midi", "cut short", id="truncated"),
        pytest.param(midi([(0, 480, 36, 9)]), "midi", "no pitched notes", id="drums"),
        (b"<html></html>", "musicxml", "<html>"),
        (MUSICXML.encode()[:50], "musicxml", "cannot be read as MusicXML"),
        (b"PK broken", "musicxml", "cannot be read as MusicXML"),
        (b"some words", "kern", r"line 1 should name the spines"),
        (b"**kern\t**kern\n4c\t4e\n4d\n", "kern", "line 3 has 1 fields for 2 spines"),
        (b"**kern\n4c\n*-\n**kern\n4d\n*-", "kern", "line 4 comes after the end"),
    ],
)
def test_bad_file_is_refused_with_its_name_and_cause(data, format, message):
    with pytest.raises(NotationError, match=f"^piece: .*{message}"):
        import_tune(data, format, "piece")


def test_endless_midi_is_refused():
    with pytest.raises(LimitError, match="bars"):
        import_tune(midi([(0, 2**27, 60, 0)]), "midi", "piece")


@pytest.mark.parametrize("format", ["midi", "kern", "musicxml"])
def test_oversized_file_is_refused_before_it_is_parsed(format):
    with pytest.raises(LimitError, match=r"^piece: more than .* bytes"):
        import_tune(b"x" * 21_000_000, format, "piece")


def test_imports_and_failures_come_from_the_cache_the_second_time():
    assert import_as_abc(KERN.encode(), "kern", "first") == KERN_AS_ABC
    with pytest.raises(NotationError):
        import_as_abc(b"words", "kern", "first")
    for path in cache_folder().glob("*/*"):
        path.write_text("kept")
    assert import_as_abc(KERN.encode(), "kern", "second") == "kept"
    with pytest.raises(NotationError, match="second: kept"):
        import_as_abc(b"words", "kern", "second")


def test_cache_that_cannot_be_written_costs_nothing(tmp_path):
    (tmp_path / "cache").write_text("a file in the way")
    assert import_as_abc(KERN.encode(), "kern", "piece") == KERN_AS_ABC
