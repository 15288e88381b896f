"""`abccont listen`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from abccont.cli import report
from abccont.errors import ConfigError, Place
from abccont.files import refuse_existing, write_file

app = typer.Typer(no_args_is_help=True, help="Build a blind listening test, and score its answers.")


@app.command()
def build(
    tunes: Annotated[list[str], typer.Argument(metavar="TUNES...", help="Whole tunes, of 16 bars or more.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The page, an .html file.")],
    key: Annotated[Path | None, typer.Option(help="The key. For test.html it is test.key.json.")] = None,
    systems: Annotated[
        str, typer.Option(help="model, copy, markov, model folders or finished tunes.")
    ] = "model",
    pairs: Annotated[int, typer.Option(min=1, max=100, help="How many tunes each listener hears.")] = 12,
    tempo: Annotated[int | None, typer.Option(min=20, max=400, help="Quarter notes a minute.")] = None,
    seed: Annotated[
        int, typer.Option(min=0, help="For the choice of tunes, and the systems that sample.")
    ] = 0,
    data: Annotated[Path | None, typer.Option(help="A prepared dataset for markov to learn from.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")] = False,
) -> None:
    """Write one offline page of real and generated continuations, and a key to keep to yourself."""
    from abccont.evaluation.listening import build_test
    from abccont.evaluation.listening_files import key_to_json
    from abccont.evaluation.listening_pairs import choose_pairs

    if out.suffix.lower() not in (".html", ".htm"):
        raise ConfigError("a browser will not open this; end its name with .html", Place(str(out)))
    key = key or out.with_suffix(".key.json")
    if key.resolve() == out.resolve():
        raise ConfigError("is named as both the page and the key; give --key another name", Place(str(out)))
    refuse_existing([out, key], overwrite)
    names = list(dict.fromkeys(name.strip() for name in systems.split(",")))
    page, secret = build_test(choose_pairs(tunes, names, pairs, report, seed, data), tempo)
    write_file(key, key_to_json(secret))  # First, since a page is no use without it.
    write_file(out, page)
    print(f"Give listeners {out} ({len(secret.pairs)} tunes). Keep {key} to yourself.")


@app.command()
def score(
    key: Annotated[Path, typer.Argument(help="The key that `build` wrote.")],
    answers: Annotated[
        list[Path], typer.Argument(metavar="ANSWERS...", help="Listeners' files, or folders.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")] = False,
) -> None:
    """Turn listeners' answers into preference rates and ratings, with intervals."""
    from abccont.evaluation.listening_files import read_key, read_listeners
    from abccont.evaluation.listening_results import results_to_dict, results_to_text, score_answers

    secret = read_key(key)
    results = score_answers(secret, read_listeners(answers, secret))
    print(json.dumps(results_to_dict(results), indent=2) if as_json else results_to_text(results))
