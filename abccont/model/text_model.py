"""A trained text baseline: scoring texts, and writing them with nothing to keep the music valid."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from pydantic import ValidationError
from tokenizers import Tokenizer

from abccont.model.folder import MANIFEST_FILE, ModelFolder
from abccont.model.network import load_weights
from abccont.model.text_codes import PAD, TOKENIZER_FILE, Characters, Pieces
from abccont.model.text_networks import BertToBert, Recurrent
from abccont.model.text_pairs import TextPair, cut_after_bar_lines
from abccont.progress import track
from abccont.recipe import ModelSettings, SearchSettings

ROWS = 128  # Of a batch, counting each beam.
MAX_GROWTH = 4  # A sample that never closes its bars ends at this many times its prompt's length.
BAR_LINE = ord("|")
# The original recipe's search.
BEAMS, MIN_TOKENS, MAX_TOKENS, BANNED_REPEAT = 20, 32, 320, 15


class Request(NamedTuple):
    prompt: str
    bar_lines: int  # How many are wanted.
    bar_rest: str  # Such as "z6".
    seed: Sequence[int]


class TextModel:
    def __init__(self, folder: ModelFolder) -> None:
        try:
            self.settings = ModelSettings.model_validate(folder.manifest.get("model"))
            self.search = SearchSettings.model_validate(folder.manifest.get("search"))
        except ValidationError as error:
            raise folder.damaged(MANIFEST_FILE) from error
        is_original = self.settings.architecture == "original"
        self.code = _load_pieces(folder) if is_original else Characters()
        self.network = (BertToBert if is_original else Recurrent)(self.settings, self.code.size).eval()
        load_weights(self.network, folder)

    @torch.inference_mode()
    def bits(self, pairs: Sequence[TextPair]) -> list[float]:
        """What each target costs after its prompt."""
        encoded = [(self._recent(prompt), target) for prompt, target in map(self.code.encode_pair, pairs)]
        bits = np.zeros(len(pairs))
        for rows in _batches([len(prompt) + len(target) for prompt, target in encoded], ROWS // 4):
            batch = self.network.batch([encoded[row] for row in rows])
            labels = batch.pop("labels")
            chosen = self.network(**batch).log_softmax(2).gather(2, labels[..., None])[..., 0]
            bits[rows] = chosen.masked_fill(labels == PAD, 0).sum(1).numpy() / -math.log(2)
        return bits.tolist()

    @torch.inference_mode()
    def write(self, requests: Sequence[Request]) -> list[str]:
        """The text that follows each prompt, up to the last bar line wanted if it gets that far."""
        prompts = [self._recent(self.code.encode(request.prompt)) for request in requests]
        lengths = [*map(len, prompts)]
        if isinstance(self.network, Recurrent):
            search, batches = self._sample, [*_batches(lengths, ROWS)]
        else:
            size = max(1, ROWS // (self.search.beams or BEAMS))
            search, batches = self._beams, [*_batches(lengths, size, lambda row: requests[row].bar_rest)]
        texts = [""] * len(requests)
        for rows in track(batches, f"Writing with {self.settings.architecture}", len(batches)):
            written = search([prompts[row] for row in rows], [requests[row] for row in rows])
            for row, tokens in zip(rows, written, strict=True):
                texts[row] = cut_after_bar_lines(self.code.decode(tokens), requests[row].bar_lines)
        return texts

    def _recent(self, prompt: list[int]) -> list[int]:
        return prompt[-self.settings.max_prompt_tokens :]

    def _sample(self, prompts: list[list[int]], requests: list[Request]) -> list[list[int]]:
        """All rows step together, so a row with a long prompt still reads while others write."""
        assert isinstance(self.network, Recurrent)
        texts = [[*prompt] for prompt in prompts]
        chances = [np.random.default_rng(request.seed) for request in requests]
        wanted = [request.bar_lines for request in requests]
        caps = [(1 + MAX_GROWTH) * len(prompt) for prompt in prompts]
        states = [None] * self.settings.layers
        active = [*range(len(texts))]
        begin, end = 0, min(map(len, prompts))
        while active:
            logits = self.network.advance(torch.tensor([texts[row][begin:end] for row in active]), states)
            shares = (logits[:, -1].double() / (self.search.temperature or 1)).softmax(1).cumsum(1).numpy()
            for row, share in zip(active, shares, strict=True):
                if len(texts[row]) == end:
                    token = int(share[:-1].searchsorted(chances[row].random()))
                    wanted[row] -= token == BAR_LINE != texts[row][-1]
                    texts[row].append(token)
            going = [wanted[row] > 0 and end + 1 < caps[row] for row in active]
            if not all(going):
                active = [row for row, goes in zip(active, going, strict=True) if goes]
                states = [Recurrent.keep_rows(state, torch.tensor(going)) for state in states]
            begin, end = end, end + 1
        return [text[len(prompt) :] for text, prompt in zip(texts, prompts, strict=True)]

    def _beams(self, prompts: list[list[int]], requests: list[Request]) -> list[list[int]]:
        assert isinstance(self.network, BertToBert)
        prompt = self.network.batch([(prompt, []) for prompt in prompts])["prompt"]
        written = self.network.model.generate(
            prompt,
            attention_mask=prompt != PAD,
            num_beams=self.search.beams or BEAMS,
            min_length=MIN_TOKENS,
            max_length=MAX_TOKENS,
            no_repeat_ngram_size=BANNED_REPEAT,
            bad_words_ids=[self.code.encode(requests[0].bar_rest)],
        )
        return written.tolist()


def _load_pieces(folder: ModelFolder) -> Pieces:
    try:
        return Pieces(Tokenizer.from_file(str(folder.path / TOKENIZER_FILE)))
    except Exception as error:  # The library raises nothing narrower.
        raise folder.damaged(TOKENIZER_FILE) from error


def _batches(
    lengths: Sequence[int], size: int, kind: Callable[[int], str] = lambda _: ""
) -> Iterator[list[int]]:
    """Indices in groups of one kind and like length."""
    for _, group in groupby(sorted(range(len(lengths)), key=lambda row: (kind(row), lengths[row])), kind):
        rows = [*group]
        yield from (rows[begin : begin + size] for begin in range(0, len(rows), size))
