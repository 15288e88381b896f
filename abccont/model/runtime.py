"""One interface for decoding a step at a time, and the choice of the runtime behind it."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from abccont.errors import ModelError, Place
from abccont.model.folder import CRITIC_FILE, MANIFEST_FILE, ModelFolder
from abccont.model.tune_index import TuneIndex
from abccont.tokens.context import Context, Prompts, Steps, pad_tokens
from abccont.tokens.examples import Example
from abccont.tokens.timeline import Ints
from abccont.tokens.vocabulary import PAD, Vocabulary

if TYPE_CHECKING:
    from abccont.model.critic import Critic

Floats = NDArray[np.float32]


class Decoder(Protocol):
    """A batch being decoded. Its rows are the beams of each tune in turn."""

    def step(self, steps: Steps) -> Floats:
        """[row, token] logits for one more step."""

    def branch(self, parents: Ints) -> None:
        """Give each row the past of a row of the same tune. Rows that keep their own cost nothing."""

    def keep(self, tunes: Ints, rows: Ints) -> None:
        """Keep these tunes and their rows, in this order. Those that keep their places cost nothing."""


class Runtime(Protocol):
    def start(self, prompts: Prompts, beams: int) -> Decoder: ...


class Model:
    """A continuation model, on ONNX Runtime if it has been exported and otherwise on PyTorch."""

    def __init__(self, folder: ModelFolder, runtime: str | None = None) -> None:
        if folder.manifest.get("kind") != "tokens":
            raise ModelError("a baseline, which only 'abccont evaluate' can use", Place(str(folder.path)))
        if not isinstance(folder.manifest.get("max_prompt_tokens"), int):
            raise folder.damaged(MANIFEST_FILE)
        self.folder = folder
        self.max_prompt_tokens: int = folder.manifest["max_prompt_tokens"]
        self.vocabulary = Vocabulary.load(folder.path)
        self.runtime: Runtime
        if runtime == "onnx" or (runtime is None and folder.has_onnx):
            from abccont.model.onnx_runtime import OnnxRuntime

            self.runtime = OnnxRuntime(folder, len(self.vocabulary))
        else:
            from abccont.model.torch_runtime import TorchRuntime

            self.runtime = TorchRuntime(folder, self.vocabulary)

    @cached_property
    def trained_on(self) -> frozenset[int]:
        return frozenset(self.folder.trained_on().tolist())

    @cached_property
    def tune_index(self) -> TuneIndex | None:
        return TuneIndex.load(self.folder.path)

    @cached_property
    def critic(self) -> "Critic | None":
        from abccont.model.critic import Critic

        return Critic(self.folder) if (self.folder.path / CRITIC_FILE).exists() else None

    def token_log_probabilities(self, examples: Sequence[Example]) -> Floats:
        """[example, step] natural logarithms for the examples' targets, and 0 past their ends."""
        context = Context(examples, self.vocabulary)
        decoder = self.runtime.start(context.prompts(), beams=1)
        targets = pad_tokens([example.target for example in examples])
        context.extend(targets)
        steps = context.all_steps()
        scores = np.zeros(targets.shape, np.float32)
        for step, tokens in enumerate(targets.T):
            logits = decoder.step(Steps._make(array[:, step, None] for array in steps))
            scores[:, step] = log_softmax(logits)[np.arange(len(tokens)), tokens]
        return np.where(targets == PAD, 0, scores)


def log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(1, keepdims=True))
    return shifted
