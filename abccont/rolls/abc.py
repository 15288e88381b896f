"""Rolls as ABC: a voice for each track, with its instrument in a %%MIDI line."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from abccont.notation.importing.staves import BASS_CLEF_BELOW, DRUM_CHANNEL, fill_bars
from abccont.notation.limits import MAX_VOICES, check_limit
from abccont.notation.writer import write_tune
from abccont.rolls.roll import Roll, Track, join_notes, make_notes
from abccont.score.pitch import Key, spell
from abccont.score.sounds import Sound
from abccont.score.tune import QUARTER, Bar, Clef, Tune, Voice

PULSES = 24  # To a quarter note, after rounding.
# Pulses to a step, and by how many in all each grid has to fit a beat's onsets better than sixteenths do.
GRID_PENALTIES = {6: 0.0, 8: 1.2, 3: 2.6, 4: 2.9}


def roll_to_abc(roll: Roll, number: int = 1) -> str:
    """A played roll is rounded first. A pitch that is struck again in its track cuts the earlier note short."""
    check_limit(len(roll.tracks), MAX_VOICES, "tracks", "write MIDI instead")
    roll = round_roll(roll)
    pulse, key = QUARTER // roll.quarter, roll.key or _plainest_key(roll)
    edges = [edge * pulse for edge in roll.edges]
    voices = []
    for index, track in enumerate(roll.tracks):
        own = Key() if track.is_drum else key
        clef = Clef("bass") if np.median(track.notes["pitch"]) < BASS_CLEF_BELOW else Clef()
        setting = f"channel {DRUM_CHANNEL}" if track.is_drum else f"program {track.program}"
        fields = [[] if index else changes for changes in _tempo_changes(roll)]
        fields[0].append(("I", f"MIDI {setting}"))
        bars = [
            Bar((), meter, own, clef, fields=tuple(each))
            for meter, each in zip(roll.meters, fields, strict=True)
        ]
        bars[-1] = bars[-1]._replace(line="|]")
        sounds = (
            Sound(start * pulse, spell(pitch, own.fifths), (end - start) * pulse)
            for start, end, pitch, _ in track.notes.tolist()
        )
        voices.append(Voice(fill_bars(bars, edges, sounds, {}), str(index + 1), track.name))
    return write_tune(Tune(tuple(voices), roll.title, fields=(_tempo_field(roll.tempo_at(0)),)), number)


def _tempo_field(tempo: float) -> tuple[str, str]:
    return "Q", f"1/4={max(round(tempo), 1)}"


def _tempo_changes(roll: Roll) -> Iterator[list[tuple[str, str]]]:
    """For each bar, the tempo at its start if that is new."""
    times, tempos = zip(*roll.tempos, strict=True)
    fields = [_tempo_field(tempos[index - 1]) for index in np.searchsorted(times, roll.edges[:-1], "right")]
    for before, field in pairwise([fields[0], *fields]):
        yield [] if field == before else [field]


def _plainest_key(roll: Roll) -> Key:
    """The signature that leaves the fewest accidentals."""
    places = 7 * join_notes(track for track in roll.tracks if not track.is_drum)["pitch"] + 1
    return Key(max(sorted(range(-5, 7), key=abs), key=lambda fifths: np.sum((places - fifths) % 12 < 7)))


def round_roll(roll: Roll) -> Roll:
    """With each quarter note of each track on the grid that suits the onsets in it, so that it can be notated.

    A roll from a score keeps its timing, and so does one that is exact in `PULSES`, as a sequencer's often is.
    """
    if roll.is_notated:
        return roll
    notes = join_notes(roll.tracks)
    is_exact = not np.any(np.concatenate([roll.edges, notes["start"], notes["end"]]) * PULSES % roll.quarter)
    scale, grids = PULSES / roll.quarter, np.array(list(GRID_PENALTIES))
    unit = 1 if is_exact else min(GRID_PENALTIES)
    edges = np.rint(np.array(roll.edges) * scale / unit).astype(int) * unit
    is_kept = np.diff(edges) > 0

    def rounded(track: Track) -> Track:
        starts, ends = track.notes["start"] * scale, track.notes["end"] * scale
        if is_exact:
            return track._replace(notes=make_notes(starts.round(), ends.round(), track.notes["pitch"]))
        onsets = np.unique(starts.round())[:, None]
        costs = np.tile(list(GRID_PENALTIES.values()), (int(ends.max() // PULSES) + 2, 1))
        np.add.at(
            costs, (onsets[:, 0] // PULSES).astype(int), np.abs(onsets - (onsets / grids).round() * grids)
        )
        steps = grids[costs.argmin(1)]

        def snap(times: np.ndarray, upward: float) -> np.ndarray:
            step = steps[(times // PULSES).astype(int)]
            return np.floor(times / step + upward) * step

        struck = np.minimum(snap(starts, 0.5), edges[-1] - unit)
        released = np.maximum(snap(ends, 0.7), snap(struck, 1))  # Players let go early more often than late.
        return track._replace(notes=make_notes(struck, released, track.notes["pitch"]))

    return roll._replace(
        tracks=tuple(map(rounded, roll.tracks)),
        quarter=PULSES,
        edges=tuple(np.unique(edges).tolist()),
        meters=tuple(meter for meter, kept in zip(roll.meters, is_kept, strict=True) if kept),
        tempos=tuple((round(time * scale), tempo) for time, tempo in roll.tempos),
        is_notated=True,
    )
