"""Continue music in ABC notation. docs/api.md describes these names."""

from abccont.api import prepare, train
from abccont.errors import AbccontError

__all__ = ["AbccontError", "prepare", "train"]
