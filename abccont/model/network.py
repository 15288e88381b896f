"""The network: a HuggingFace encoder and decoder between our own embeddings and output layer.

Musical time takes the place of token positions, so no prompt or target is too long for it.
"""

import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, EncoderDecoderModel

from abccont.errors import ModelError, Place
from abccont.files import write_file
from abccont.model.copying import Copier, regroup
from abccont.model.folder import BACKBONE_FILE, WEIGHTS_FILE, ModelFolder
from abccont.score.pitch import Pitch
from abccont.tokens.atoms import LENGTHS, STEPS, Hold, Length
from abccont.tokens.context import FEATURE_SIZES, SHOWN_TOKENS
from abccont.tokens.vocabulary import PAD, Vocabulary

ECHO_WIDTH = 48
COPIER_SCALE = 0.25  # Embeddings are small, and would be drowned while the copier is still learning.
BERT2BERT = "encoder-decoder"
# Where each kind of trait starts: staff step, pitch class, accidental, hold, length, and then the rest.
_CLASS, _ALTER, _HOLD, _LENGTH = STEPS, STEPS + 12, STEPS + 17, STEPS + 18
TRAITS = _LENGTH + len(LENGTHS) + 1


def token_traits(vocabulary: Vocabulary) -> Tensor:
    """[token, trait] counts. Tokens that share a pitch or a length share part of their embedding."""
    counts = [[0.0] * TRAITS for _ in vocabulary.atoms]
    for row, atoms in zip(counts, vocabulary.atoms, strict=True):
        for atom in atoms:
            traits: tuple[int, ...] = (TRAITS - 1,)
            if type(atom) is Pitch:
                traits = (atom.step, _CLASS + atom.midi % 12, _ALTER + atom.alter + 2)
            elif type(atom) is Hold:
                traits = (atom.step, _HOLD)
            elif type(atom) is Length:
                traits = (_LENGTH + LENGTHS.index(atom.units),)
            for trait in traits:
                row[trait] += 1
    return torch.tensor(counts)


def sum_embeddings(table: Tensor, indices: Tensor) -> Tensor:
    """The rows of a table that the last axis of `indices` names, added up."""
    if torch.jit.is_tracing():  # A bag of embeddings is quicker to train, but exports as a loop.
        return table[indices].sum(-2)
    return nn.functional.embedding_bag(indices.flatten(0, -2), table, mode="sum").view(
        *indices.shape[:-1], -1
    )


class NoPositions(nn.Module):
    def forward(self, *_: Any, **__: Any) -> Tensor:
        return torch.zeros(())


