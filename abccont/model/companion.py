"""The model folder of a system that learns from whole songs. Its manifest's `kind` names the system."""

from pathlib import Path

from abccont.errors import ModelError, Place
from abccont.manifest import read_manifest
from abccont.model.folder import MANIFEST_FILE, MODEL_VERSION, PRETRAINED, ModelFolder


def open_companion(kind: str, folder: str | Path | None = None) -> ModelFolder:
    """A finished run, or the shipped model of that kind."""
    path = PRETRAINED / kind if folder is None else Path(folder)
    remedy = f"name a run that 'abccont train' has finished with a recipe of 'system: {kind}'"
    manifest = read_manifest(path / MANIFEST_FILE, MODEL_VERSION, ModelError, remedy)
    if manifest.get("kind") != kind:
        raise ModelError(f"is another kind of model; {remedy}", Place(str(path)))
    return ModelFolder(path, manifest)
