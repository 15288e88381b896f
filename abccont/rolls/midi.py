"""Rolls from and to standard MIDI files, through symusic. Controllers, pitch bends and lyrics are left out."""

import io
import re
from bisect import bisect_right
from itertools import accumulate, groupby

import numpy as np
import symusic

from abccont.errors import NotationError
from abccont.notation.limits import MAX_BARS, check_limit
from abccont.rolls.roll import DEFAULT_TEMPO, Roll, Track, check_notes, join_notes, make_notes
from abccont.score.pitch import Key
from abccont.score.tune import Meter

MAX_MEGABYTES = 8
MAX_QUARTER = 2**15 - 1  # What a file's header can hold.
MIN_QUARTER = 96  # Some programs misread fewer pulses to a quarter note.
FINE_QUARTER = 20_160  # For the rare tune whose tuplets need more than a header can hold.
PITCHED_CHANNELS = 15
MAX_BEAT_UNIT = 128  # symusic keeps it in a byte.
MIN_TEMPO = 3.6  # The slowest that a file can hold.
END_MARKER = "End"  # It keeps a closing rest, since symusic neither reads nor writes where a track ends.
# symusic ends each track a pulse after its last event, which would make a loop too long.
LATE_END = re.compile(rb"\x01(?=\xff\x2f\x00(?:MTrk|\Z))")
DAMAGED = "is not a MIDI file, or is damaged or cut short; export it again from a music program"


def midi_to_roll(data: bytes) -> Roll:
    """A track for each instrument of each channel of each of the file's tracks."""
    score = _parse(data)
    check_notes(score.note_num())
    tracks = []
    for track in score.tracks:
        if track.note_num():
            columns = track.notes.numpy()
            start = columns["time"].astype(np.int64)
            end = start + np.maximum(columns["duration"], 1)  # Drums are often released at once.
            notes = make_notes(start, end, columns["pitch"], columns["velocity"])
            if notes["start"][0] < 0:
                raise NotationError(DAMAGED)
            tracks.append(Track(notes, track.program, track.is_drum, track.name.strip("\0 ")))
    if len(tracks) > 1 and any(not (track.program or track.is_drum) for track in tracks):
        tracks = _with_channel_programs(tracks, data)
    quarter = score.ticks_per_quarter
    changes = {sign.time: Meter(sign.numerator, sign.denominator) for sign in score.time_signatures}
    if not all(meter.beats and meter.beat_unit for meter in changes.values()):
        raise NotationError(
            f"has a time signature with no beats, or with beats shorter than 1/{MAX_BEAT_UNIT}; correct it"
        )
    ends = [int(track.notes["end"].max()) for track in tracks]
    ends += (marker.time for marker in score.markers if marker.text == END_MARKER)
    edges, meters = _bars(changes, quarter, max(ends))
    tempos = {0: DEFAULT_TEMPO} | {tempo.time: tempo.qpm for tempo in score.tempos if tempo.mspq > 0}
    keys = (Key(key.key, "minor" if key.tonality else "major") for key in score.key_signatures)
    key = next((key for key in keys if abs(key.fifths) <= 7), None)
    return Roll(tuple(tracks), quarter, edges, meters, tuple(sorted(tempos.items())), key)


def _parse(data: bytes) -> symusic.types.Score:
    check_limit(len(data), MAX_MEGABYTES * 10**6, "bytes", "split it into shorter pieces")
    if not data:
        raise NotationError("is empty; export it again from a music program")
    if data[:4] == b"MThd" and data[12:13] >= b"\x80":
        raise NotationError("is timed in seconds (SMPTE), not beats; export it again with bars and beats")
    try:
        score = symusic.Score.from_midi(data, sanitize_data=True)
    except (RuntimeError, ValueError, IndexError) as error:
        raise NotationError(DAMAGED) from error
    if score.ticks_per_quarter <= 0:
        raise NotationError(DAMAGED)
    return score


def _with_channel_programs(tracks: list[Track], data: bytes) -> list[Track]:
    """symusic takes for a piano a track whose channel gets its instrument from another track. mido is slower."""
    import mido

    try:
        file = mido.MidiFile(file=io.BytesIO(data), clip=True)
    except (OSError, EOFError, ValueError, LookupError, mido.KeySignatureError):
        return tracks
    events = (
        pair for each in file.tracks for pair in zip(accumulate(e.time for e in each), each, strict=True)
    )
    programs = [0] * 16
    struck: dict[tuple[int, int], set[int]] = {}
    for time, event in sorted(events, key=lambda pair: (pair[0], pair[1].type == "note_on")):
        if event.type == "program_change":
            programs[event.channel] = event.program
        elif event.type == "note_on" and event.velocity:
            struck.setdefault((time, event.note), set()).add(programs[event.channel])

    def program(track: Track) -> int:
        """The one that played all its notes."""
        heard = (struck.get((start, pitch), {0}) for start, _, pitch, _ in track.notes.tolist())
        return min(set.intersection(*heard), default=0)

    return [
        track if track.program or track.is_drum else track._replace(program=program(track))
        for track in tracks
    ]


