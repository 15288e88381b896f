"""Decoding with the graphs of training/export.py. The self-attention cache is updated in place."""

import os

import numpy as np
import onnxruntime

from abccont.model.folder import ENCODER_FILE, STEP_FILE, ModelFolder
from abccont.model.runtime import Floats
from abccont.tokens.context import Prompts, Steps
from abccont.tokens.timeline import Ints
from abccont.tokens.vocabulary import PAD, TOKENIZER_FILE

CACHE_GROWTH = 16


def open_session(folder: ModelFolder, name: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.enable_mem_pattern = False
    threads = os.environ.get("OMP_NUM_THREADS", "")
    options.intra_op_num_threads = int(threads) if threads.isdecimal() else 0
    # Waiting threads would otherwise spin while the search, or the other graph, needs the core.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        return onnxruntime.InferenceSession(folder.path / name, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise folder.damaged(name) from error


class OnnxRuntime:
    def __init__(self, folder: ModelFolder, tokens: int) -> None:
        self.encoder, self.step = open_session(folder, ENCODER_FILE), open_session(folder, STEP_FILE)
        self.input_names = [item.name for item in self.step.get_inputs()]
        # Graphs without a copier, like those of format 1, take fewer of a step's arrays.
        self.step_fields = [name for name in Steps._fields if name in self.input_names]
        if self.step.get_outputs()[0].shape[-1] != tokens:
            raise folder.damaged(TOKENIZER_FILE)

    def start(self, prompts: Prompts, beams: int) -> "OnnxDecoder":
        """Each prompt is read alone and padded on the right, which leaves its sums the same in any batch."""
        names = [item.name for item in self.encoder.get_inputs()]
        memories: list[Floats] = []
        for tune, length in enumerate(np.count_nonzero(prompts.tokens != PAD, 1)):
            own = self.encoder.run(
                None, {name: getattr(prompts, name)[tune, None, -length:] for name in names}
            )
            own[2::2] = [values.swapaxes(2, 3) for values in own[2::2]]
            if not memories:
                tunes, width = prompts.tokens.shape
                memories = [np.zeros((tunes, *part.shape[1:3], width), np.float32) for part in own]
                memories[0][:] = -np.inf
            for memory, part in zip(memories, own, strict=True):
                memory[tune, ..., :length] = part[0]
        memories[2::2] = [values.swapaxes(2, 3).copy() for values in memories[2::2]]
        return OnnxDecoder(self, memories, beams)


class OnnxDecoder:
    """`memories` are a bias and then each layer's keys and values, as are `pasts` without the bias.

    Keys have their tokens on the last axis, and values on the one before.
    """

    def __init__(self, runtime: OnnxRuntime, memories: list[Floats], beams: int) -> None:
        self.runtime = runtime
        self.memories = memories
        tunes, heads, head_width, _ = memories[1].shape
        self.length = 0
        self.bias = np.zeros(0, np.float32)  # Hides the part of the cache that is still empty.
        keys = np.zeros((tunes * beams, heads, head_width, 0), np.float32)
        self.pasts = [keys, keys.swapaxes(2, 3)] * (len(memories) // 2)

    def _grow(self) -> None:
        self.bias = np.concatenate([self.bias, np.full(CACHE_GROWTH, -np.inf, np.float32)])
        for index, past in enumerate(self.pasts):
            axis = 3 - index % 2
            room = (*past.shape[:axis], CACHE_GROWTH, *past.shape[axis + 1 :])
            self.pasts[index] = np.concatenate([past, np.zeros(room, np.float32)], axis)

    def step(self, steps: Steps) -> Floats:
        if self.length == len(self.bias):
            self._grow()
        arrays = (getattr(steps, name) for name in self.runtime.step_fields)
        rows = (array.reshape(len(self.memories[0]), -1, *array.shape[2:]) for array in arrays)
        inputs = zip(self.runtime.input_names, (*rows, self.bias, *self.memories, *self.pasts), strict=True)
        logits, *fresh = self.runtime.step.run(None, dict(inputs))
        for layer in range(0, len(fresh), 2):
            self.pasts[layer][..., self.length] = fresh[layer][:, :, 0]
            self.pasts[layer + 1][:, :, self.length] = fresh[layer + 1][:, :, 0]
        self.bias[self.length] = 0
        self.length += 1
        return logits.reshape(-1, logits.shape[-1])

    def branch(self, parents: Ints) -> None:
        self.pasts = _select_in_place(self.pasts, parents)

    def keep(self, tunes: Ints, rows: Ints) -> None:
        self.memories, self.pasts = _select_in_place(self.memories, tunes), _select_in_place(self.pasts, rows)


def _select_in_place(arrays: list[Floats], rows: Ints) -> list[Floats]:
    moved = np.flatnonzero(rows != np.arange(len(rows)))
    for array in arrays:
        array[moved] = array[rows[moved]]
    return [array[: len(rows)] for array in arrays]
