"""`abccont song`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from abccont.errors import ConfigError, Place
from abccont.files import read_text, refuse_existing, text_to_bytes, write_file

if TYPE_CHECKING:
    from abccont.songwriting.plan import Plan

app = typer.Typer()

Output = Annotated[Path | None, typer.Option("-o", "--output", help="The lead sheet, an .abc file.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")]
PlanFile = Annotated[Path, typer.Argument(metavar="PLAN", help="The song's .plan.toml file.")]
Stage = Annotated[
    str,
    typer.Argument(help="form, phrase, hook, or one such as chords.verse, melody.chorus or words.verse-1."),
]


def _option(panel: str, text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel)


@app.callback(invoke_without_command=True)
def write(
    context: typer.Context,
    output: Output = None,
    plan_file: Annotated[
        Path | None,
        typer.Option("--plan", help="Where to save the choices. For song.abc it is song.plan.toml."),
    ] = None,
    overwrite: Overwrite = False,
    seed: Annotated[int | None, typer.Option(help="Another seed gives another song.")] = None,
    opening: Annotated[
        str | None, _option("Music", "Your own opening of the verse.", "--from", metavar="TUNE")
    ] = None,
    key: Annotated[str | None, _option("Music", "Such as G, Bb or Em.")] = None,
    meter: Annotated[str | None, _option("Music", "Such as 4/4, 3/4 or 6/8.")] = None,
    tempo: Annotated[int | None, _option("Music", "Beats a minute.")] = None,
    transpose: Annotated[
        int | None, _option("Music", "Move the finished sheet.", metavar="SEMITONES")
    ] = None,
    pitch_range: Annotated[str | None, _option("Music", "The singer's, such as Bb3:E5.", "--range")] = None,
    hook: Annotated[str | None, _option("Music", "What writes it.", metavar="statistical|model")] = None,
    model: Annotated[str | None, _option("Music", "A run folder, for melodies.", metavar="DIR")] = None,
    form: Annotated[str | None, _option("Form", 'Your own, such as "verse chorus verse chorus".')] = None,
    sections: Annotated[str | None, _option("Form", "How many a drawn form has.", metavar="5-10")] = None,
    repeats: Annotated[int | None, _option("Form", "How many of them, at least, have come before.")] = None,
    title: Annotated[str | None, _option("Words", "Otherwise it is the phrase.")] = None,
    phrase: Annotated[str | None, _option("Words", "The words that start the chorus.")] = None,
    corpus: Annotated[
        Path | None, _option("Words", "Lyrics to take phrases and words from.", metavar="DIR")
    ] = None,
    language_model: Annotated[
        str | None, _option("Words", "A GPT-2 on the Hub or in a folder.", metavar="NAME")
    ] = None,
    lyrics: Annotated[Path | None, _option("Words", "Your own words.", metavar="FILE")] = None,
    no_lyrics: Annotated[
        bool, _option("Words", "Write no words, and download nothing.", "--no-lyrics")
    ] = False,
) -> None:
    """Write a song: form, chords, hook, melodies and words, as a lead sheet and a plan to edit."""
    if context.invoked_subcommand:
        if any(value is not None and value is not False for value in context.params.values()):
            raise ConfigError(f"options go after '{context.invoked_subcommand}'; settings go in the plan")
        return
    from abccont.songwriting.starting import read_tune_file, start_plan

    output = _checked_output(output, overwrite)
    plan_file = plan_file or (output.with_suffix(".plan.toml") if output else None)
    refuse_existing(filter(None, [plan_file]), overwrite)
    plan = start_plan(
        opening=read_tune_file(opening) if opening else None,
        lyrics=(read_text(lyrics), str(lyrics)) if lyrics else None,
        no_lyrics=no_lyrics,
        form=form,
        phrase=phrase,
        seed=seed,
        title=title,
        key=key,
        meter=meter,
        tempo=tempo,
        transpose=transpose,
        range=pitch_range,
        hook=hook,
        sections=sections,
        repeats=repeats,
        model=model,
        language_model=language_model,
        corpus=corpus,
    )
    _finish(plan, plan_file, output)


@app.command()
def build(plan_file: PlanFile, output: Output = None, overwrite: Overwrite = False) -> None:
    """Write the lead sheet of a plan. Choices that the plan lacks are made and added to it."""
    from abccont.songwriting.plan import Plan

    _finish(Plan.read(plan_file), plan_file, _checked_output(output, overwrite))


@app.command("list")
def list_(
    plan_file: PlanFile,
    stage: Stage,
    more: Annotated[int, typer.Option(min=0, max=16, help="Add so many new ones.")] = 0,
) -> None:
    """Show the candidates for a stage."""
    from abccont.songwriting.shortlists import list_candidates

    _steer(plan_file, stage, list_candidates, more)


@app.command()
def strike(
    plan_file: PlanFile, stage: Stage, numbers: Annotated[list[int], typer.Argument(metavar="N...")]
) -> None:
    """Strike candidates out, so that they are never drawn."""
    from abccont.songwriting import shortlists

    _steer(plan_file, stage, shortlists.strike, numbers)


@app.command()
def draw(plan_file: PlanFile, stage: Stage) -> None:
    """Use one of the remaining candidates, at random."""
    from abccont.songwriting import shortlists

    _steer(plan_file, stage, shortlists.draw)


@app.command()
def pick(plan_file: PlanFile, stage: Stage, number: Annotated[int, typer.Argument(metavar="N")]) -> None:
    """Use this candidate."""
    from abccont.songwriting import shortlists

    _steer(plan_file, stage, shortlists.pick, number)


def _checked_output(output: Path | None, overwrite: bool) -> Path | None:
    if output is None or str(output) == "-":
        return None
    if output.suffix.lower() not in (".abc", ".txt"):
        raise ConfigError(
            "a lead sheet's name ends in .abc; `abccont render` makes other formats", Place(str(output))
        )
    refuse_existing([output], overwrite)
    return output


def _finish(plan: "Plan", plan_file: Path | None, output: Path | None) -> None:
    from abccont.songwriting.songs import finish_song

    if plan_file and output and plan_file.resolve() == output.resolve():
        raise ConfigError("is named as both the plan and the lead sheet; rename one", Place(str(output)))
    sheet = finish_song(plan).abc
    if plan_file:
        plan.save(plan_file)
    if output:
        write_file(output, sheet)
        print(f"Wrote {output}, with its choices in {plan_file}", file=sys.stderr)
    else:
        sys.stdout.buffer.write(text_to_bytes(sheet))


def _steer(plan_file: Path, stage: str, action: Callable[..., object], *arguments: object) -> None:
    from abccont.songwriting.plan import Plan, checked_stage
    from abccont.songwriting.shortlists import show

    plan, stage = Plan.read(plan_file), checked_stage(stage)
    action(plan, stage, *arguments)
    plan.save(plan_file)
    sys.stdout.buffer.write(text_to_bytes(show(plan, stage) + "\n"))
