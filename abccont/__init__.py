"""Continue music in ABC notation. docs/api.md describes these names."""

from abccont.api import (
    build_song,
    continue_tune,
    continue_tunes,
    harmonize,
    prepare,
    render_tune,
    suggest,
    train,
    write_song,
)
from abccont.errors import AbccontError

__all__ = [
    "AbccontError",
    "build_song",
    "continue_tune",
    "continue_tunes",
    "harmonize",
    "prepare",
    "render_tune",
    "suggest",
    "train",
    "write_song",
]
