"""Making and reading MIDI files with mido, which the rolls are not written with."""

import io

import mido
import numpy as np


def midi_file(*tracks, quarter=100):
    """From lists of (time, message)."""
    file = mido.MidiFile(ticks_per_beat=quarter)
    for events in tracks:
        events = sorted(events, key=lambda event: event[0])
        gaps = np.diff([time for time, _ in events], prepend=0).tolist()
        file.tracks.append(mido.MidiTrack(m.copy(time=gap) for (_, m), gap in zip(events, gaps, strict=True)))
    stream = io.BytesIO()
    file.save(file=stream)
    return stream.getvalue()


def played(start, end, pitch, channel=0):
    on = mido.Message("note_on", note=pitch, channel=channel, velocity=70)
    return [(start, on), (end, on.copy(velocity=0))]


def heard(data):
    """(quarter notes, pitch, program or "drums") of each note, as mido reads it."""
    file, programs, notes, now = mido.MidiFile(file=io.BytesIO(data)), {9: "drums"}, [], 0
    for event in mido.merge_tracks(file.tracks):
        now += event.time
        if event.type == "program_change" and event.channel != 9:
            programs[event.channel] = event.program
        elif event.type == "note_on" and event.velocity:
            notes.append((now / file.ticks_per_beat, event.note, programs.get(event.channel, 0)))
    return sorted(notes, key=lambda note: note[:2])
