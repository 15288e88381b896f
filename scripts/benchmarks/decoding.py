"""Our constrained search beside transformers' `generate` and CTranslate2.

The peers get an mBART of our model's shape and vocabulary size with random weights, our prompts' tokens and our
number of beams. They write as many tokens as our longest beam had: for a batch, the mean of that over its tunes.
Everyone is tried on each way of using the cores, and the best is shown.
"""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.inputs import first_files, read_sources
from benchmarks.measuring import ABCCONT, Usage, call, call_timed, figure, print_header, print_row, run, timed

LARGE_RECIPE = """
model: {width: 256, feed_forward: 1024, encoder_layers: 3, decoder_layers: 3}
train: {max_steps: 40, batch_size: 16, max_validation_pairs: 16}  # Enough to learn how long notes tend to be.
generate: {beams: 8}
"""
LARGE_TUNES = 200
PEER_POSITIONS = 2048
Batch = tuple[int, int, int]  # The first tune, how many there are, and the tokens to write.
Times = tuple[float, float]  # Wall and CPU seconds.


def compare_decoding(
    work: Path,
    models: Sequence[str],
    singles: int,
    batch: int,
    cores: int,
    repeats: int,
    peers: Sequence[str],
) -> None:
    print_header(
        *("Model", "Beams", "Tokens in, out", "Tunes at once", "System", "Best setting"),
        *("Wall, ms a tune", "CPU, ms a tune", "Peak, MB", "Its time over ours"),
    )
    for name in models:
        model = _large_model(work) if name == "6M" else name
        openings = first_files(work, "prompts" if name == "polyphony" else "openings", max(singles, batch))
        with TemporaryDirectory(dir=work) as folder:
            call(plan_work, model, openings, singles, batch, folder)
            plan = _read_plan(folder)
            if peers:
                call(build_peers, folder, "CTranslate2" in peers)
            systems = {
                system: _best_settings(system, folder, plan, cores, repeats) for system in ("abccont", *peers)
            }
        for mode, batches in enumerate(plan["modes"]):
            tunes = [tune for first, size, _ in batches for tune in plan["prompts"][first : first + size]]
            lengths = f"{mean(map(len, tunes)):.0f}, {mean(steps for _, _, steps in batches):.0f}"
            for system, bests in systems.items():
                usage, setting = bests[mode]
                print_row(
                    *(Path(name).name, plan["beams"], lengths, batches[0][1], system, setting),
                    *(figure(1000 * seconds / len(tunes)) for seconds in usage[:2]),
                    f"{usage.megabytes:,.0f}",
                    figure(usage.seconds / systems["abccont"][mode][0].seconds),
                )


def _large_model(work: Path) -> Path:
    model = work / "6M"
    if not (model / "model.json").exists():
        with TemporaryDirectory(dir=work) as name:
            recipe, dataset = Path(name, "recipe.yaml"), Path(name, "dataset")
            recipe.write_text(LARGE_RECIPE)
            run(*ABCCONT, "prepare", first_files(work, "melodies", LARGE_TUNES), "-o", dataset)
            run(*ABCCONT, "train", dataset, "-o", model, "--config", recipe, "--overwrite")
    return model


def _settings(system: str, cores: int) -> Iterator[tuple[Callable[..., Times], int, int, str]]:
    """The function that times a system, and its workers, its threads in each, and its number type."""
    spreads = sorted({(1, 1), (1, cores), (cores, 1)})
    if system == "abccont":
        yield from ((time_ours, *spread, "") for spread in spreads)
    elif system == "transformers":
        yield from ((time_transformers, *spread, "") for spread in spreads if spread[0] == 1)
    else:
        for kind in call(ctranslate2_types).result:
            yield from ((time_ctranslate2, *spread, kind) for spread in spreads)


