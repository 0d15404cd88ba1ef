"""llama.cpp, through llama-cpp-python."""

import llama_cpp
import numpy as np
from serving import Stepped, serve


class LlamaCpp(Stepped):
    def __init__(self, path, threads, context, flash_attention=False):
        self._model = llama_cpp.Llama(
            path,
            n_ctx=context,
            n_threads=threads,
            n_threads_batch=threads,
            flash_attn=flash_attention,
            verbose=False,
        )

    def prefill_speed(self, ids):
        """The better of two sizes of batch. The larger is the default, and it stays."""
        speeds = []
        for batch in (128, 512):
            self._model.n_batch = batch
            speeds.append(super().prefill_speed(ids))
        return max(speeds)

    def read(self, ids):
        self._model.eval(ids)

    def step(self, token):
        self._model.eval([token])

    def rewind(self, length):
        self._model.n_tokens = length

    def logits(self):
        return np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(self._model.ctx, -1), [self._model.n_vocab()])

    def version(self):
        return f"llama-cpp-python {llama_cpp.__version__} ({llama_cpp.llama_print_system_info().decode().strip(' |')})"


serve(LlamaCpp)
