"""Chord symbols: their spelling, a model of progressions, and fitting chords to a melody."""
