"""Continue music in ABC notation. docs/api.md describes these names."""

from abccont.api import continue_tune, continue_tunes, prepare, render_tune, suggest, train
from abccont.errors import AbccontError

__all__ = ["AbccontError", "continue_tune", "continue_tunes", "prepare", "render_tune", "suggest", "train"]
