"""One tune from the start of a process to its exit, beside a process that only imports a transformers model."""

import sys
from pathlib import Path

from benchmarks.inputs import first_files
from benchmarks.measuring import ABCCONT, USAGE_COLUMNS, figure, median_usage, print_header, print_row, run

PEER = "from transformers import MBartForConditionalGeneration"
API = "import abccont, sys; abccont.continue_tune(open(sys.argv[1], errors='replace').read())"
WAYS = {"`abccont generate`": (*ABCCONT, "generate"), "`continue_tune`": (sys.executable, "-c", API)}
KINDS = {"openings": "A melody", "prompts": "A contest prompt"}


def compare_starts(work: Path, tunes: int, repeats: int) -> None:
    """Each run of ours has another tune. The median hides the first run, which fills the disk's cache."""
    files = {name: sorted(first_files(work, kind, tunes).iterdir()) for kind, name in KINDS.items()}
    print_header("Process", "Input", *USAGE_COLUMNS, "Share of the import's time")
    peer = median_usage(run(sys.executable, "-c", PEER) for _ in range(repeats))
    print_row("Importing transformers' mBART", "", *peer.cells, figure(1))
    for name, paths in files.items():
        for way, command in WAYS.items():
            usage = median_usage(run(*command, path) for path in paths)
            print_row(way, name, *usage.cells, figure(usage.seconds / peer.seconds))