class Network(nn.Module):
    traits: Tensor

    def __init__(self, backbone: Any, vocabulary: Vocabulary, echoes: bool) -> None:
        super().__init__()
        self.backbone_config = backbone.config
        self.is_bert = backbone.config.model_type == BERT2BERT
        if self.is_bert:
            self.encoder, self.decoder = backbone.encoder, backbone.decoder.base_model
        else:
            self.encoder, self.decoder = backbone.get_encoder(), backbone.get_decoder()
        for stack in (self.encoder, self.decoder):
            width = stack.get_input_embeddings().embedding_dim
            stack.set_input_embeddings(None)
            for name, replacement in (("embed_positions", NoPositions()), ("pooler", None)):
                if hasattr(stack, name):
                    setattr(stack, name, replacement)
        self.register_buffer("traits", token_traits(vocabulary), persistent=False)
        self.trait_vectors = nn.Parameter(torch.randn(TRAITS, width) * 0.02)
        self.token_vectors = nn.Parameter(torch.randn(len(vocabulary), width) * 0.02)
        self.feature_vectors = nn.Parameter(torch.randn(sum(FEATURE_SIZES), width) * 0.015)
        self.token_bias = nn.Parameter(torch.zeros(len(vocabulary)))
        self.input_norm = nn.LayerNorm(width)
        self.output_norm = nn.LayerNorm(width)
        self.echoes = echoes
        if echoes:
            self.echo_narrow = nn.Linear(width, ECHO_WIDTH, bias=False)
            self.echo_mix = nn.Linear((SHOWN_TOKENS - 1) * ECHO_WIDTH, width, bias=False)
            self.echo_gates = nn.Linear(width, SHOWN_TOKENS)
            self.copier = Copier(width, vocabulary)

    def token_table(self) -> Tensor:
        """[token, width], for both input and output."""
        with torch.autocast(self.traits.device.type, enabled=False):
            return self.token_vectors + self.traits @ self.trait_vectors

    def _timed(self, vectors: Tensor, features: Tensor) -> Tensor:
        return self.input_norm(vectors + sum_embeddings(self.feature_vectors, features))

    def embed_prompt(self, table: Tensor, tokens: Tensor, features: Tensor, marks: Tensor) -> Tensor:
        vectors = nn.functional.embedding(tokens, table)
        if self.echoes:
            vectors = vectors + COPIER_SCALE * self.copier.embed_marks(marks)
        return self._timed(vectors, features)

    def predict(self, table: Tensor, steps: Sequence[Tensor], decoder: Callable[[Tensor], Tensor]) -> Tensor:
        """[row, step, token] logits, from the arrays of `Steps` and a function that runs the decoder's layers."""
        shown, features, lags, recalled = steps
        vectors = nn.functional.embedding(shown[..., 0], table)
        if self.echoes:
            keys = self.copier.keys(lags)
            echoed = nn.functional.embedding(shown[..., 1:], self.echo_narrow(table))
            vectors = vectors + self.echo_mix(regroup(echoed, (SHOWN_TOKENS - 1) * ECHO_WIDTH))
            vectors = vectors + COPIER_SCALE * self.copier.embed(table, lags, keys)
        hidden = self.output_norm(decoder(self._timed(vectors, features)))
        logits = nn.functional.linear(hidden, table, self.token_bias).float()
        if self.echoes:
            # Gates let the network favour or shun each token that it was shown.
            logits = logits.scatter_add(2, shown, self.echo_gates(hidden).float())
            logits = self.copier.vote(logits, hidden, lags, keys, recalled)
        return logits

    def _run(self, stack: nn.Module, vectors: Tensor, **arguments: Any) -> Tensor:
        if self.is_bert:
            zeros = vectors.new_zeros(vectors.shape[:2], dtype=torch.long)
            arguments |= {"position_ids": zeros, "token_type_ids": zeros}
        return stack(inputs_embeds=vectors, **arguments).last_hidden_state

    def encode(self, table: Tensor, tokens: Tensor, features: Tensor, marks: Tensor) -> Tensor:
        vectors = self.embed_prompt(table, tokens, features, marks)
        return self._run(self.encoder, vectors, attention_mask=tokens != PAD)

    def decode(
        self, table: Tensor, memory: Tensor, visible: Tensor, steps: Sequence[Tensor], cache: Any = None
    ) -> Tensor:
        decoder = partial(
            self._run,
            self.decoder,
            encoder_hidden_states=memory,
            encoder_attention_mask=visible,
            cache=cache,
            use_cache=cache is not None,
        )
        return self.predict(table, steps, decoder)

    def forward(
        self,
        prompt: Tensor,
        prompt_features: Tensor,
        marks: Tensor,
        shown: Tensor,
        features: Tensor,
        lags: Tensor,
        recalled: Tensor,
    ) -> Tensor:
        """[pair, step, token] logits, from the arrays of a `Context`."""
        table = self.token_table()
        memory = self.encode(table, prompt, prompt_features, marks)
        return self.decode(table, memory, prompt != PAD, (shown, features, lags, recalled))


def build_backbone(config: Any) -> Any:
    """A backbone with random weights."""
    # Set here, so that a file cannot name code to fetch. On a CPU the fused kernel's backward pass is slower.
    config._attn_implementation = None if torch.cuda.is_available() else "eager"
    if config.model_type == BERT2BERT:
        return EncoderDecoderModel(config)
    return AutoModel.from_config(config, trust_remote_code=False)


def save_weights(network: nn.Module, folder: Path) -> None:
    """Round the network to half precision, which halves the folder, and save it."""
    weights = {name: tensor.cpu().half().contiguous() for name, tensor in network.state_dict().items()}
    network.load_state_dict(weights)
    write_file(folder / WEIGHTS_FILE, save(weights))


def load_weights(network: nn.Module, folder: ModelFolder, defaults: dict[str, Tensor] | None = None) -> None:
    try:
        network.load_state_dict((defaults or {}) | load_file(folder.path / WEIGHTS_FILE))
    except (OSError, RuntimeError, SafetensorError) as error:
        raise folder.damaged(WEIGHTS_FILE) from error


def save_network(network: Network, folder: Path) -> None:
    config = network.backbone_config.to_dict()
    config.pop("_name_or_path", None)
    (folder / BACKBONE_FILE).write_text(json.dumps(config, indent=2, sort_keys=True) + "\n")
    save_weights(network, folder)


def load_network(folder: ModelFolder, vocabulary: Vocabulary, dropout: float | None = None) -> Network:
    try:
        config = AutoConfig.for_model(**json.loads((folder.path / BACKBONE_FILE).read_bytes()))
        if dropout is not None and hasattr(config, "dropout"):
            config.dropout = dropout
        backbone = build_backbone(config)
    except (OSError, ValueError, TypeError, KeyError) as error:
        path = folder.path / BACKBONE_FILE
        raise ModelError(
            "not a built-in transformers encoder-decoder; restore it", Place(str(path))
        ) from error
    network = Network(backbone, vocabulary, folder.manifest["echoes"])
    lacks_copier = folder.manifest["version"] == 1 and network.echoes
    load_weights(network, folder, network.copier.state_dict(prefix="copier.") if lacks_copier else None)
    return network.eval()
