"""Decoding with the graphs of training/export.py. The self-attention cache is updated in place."""

import os

import numpy as np
import onnxruntime

from abccont.model.folder import ENCODER_FILE, STEP_FILE, ModelFolder
from abccont.model.runtime import Floats
from abccont.tokens.context import Prompts, Steps
from abccont.tokens.timeline import Ints
from abccont.tokens.vocabulary import TOKENIZER_FILE

CACHE_GROWTH = 24


def open_session(folder: ModelFolder, name: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.enable_mem_pattern = False
    threads = os.environ.get("OMP_NUM_THREADS", "")
    options.intra_op_num_threads = int(threads) if threads.isdigit() else 0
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
        if self.step.get_outputs()[0].shape[-1] != tokens:
            raise folder.damaged(TOKENIZER_FILE)

    def start(self, prompts: Prompts, beams: int) -> "OnnxDecoder":
        return OnnxDecoder(self, self.encoder.run(None, prompts._asdict()), beams)


class OnnxDecoder:
    def __init__(self, runtime: OnnxRuntime, memories: list[Floats], beams: int) -> None:
        self.runtime = runtime
        self.memories = memories
        tunes, heads, head_width, _ = memories[1].shape
        self.length = 0
        self.bias = np.zeros(0, np.float32)  # Hides the part of the cache that is still empty.
        self.keys = np.zeros((len(memories) // 2, tunes * beams, heads, head_width, 0), np.float32)
        self.values = self.keys.swapaxes(3, 4)

    def _grow(self) -> None:
        self.bias = np.concatenate([self.bias, np.full(CACHE_GROWTH, -np.inf, np.float32)])
        keys = np.zeros((*self.keys.shape[:4], len(self.bias)), np.float32)
        values = np.zeros(keys.swapaxes(3, 4).shape, np.float32)
        keys[..., : self.length], values[..., : self.length, :] = self.keys, self.values
        self.keys, self.values = keys, values

    def step(self, steps: Steps) -> Floats:
        if self.length == len(self.bias):
            self._grow()
        rows = (array.reshape(len(self.memories[0]), -1, array.shape[-1]) for array in steps)
        pasts = (part for layer in zip(self.keys, self.values, strict=True) for part in layer)
        inputs = zip(self.runtime.input_names, (*rows, self.bias, *self.memories, *pasts), strict=True)
        logits, *fresh = self.runtime.step.run(None, dict(inputs))
        parts = np.array(fresh)[..., 0, :]
        self.keys[..., self.length], self.values[..., self.length, :] = parts[0::2], parts[1::2]
        self.bias[self.length] = 0
        self.length += 1
        return logits.reshape(-1, logits.shape[-1])

    def branch(self, parents: Ints) -> None:
        moved = np.flatnonzero(parents != np.arange(len(parents)))
        self.keys[:, moved] = self.keys[:, parents[moved]]
        self.values[:, moved] = self.values[:, parents[moved]]

    def keep(self, tunes: Ints, rows: Ints) -> None:
        self.memories = [memory[tunes] for memory in self.memories]
        self.keys, self.values = self.keys.take(rows, 1), self.values.take(rows, 1)
