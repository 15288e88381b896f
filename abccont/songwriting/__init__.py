"""Whole songs, written in stages that a musician can steer. docs/songs.md walks through them."""
