"""`abccont prepare`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    sources: Annotated[
        list[str], typer.Argument(metavar="SOURCE...", help="Files, folders, archives or music21:NAME.")
    ],
    output: Annotated[Path, typer.Option("-o", "--output", help="The dataset folder to make.")],
    config: Annotated[Path | None, typer.Option(help="A recipe; see configs/.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier dataset.")] = False,
) -> None:
    """Clean tunes into pairs, learn the BPE and save a dataset."""
    from abccont import prepare

    summary = prepare(sources, output, config=config, overwrite=overwrite)
    for what, removed in (("tunes", summary.removed_tunes), ("pairs", summary.removed_pairs)):
        print(f"Removed {sum(removed.values())} {what}")
        for reason, count in sorted(removed.items(), key=lambda item: -item[1]):
            print(f"{count:9}  {reason}")
    print(f"Kept {sum(summary.tunes.values())} tunes in {summary.variant_groups} groups of variants")
    for split, tunes in summary.tunes.items():
        print(f"{tunes:9}  {split} tunes, with {summary.pairs[split]} pairs")
    print(f"Learned {summary.vocabulary_size} tokens with {summary.bpe_trainer}")
    print(f"Saved {output}; {output / 'removed.csv'} lists what was removed")
