import io
import re
import subprocess
import sys
import wave
from pathlib import Path
from xml.etree import ElementTree

import mido
import numpy as np
import pytest

from abccont.errors import AbccontError, LimitError, OutputError, RenderError
from abccont.render import render
from abccont.render.engraving import engrave_pages
from abccont.render.output import render_book

HEADER = "X:1\nT:Scale\nM:2/4\nL:1/4\nK:C\n"
TUNE = HEADER + "CD|EF|\n"
BOOK = TUNE + "\n" + HEADER + "C999999999|\n\n" + HEADER + "GA|Bc|\n"
BAD_FORMS = sorted((Path(__file__).parent / "forms" / "bad").glob("*.abc"))


def notes(path):
    """Each note's pitch and onset, in quarter notes."""
    midi = mido.MidiFile(path)
    events = list(mido.merge_tracks(midi.tracks))
    times = np.cumsum([event.time for event in events]) / midi.ticks_per_beat
    return [
        (event.note, round(time, 1))
        for event, time in zip(events, times, strict=True)
        if event.type == "note_on"
    ]


def samples(path):
    with wave.open(str(path)) as audio:
        return np.frombuffer(audio.readframes(audio.getnframes()), np.int16)[::2] / 2**15


def run(*arguments, **options):
    command = [sys.executable, "-m", "abccont", "render", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


@pytest.mark.parametrize(
    "text",
    [
        TUNE,
        "\ufeff" + TUNE,
        TUNE.replace("\n", "\r"),
        TUNE.removeprefix("X:1\n"),
        "Here is my tune.\n\n" + TUNE,
        "M:2/4\nL:1/4\n\nX:1\nT:Scale\nK:C\nCD|EF|",
        "".join("  " + line for line in TUNE.splitlines(True)),
    ],
)
def test_files_as_people_save_them_give_the_same_music(text, tmp_path):
    assert notes(*render(text, tmp_path / "tune.mid")) == [(60, 0), (62, 1), (64, 2), (65, 3)]
    (score,), (clean,) = render(text, tmp_path / "tune.svg"), render(TUNE, tmp_path / "clean.svg")
    assert score.read_bytes() == clean.read_bytes()


def test_settings_in_the_file_header_reach_every_tune(tmp_path):
    book = "%%propagate-accidentals not\n\n" + (HEADER + "^FF|\n\n") * 2
    assert [notes(path) for path in render(book, tmp_path / "tune.mid")] == [[(66, 0), (65, 1)]] * 2


def test_a_bad_tune_is_named_and_costs_no_other(tmp_path):
    (tmp_path / "book.abc").write_text(BOOK)
    result = run("book.abc", "-o", "out/tune.mid", cwd=tmp_path)
    assert result.returncode == 1
    assert re.fullmatch(r"abccont: book.abc:13:1: .*limit.*\n", result.stderr)
    assert result.stdout.split() == ["out/tune-1.mid", "out/tune-3.mid"]
    assert notes(tmp_path / "out" / "tune-3.mid")[0] == (67, 0)


def test_one_tune_is_chosen_by_position(tmp_path):
    assert run("-", "-o", tmp_path / "third.mid", "--tune", 3, input=BOOK).returncode == 0
    assert notes(tmp_path / "third.mid")[0] == (67, 0)
    with pytest.raises(AbccontError, match="from 1 to 3"):
        list(render_book(BOOK, "book.abc", tmp_path / "fourth.mid", position=4))


def test_nothing_is_written_if_any_result_exists(tmp_path):
    (tmp_path / "tune-2.mid").write_text("mine")
    with pytest.raises(OutputError):
        render(TUNE + "\n" + TUNE, tmp_path / "tune.mid")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    assert len(render(TUNE + "\n" + TUNE, tmp_path / "tune.mid", overwrite=True)) == 2


@pytest.mark.parametrize(
    "form", [form for form in BAD_FORMS if form.stem != "metre-none"], ids=lambda f: f.stem
)
def test_bad_files_are_refused(form, tmp_path):
    with pytest.raises(AbccontError):
        render(form.read_text(), tmp_path / "tune.mid")
    assert not list(tmp_path.iterdir())


def test_music_cut_off_by_a_blank_line_is_not_dropped_silently(tmp_path):
    with pytest.raises(RenderError, match=r":8:1: a blank line"):
        render(TUNE + "\nGABc|cBAG|\n", tmp_path / "tune.mid")


def test_a_complaint_names_the_line_in_the_users_file(tmp_path):
    text = "%%MIDI program 1\nL:1/8\n\nX:1\nM:2/4\nK:C\nCDEF|\nC2>D E|\n"
    (result,) = render_book(text, "book.abc", tmp_path / "tune.mid")
    assert [str(complaint.place) for complaint in result.complaints] == ["book.abc:8"]


def test_audio_has_the_written_pitch_and_length_at_a_good_level(tmp_path):
    sound = samples(*render(HEADER + "A2|A2|A2|", tmp_path / "tune.wav"))
    assert 3 <= len(sound) / 44100 < 8
    assert np.abs(sound).max() <= 0.85
    assert np.abs(sound).max() > 0.5
    assert np.abs(np.fft.rfft(sound[:44100])).argmax() == pytest.approx(440, abs=3)


@pytest.mark.parametrize(
    ("suffix", "magic"), [(".flac", b"fLaC"), (".ogg", b"OggS"), (".pdf", b"%PDF"), (".PS", b"%!PS")]
)
def test_the_extension_chooses_the_format(suffix, magic, tmp_path):
    (path,) = render(TUNE, tmp_path / f"tune{suffix}")
    assert path.read_bytes().startswith(magic)


def test_endless_audio_is_refused(tmp_path):
    with pytest.raises(LimitError, match="minutes"):
        render(HEADER + "Q:1/4=10\n" + "C2|" * 200, tmp_path / "tune.wav")


def test_a_wrong_soundfont_or_extension_is_refused(tmp_path):
    (tmp_path / "font.sf2").write_text("Not a soundfont")
    with pytest.raises(RenderError, match="not a soundfont"):
        render(TUNE, tmp_path / "tune.wav", soundfont=tmp_path / "font.sf2")
    with pytest.raises(AbccontError, match=r"\.ogg"):
        render(TUNE, tmp_path / "tune.mp3")


@pytest.mark.parametrize("lines", [30, 120])
def test_a_long_score_has_every_note(lines, tmp_path):
    text = HEADER + "CD|EF|\n" * lines
    (image,) = render(text, tmp_path / "tune.svg")
    uses = ElementTree.parse(io.BytesIO(image.read_bytes())).iter("{http://www.w3.org/2000/svg}use")
    assert sum("#hd" in use.attrib.values() for use in uses) == 4 * lines
    (document,) = render(text, tmp_path / "tune.ps")
    assert document.read_bytes().count(b"%%Page: ") == len(engrave_pages(text).pages) > 1
