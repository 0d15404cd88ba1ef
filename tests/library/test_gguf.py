"""GGUF files as models: finding, converting and refusing them. tests/peers/test_gguf.py compares with llama.cpp."""

import json
import shutil
import tracemalloc

import numpy as np
import pytest

from tests.benchmarks.peers.engines.write_gguf import write_f16
from tests.library.test_bad_models import LFS_POINTER, load, refused
from tests.tiny_gguf import FAMILIES, SAMPLE, TEMPLATE, write_gguf
from tests.tiny_model import write_tiny_llama
from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import DamagedModelError, InputError
from tokenglass.insight.attention import attention_row, read_architecture
from tokenglass.library import inventory, store
from tokenglass.library.examination import open_gguf
from tokenglass.library.folder import MANIFEST, read_manifest
from tokenglass.library.source import resolve
from tokenglass.progress import unreported
from tokenglass.text.budget import RunawayTemplate
from tokenglass.text.messages import Message
from tokenglass.text.tokenizer import Tokenizer

ONES = np.ones(64, np.float32)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "files").mkdir()
    return tmp_path / "files"


def source(path):
    return resolve(str(path))


def weights(path):
    return (store.install(source(path), "fp32", unreported) / "model.onnx.data").read_bytes()


def test_a_file_converts_to_the_same_weights_as_its_checkpoint(folder, checkpoint):
    published = write_tiny_llama(folder / "published", checkpoint, dtype="fp16", tied=False)
    write_f16(published, folder / "tiny.gguf")
    assert weights(folder / "tiny.gguf") == weights(published)


@pytest.mark.parametrize("family", sorted(FAMILIES.keys() - {"gemma3-27b"}))
def test_each_family_loads_and_shows_its_attention(folder, family):
    model = load(write_gguf(folder / "tiny.gguf", **FAMILIES[family], kind="Q4_0"))
    ids = model.tokenizer.encode(SAMPLE)
    assert b"".join(model.tokenizer.pieces(ids)).decode().removeprefix(" ") == SAMPLE
    model.decoder.prefill(ids[:20], Interrupt())
    row = attention_row(model.decoder, read_architecture(model.decoder, model.folder), 19, Interrupt())
    np.testing.assert_allclose(row.weights.sum(axis=-1), 1, atol=1e-4)


def test_it_is_converted_once_into_format_1_and_the_file_is_only_read(folder):
    path = write_gguf(folder / "tiny.gguf")
    (folder / MANIFEST).write_text("Another model's.")
    before = {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.iterdir()}
    store.examine(source(path), "int8")
    assert not store.location(source(path), "int8").exists()
    converted, steps = store.install(source(path), "int8", unreported), []
    assert store.install(source(path), "int8", steps.append) == converted
    assert {step.activity for step in steps} == {"load"}
    assert store.examine(source(path), "int8").bytes == read_manifest(converted).size
    assert json.loads((converted / MANIFEST).read_bytes())["format"] == 1
    assert {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.iterdir()} == before


def test_a_replaced_file_is_converted_afresh_in_place_of_the_old_copy(folder):
    old = weights(write_gguf(folder / "tiny.gguf"))
    assert weights(write_gguf(folder / "tiny.gguf", kind="Q8_0")) != old
    assert len(store.installed()) == 1


def test_the_template_the_end_tokens_and_the_sampler_settings_come_along(folder):
    settings = {"general.sampling.temp": 0.6, "general.sampling.top_k": 20}
    model = load(write_gguf(folder / "tiny.gguf", metadata=settings))
    assert model.template.source == TEMPLATE
    assert model.template.special_tokens == {"bos_token": "<s>", "eos_token": "</s>"}
    assert set(model.tokenizer.pieces(model.end_tokens)) == {b"</s>", b"<|im_end|>", b"<|endoftext|>"}
    generation = json.loads((model.folder / "generation_config.json").read_bytes())
    assert (generation["temperature"], generation["top_k"]) == (0.6, 20)


def test_a_file_with_no_template_opens_without_one(folder):
    assert load(write_gguf(folder / "tiny.gguf", metadata={"tokenizer.chat_template": None})).template is None


@pytest.mark.parametrize(
    ("template", "error", "message"),
    [
        ("{{ messages.__class__.__mro__ }}", InputError, "unsafe"),
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", RunawayTemplate, None),
    ],
)
def test_the_template_runs_in_the_sandbox(folder, template, error, message):
    model = load(write_gguf(folder / "tiny.gguf", layers=1, metadata={"tokenizer.chat_template": template}))
    with pytest.raises(error, match=message):
        model.template.render([Message("user", "Hi")])


