"""GGUF files against llama.cpp itself: real models from its quantiser, and small random ones of every other kind."""

import shutil
import unicodedata
from pathlib import Path

import gguf
import numpy as np
import pytest
from huggingface_hub import snapshot_download

from tests.benchmarks.peers.engines.write_gguf import write_f16
from tests.peers import llama_programs
from tests.tiny_gguf import FAMILIES, SAMPLE, write_gguf
from tokenglass.engine.interrupt import Interrupt
from tokenglass.insight.scoring import log_softmax
from tokenglass.library import catalogue, store
from tokenglass.library.gguf.config import DIALECTS
from tokenglass.library.gguf.header import read_header
from tokenglass.library.gguf.pre_tokenizers import PRE_TOKENIZERS
from tokenglass.library.gguf.weights import QUANTISED_TYPES, read_tensor
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice, load_model
from tokenglass.progress import unreported
from tokenglass.text.template import read_template
from tokenglass.text.tokenizer import Tokenizer

PROSE = (
    "The lighthouse stood on a rock two miles from the shore. Every evening its keeper climbed the 112 steps, trimmed "
    "the wick and wrote the weather in a book. When the lamp was made electric in 1931, he stayed on for another year, "
    "because nobody in the village believed that a light could look after itself. His daughter still has the book."
)
WITH_CONTROLS = "<|im_start|>user\n Hi <think>  there<|im_end|>\n<|im_start|> a</s>b"


def converted(path):
    choice = ModelChoice(resolve(str(path)), "fp32", "cpu", threads=1, context=256)
    store.install(choice.source, "fp32", unreported)
    return load_model(choice, unreported)


def divergences(model, path, text, *, exact=True):
    """KL from llama.cpp's distribution at each token of `text`, once the IDs have been found to be the same."""
    ids, logits = llama_programs.logits(path, text, exact=exact)
    assert model.tokenizer.encode_raw(text) == ids
    model.decoder.prefill(ids, Interrupt())
    ours = np.array([log_softmax(row) for row in model.decoder.score(range(len(ids)), Interrupt())])
    theirs = np.array([log_softmax(row) for row in logits])
    return (np.exp(theirs) * (theirs - ours)).sum(axis=1)


def text_folder(path):
    return store.text_folder(resolve(str(path)), unreported)


@pytest.fixture(scope="module", params=["smollm2-135m", "granite4-350m"])
def real(request, tmp_path_factory):
    """A published checkpoint, and the F16 file of it."""
    entry, folder = catalogue.find(request.param), tmp_path_factory.mktemp("real")
    wanted = ["*.json", "*.jinja", "*.safetensors"]
    checkpoint = Path(snapshot_download(entry.repository, revision=entry.revision, allow_patterns=wanted))
    write_f16(checkpoint, folder / "F16.gguf")
    yield checkpoint, folder / "F16.gguf"
    shutil.rmtree(folder)


@pytest.mark.parametrize("kind", ["Q8_0", "Q4_0", "Q4_K_M"])
def test_a_real_model_gives_llama_cpps_ids_and_nearly_its_probabilities(real, kind, home):
    path = llama_programs.quantise(real[1], real[1].with_stem(kind), kind)
    model = converted(path)
    usual, exact = (divergences(model, path, PROSE, exact=exact).mean() for exact in (False, True))
    shutil.rmtree(home)  # It holds over a gigabyte.
    print(f"Mean KL from llama.cpp: {usual:.2g}, and {exact:.2g} when it computes in fp32")
    assert usual < 0.02
    assert exact < 1e-4


def test_a_real_tokenizer_and_template_are_the_published_ones(real):
    checkpoint, folder = real[0], text_folder(real[1])
    text = f"{SAMPLE}{WITH_CONTROLS}<|start_of_role|>user<|end_of_role|><tool_call>"
    ours, published = Tokenizer(folder), Tokenizer(checkpoint)
    assert ours.encode_raw(text) == llama_programs.tokenize(real[1], text) == published.encode_raw(text)
    assert ours.controls == published.controls
    assert read_template(folder).source == read_template(checkpoint).source


