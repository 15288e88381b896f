"""Linear layers in 8-bit integers, for the ONNX graphs.

The scale of a layer's input is fixed from sample pairs. One taken from the batch at run time would make a tune's
result depend on its neighbours.
"""

from typing import Any

import torch
from torch import Tensor, nn

Range = tuple[float, float]

LARGEST_WEIGHT = 63  # With all 8 bits, sums would overflow on processors that have AVX2 but not VNNI.
LARGEST_INPUT = 255
FEWEST_WEIGHTS = 128 * 128  # A smaller layer would gain nothing.


def input_ranges(network: nn.Module, batch: dict[str, Tensor]) -> dict[nn.Module, Range]:
    """The least and greatest input of each linear layer, widened to include 0."""
    ranges: dict[nn.Module, Range] = {}

    def note(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        ranges[layer] = min(float(inputs[0].min()), 0), max(float(inputs[0].max()), 1e-6)

    layers = (module for module in network.modules() if isinstance(module, nn.Linear))
    hooks = [layer.register_forward_pre_hook(note) for layer in layers]
    with torch.no_grad():
        network(**batch)
    for hook in hooks:
        hook.remove()
    return ranges


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, inputs: Tensor, scale: Tensor, zero: Tensor, *layer: Tensor) -> Tensor:
        weights, scales, bias = layer
        return inputs @ (weights * scales) + bias

    @staticmethod
    def symbolic(graph: Any, inputs: Any, scale: Any, zero: Any, weights: Any, scales: Any, bias: Any) -> Any:
        integers = graph.op("QuantizeLinear", inputs, scale, zero)
        no_offset = graph.op("Constant", value_t=torch.zeros((), dtype=torch.int8))
        product = graph.op(
            "com.microsoft::MatMulIntegerToFloat", integers, weights, scale, scales, zero, no_offset, bias
        )
        return product.setType(inputs.type().with_sizes([None] * inputs.type().dim()))


class Int8Linear(nn.Module):
    def __init__(self, layer: nn.Linear, inputs: Range) -> None:
        super().__init__()
        scale = (inputs[1] - inputs[0]) / LARGEST_INPUT
        weights = layer.weight.detach().T
        scales = weights.abs().amax(0).clamp(min=1e-12) / LARGEST_WEIGHT
        buffers = {
            "scale": torch.tensor(scale),
            "zero": torch.tensor(round(-inputs[0] / scale), dtype=torch.uint8),
            "weights": (weights / scales).round().to(torch.int8).contiguous(),
            "scales": scales,
            "bias": torch.zeros_like(scales) if layer.bias is None else layer.bias.detach(),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer)

    def forward(self, inputs: Tensor) -> Tensor:
        return _Product.apply(inputs, *self.buffers())


def quantise(module: nn.Module, ranges: dict[nn.Module, Range]) -> None:
    """Replace each of the module's linear layers that has a range and is large enough."""
    for name, child in list(module.named_children()):
        if isinstance(child, nn.Linear) and child in ranges and child.weight.numel() >= FEWEST_WEIGHTS:
            setattr(module, name, Int8Linear(child, ranges[child]))
        else:
            quantise(child, ranges)