@pytest.mark.parametrize("pre", ["llama-bpe", None])
def test_a_control_tokens_name_is_only_text_when_someone_types_it(folder, pre):
    tokenizer = Tokenizer(store.text_folder(source(write_gguf(folder / "tiny.gguf", pre=pre)), unreported))
    end = tokenizer.controls["<|im_end|>"]
    assert (end in tokenizer.encode_raw("a<|im_end|>"), end in tokenizer.encode("a<|im_end|>")) == (True, False)
    assert store.installed() == []


def test_minicpm5_cuts_digits_in_threes_and_takes_known_words_whole(folder):
    tokenizer = Tokenizer(store.text_folder(source(write_gguf(folder / "tiny.gguf", pre="minicpm5")), unreported))
    pieces = tokenizer.pieces(tokenizer.encode("on 1234567 mats"))
    assert set(np.cumsum([len(piece) for piece in pieces])) >= {2, 3, 6, 9, 10}
    assert pieces[-1] == b" mats"


@pytest.mark.parametrize(
    ("name", "title"),
    [("Tiny-1B-Q8_0.GGUF", "Tiny-1B-Q8_0"), ("sha256-6a0746a1", "Tiny Chat"), ("ggml-model-q4_0.gguf", "Tiny Chat")],
)
def test_a_file_is_known_by_its_magic_and_titled_by_its_name_or_its_metadata(folder, name, title):
    assert load(write_gguf(folder / name, layers=1)).info.title == title


@pytest.fixture
def parts(folder):
    write_gguf(folder / "tiny.gguf", split_max_tensors=15)
    return sorted(folder.iterdir())


def test_any_file_of_a_split_model_names_the_whole(parts, folder, tmp_path):
    assert len(parts) == 3
    assert {source(path) for path in (*parts, folder)} == {source(parts[0])}
    assert source(parts[2]).title == "tiny"
    assert weights(parts[1]) == weights(write_gguf(tmp_path / "whole.gguf"))


@pytest.mark.parametrize("lost", [0, 2])
def test_a_missing_part_is_named(parts, lost):
    parts[lost].unlink()
    refused(parts[1], f"has no {parts[lost].name}, one of the 3 files")


def test_a_renamed_or_misplaced_part_is_named(parts, folder):
    refused(shutil.copy(parts[0], folder / "renamed.gguf"), "is in 3 files, and its name does not")
    shutil.copy(parts[1], parts[2])
    refused(parts[0], "is not part 3", DamagedModelError)


def test_a_folder_opens_its_only_model_and_lists_several(folder):
    write_gguf(folder / "mmproj-F16.gguf", "clip")
    path = write_gguf(folder / "tiny-Q8_0.gguf")
    assert source(folder) == source(path)
    write_gguf(folder / "tiny-Q4_0.gguf")
    with pytest.raises(InputError, match=r"2 GGUF models \(tiny-Q4_0.gguf, tiny-Q8_0.gguf\)"):
        source(folder)


def test_a_checkpoint_wins_over_a_gguf_file_beside_it(published):
    write_gguf(published / "tiny.gguf")
    assert source(published).gguf is None


def cached(folder, commit):
    snapshot = folder / "models--someone--tiny" / "snapshots" / commit
    snapshot.mkdir(parents=True)
    return snapshot.parents[1], snapshot


def test_the_hub_caches_folder_opens_the_gguf_file_that_its_snapshot_links_to(folder):
    repository, snapshot = cached(folder, "abc")
    (repository / "blobs").mkdir()
    (snapshot / "tiny-Q8_0.gguf").symlink_to(write_gguf(repository / "blobs" / "0123"))
    assert source(repository) == source(snapshot) == source(snapshot / "tiny-Q8_0.gguf")
    assert load(repository).info.title == "tiny-Q8_0"


