"""Continue music in ABC notation. docs/api.md describes these names."""

from abccont.api import (
    arrange,
    build_song,
    continue_tune,
    continue_tunes,
    find_loops,
    generate_loops,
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
    "arrange",
    "build_song",
    "continue_tune",
    "continue_tunes",
    "find_loops",
    "generate_loops",
    "harmonize",
    "prepare",
    "render_tune",
    "suggest",
    "train",
    "write_song",
]
