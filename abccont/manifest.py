"""The small JSON file that names a stored folder's format and version. It is written last."""

import json
from pathlib import Path
from typing import Any

from abccont.errors import AbccontError, Place
from abccont.files import read_text, write_file


def write_manifest(path: Path, version: int, content: dict[str, Any]) -> None:
    write_file(path, json.dumps({"version": version, **content}, indent=2) + "\n")


def read_manifest(path: Path, version: int, error: type[AbccontError], remedy: str) -> dict[str, Any]:
    """The content of a manifest no newer than `version`."""
    if not path.is_file():
        raise error(f"has no {path.name}; {remedy}", Place(str(path.parent)))
    try:
        content = json.loads(read_text(path))
        is_newer = content["version"] > version
    except (ValueError, KeyError, TypeError) as problem:
        raise error(f"damaged; {remedy}", Place(str(path))) from problem
    if is_newer:
        raise error(f"has format {content['version']}, which is newer; upgrade abccont", Place(str(path)))
    return content