def test_the_hub_caches_folder_opens_its_main_snapshot(folder, published):
    repository, snapshot = cached(folder, "new")
    shutil.copytree(published, snapshot, dirs_exist_ok=True)
    assert source(repository) == source(snapshot)
    cached(folder, "old")
    with pytest.raises(InputError, match="2 revisions"):
        source(repository)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("new\n")
    assert store.examine(source(repository), "int8").title == "tiny"
    assert source(repository) == source(snapshot)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"architecture": "mamba"}, "architecture 'mamba'"),
        ({"architecture": "granitehybrid"}, "architecture 'granitehybrid'"),
        ({"pre": "chameleon"}, "pre-tokenizer 'chameleon'"),
        ({"metadata": {"tokenizer.ggml.pre": None}}, "does not name its pre-tokenizer"),
        ({"metadata": {"tokenizer.ggml.model": "t5"}}, "tokenizer of the kind 't5'"),
        ({"metadata": {"tokenizer.chat_template": "{% if %}"}}, "template has an error on line 1"),
        ({"tensors": {"output_norm.weight": ONES.astype(np.int8)}}, "'output_norm.weight' is of type I8"),
        ({"tensors": {"blk.0.attn_sinks.weight": ONES}}, "tensor 'blk.0.attn_sinks.weight', a part that"),
        ({"keys": {"expert_count": 8}}, "llama.expert_count to 8"),
        ({"keys": {"rope.scaling.type": "yarn"}}, "llama.rope.scaling.type to 'yarn'"),
        ({"keys": {"rope.dimension_count": 16}}, "partial_rotary_factor to 0.5"),
        ({"keys": {"attention.head_count_kv": [1, 0, 1, 0]}}, r"head_count_kv to \[1, 0, 1, 0\]"),
        ({"keys": {"block_count": None}}, "llama.block_count, and has none"),
        ({"architecture": "gemma3", "keys": {"final_logit_softcapping": 30.0}}, "final_logit_softcapping to 30"),
        ({"architecture": "gemma3", "keys": {"rope.global.freq_base": 1e6}}, "Ollama's own layout"),
        ({"metadata": {"general.type": "adapter"}}, "is a LoRA adapter.*llama-export-lora"),
        ({"architecture": "clip"}, r"is a projector \(mmproj\).*Open the model's own"),
    ],
)
def test_what_is_not_implemented_is_refused_by_name(folder, options, message):
    refused(write_gguf(folder / "tiny.gguf", **options), message)
    with pytest.raises(InputError, match=message):
        store.examine(source(folder), "int8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tensors": {"blk.1.ffn_up.weight": None}}, "has no tensor blk.1.ffn_up.weight"),
        ({"tensors": {"output_norm.weight": ONES[:32]}}, r"output_norm.weight has the shape \[32\]"),
        ({"tensors": {"output_norm.weight": ONES * np.nan}}, "values that are not numbers"),
        ({"metadata": {"tokenizer.ggml.merges": ["no such"]}}, "merge 'no such'"),
    ],
)
def test_a_file_that_contradicts_itself_is_damaged(folder, options, message):
    refused(write_gguf(folder / "tiny.gguf", **options), message, DamagedModelError)


def test_what_only_looks_like_a_gguf_file_is_named(folder):
    refused(folder / "absent.gguf", "There is no file named")
    (folder / "pointer.gguf").write_text(LFS_POINTER)
    refused(folder / "pointer.gguf", "Git LFS pointer")
    (folder / "old.bin").write_bytes(b"tjgg\3\0\0\0")
    refused(folder / "old.bin", "format that llama.cpp had before GGUF")


def test_the_summary_says_whose_numbers_they_are_and_what_converting_adds(folder):
    rounded, plain = (source(write_gguf(folder / f"{kind}.gguf", kind=kind)) for kind in ("Q4_0", "BF16"))
    before = store.examine(rounded, "int8").rounding
    assert "this file's rounded weights (Q4_0; 4.5 bits each)" in before
    assert "8-bit adds rounding of its own" in before
    store.install(rounded, "int8", unreported)
    assert store.examine(rounded, "int8").rounding == before
    assert store.rounding(plain, "fp32").endswith("as it stores them (BF16). Converting to fp32 adds no rounding.")


def test_a_copy_stays_listed_for_removal_when_its_file_is_gone(folder):
    path = write_gguf(folder / "tiny.gguf")
    converted = store.install(source(path), "int8", unreported)
    path.unlink()
    assert [copy.folder for copy in inventory.find(str(path)).deletable()] == [converted]


def test_reading_a_quantised_tensor_takes_little_more_memory_than_its_values(folder):
    opened = open_gguf(write_gguf(folder / "wide.gguf", hidden=1024, layers=1, kind="Q8_0"))
    tracemalloc.start()
    try:
        values = opened.weights.read("model.layers.0.mlp.up_proj.weight", (2048, 1024))
        assert tracemalloc.get_traced_memory()[1] < 1.5 * values.nbytes
    finally:
        tracemalloc.stop()
