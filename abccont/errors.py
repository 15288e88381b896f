"""The errors a user can cause. Each reads as one line: the place, what is wrong, and the remedy."""

from typing import NamedTuple


class Place(NamedTuple):
    """A spot in a user's file. Lines and columns count from 1, and 0 means unknown."""

    file: str
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        return ":".join([self.file, *(str(number) for number in (self.line, self.column) if number)])


class AbccontError(Exception):
    """The root of every error that bad input, settings or a missing program can raise."""

    def __init__(self, message: str, place: Place | None = None) -> None:
        super().__init__(message, place)
        self.message = message
        self.place = place

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message


class NotationError(AbccontError):
    """A file or tune cannot be read as music."""


class LimitError(NotationError):
    """Input is past one of the stated limits."""


class OpeningError(AbccontError):
    """A tune can be read but not continued as asked."""


class ConfigError(AbccontError):
    """A recipe or an option is wrong."""


class DatasetError(AbccontError):
    """A prepared dataset cannot be made or opened."""


class ModelError(AbccontError):
    """A model folder cannot be opened."""


class OutputError(AbccontError):
    """A result cannot be written where it was asked for."""


class RenderError(AbccontError):
    """An outside program is missing or failed."""


class SongError(AbccontError):
    """A song's plan or words cannot be used."""
