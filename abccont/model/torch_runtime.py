"""Decoding with the network itself, for any architecture, and on a GPU if there is one."""

from typing import Any

import torch
from transformers import DynamicCache, EncoderDecoderCache

from abccont.model.folder import ModelFolder
from abccont.model.network import Network, load_network
from abccont.model.runtime import Floats
from abccont.tokens.context import Prompts, Steps
from abccont.tokens.timeline import Ints
from abccont.tokens.vocabulary import PAD, Vocabulary


class TorchRuntime:
    def __init__(self, folder: ModelFolder, vocabulary: Vocabulary) -> None:
        device = "cuda" if torch.cuda.is_available() else "cpu"
        self.network = load_network(folder, vocabulary).to(device).requires_grad_(False)

    def start(self, prompts: Prompts, beams: int) -> "TorchDecoder":
        return TorchDecoder(self.network, prompts, beams)


class TorchDecoder:
    def __init__(self, network: Network, prompts: Prompts, beams: int) -> None:
        self.network = network
        self.table = network.token_table()
        tokens, features, marks = map(self._tensor, prompts)
        self.memory = network.encode(self.table, tokens, features, marks).repeat_interleave(beams, 0)
        self.visible = (tokens != PAD).repeat_interleave(beams, 0)
        self.cache = EncoderDecoderCache(DynamicCache(), DynamicCache())

    def _tensor(self, array: Any) -> torch.Tensor:
        return torch.tensor(array, device=self.table.device)

    def step(self, steps: Steps) -> Floats:
        tensors = [*map(self._tensor, steps)]
        logits = self.network.decode(self.table, self.memory, self.visible, tensors, self.cache)
        return logits[:, 0].cpu().numpy()

    def branch(self, parents: Ints) -> None:
        self.cache.self_attention_cache.reorder_cache(self._tensor(parents))

    def keep(self, tunes: Ints, rows: Ints) -> None:
        kept = self._tensor(rows)
        self.memory, self.visible = self.memory[kept], self.visible[kept]
        self.cache.reorder_cache(kept)
