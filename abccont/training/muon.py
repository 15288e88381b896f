"""Muon (Jordan and others, 2024): momentum made orthogonal, for the weights of linear layers.

Updates are scaled to the size of AdamW's, so one learning rate serves it and the AdamW that moves everything else.
PyTorch's own Muon cannot share an optimiser with AdamW, and `Trainer` takes only one.
"""

from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM = 0.95
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
ITERATIONS = 5
ADAMW_UPDATE_SIZE = 0.2


def orthogonalise(matrices: Tensor) -> Tensor:
    """Move all singular values of each of [batch, rows, columns] near to 1."""
    is_tall = matrices.shape[1] > matrices.shape[2]
    wide = matrices.mT if is_tall else matrices
    wide = wide / (wide.norm(dim=(1, 2), keepdim=True) + 1e-7)
    a, b, c = NEWTON_SCHULZ
    for _ in range(ITERATIONS):
        gram = wide @ wide.mT
        wide = torch.baddbmm(wide, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), wide, beta=a)
    return wide.mT if is_tall else wide


class Muon(torch.optim.AdamW):
    def __init__(self, network: nn.Module, rate: float, decay: float, dtype: torch.dtype) -> None:
        linear = {module.weight for module in network.modules() if isinstance(module, nn.Linear)}
        linear -= {module.weight for module in network.modules() if isinstance(module, nn.Embedding)}
        cells = (module for module in network.modules() if isinstance(module, nn.RNNBase))
        linear |= {weight for cell in cells for weight in cell.parameters() if weight.dim() > 1}
        others = [weight for weight in network.parameters() if weight not in linear]
        groups: list[dict[str, Any]] = [
            {"params": [weight for weight in network.parameters() if weight in linear]},
            {"params": [weight for weight in others if weight.dim() > 1]},
            {"params": [weight for weight in others if weight.dim() < 2], "weight_decay": 0.0},
        ]
        super().__init__(groups, rate, betas=(0.9, 0.98), weight_decay=decay, foreach=True)
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        group = self.param_groups[0]
        by_shape: dict[torch.Size, list[tuple[Tensor, Tensor]]] = {}
        for weight in group["params"]:
            if weight.grad is None:
                continue
            state = self.state[weight]
            if not state:  # AdamW expects a step in every state that it restores.
                state.update(momentum=torch.zeros_like(weight), step=torch.zeros(()))
            state["momentum"].lerp_(weight.grad, 1 - MOMENTUM)
            by_shape.setdefault(weight.shape, []).append(
                (weight, weight.grad.lerp(state["momentum"], MOMENTUM))
            )
            weight.grad = None  # So that AdamW passes it by.
        for shape, pairs in by_shape.items():
            updates = orthogonalise(torch.stack([update for _, update in pairs]).to(self.dtype))
            for (weight, _), update in zip(pairs, updates, strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.add_(update, alpha=-group["lr"] * ADAMW_UPDATE_SIZE * max(shape) ** 0.5)
        return super().step(closure)
