"""A contest entry: each prompt's answer checked, and zipped with its MIDI."""

import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path

from abccont.errors import AbccontError, OutputError, Place
from abccont.files import bytes_to_text, staged
from abccont.generation.continuer import Continuer
from abccont.generation.folders import Destination, generate_files
from abccont.generation.options import Options
from abccont.notation.converting import plan_outputs
from abccont.notation.reader import parse_tune
from abccont.notation.sources import Source
from abccont.progress import track
from abccont.render.midi import play_abc
from abccont.score.passage import count_bars, tune_to_passage


def check_answer(prompt: bytes, answer: bytes, name: str, bars: int) -> bytes:
    """The answer's MIDI, if it is the prompt with `bars` more bars that abc2midi has nothing against."""
    if not answer.startswith(prompt):
        remedy = "delete it if it is stale, or give the prompt an X: line and no byte-order mark"
        raise OutputError(f"does not start with its prompt, byte for byte; {remedy}", Place(name))
    texts = bytes_to_text(prompt), bytes_to_text(answer)
    before, after = (count_bars(tune_to_passage(parse_tune(text, name))) for text in texts)
    if after - before != bars:
        raise OutputError(f"adds {after - before} bars, not {bars}", Place(name))
    old, new = map(play_abc, texts)
    if complaints := new.complaints_beyond(old):
        raise OutputError(f"abc2midi says: {complaints[0]}", Place(name))
    return new.midi


def make_submission(
    prompts: Path, archive: Path, continuer: Continuer, options: Options, report: Callable[[object], None]
) -> int:
    """Answer the prompts in a folder named like `archive`, resuming there, and zip it only if all are sound."""
    answers = f"{archive.with_suffix('')}/"
    if archive.exists():
        raise OutputError("already exists; delete it or choose another name", Place(str(archive)))
    if prompts.resolve() == Path(answers).resolve():
        raise OutputError("would put the answers among the prompts; choose another name", Place(str(archive)))
    if kept := generate_files([str(prompts)], continuer, options, Destination(answers), report).kept:
        report(f"kept {kept} earlier answers in {answers}; delete it after changing the model or the seed")
    plan = plan_outputs([str(prompts)], answers)
    with staged(archive) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as bundle:
        faults = 0
        for path, sources in track(plan.items(), "Checking", len(plan)):
            try:
                answer, midi = _checked(path, sources, options.bars)
            except AbccontError as error:
                report(error)
                faults += 1
                continue
            name = path.relative_to(answers)
            bundle.writestr(f"abc/{name}", answer)
            bundle.writestr(f"midi/{name.with_suffix('.mid')}", midi)
        if faults:
            remedy = f"mend their prompts, delete the faulty ones from {answers}, and run this again"
            raise OutputError(
                f"not written: {faults} answers are missing or faulty; {remedy}", Place(str(archive))
            )
    return len(plan)


def _checked(path: Path, sources: Sequence[Source], bars: int) -> tuple[bytes, bytes]:
    if not path.exists():
        raise OutputError("has no answer", Place(sources[0].name))
    answer = path.read_bytes()
    return answer, check_answer(sources[0].read_bytes(), answer, str(path), bars)
