"""llama.cpp's own programs, as conda-forge builds them. They are installed the first time."""

import json
import shutil
import subprocess
import sys
from functools import cache

import gguf
import pytest

from tests.peers.environments import conda_environment


@cache
def _folder():
    if sys.platform != "linux" or not shutil.which("micromamba"):
        pytest.fail("These tests need Linux, and micromamba on PATH to install llama.cpp from conda-forge.")
    return conda_environment("llama-programs") / "bin"


def run(program, *arguments, text=""):
    command = [_folder() / f"llama-{program}", *map(str, arguments)]
    result = subprocess.run(command, input=text.encode(), capture_output=True)
    assert result.returncode == 0, result.stderr[-4000:].decode(errors="replace")
    return result.stdout


def quantise(source, target, kind, *options):
    run("quantize", *options, source, target, kind, 1)
    return target


def tokenize(model, text):
    return json.loads(run("tokenize", "-m", model, "--stdin", "--ids", "--no-escape", text=text))


def logits(model, text, *, exact):
    """The IDs of `text`, and the logits after each.

    llama.cpp usually rounds its cache, and the inputs of a quantised matrix. For `exact` figures the cache is in
    fp32 and the text is one batch, which from 32 tokens on goes to BLAS in fp32.
    """
    output = model.with_suffix(".results")
    options = ("-ctk", "f32", "-ctv", "f32", "-fa", "off") if exact else ("-ub", 16)
    run("results", "-m", model, "-p", text, "-o", output, "-c", 256, "-t", 1, "-dev", "none", *options)
    found = {tensor.name: tensor.data.copy() for tensor in gguf.GGUFReader(output).tensors}
    output.unlink()
    return found["tokens"].tolist(), found["logits"].reshape(len(found["tokens"]), -1)
