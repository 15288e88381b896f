"""Phrases: the notes of one line or one run of chords, within a section of a few bars. Each gets one instrument."""

import numpy as np

from abccont.arranging.arranger import Analysis
from abccont.arranging.features import REACH, Ints
from abccont.rolls.roll import Notes, Roll

SECTION_BARS = 4
LEAST_KINSHIP = 0.5


def find_sections(roll: Roll, notes: Notes) -> Ints:
    """The section of each note. If the piece starts with an upbeat, so does every section."""
    edges = np.array(roll.edges)
    starts = np.maximum.accumulate(notes["start"]) + roll.quarter // 8  # A player may be a little early.
    bar = min(int(np.searchsorted(edges, starts[0], "right")), len(roll.meters)) - 1
    upbeat = edges[bar + 1] - notes["start"][0]
    if 2 * upbeat <= roll.bar_pulses(roll.meters[bar]):
        starts, bar = starts + upbeat, bar + 1
    cuts = edges[bar + SECTION_BARS : -2 : SECTION_BARS]  # One bar left over joins the section before.
    return np.unique(np.searchsorted(cuts, starts, "right"), return_inverse=True)[1]


def written_lines(roll: Roll, notes: Notes, voices: Ints) -> Ints:
    """For each note its voice, if that is a single line throughout, or else -1."""
    order = np.argsort(voices, kind="stable")
    ordered, voice = notes[order], voices[order]
    overlaps = ordered["end"][:-1] - ordered["start"][1:] > roll.quarter // 8
    overlaps |= ordered["start"][:-1] == ordered["start"][1:]
    return np.where(np.isin(voices, voice[1:][overlaps & (voice[1:] == voice[:-1])]), -1, voices)


def find_phrases(analysis: Analysis, sections: Ints, lines: Ints) -> Ints:
    """The phrase of each note, numbered from 0.

    A note of a written line stays in it. Any other joins the phrase whose recent notes are on average its closest
    kin, or starts a new one.
    """
    phrases = np.zeros(analysis.count, int)  # Until the end, a phrase goes by its first note.
    openings: dict[tuple[int, int], int] = {}
    section_starts = np.searchsorted(sections, sections).tolist()
    for note, (start, line) in enumerate(zip(section_starts, lines.tolist(), strict=True)):
        phrases[note] = note if line < 0 else openings.setdefault((start, line), note)
        first = max(start, note - REACH)
        if line < 0 and first < note:
            block, row = divmod(note, REACH)
            kin = analysis.kin[block, 0, row, REACH + row - (note - first) : REACH + row]
            fellows = phrases[first:note, None] == phrases[first:note]
            means = fellows @ (kin * (lines[first:note] < 0)) / fellows.sum(1)
            if means[best := means.argmax()] > LEAST_KINSHIP:
                phrases[note] = phrases[first + best]
    return np.unique(phrases, return_inverse=True)[1]


def find_melodies(notes: Notes, sections: Ints, phrases: Ints) -> Ints:
    """For each section, the phrase that stands out most above the rest."""
    cuts = np.flatnonzero(np.diff(sections)) + 1
    return np.array(
        [
            own[0] + np.bincount(own - own[0], np.maximum(pitches - np.median(pitches), 0) ** 2).argmax()
            for pitches, own in zip(np.split(notes["pitch"], cuts), np.split(phrases, cuts), strict=True)
        ]
    )