def _best_settings(
    system: str, folder: str, plan: dict[str, Any], cores: int, repeats: int
) -> list[tuple[Usage, str]]:
    """The quickest setting for one tune at a time, and for a batch. Every trial is shown on standard error."""
    trials: list[list[tuple[Usage, str]]] = [[] for _ in plan["modes"]]
    for function, workers, threads, kind in _settings(system, cores):
        setting = ", ".join(filter(None, [kind, f"{workers} x {threads} threads"]))
        variables = {"OMP_NUM_THREADS": str(threads)}
        for own, batches in zip(trials, plan["modes"], strict=True):
            if workers <= batches[0][1]:
                usage = call_timed(
                    function, folder, batches, workers, threads, kind, repeats, variables=variables
                )
                own.append((usage, setting))
                print(f"{system}, {setting}, {batches[0][1]} at once:", *usage.cells, file=sys.stderr)
    return [min(own) for own in trials]


def _read_plan(folder: str) -> dict[str, Any]:
    return json.loads(Path(folder, "plan.json").read_text())


@cache
def _searcher(model_name: str, openings: str) -> tuple[Any, Any, Callable[[int], Any]]:
    """The model, its default search, and a function from an opening's number to a fresh request."""
    from abccont.generation.continuer import encode_pair, random_stream
    from abccont.generation.opening import plan_continuation, read_opening
    from abccont.generation.options import Options, choose_search
    from abccont.generation.rules import make_rules
    from abccont.generation.search import Request
    from abccont.model.folder import open_model
    from abccont.model.runtime import Model
    from abccont.score.passage import last_bars
    from abccont.tokens.atoms import home_interval

    model, options = Model(open_model(model_name)), Options()
    search = choose_search(options, model.folder)
    tasks = []
    for opening in map(read_opening, read_sources(openings)):
        prompt, plan = last_bars(opening.passage, options.bars), plan_continuation(opening, options.bars)
        interval = home_interval(prompt)
        rules = make_rules(opening.passage, prompt, interval, options, True, plan)
        tasks.append((encode_pair(model, prompt, plan, interval, options.bars), rules))
    return model, search, lambda tune: Request(*tasks[tune], random_stream(search, tasks[tune][0], 0))


def _search(model_name: str, openings: str, tunes: Sequence[int]) -> list[int]:
    """The length of each tune's longest beam. The tunes are batched as `generate` would batch them."""
    from abccont.generation.batching import in_batches
    from abccont.generation.search import beam_search

    model, search, request = _searcher(model_name, openings)
    found = in_batches(
        [*map(request, tunes)],
        lambda _: None,
        lambda item: search.beams * len(item.example.prompt),
        lambda requests: beam_search(model, requests, search.beams, search.temperature),
    )
    return [max(len(beam.tokens) for beam in beams) for beams in found]


def plan_work(model_name: str, openings: str, singles: int, batch: int, folder: str) -> None:
    """Run our search once, to learn the lengths that everyone is to read and write."""
    model, search, request = _searcher(model_name, openings)
    tunes = range(max(singles, batch))
    steps = _search(model_name, openings, tunes)
    plan = {
        "model": model_name,
        "openings": openings,
        "config": json.loads((model.folder.path / "config.json").read_text()),
        "tokens": len(model.vocabulary),
        "beams": search.beams,
        "prompts": [request(tune).example.prompt for tune in tunes],
        "modes": [
            [(tune, 1, steps[tune]) for tune in range(singles)],
            [(0, batch, round(mean(steps[:batch])))],
        ],
    }
    Path(folder, "plan.json").write_text(json.dumps(plan))


def _time_batches(batches: Sequence[Batch], repeats: int, decode: Callable[[range, int], object]) -> Times:
    first, size, steps = batches[0]
    decode(range(first, first + min(size, 4)), steps)  # To warm up.
    return timed(lambda: [decode(range(at, at + size), steps) for at, size, steps in batches], repeats)


def time_ours(
    folder: str, batches: Sequence[Batch], workers: int, threads: int, kind: str, repeats: int
) -> Times:
    plan = _read_plan(folder)
    task = plan["model"], plan["openings"]
    if workers == 1:
        return _time_batches(batches, repeats, lambda tunes, _: _search(*task, tunes))
    with ProcessPoolExecutor(workers, initializer=_search, initargs=(*task, [0])) as pool:

        def decode(tunes: range, steps: int) -> object:
            by_length = sorted(tunes, key=lambda tune: len(plan["prompts"][tune]))
            shares = [pool.submit(_search, *task, by_length[worker::workers]) for worker in range(workers)]
            return [share.result() for share in shares]

        return _time_batches(batches, repeats, decode)


