"""onnxruntime-genai."""

import json

import onnxruntime_genai as genai
from serving import Stepped, serve


class Genai(Stepped):
    def __init__(self, path, threads, context):
        config = genai.Config(path)
        config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": threads}}}}))
        self._model = genai.Model(config)
        self._options = genai.GeneratorParams(self._model)
        self._options.set_search_options(max_length=context, do_sample=False)

    def read(self, ids):
        self._generator.append_tokens(ids)

    def step(self, token):
        self._generator.append_tokens([token])

    def rewind(self, length):
        if length:
            self._generator.rewind_to(length)
        else:
            self._generator = genai.Generator(self._model, self._options)

    def logits(self):
        return self._generator.get_logits()

    def version(self):
        return f"onnxruntime-genai {genai.__version__}"


serve(Genai)
