"""Sharing the notes of a piece among instruments. docs/arranging.md describes the method."""
