"""The Python API, which `abccont` exports. Each function imports what it needs when it is first called."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib import import_module
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from abccont.errors import AbccontError, ConfigError, OpeningError

if TYPE_CHECKING:
    from abccont.corpus.prepare import Summary
    from abccont.generation.books import Outcome
    from abccont.generation.continuer import Continuer
    from abccont.loops.finding import Found
    from abccont.songwriting.songs import Song

PathLike = str | Path
# The module that trains each system that a recipe can name; see training/companions.py.
TRAINERS = {"loops": "abccont.loops.training", "arranger": "abccont.arranging.training"}


def continue_tune(abc: str, *, model: PathLike | None = None, **options: Any) -> str:
    """The text with each of its tunes continued. `options` are the fields of `Options`."""
    return continue_tunes([abc], model=model, **options)[0]


def continue_tunes(texts: Iterable[str], *, model: PathLike | None = None, **options: Any) -> list[str]:
    """`continue_tune` for many texts, in batches."""
    from abccont.generation.books import splice

    only_new = options.get("only_new", False)
    return [splice(text, outcomes, only_new) for text, outcomes in _continue(texts, model, options)]


def suggest(
    abc: str,
    count: int = 5,
    *,
    model: PathLike | None = None,
    page: PathLike | None = None,
    overwrite: bool = False,
    **options: Any,
) -> list[str]:
    """Different finished versions of one tune, best first. With `page`, they are also shown in that HTML file."""
    from abccont.generation.page import Page
    from abccont.notation.reading import standalone

    shown = Page(Path(page), overwrite) if page else None
    ((_, outcomes),) = _continue([abc], model, {"count": count, **options})
    if len(outcomes) > 1:
        raise OpeningError(f"the text has {len(outcomes)} tunes; pass one, or use continue_tune")
    versions = outcomes[0].versions
    if shown:
        shown.add(versions)
        shown.write()
    if options.get("only_new"):
        return [version.only_new() for version in versions]
    return [standalone(version.text, version.source) for version in versions]


def _continue(
    texts: Iterable[str], model: PathLike | None, options: dict[str, Any]
) -> Iterator[tuple[str, list["Outcome"]]]:
    from abccont.generation.books import Book, continue_books
    from abccont.generation.continuer import Continuer
    from abccont.generation.options import Options

    books = [Book(f"<text {n}>", text.removeprefix("\ufeff")) for n, text in enumerate(texts, 1)]
    continuer = Continuer(model) if model else _shipped_continuer()
    for index, group in groupby(
        continue_books(continuer, books, Options(**options)), lambda outcome: outcome.book
    ):
        outcomes = list(group)
        for outcome in outcomes:
            if outcome.error:
                raise outcome.error
        yield books[index].text, outcomes


@cache
def _shipped_continuer() -> "Continuer":
    from abccont.generation.continuer import Continuer

    return Continuer()


def harmonize(abc: str, **choices: Any) -> str:
    """The text with chord symbols on each of its tunes. `choices` are the fields of `Choices`."""
    from abccont.harmony.harmonizing import Choices, harmonize_book

    return harmonize_book(abc.removeprefix("\ufeff"), "<text>", Choices(**choices), _stop) or abc


def arrange(
    source: PathLike,
    out: PathLike,
    *,
    count: int = 1,
    seed: int = 0,
    instruments: str | Sequence[str] | None = None,
    model: PathLike | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Share the notes of the music in a file among instruments. Returns the files written."""
    from abccont.arranging.arrangements import arrange_file
    from abccont.arranging.instruments import NAMES, names_to_ensemble

    ensemble = names_to_ensemble(NAMES if instruments is None else instruments)
    return arrange_file(
        str(source),
        Path(out),
        model=model,
        ensemble=ensemble,
        count=count,
        seed=seed,
        overwrite=overwrite,
        report=_stop,
    )


def find_loops(
    sources: PathLike | Sequence[PathLike],
    out: PathLike | None = None,
    *,
    top: int = 10,
    model: PathLike | None = None,
    overwrite: bool = False,
) -> list["Found"]:
    """The 8-bar stretches in files that are most like loops, best first. With `out`, they are also written."""
    from abccont.loops.finding import find_in_files

    return find_in_files(_names(sources), Path(out) if out else None, top, model, overwrite, _stop)[0]


def generate_loops(out: PathLike, *, count: int = 1, overwrite: bool = False, **options: Any) -> list[Path]:
    """Write new loops for bass and drums, and return the files. `options` are those of `abccont loops generate`."""
    from abccont.loops.generating import write_loops

    return write_loops(Path(out), count, overwrite, **options)


def render_tune(abc: str, out: PathLike, *, overwrite: bool = False) -> list[Path]:
    """Write MIDI, audio or a score, according to the extension. Returns the files, one for each tune."""
    from abccont.render import render

    return render(abc.removeprefix("\ufeff"), Path(out), overwrite)


def write_song(*, opening: str | None = None, lyrics: str | None = None, **settings: Any) -> "Song":
    """A lead sheet and its plan, as text. `settings` are the options of `abccont song`."""
    from abccont.songwriting.songs import finish_song
    from abccont.songwriting.starting import start_plan

    tune = None if opening is None else (opening.removeprefix("\ufeff"), "<opening>")
    words = None if lyrics is None else (lyrics, "<lyrics>")
    return finish_song(start_plan(opening=tune, lyrics=words, **settings))


def build_song(plan: str) -> "Song":
    """The lead sheet of a plan's text, and the plan with any choices that it lacked."""
    from abccont.songwriting.plan import Plan
    from abccont.songwriting.songs import finish_song

    return finish_song(Plan(plan, "<plan>"))


def prepare(
    sources: PathLike | Sequence[PathLike],
    folder: PathLike,
    *,
    config: PathLike | None = None,
    overwrite: bool = False,
) -> "Summary":
    """Make a dataset from files, folders, archives or `music21:NAME`. Returns the counts."""
    from abccont.corpus.prepare import prepare
    from abccont.recipe import read_recipe

    recipe = read_recipe(Path(config) if config else None)
    return prepare(_names(sources), Path(folder), recipe.prepare, overwrite)


def train(
    dataset: PathLike | Sequence[PathLike],
    run: PathLike,
    *,
    config: PathLike | None = None,
    start: PathLike | None = None,
    max_steps: int | None = None,
    overwrite: bool = False,
) -> float | None:
    """Train a model, or resume an unfinished run. Returns the best validation loss in bits per note.

    A recipe with a `system` learns from songs, not from a prepared dataset, and its figures are in model.json.
    """
    from abccont.recipe import read_recipe
    from abccont.training.companion_recipe import named_system

    sources = _names(dataset)
    if config and (system := named_system(Path(config), TRAINERS)):
        if start:
            raise ConfigError(f"system: {system} trains from new weights only; leave out --from")
        from abccont.training.companions import train_companion

        train_companion(
            import_module(TRAINERS[system]), sources, Path(run), Path(config), max_steps, overwrite
        )
        return None
    if len(sources) != 1:
        raise ConfigError("name one dataset; 'abccont prepare' makes one from several sources")
    recipe = read_recipe(Path(config) if config else None)
    if max_steps is not None:
        recipe = recipe.model_copy(update={"train": recipe.train.model_copy(update={"max_steps": max_steps})})
    from abccont.training.run import run_training

    return run_training(Path(sources[0]), Path(run), recipe, str(start) if start else None, overwrite)


def _names(sources: PathLike | Sequence[PathLike]) -> list[str]:
    return [*map(str, [sources] if isinstance(sources, str | Path) else sources)]


def _stop(error: AbccontError) -> None:
    raise error