def _bars(changes: dict[int, Meter], quarter: int, end: int) -> tuple[tuple[int, ...], tuple[Meter, ...]]:
    """Bars up to `end`. A change of meter starts a new one."""
    changes = {0: Meter(4, 4)} | changes
    starts = [next(same) for _, same in groupby(sorted(changes), changes.get)]
    edges, meters = [0], []
    while edges[-1] < end:
        following = bisect_right(starts, edges[-1])
        meter = changes[starts[following - 1]]
        meters.append(meter)
        full = edges[-1] + max(1, round(4 * quarter * meter.beats / meter.beat_unit))
        edges.append(min([full, *starts[following : following + 1]]))
        check_limit(len(meters), MAX_BARS, "bars", "split it into shorter pieces")
    if len(meters) > 1 and meters[0].ticks < meters[1].ticks and meters[0] not in meters[1:3]:
        meters[0] = meters[1]  # Notation programs give a pickup a meter of its own.
    return tuple(edges), tuple(meters)


def roll_to_midi(roll: Roll) -> bytes:
    """A file with a track for each of the roll's, with drums on channel 10."""
    quarter = FINE_QUARTER if roll.quarter > MAX_QUARTER else roll.quarter
    if roll.is_notated and quarter < MIN_QUARTER:
        quarter *= -(-MIN_QUARTER // quarter)

    def pulses(time: object) -> np.ndarray:
        return np.rint(np.asarray(time) * (quarter / roll.quarter)).astype(np.int32)

    score = symusic.Score(quarter)
    score.tempos.extend(
        [symusic.Tempo(int(pulses(time)), max(tempo, MIN_TEMPO)) for time, tempo in roll.tempos]
    )
    signs = zip(roll.edges, _time_signatures(roll), strict=False)
    for (beats, unit), same in groupby(signs, lambda sign: sign[1]):
        score.time_signatures.append(symusic.TimeSignature(int(pulses(next(same)[0])), beats, unit))
    if roll.key and abs(roll.key.fifths) <= 7:
        score.key_signatures.append(symusic.KeySignature(0, roll.key.fifths, int(roll.key.mode == "minor")))
    for track in _playable(roll.tracks):
        start, end = pulses(track.notes["start"]), pulses(track.notes["end"])
        pitch, velocity = (track.notes[name].astype(np.int8) for name in ("pitch", "velocity"))
        written = symusic.Track(track.name.encode(errors="replace").decode(), track.program, track.is_drum)
        written.notes = symusic.Note.from_numpy(start, np.maximum(end - start, 1), pitch, velocity)
        score.tracks.append(written)
    if score.end() < (last := int(pulses(roll.edges[-1]))):
        score.markers.append(symusic.TextMeta(last, END_MARKER))
    return LATE_END.sub(b"\0", score.dumps_midi())


def _time_signatures(roll: Roll) -> list[tuple[int, int]]:
    """One for each bar. A pickup, or any other bar of odd length but the last, is counted as it is."""
    signs = []
    for index, meter in enumerate(roll.meters):
        length: float = roll.edges[index + 1] - roll.edges[index]
        if index == len(roll.meters) - 1 or length == roll.bar_pulses(meter):
            length = 4 * roll.quarter * meter.beats / meter.beat_unit
        units = min(meter.beat_unit, MAX_BEAT_UNIT), 4, 8, 16, 32
        counts = {unit: length * unit / (4 * roll.quarter) for unit in units}
        fits = (unit for unit, count in counts.items() if count % 1 == 0 and unit.bit_count() == 1)
        unit = next(fits, 32)
        signs.append((min(max(round(counts[unit]), 1), 255), unit))
    return signs


def _playable(tracks: tuple[Track, ...]) -> list[Track]:
    """If there are more tracks than channels, those of one instrument share a track."""
    if len(tracks) <= PITCHED_CHANNELS:
        return list(tracks)
    alike: dict[tuple[bool, int], list[Track]] = {}
    for track in tracks:
        alike.setdefault((track.is_drum, track.program), []).append(track)
    return [group[0]._replace(notes=join_notes(group)) for group in alike.values()]
