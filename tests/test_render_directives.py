import io
import sys
from pathlib import Path
from xml.etree import ElementTree

import mido
import pytest

from abccont.errors import RenderError
from abccont.render import play_abc
from abccont.render.directives import ENGRAVER_DIRECTIVES, PLAYER_DIRECTIVES, keep_directives
from abccont.render.engraving import engrave_image
from abccont.render.programs import run_program

HEADER = "X:1\nT:Reel\nM:4/4\nL:1/4\nK:C\n"
GOOD_FORMS = sorted((Path(__file__).parent / "forms" / "good").glob("*.abc"))


def events(midi, *kinds):
    return [event for event in mido.MidiFile(file=io.BytesIO(midi)) if event.type in kinds]


def unguarded(program, text, *options):
    outcome = run_program(program, [*options], {"tune.abc": text.encode("utf-8", "surrogateescape")})
    return outcome.log, b"".join(outcome.files.values())


@pytest.mark.parametrize(
    "spelling",
    [
        "%%abc-include {}\n",
        "CDEF|\r%%abc-include {}\r",
        "%%MIDI ptstress {}\n",
        "%%MIDI\tptstress {}\n",
        "CDEF| %%MIDI ptstress {}\n",
        "I:MIDI=ptstress {}\n",
        " I : MIDI=ptstress {}\n",
        "I:octave=1 MIDI=ptstress {}\n",
        "[I:MIDI=ptstress {}]",
        "%%MIDIdef x ptstress {}\n%%MIDIx x\n",
    ],
)
def test_abc2midi_opens_no_other_file(spelling):
    text = HEADER + spelling.format("absent.txt") + "CDEF|\n"
    log, _ = unguarded("abc2midi", text, "tune.abc", "-o", "tune.mid")
    assert "absent.txt" in log
    playback = play_abc(text)
    assert playback.messages == ()
    assert len(events(playback.midi, "note_on")) >= 4


@pytest.mark.parametrize(
    "start",
    [
        "%%beginsvg\n<marker/>\n%%endsvg\n" + HEADER,
        "%% beginsvg\r<marker/>\r%%endsvg\r" + HEADER,
        HEADER + '%%gchordfont x"><marker/><g 12\n',
        HEADER + 'I:gchordfont x"><marker/><g 12\n',
        HEADER + '\\045\\045gchordfont x"><marker/><g 12\n',
        HEADER + '%%abcm2ps !\n%!gchordfont x"><marker/><g 12\n',
        HEADER + '[I:gchordfont x"><marker/><g 12]',
        HEADER + '[\\u0049:gchordfont x"><marker/><g 12]',
        "%abc-2.0\n" + HEADER + '[I\\\n:gchordfont x"><marker/><g 12]',
        HEADER + 'K:C clef="marker"\n',
        HEADER + '|["1) marker (" C4:|',
    ],
)
def test_abcm2ps_is_given_no_markup_or_postscript(start):
    def is_injected(text):
        log, svg = unguarded("abcm2ps", text, "-S", "-g", "-O", "page", "tune.abc")
        return b"<marker" in svg or "'marker' not defined" in log

    text = start + '"Am"CDEF|\n'
    assert is_injected(text)
    assert not is_injected(keep_directives(text, ENGRAVER_DIRECTIVES))


def test_format_files_are_not_read(tmp_path):
    (tmp_path / "own.fmt").write_text("pagewidth 5cm\n")
    plain = engrave_image(HEADER + "CDEF|").pages
    for spelling in ("%%format {}\n", "I:abc-include {}\n", "%%FORMAT {}\n"):
        assert engrave_image(spelling.format(tmp_path / "own.fmt") + HEADER + "CDEF|").pages == plain


def test_text_stays_text_in_a_score():
    text = HEADER + "CDEF|\n%%begintext\n%%<b>Lead</b> down\nand back\n%%endtext\n"
    words = "".join(ElementTree.fromstring(engrave_image(text).pages[0]).itertext())
    assert "<b>Lead</b> down" in words
    assert "and back" in words


def test_musical_directives_still_work():
    playback = play_abc(HEADER + "%%MIDI program 40\n%%MIDI transpose 2\nC2 [I:MIDI=program 73] C2|\n")
    assert [event.program for event in events(playback.midi, "program_change")] == [40, 73]
    assert [event.note for event in events(playback.midi, "note_on")] == [62, 62]


def test_messages_keep_their_line_numbers():
    text = HEADER + "%%beginps\n\n/x 1 def\n%%endps\n[I:unknown]\r\nCDEF|\rC4|C5|\n"
    (message,) = play_abc(text).messages
    assert message.startswith("Warning in line-char 12-")


@pytest.mark.parametrize("form", GOOD_FORMS, ids=lambda form: form.stem)
def test_ordinary_tunes_play_the_same_notes_through_the_filter(form):
    text = form.read_bytes().decode("utf-8-sig", "surrogateescape")
    text = text if "X:" in text else "X:1\n" + text
    _, direct = unguarded("abc2midi", text, "tune.abc", "-o", "tune.mid")
    _, filtered = unguarded(
        "abc2midi", keep_directives(text, PLAYER_DIRECTIVES), "tune.abc", "-o", "tune.mid"
    )
    assert [event.note for event in events(filtered, "note_on")] == [
        event.note for event in events(direct, "note_on")
    ]


@pytest.mark.parametrize("text", ["", "Not a tune.", HEADER + "Z999999999|"])
def test_unplayable_text_gives_a_message_and_no_midi(text):
    playback = play_abc(text)
    assert playback.midi == b""
    assert playback.messages[-1].startswith("Error")


def test_a_program_is_stopped_at_its_time_limit():
    outcome = run_program(sys.executable, ["-c", "import time; time.sleep(60)"], {}, seconds=0.2)
    assert "stopped after 0.2 seconds" in outcome.failure


def test_nothing_is_left_in_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    play_abc(HEADER + "V:1\nC4|\nV:2\nE4|\n", ["-c"])
    assert not list(tmp_path.iterdir())


def test_a_missing_program_gets_the_line_that_installs_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RenderError, match="install abcmidi"):
        play_abc(HEADER + "C4|")
