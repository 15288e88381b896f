"""The text baselines' networks.

`batch` turns pairs of token lists into `forward`'s arguments and `labels`, which are `PAD` outside the target.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers import BertConfig, EncoderDecoderConfig

from abccont.model.network import build_backbone
from abccont.model.text_codes import END, PAD, START
from abccont.recipe import ModelSettings
from abccont.tokens.context import pad_tokens

POSITIONS = 512  # As in BERT.
TokenPair = tuple[list[int], list[int]]


def _pad(rows: Sequence[Sequence[int]]) -> Tensor:
    return torch.tensor(pad_tokens(rows))


class Recurrent(nn.Module):
    """Recurrent layers, each normalised and with a residual path, and then one dense layer."""

    def __init__(self, settings: ModelSettings, tokens: int) -> None:
        super().__init__()
        width = settings.width
        self.embedding = nn.Embedding(tokens, width)
        nn.init.normal_(self.embedding.weight, std=0.3)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(settings.layers))
        self.cells = nn.ModuleList(_new_cell(settings) for _ in range(settings.layers))
        self.dropout = nn.Dropout(settings.dropout)
        activation = {"tanh": nn.Tanh, "relu": nn.ReLU}[settings.activation]
        self.head = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), activation(), nn.Linear(width, tokens)
        )

    @staticmethod
    def batch(pairs: Sequence[TokenPair]) -> dict[str, Tensor]:
        return {
            "tokens": _pad([prompt + target[:-1] for prompt, target in pairs]),
            "labels": _pad([[PAD] * (len(prompt) - 1) + target for prompt, target in pairs]),
        }

    def forward(self, tokens: Tensor) -> Tensor:
        return self.advance(tokens, [None] * len(self.cells))

    def advance(self, tokens: Tensor, states: list[Any]) -> Tensor:
        """[row, step, token] logits. Each layer starts from its item of `states`, and replaces it."""
        hidden = self.embedding(tokens.T)  # [step, row, width]
        for index, (norm, cell) in enumerate(zip(self.norms, self.cells, strict=True)):
            output, states[index] = cell(norm(hidden), states[index])
            # One mask for all steps regularises a recurrent network better, and is far cheaper to draw.
            hidden = hidden + output * self.dropout(torch.ones_like(hidden[:1]))
        return self.head(hidden).transpose(0, 1)

    @staticmethod
    def keep_rows(state: Any, rows: Tensor) -> Any:
        """One layer's state for some rows. An LSTM's has two parts."""
        return tuple(part[:, rows] for part in state) if isinstance(state, tuple) else state[:, rows]


def _new_cell(settings: ModelSettings) -> nn.RNNBase:
    width = settings.width
    cell: Any
    if settings.architecture == "rnn":
        cell = nn.RNN(width, width, nonlinearity=settings.activation)
    else:
        cell = (nn.LSTM if settings.architecture == "lstm" else nn.GRU)(width, width)
        # The second gate of both keeps the old state. Starting it open lets gradients reach earlier bars.
        nn.init.ones_(cell.bias_hh_l0[width : 2 * width])
    return cell


class BertToBert(nn.Module):
    """The original recipe's network, with BERT's own token positions. They limit both texts' lengths."""

    def __init__(self, settings: ModelSettings, tokens: int) -> None:
        super().__init__()
        sides = (
            BertConfig(
                vocab_size=tokens,
                max_position_embeddings=POSITIONS,
                hidden_size=settings.width,
                intermediate_size=settings.feed_forward,
                num_attention_heads=settings.heads,
                num_hidden_layers=layers,
                hidden_dropout_prob=settings.dropout,
                attention_probs_dropout_prob=settings.dropout,
            )
            for layers in (settings.encoder_layers, settings.decoder_layers)
        )
        config = EncoderDecoderConfig.from_encoder_decoder_configs(*sides)
        config.decoder_start_token_id, config.eos_token_id, config.pad_token_id = START, END, PAD
        self.model = build_backbone(config)
        self.model.encoder.pooler = None
        self.register_state_dict_post_hook(_copy_tied_weights)

    @staticmethod
    def batch(pairs: Sequence[TokenPair]) -> dict[str, Tensor]:
        targets = [target[:POSITIONS] for _, target in pairs]
        return {
            "prompt": _pad([prompt[-POSITIONS:] for prompt, _ in pairs]),
            "written": _pad([[START, *target[:-1]] for target in targets]),
            "labels": _pad(targets),
        }

    def forward(self, prompt: Tensor, written: Tensor) -> Tensor:
        return self.model(prompt, prompt != PAD, written, use_cache=False).logits


def _copy_tied_weights(module: nn.Module, weights: dict[str, Tensor], *_: Any) -> None:
    """BERT's output layer is its token table, and safetensors refuses one tensor under two names."""
    weights.update({name: tensor.clone() for name, tensor in weights.items() if "predictions" in name})
