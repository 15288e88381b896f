"""The shipped counts of forms, hook notes and words. `learning` makes them."""

from functools import cache
from typing import Any

from abccont.errors import ModelError
from abccont.manifest import read_manifest
from abccont.model.folder import PRETRAINED

TABLES_VERSION = 1
TABLES_FILE = PRETRAINED / "song" / "tables.json"


@cache
def shipped_tables() -> dict[str, Any]:
    return read_manifest(TABLES_FILE, TABLES_VERSION, ModelError, "install abccont again")
