"""`abccont evaluate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from abccont.cli import report
from abccont.files import refuse_existing, write_file


def command(
    tunes: Annotated[list[str], typer.Argument(metavar="TUNES...", help="Whole tunes, of 16 bars or more.")],
    systems: Annotated[
        str, typer.Option(help="real, model, copy, markov, model folders, or folders of finished tunes.")
    ] = "real,model,copy,markov",
    as_json: Annotated[bool, typer.Option("--json", help="Print {system: {metric: value}}.")] = False,
    page: Annotated[Path | None, typer.Option(help="Write an HTML page with plots and examples.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Use only this many tunes.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="For the systems that sample.")] = 0,
    data: Annotated[Path | None, typer.Option(help="A prepared dataset for markov to learn from.")] = None,
    unlike: Annotated[
        list[str] | None, typer.Option(help="Skip variants of these tunes. Repeatable.")
    ] = None,
    openings: Annotated[
        Path | None, typer.Option(help="Only save the openings here, for another tool.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")] = False,
) -> None:
    """Measure continuations beside the real ones."""
    from abccont.evaluation.trials import cut_trials, save_openings

    if openings:
        save_openings(cut_trials(tunes, limit, unlike or ())[0], openings, overwrite)
        return
    from abccont.evaluation.evaluate import evaluate
    from abccont.evaluation.report import results_to_page, table_rows
    from abccont.evaluation.scoring import results_to_values
    from abccont.evaluation.tables import align_rows

    refuse_existing([page] if page else [], overwrite)
    names = [name.strip() for name in systems.split(",")]
    trials, results = evaluate(tunes, names, report, limit, seed, data, unlike or ())
    if as_json:
        print(json.dumps(results_to_values(results), indent=2))
    else:
        print(f"{len(trials)} tunes, with 95% intervals\n{align_rows(table_rows(results))}")
    if page:
        write_file(page, results_to_page(results, trials))
