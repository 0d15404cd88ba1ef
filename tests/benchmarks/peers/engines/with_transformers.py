"""transformers in fp32: a peer for speed, and the reference for fidelity."""

import numpy as np
import torch
import transformers
from serving import Stepped, serve


class Transformers(Stepped):
    def __init__(self, path, threads, context, frugal=False):
        """A `frugal` model keeps its layers in bf16, as they are published, and widens each only while it runs."""
        torch.set_num_threads(threads)
        torch.set_grad_enabled(False)
        dtype = torch.bfloat16 if frugal else torch.float32
        self._model = transformers.AutoModelForCausalLM.from_pretrained(path, dtype=dtype)
        if frugal:
            body = self._model.model
            for part in (body.embed_tokens, body.norm, self._model.lm_head):
                part.float()
            for index, layer in enumerate(body.layers):
                layer.register_forward_pre_hook(lambda layer, _: layer.float() and None)
                layer.register_forward_hook(lambda *_, index=index: body.layers[index].to("meta") and None)

    def read(self, ids):
        self._model(torch.tensor([ids]), past_key_values=self._cache, logits_to_keep=1)

    def step(self, token):
        self.read([token])

    def rewind(self, length):
        if not length:
            self._cache = transformers.DynamicCache()
        elif surplus := self._cache.get_seq_length() - length:
            self._cache.crop(-surplus)

    def score(self, windows, given, file):
        """In one pass, since in fp32 the passes make no difference. A frugal model is then spent."""
        wanted = len(windows[0]) - given
        np.save(file, self._model(torch.tensor(windows), use_cache=False, logits_to_keep=wanted).logits.numpy())

    def version(self):
        return f"transformers {transformers.__version__} on torch {torch.__version__}"


serve(Transformers)
