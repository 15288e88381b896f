"""Immutable music, and plain functions on it. Nothing here reads or writes files."""