def test_every_architecture_has_a_case():
    assert {case.get("architecture", "llama") for case in FAMILIES.values()} == set(DIALECTS)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_random_model_gives_llama_cpps_probabilities(family, tmp_path):
    path = write_gguf(tmp_path / "tiny.gguf", **FAMILIES[family])
    assert divergences(converted(path), path, SAMPLE[:140]).max() < 1e-5


@pytest.mark.parametrize("name", sorted(PRE_TOKENIZERS.keys() - {"minicpm5"}))  # It is newer than this llama.cpp.
def test_each_pre_tokenizer_gives_llama_cpps_ids(name, tmp_path):
    path, text = write_gguf(tmp_path / "tiny.gguf", pre=name, layers=1), SAMPLE + WITH_CONTROLS
    if name in (
        "tekken",
        "gpt-4o",
    ):  # This llama.cpp ends a word at a combining mark; these models, and later ones, do not.
        text = "".join(character for character in text if unicodedata.category(character)[0] != "M")
    assert Tokenizer(text_folder(path)).encode_raw(text) == llama_programs.tokenize(path, text)


@pytest.mark.parametrize(
    "metadata",
    [
        {},
        {"general.name": "Phi3"},
        {"tokenizer.ggml.add_space_prefix": False},
        {"tokenizer.ggml.add_bos_token": False},
        {"tokenizer.ggml.add_eos_token": True},
    ],
    ids=str,
)
def test_sentencepiece_gives_llama_cpps_ids(metadata, tmp_path):
    path = write_gguf(tmp_path / "tiny.gguf", pre=None, layers=1, metadata=metadata)
    tokenizer = Tokenizer(text_folder(path))
    for text in (SAMPLE, f" {SAMPLE[::-1]}", WITH_CONTROLS):
        assert tokenizer.encode_raw(text) == llama_programs.tokenize(path, text)


def test_a_model_that_llama_cpp_split_gives_its_probabilities(tmp_path):
    llama_programs.run("gguf-split", "--split-max-tensors", 15, write_gguf(tmp_path / "whole.gguf"), tmp_path / "part")
    first = tmp_path / "part-00001-of-00003.gguf"
    assert divergences(converted(first), first, SAMPLE[:80]).max() < 1e-5


def random_blocks(kind, shape):
    """Random bytes use every code of a type. llama.cpp's quantiser would take a minute to make the IQ types."""
    block, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    count = shape[0] * shape[1] // block
    blocks = np.random.default_rng(kind).integers(0, 256, (8 * count, block_bytes), np.uint8)
    with np.errstate(all="ignore"):
        sizes = np.abs(gguf.dequantize(blocks, kind)).max(axis=1)
    return blocks[(sizes > 1e-6) & (sizes < 1e9)][:count].reshape(shape[0], -1), kind


def test_each_tensor_type_holds_the_numbers_that_llama_cpp_reads(tmp_path):
    kinds = {f"blk.{layer}.attn_k.weight": kind for layer, kind in enumerate(["F16", "BF16", *QUANTISED_TYPES])}
    tensors = {name: random_blocks(gguf.GGMLQuantizationType[kind], (64, 256)) for name, kind in kinds.items()}
    path = write_gguf(
        tmp_path / "rounded.gguf", hidden=256, head_size=16, layers=len(kinds), kind="F16", tensors=tensors
    )
    widened = llama_programs.quantise(path, tmp_path / "widened.gguf", "F32", "--allow-requantize")
    stored, expected = read_header(path).tensors, {t.name: t.data for t in gguf.GGUFReader(widened).tensors}
    for name, kind in kinds.items():
        assert (stored[name].type, expected[name].dtype) == (kind, np.float32)
        np.testing.assert_allclose(read_tensor(name, stored[name]).astype(np.float32), expected[name], rtol=1e-5)