def build_peers(folder: str, with_ctranslate2: bool) -> None:
    import transformers
    from tokenizers import Tokenizer, models

    plan = _read_plan(folder)
    config = transformers.MBartConfig.from_dict(plan["config"])
    config.update({"vocab_size": plan["tokens"], "max_position_embeddings": PEER_POSITIONS})
    config.update({"decoder_start_token_id": config.eos_token_id, "forced_eos_token_id": None})
    config.update(
        {"normalize_before": True, "tokenizer_class": "PreTrainedTokenizerFast"}
    )  # For the converter.
    transformers.set_seed(0)
    network = transformers.MBartForConditionalGeneration(config)
    network.save_pretrained(f"{folder}/transformers")
    if with_ctranslate2:
        from ctranslate2.converters import TransformersConverter

        names = Tokenizer(models.WordLevel({str(token): token for token in range(plan["tokens"])}, "3"))
        tokenizer = transformers.PreTrainedTokenizerFast(
            tokenizer_object=names, bos_token="0", pad_token="1", eos_token="2", unk_token="3"
        )
        tokenizer.save_pretrained(f"{folder}/transformers")
        TransformersConverter(f"{folder}/transformers").convert(f"{folder}/ctranslate2")


def _peer_batch_sizes(batches: Sequence[Batch], workers: int) -> list[int]:
    """A peer may split a batch by length, as we do: among its workers, or four times finer."""
    share = -(-batches[0][1] // workers)
    return sorted({share, -(-share // 4)})


def time_transformers(
    folder: str, batches: Sequence[Batch], workers: int, threads: int, kind: str, repeats: int
) -> Times:
    import torch
    from torch.nn.utils.rnn import pad_sequence
    from transformers import MBartForConditionalGeneration

    plan = _read_plan(folder)
    network = MBartForConditionalGeneration.from_pretrained(f"{folder}/transformers").eval()

    @torch.inference_mode()
    def decode(size: int, tunes: range, steps: int) -> None:
        prompts = sorted((torch.tensor(plan["prompts"][tune]) for tune in tunes), key=len)
        for first in range(0, len(prompts), size):
            tokens = pad_sequence(prompts[first : first + size], batch_first=True)
            lengths = {"min_new_tokens": steps, "max_new_tokens": steps}
            network.generate(tokens, attention_mask=tokens > 0, num_beams=plan["beams"], **lengths)

    sizes = _peer_batch_sizes(batches, workers)
    return min(_time_batches(batches, repeats, partial(decode, size)) for size in sizes)


def _import_ctranslate2() -> Any:
    # Its converters would import these, and their memory would count against it.
    sys.modules.update(torch=None, transformers=None)  # type: ignore[call-overload]
    import ctranslate2

    return ctranslate2


def ctranslate2_types() -> list[str]:
    return sorted(
        _import_ctranslate2().get_supported_compute_types("cpu") - {"int8_float32"}
    )  # That is int8.


def time_ctranslate2(
    folder: str, batches: Sequence[Batch], workers: int, threads: int, kind: str, repeats: int
) -> Times:
    plan = _read_plan(folder)
    translator = _import_ctranslate2().Translator(
        f"{folder}/ctranslate2", compute_type=kind, inter_threads=workers, intra_threads=threads
    )

    def decode(size: int, tunes: range, steps: int) -> None:
        prompts = [[*map(str, plan["prompts"][tune])] for tune in tunes]
        lengths = {"min_decoding_length": steps, "max_decoding_length": steps, "max_input_length": 0}
        found = translator.translate_batch(prompts, max_batch_size=size, beam_size=plan["beams"], **lengths)
        assert all(len(result.hypotheses[0]) == steps for result in found)

    sizes = _peer_batch_sizes(batches, workers)
    return min(_time_batches(batches, repeats, partial(decode, size)) for size in sizes)
