"""MIDI files as tunes: a voice for each channel of each track, rounded to sixteenths, without the drums.

music21 reads the events. Its own way from there to a score is slow, and keeps every slip of the player.
"""

from bisect import bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median
from typing import Any, NamedTuple, TypeVar

from music21.midi import ChannelVoiceMessages, MetaEvents, MidiFile

from abccont.errors import NotationError
from abccont.files import bytes_to_text
from abccont.notation.importing.staves import (
    BASS_CLEF_BELOW,
    DRUM_CHANNEL,
    check_size,
    fill_bars,
    voices_to_tune,
)
from abccont.notation.limits import MAX_BARS, check_limit
from abccont.score.pitch import Key, spell
from abccont.score.sounds import Sound
from abccont.score.tune import QUARTER, Bar, Clef, Meter, Tune, Voice

Value = TypeVar("Value")

MAX_MEGABYTES = 1  # music21's reading time grows with the square of a track's length.
PLAYABLE_VOICES = 15  # As many as abc2midi can play.
# Steps to a quarter note, and by how many quarters in all each has to fit the onsets better than sixteenths.
GRID_PENALTIES = {4: 0.0, 3: 0.05, 8: 0.11, 6: 0.12}
MAJOR_SCALE = (0, 2, 4, 5, 7, 9, 11)


class Played(NamedTuple):
    start: int
    end: int
    midi: int


@dataclass
class Performance:
    """What a file holds. Notes are listed by (track, channel), and the rest by time."""

    notes: dict[tuple[int, int], list[Played]] = field(default_factory=lambda: defaultdict(list))
    names: dict[int, str] = field(default_factory=dict)
    meters: dict[int, Meter] = field(default_factory=dict)
    keys: dict[int, Key] = field(default_factory=dict)
    tempos: dict[int, float] = field(default_factory=dict)


def midi_to_tune(data: bytes) -> Tune:
    performance = _read_performance(data)
    parts = _parts(performance)
    notes = [note for _, played in parts for note in played]
    if not notes:
        return voices_to_tune([], "", "", None)
    edges, meters = _bar_lines(performance.meters, max(note.end for note in notes))
    rounded = [_quantise(played, edges) for _, played in parts]
    first = min(note.start for played in rounded for note in played)
    last = max(note.end for played in rounded for note in played)
    begin, end = bisect_right(edges, first) - 1, bisect_right(edges, last - 1)
    edges, meters = edges[begin : end + 1], meters[begin:end]
    if len(meters) > 1 and meters[0].ticks < meters[1].ticks and meters[0] not in meters[1:3]:
        meters[0] = meters[1]  # Notation programs give a pickup a meter of its own.
    elif len(meters) > 1 and 2 * first >= edges[0] + edges[1]:
        edges[0] = first

    keys = list(_in_force(_trusted_keys(performance.keys, notes), edges[:-1]))
    voices = []
    for (name, _), played in zip(parts, rounded, strict=True):
        clef = Clef("bass") if median(note.midi for note in played) < BASS_CLEF_BELOW else Clef()
        bars = [Bar((), meter, key, clef) for meter, key in zip(meters, keys, strict=True)]
        bars[-1] = bars[-1]._replace(line="|]")
        sounds = (
            Sound(start, spell(midi, _spelling_fifths(keys[bisect_right(edges, start) - 1])), end - start)
            for start, end, midi in played
        )
        voices.append(Voice(fill_bars(bars, edges, sounds, {}), name=name))
    tempo = next(_in_force(performance.tempos, [first]), None)
    return voices_to_tune(voices, performance.names.get(0, ""), "", tempo)


def _read_performance(data: bytes) -> Performance:
    check_size(data, MAX_MEGABYTES)
    file = MidiFile()
    file.readstr(data)
    end = 0
    for _ in range(1 + len(file.tracks)):  # Each chunk has 4 bytes of name and 4 of length.
        end += 8 + int.from_bytes(data[end + 4 : end + 8])
    if end > len(data):
        raise NotationError("is cut short; get a fresh copy")
    if file.ticksPerSecond:
        raise NotationError("is timed in seconds (SMPTE), not beats; export it again with bars and beats")
    performance = Performance()
    for number, track in enumerate(file.tracks):
        sounding: dict[tuple[int, int], deque[int]] = defaultdict(deque)
        pulses = time = 0
        for event in track.events:
            if event.isDeltaTime():
                pulses += event.time
                time = pulses * QUARTER // file.ticksPerQuarterNote
            elif event.type is ChannelVoiceMessages.NOTE_ON and event.velocity:
                sounding[event.channel, event.pitch].append(time)
            elif event.type is ChannelVoiceMessages.NOTE_ON or event.type is ChannelVoiceMessages.NOTE_OFF:
                if starts := sounding[event.channel, event.pitch]:
                    performance.notes[number, event.channel].append(
                        Played(starts.popleft(), time, event.pitch)
                    )
            else:
                _read_meta_event(event, number, time, performance)
        for (channel, midi), starts in sounding.items():  # Never released, so they last to the track's end.
            performance.notes[number, channel] += (Played(start, time, midi) for start in starts)
    return performance


