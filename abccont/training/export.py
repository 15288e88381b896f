"""ONNX graphs of an mBART network: one reads the prompts, and one takes a decoding step.

A step's rows are the beams of each tune in turn. They share their tune's cross-attention keys, and the caller
owns the self-attention cache, so a step copies neither. Other architectures run on PyTorch.
"""

import io
import warnings
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from abccont.model.copying import regroup
from abccont.model.folder import ENCODER_FILE, STEP_FILE
from abccont.model.network import Network
from abccont.tokens.context import FEATURE_SIZES, SHOWN_TOKENS
from abccont.tokens.timeline import LAGS, TIME_FEATURES
from abccont.tokens.vocabulary import PAD
from abccont.training.quantising import input_ranges, quantise

HIDDEN = -1e9


def _heads(attention: Any, vectors: Tensor) -> Tensor:
    """[batch, item, width] as [batch, head, item, head width]."""
    return regroup(vectors, attention.num_heads, attention.head_dim).transpose(1, 2)


def _attend(attention: Any, hidden: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
    """`keys` are transposed, and `_streamline` has scaled the queries."""
    queries = _heads(attention, attention.q_proj(hidden))
    mixed = (queries @ keys + bias).softmax(-1) @ values
    return attention.out_proj(regroup(mixed.transpose(1, 2), attention.embed_dim))


def _keys_and_values(attention: Any, hidden: Tensor) -> tuple[Tensor, Tensor]:
    return _heads(attention, attention.k_proj(hidden)).transpose(2, 3), _heads(
        attention, attention.v_proj(hidden)
    )


def _feed_forward(layer: Any, hidden: Tensor) -> Tensor:
    return hidden + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(hidden))))


class EncoderGraph(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, tokens: Tensor, features: Tensor, marks: Tensor) -> tuple[Tensor, ...]:
        network, encoder = self.network, self.network.encoder
        vectors = network.embed_prompt(network.token_table(), tokens, features, marks)
        hidden = encoder.layernorm_embedding(vectors)
        bias = (tokens == PAD).float()[:, None, None] * HIDDEN
        for layer in encoder.layers:
            normed = layer.self_attn_layer_norm(hidden)
            attended = _attend(layer.self_attn, normed, *_keys_and_values(layer.self_attn, normed), bias)
            hidden = _feed_forward(layer, hidden + attended)
        memory = encoder.layer_norm(hidden)
        return bias, *(
            part for layer in network.decoder.layers for part in _keys_and_values(layer.encoder_attn, memory)
        )


