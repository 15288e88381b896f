"""MIDI to audio, through fluidsynth."""

import io
import os
from pathlib import Path

from abccont.errors import LimitError, Place, RenderError
from abccont.render.programs import TIME_LIMIT_SECONDS, find_program, run_program

FILE_TYPES = {".wav": "wav", ".flac": "flac", ".ogg": "oga"}
MAX_AUDIO_MINUTES = 30
PEAK = 0.8  # Of full scale, which leaves room for the overshoot of lossy coding.
TRIAL_GAIN, MAX_GAIN = 0.2, 10.0
SOUNDFONT_VARIABLE = "ABCCONT_SOUNDFONT"
SYSTEM_SOUNDFONTS = (
    "/usr/share/sounds/sf2/default-GM.sf2",
    "/usr/share/sounds/sf3/default-GM.sf3",
    "/usr/share/soundfonts/default.sf2",
    "/opt/homebrew/share/soundfonts/default.sf2",
    "/usr/local/share/soundfonts/default.sf2",
)


def find_soundfont(asked: Path | None = None) -> Path:
    """The one asked for, else the one in the environment, else the system's."""
    find_program("fluidsynth")
    named = (
        asked or os.environ.get(SOUNDFONT_VARIABLE) or next(filter(os.path.exists, SYSTEM_SOUNDFONTS), None)
    )
    if not named:
        raise RenderError(
            "no soundfont found; pass --soundfont, or run: sudo apt-get install timgm6mb-soundfont"
        )
    with Path(named).open("rb") as stream:
        if stream.read(12)[8:] != b"sfbk":
            raise RenderError("is not a soundfont; give an .sf2 or .sf3 file", Place(str(named)))
    return Path(named).resolve()


def midi_to_audio(midi: bytes, suffix: str, soundfont: Path) -> bytes:
    """Stereo at 44.1 kHz, played twice: to find its peak, then at the gain that brings that to PEAK."""
    import mido
    import numpy as np

    try:
        seconds = mido.MidiFile(file=io.BytesIO(midi), clip=True).length
    except (OSError, EOFError, ValueError, mido.KeySignatureError) as error:
        raise RenderError(f"gives broken MIDI ({error}); check its key and %%MIDI lines") from error
    if seconds > 60 * MAX_AUDIO_MINUTES:
        raise LimitError(
            f"plays for {seconds / 60:.0f} minutes, and audio is limited to {MAX_AUDIO_MINUTES}; "
            "check its tempo, or write a .mid file"
        )

    def play(file_type: str, gain: float) -> bytes:
        # The empty settings file stands in for the user's own, which fluidsynth would otherwise obey.
        options = [
            "-niq",
            "-f",
            "settings",
            "-o",
            "synth.dynamic-sample-loading=1",
            "-r",
            "44100",
            "-O",
            "s16",
        ]
        outcome = run_program(
            "fluidsynth",
            [*options, "-g", f"{gain:.4f}", "-T", file_type, "-F", "audio", str(soundfont), "tune.mid"],
            {"settings": b"", "tune.mid": midi},
            TIME_LIMIT_SECONDS + seconds,
            2**31 + 16 * soundfont.stat().st_size,
        )
        if outcome.failure or not outcome.files.get("audio"):
            raise RenderError(f"{outcome.failure or 'fluidsynth wrote no audio'}; try another --soundfont")
        return outcome.files["audio"]

    samples = np.frombuffer(play("raw", TRIAL_GAIN), np.int16)
    peak = max(int(samples.max()), -int(samples.min()))
    if peak <= 2:  # Only dither.
        raise RenderError("plays as silence; check that it has notes, and that the soundfont is General MIDI")
    return play(FILE_TYPES[suffix], min(MAX_GAIN, TRIAL_GAIN * PEAK * 2**15 / peak))