def _read_meta_event(event: Any, track: int, time: int, performance: Performance) -> None:
    if event.type is MetaEvents.SEQUENCE_TRACK_NAME:
        performance.names.setdefault(track, bytes_to_text(event.data).strip("\0 "))
    elif event.type is MetaEvents.TIME_SIGNATURE and event.data[0] and event.data[1] <= 5:
        sixteenth = QUARTER // 4
        performance.meters[round(time / sixteenth) * sixteenth] = Meter(event.data[0], 2 ** event.data[1])
    elif event.type is MetaEvents.KEY_SIGNATURE:
        fifths = int.from_bytes(event.data[:1], signed=True)
        if abs(fifths) <= 7:
            performance.keys[time] = Key(fifths, "minor" if event.data[1] else "major")
    elif event.type is MetaEvents.SET_TEMPO and (microseconds := int.from_bytes(event.data)):
        performance.tempos[time] = 60e6 / microseconds


def _parts(performance: Performance) -> list[tuple[str, list[Played]]]:
    """The name and notes of each voice. If there are too many, tracks that share a channel share a voice."""
    pitched = {
        place: notes for place, notes in performance.notes.items() if notes and place[1] != DRUM_CHANNEL
    }
    parts: dict[object, tuple[str, list[Played]]] = {}
    for (track, channel), notes in sorted(pitched.items()):
        name = performance.names.get(track, "") if track else ""
        parts.setdefault(channel if len(pitched) > PLAYABLE_VOICES else (track, channel), (name, []))[
            1
        ].extend(notes)
    return list(parts.values())


def _bar_lines(changes: dict[int, Meter], end: int) -> tuple[list[int], list[Meter]]:
    """The edges and meters of bars that reach well past `end`. A change of meter starts a new bar."""
    changes = {0: Meter(4, 4)} | changes
    starts = sorted(changes)
    edges, meters = [0], []
    while edges[-1] <= end + QUARTER:
        following = bisect_right(starts, edges[-1])
        meters.append(changes[starts[following - 1]])
        edges.append(min([edges[-1] + meters[-1].ticks, *starts[following : following + 1]]))
        check_limit(len(meters), MAX_BARS, "bars")
    return edges, meters


def _in_force(changes: dict[int, Value], times: Iterable[int]) -> Iterator[Value]:
    """For each time, the last value set before it or just after it, or else the first value of all."""
    starts = sorted(changes)
    for time in times if starts else ():
        yield changes[starts[max(bisect_right(starts, time + QUARTER // 8) - 1, 0)]]


def _quantise(notes: Sequence[Played], edges: Sequence[int]) -> list[Played]:
    """Round each quarter of each bar to the grid that suits the onsets in it."""

    def window(time: int) -> tuple[int, int]:
        bar = bisect_right(edges, time) - 1
        begin = time - (time - edges[bar]) % QUARTER
        return begin, min(begin + QUARTER, edges[bar + 1])

    onsets = sorted({note.start for note in notes})
    offsets: dict[tuple[int, int], list[int]] = defaultdict(list)
    for onset in onsets:
        begin, end = window(onset)
        offsets[begin, end].append(onset - begin)
    steps = {(begin, end): _best_step(inside, end - begin) for (begin, end), inside in offsets.items()}

    def snap(time: int, upward: float) -> int:
        begin, end = window(time)
        step = steps.get((begin, end), QUARTER // 4)
        return min(begin + int((time - begin) / step + upward) * step, end)

    rounded = []
    for start, end, midi in notes:
        onset, release = snap(start, 0.5), snap(end, 0.7)  # Players let go early more often than late.
        following = bisect_right(onsets, end)
        is_loose = abs(release - end) > QUARTER // 100
        if (
            is_loose
            and following < len(onsets)
            and onsets[following] - end < min(0.3 * (end - start), QUARTER)
        ):
            release = snap(onsets[following], 0.5) if release < end else release
        rounded.append(Played(onset, max(release, snap(onset, 1)), midi))
    return rounded


def _best_step(offsets: Sequence[int], span: int) -> int:
    """The grid step, in ticks, for onsets that lie so far into a quarter note or what is left of one."""
    # The notes of a spread chord count once.
    distinct = [offsets[0], *(late for early, late in pairwise(offsets) if late - early > QUARTER // 16)]

    def cost(step: int) -> float:
        error = sum(min(offset % step, -offset % step) for offset in distinct)
        return error / QUARTER + GRID_PENALTIES[QUARTER // step]

    steps = (QUARTER // count for count in GRID_PENALTIES)
    return min((step for step in steps if not span % step), key=cost, default=QUARTER // 4)


def _trusted_keys(stated: dict[int, Key], notes: Sequence[Played]) -> dict[int, Key]:
    """The file's keys, unless it has none or only the C major that sequencers write by default."""
    if any(key != Key() for key in stated.values()):
        return stated
    weights: Counter[int] = Counter()
    for start, end, midi in notes:
        weights[midi % 12] += min(end - start, QUARTER) + 1

    def in_scale(key: Key) -> int:
        return sum(weights[(7 * key.fifths + degree) % 12] for degree in MAJOR_SCALE)

    def fit(key: Key) -> float:
        third = 3 if key.mode == "minor" else 4
        tonic, mediant, dominant = (weights[(key.tonic.midi + degree) % 12] for degree in (0, third, 7))
        return in_scale(key) + 0.75 * tonic + 0.5 * (mediant + dominant)

    keys = [Key(fifths, mode) for fifths in sorted(range(-5, 7), key=abs) for mode in ("major", "minor")]
    if stated and in_scale(Key()) >= max(map(in_scale, keys)):
        keys = [key for key in keys if not key.fifths]
    return {0: max(keys, key=fit)}


def _spelling_fifths(key: Key) -> int:
    """Minor keys lean to sharps: A minor has D sharp more often than E flat."""
    return key.fifths + (key.mode == "minor")
