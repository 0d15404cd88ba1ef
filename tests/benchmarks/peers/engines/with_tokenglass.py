"""Tokenglass. Its speeds are those of whole replies, with sampling and token records."""

import time

import psutil
from serving import Stepped, serve

from tokenglass.chat import timing
from tokenglass.engine import runtime
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.kernels.library import installed_library
from tokenglass.engine.kernels.plan_cache import plan_for
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice, load_model
from tokenglass.progress import unreported


class Tokenglass(Stepped):
    def __init__(self, path, threads, context):
        """It takes the model's whole context, as a chat does."""
        self._model = load_model(ModelChoice(resolve(path), device="cpu", threads=threads), unreported)
        self._decoder = self._model.decoder

    def prefill_speed(self, ids):
        return timing.prefill_speed(self._model, ids)

    def decoding_speed(self, ids, steps):
        return timing.decoding_speed(self._model, ids, steps)

    def read(self, ids):
        self._decoder.prefill(self._decoder.ids + ids, Interrupt())

    def step(self, token):
        self._logits = self._decoder.step(token, Interrupt())

    def rewind(self, length):
        self._decoder.rewind(length)

    def logits(self):
        return self._logits

    def seconds_to_read(self, ids):
        began = time.perf_counter()
        self._decoder.prefill(ids, Interrupt())
        return time.perf_counter() - began

    def bytes_per_step(self, length):
        weights = plan_for(self._model.graph_file, installed_library()).packed_bytes
        return weights + length * self._decoder.cache_bytes_per_token

    def memory(self):
        return psutil.Process().memory_info().rss

    def version(self):
        return f"Tokenglass on ONNX Runtime {runtime.version()}, with the kernels {self._decoder.kernels}"


serve(Tokenglass)
