"""The tracks of an arrangement.

Neither a MIDI channel nor an ABC voice can sound one pitch twice at once. A note that would clash so goes to a
second player of its instrument, and both keep their lengths.
"""

import numpy as np

from abccont.arranging.features import Ints
from abccont.arranging.instruments import INSTRUMENTS
from abccont.errors import LimitError
from abccont.rolls.midi import PITCHED_CHANNELS
from abccont.rolls.roll import Notes, Roll, Track, join_notes
from abccont.score.pitch import MIDI_PITCHES


def share_out(roll: Roll, notes: Notes, instruments: Ints) -> Roll:
    """A track for each instrument that has notes. Any drums of `roll` follow as they were."""
    tracks = [
        Track(join_notes([Track(notes[instruments == index])]), each.program, name=each.name)
        for index, each in enumerate(INSTRUMENTS)
        if index in instruments
    ]
    if drums := [track for track in roll.tracks if track.is_drum]:
        tracks.append(drums[0]._replace(notes=join_notes(drums), name="drums"))
    return roll._replace(tracks=tuple(tracks))


def part_clashes(roll: Roll) -> Roll:
    """With as many players for each track as it needs.

    Once the channels are used up, a pitched note that clashes goes to any pitched player who is free.
    """
    notes = np.concatenate([track.notes for track in roll.tracks])
    players = np.repeat(range(len(roll.tracks)), [len(track.notes) for track in roll.tracks])
    leaders = list(range(len(roll.tracks)))  # For each player, the track that they share.
    free_from = [[0] * len(MIDI_PITCHES) for _ in leaders]
    order = np.argsort(notes["start"], kind="stable")
    for index, leader, (start, end, pitch, _) in zip(
        order, players[order].tolist(), notes[order].tolist(), strict=True
    ):
        free = [each for each, times in enumerate(free_from) if times[pitch] <= start]
        if own := [each for each in free if leaders[each] == leader]:
            player = own[0]
        elif len(leaders) < PITCHED_CHANNELS:
            player = len(leaders)
            leaders.append(leader)
            free_from.append([0] * len(MIDI_PITCHES))
        elif roll.tracks[leader].is_drum:
            player = leader
        elif pitched := [each for each in free if not roll.tracks[leaders[each]].is_drum]:
            player = pitched[0]
        else:
            limit = sum(not roll.tracks[each].is_drum for each in leaders)
            raise LimitError(f"sounds one pitch more than {limit} times at once; remove the doublings")
        players[index], free_from[player][pitch] = player, end
    tracks = []
    for player in np.argsort(leaders, kind="stable"):
        track, rank = roll.tracks[leaders[player]], leaders[:player].count(leaders[player])
        name = f"{track.name} {rank + 1}" if rank else track.name
        tracks.append(track._replace(notes=join_notes([Track(notes[players == player])]), name=name))
    return roll._replace(tracks=tuple(track for track in tracks if len(track.notes)))
