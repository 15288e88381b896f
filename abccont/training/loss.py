"""Cross-entropy that stays right under gradient accumulation and across processes."""

from torch import Tensor, nn

from abccont.tokens.timeline import ECHO_BARS
from abccont.tokens.vocabulary import PAD

IGNORED = -100


def pair_losses(logits: Tensor, labels: Tensor) -> Tensor:
    """The summed loss of each target, in nats."""
    losses = nn.functional.cross_entropy(
        logits.flatten(0, 1).float(), labels.flatten(), ignore_index=IGNORED, reduction="none"
    )
    return losses.view(labels.shape).sum(1)


def token_loss(logits: Tensor, labels: Tensor, num_items_in_batch: Tensor | None = None) -> Tensor:
    """This micro-batch's share of the mean over all labels of the optimiser step.

    The models' built-in losses are means over the micro-batch, which `Trainer` would add up unscaled.
    """
    count = (labels != IGNORED).sum() if num_items_in_batch is None else num_items_in_batch
    return pair_losses(logits, labels).sum() / count


def unlikelihood(logits: Tensor, labels: Tensor, shown: Tensor) -> Tensor:
    """The summed penalty on repeating an earlier bar's note where the real tune did not (Welleck and others, 2020)."""
    echoes = shown[..., -len(ECHO_BARS) :]
    unwanted = (echoes != labels[..., None]) & (echoes != PAD) & (labels[..., None] != IGNORED)
    chances = logits.float().softmax(-1).gather(-1, echoes)
    return -((1 - chances).clamp(min=1e-5).log() * unwanted).sum()
