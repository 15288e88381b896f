"""What the recipes of the systems that learn from whole songs have in common. Their `system` key names them."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field, model_validator

from abccont.errors import ConfigError, Place
from abccont.recipe import Section, read_sections


class SongSettings(Section):
    validation_share: float = Field(0.1, gt=0, lt=0.5)
    test_share: float = Field(0.15, ge=0, lt=0.5)
    seed: int = Field(0, ge=0, lt=2**32)


class CompanionRecipe(Section):
    """A system adds its own sections, with one of `TrainSettings` for each stage of training."""

    version: Literal[1] = 1
    system: str = ""
    songs: SongSettings = SongSettings()

    @model_validator(mode="before")
    @classmethod
    def _keep_section_defaults(cls, sections: dict[str, Any]) -> dict[str, Any]:
        """A setting that is left out keeps its stage's default, and does not fall back to its class's."""
        merged = dict(sections)
        for name, field in cls.model_fields.items():
            if isinstance(field.default, Section) and isinstance(sections.get(name), dict):
                merged[name] = field.default.model_dump() | sections[name]
        return merged


class _Heading(Section):
    model_config = ConfigDict(extra="ignore")
    system: str = ""


def named_system(path: Path, known: Collection[str]) -> str:
    """The system that a recipe trains, or "" for a continuation model."""
    system = read_sections(path, _Heading).system
    if system and system not in known:
        raise ConfigError(f"system: unknown; use one of {', '.join(known)}", Place(str(path)))
    return system
