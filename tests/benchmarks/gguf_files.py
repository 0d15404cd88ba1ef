"""`python -m tests.benchmarks.gguf_files FILE [PRECISION]`: what reading a GGUF header and converting the file cost."""

import math
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

from tokenglass.library import store
from tokenglass.library.gguf.files import read_model
from tokenglass.library.source import resolve
from tokenglass.progress import size_text, unreported


def main(name, precision="int8"):
    source, start = resolve(name), time.process_time()
    header = read_model(source.gguf)
    print(f"Header: {len(header.metadata['tokenizer.ggml.tokens']):,} tokens in {time.process_time() - start:.2f} s")
    if not header.tensors:  # llama.cpp's own tests have files with only a vocabulary.
        return
    sizes = [4 * math.prod(tensor.shape) for tensor in header.tensors.values()]
    print(f"In fp32, the model is {size_text(sum(sizes))} and its largest tensor {size_text(max(sizes))}")
    with tempfile.TemporaryDirectory() as home:
        os.environ["TOKENGLASS_HOME"], start = home, time.process_time()
        store.install(source, precision, unreported)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{Path(name).name} to {precision}: {time.process_time() - start:.0f} s, with a peak of {size_text(peak)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