class StepGraph(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(
        self, shown: Tensor, features: Tensor, lags: Tensor, recalled: Tensor, *caches: Tensor
    ) -> tuple[Tensor, ...]:
        fresh: list[Tensor] = []
        layers = partial(self._layers, fresh, *caches)
        return self.network.predict(
            self.network.token_table(), (shown, features, lags, recalled), layers
        ), *fresh

    def _layers(self, fresh: list[Tensor], *inputs: Tensor) -> Tensor:
        decoder = self.network.decoder
        past_bias, memory_bias, *caches, hidden = inputs
        memories, pasts = caches[: len(caches) // 2], caches[len(caches) // 2 :]
        hidden = decoder.layernorm_embedding(hidden)
        shape = torch._shape_as_tensor(hidden)  # [tune, beam, width]
        for index, layer in enumerate(decoder.layers):
            own = layer.self_attn
            parts = own.all_proj(layer.self_attn_layer_norm(hidden))
            query, key, value = parts.reshape(-1, 3 * own.num_heads, 1, own.head_dim).split(own.num_heads, 1)
            past_keys, past_values = pasts[2 * index : 2 * index + 2]
            scores = torch.cat([(query * key).sum(-1, keepdim=True), query @ past_keys + past_bias], -1)
            scores = scores.softmax(-1)
            mixed = scores[..., :1] * value + scores[..., 1:] @ past_values
            hidden = hidden + own.out_proj(torch._reshape_from_tensor(mixed, shape))
            normed = layer.encoder_attn_layer_norm(hidden)
            keys, values = memories[2 * index : 2 * index + 2]
            hidden = _feed_forward(
                layer, hidden + _attend(layer.encoder_attn, normed, keys, values, memory_bias)
            )
            fresh += [key, value]
        return decoder.layer_norm(hidden)


def export_graph(
    graph: nn.Module, inputs: dict[str, tuple[Tensor, dict[int, str]]], outputs: list[str], path: Path
) -> None:
    stream = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            graph.eval(),
            tuple(sample for sample, _ in inputs.values()),
            stream,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes={name: axes for name, (_, axes) in inputs.items()},
            opset_version=20,
            dynamo=False,
        )
    model = onnx.load_from_string(stream.getvalue())
    _halve_weights(model.graph)
    for node in model.graph.node:
        node.doc_string = ""
    onnx.save(model, path)


def _halve_weights(graph: onnx.GraphProto) -> None:
    """Store in half precision what loses nothing by it. ONNX Runtime widens it once, when it loads."""
    for tensor in graph.initializer:
        weights, name = onnx.numpy_helper.to_array(tensor), tensor.name
        if (
            weights.dtype == np.float32
            and weights.ndim > 1
            and np.array_equal(weights.astype(np.float16), weights)
        ):
            tensor.CopyFrom(onnx.numpy_helper.from_array(weights.astype(np.float16), f"{name}.half"))
            graph.node.insert(
                0, onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            )


@torch.no_grad()
def _streamline(network: Network, batch: dict[str, Tensor]) -> Network:
    """A copy for the graphs: with queries scaled beforehand, one projection for a step's attention, and integers."""
    network = deepcopy(network).eval()
    ranges = input_ranges(network, batch)
    attention: Any
    for attention in network.modules():
        if hasattr(attention, "q_proj"):
            for weights in attention.q_proj.parameters():
                weights *= attention.scaling
    for layer in network.decoder.layers:
        own = layer.self_attn
        own.all_proj = nn.Linear(own.embed_dim, 3 * own.embed_dim)
        for name, weights in own.all_proj.named_parameters():
            weights.copy_(torch.cat([getattr(part, name) for part in (own.q_proj, own.k_proj, own.v_proj)]))
        ranges[own.all_proj] = ranges[own.q_proj]
    if network.echoes:
        del ranges[network.echo_narrow]  # Its input is constant, so it is worked out only once.
    quantise(network, ranges)
    return network


def export_onnx(network: Network, folder: Path, batch: dict[str, Tensor]) -> None:
    """Write the two graphs, if the architecture has them. `batch` has typical arguments of the network."""
    if network.backbone_config.model_type != "mbart":
        return
    network = _streamline(network, batch)
    tunes, beams, length, past = 2, 3, 5, 7
    prompts = {0: "tune", 1: "token"}
    tokens = torch.ones(tunes, length, dtype=torch.long)
    features = torch.zeros(tunes, length, len(TIME_FEATURES) + 1, dtype=torch.long)
    marks = torch.zeros(tunes, length, LAGS, dtype=torch.int8)
    parts = [f"{part}_{index}" for index in range(len(network.decoder.layers)) for part in ("keys", "values")]
    memory_names = ["memory_bias", *(f"memory_{part}" for part in parts)]
    encoder = EncoderGraph(network)
    export_graph(
        encoder,
        {"tokens": (tokens, prompts), "features": (features, prompts), "marks": (marks, prompts)},
        memory_names,
        folder / ENCODER_FILE,
    )

    with torch.no_grad():
        memories = encoder(tokens, features, marks)
    rows = {0: "tune", 1: "beam"}
    inputs = {
        "shown": (torch.ones(tunes, beams, SHOWN_TOKENS, dtype=torch.long), rows),
        "features": (torch.zeros(tunes, beams, len(FEATURE_SIZES), dtype=torch.long), rows),
        "lags": (torch.zeros(tunes, beams, 4, LAGS, dtype=torch.long), rows),
        "recalled": (torch.zeros(tunes, beams, 3, length, dtype=torch.int16), rows | {3: "earlier"}),
        "past_bias": (torch.zeros(past), {0: "past"}),
    }
    for name, memory in zip(memory_names, memories, strict=True):
        inputs[name] = (memory, {0: "tune", 2 if "values" in name else 3: "token"})
    for part, memory in zip(parts, memories[1:], strict=True):
        axis = 2 if "values" in part else 3
        shape = [tunes * beams, *memory.shape[1:]]
        shape[axis] = past
        inputs[f"past_{part}"] = (torch.zeros(shape), {0: "row", axis: "past"})
    export_graph(StepGraph(network), inputs, ["logits", *parts], folder / STEP_FILE)
