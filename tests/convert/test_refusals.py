import json

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from tests.convert.graphs import convert
from tests.tiny_model import CONFIG, write_tiny_llama
from tokenglass.convert.architecture import describe
from tokenglass.errors import DamagedModelError, InputError

UP = "model.layers.1.mlp.up_proj.weight"
INDEX = "model.safetensors.index.json"


@pytest.fixture
def single(tmp_path, checkpoint):
    return write_tiny_llama(tmp_path, checkpoint, dtype="fp32", vocab_size=300)


@pytest.fixture
def sharded(tmp_path, checkpoint):
    return write_tiny_llama(tmp_path, checkpoint, shards=2, vocab_size=300)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model_type": "gpt2"}, "gpt2"),
        ({"model_type": None}, "type None"),
        ({"model_type": ["llama"]}, "cannot be converted"),
        ({"hidden_act": "gelu"}, "hidden_act"),
        ({"attention_bias": True}, "attention_bias"),
        ({"mlp_bias": True}, "mlp_bias"),
        ({"quantization_config": {"bits": 4}}, "quantization_config"),
        ({"rope_interleaved": True}, "rope_interleaved"),
        ({"rope_scaling": {"type": "linear", "factor": 2}}, "linear"),
        ({"rope_scaling": {"rope_type": "llama3"}}, "llama3"),
        ({"rope_parameters": {"rope_type": "yarn"}}, "yarn"),
        ({"rope_parameters": {"partial_rotary_factor": 0.5}}, "partial_rotary_factor"),
        ({"rope_scaling": "linear"}, "rope_scaling"),
        ({"hidden_size": None}, "hidden_size"),
        ({"hidden_size": "32"}, "hidden_size"),
        ({"hidden_size": 32.5}, "whole number"),
        ({"num_hidden_layers": 0}, "num_hidden_layers"),
        ({"num_hidden_layers": True}, "num_hidden_layers"),
        ({"rms_norm_eps": float("nan")}, "rms_norm_eps"),
        ({"head_dim": 24}, "multiple of 16"),
        ({"num_attention_heads": 3, "num_key_value_heads": 2}, "multiple of num_key_value_heads"),
    ],
)
def test_a_config_that_the_graph_cannot_honour_is_refused_by_name(change, cause):
    with pytest.raises(InputError, match=cause):
        describe(CONFIG | change)


def test_missing_options_take_the_defaults_of_transformers():
    sizes = {"hidden_size": 64, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = describe({"model_type": "llama", "vocab_size": 10, "rope_scaling": None, "head_dim": None, **sizes})
    assert (model.kv_heads, model.head_size, model.positions) == (2, 32, 2048)
    assert (model.norm_epsilon, model.rotary_base, model.tied) == (1e-6, 10_000, False)


def test_the_rotary_base_is_found_where_transformers_5_writes_it():
    assert describe(CONFIG | {"rope_parameters": {"rope_type": "default", "rope_theta": 5e5}}).rotary_base == 5e5


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:20], lambda data: data[:-1], lambda data: b"version https://git-lfs\n"],
    ids=["empty", "cut in the header", "cut in the weights", "a pointer file"],
)
def test_a_damaged_weights_file_is_named(single, damage):
    file = single / "model.safetensors"
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(DamagedModelError, match=r"model\.safetensors is damaged"):
        convert(single, "int8")


@pytest.mark.parametrize(
    ("tensor", "error", "cause"),
    [
        (None, InputError, "no tensor"),
        (np.zeros((32, 64), np.float32), InputError, "shape"),
        (np.zeros((64, 32), np.int8), InputError, "I8"),
        (np.full((64, 32), np.nan, np.float32), DamagedModelError, "not numbers"),
        (np.full((64, 32), np.inf, np.float16), DamagedModelError, "not numbers"),
    ],
)
def test_an_unusable_tensor_is_named(single, tensor, error, cause):
    tensors = load_file(single / "model.safetensors") | {UP: tensor}
    save_file({name: values for name, values in tensors.items() if values is not None}, single / "model.safetensors")
    with pytest.raises(error, match=cause) as raised:
        convert(single, "int8")
    assert UP in str(raised.value)


def test_a_folder_with_no_safetensors_says_what_is_needed(single):
    (single / "model.safetensors").rename(single / "pytorch_model.bin")
    with pytest.raises(InputError, match="stored as safetensors"):
        convert(single, "int8")


def test_a_missing_shard_is_named(sharded):
    (sharded / "model-00002-of-00002.safetensors").unlink()
    with pytest.raises(InputError, match="model-00002-of-00002"):
        convert(sharded, "int8")


@pytest.mark.parametrize("weight_map", [None, [], {UP: 7}, {UP: "../model.safetensors"}, {UP: "model.bin"}])
def test_an_index_may_name_only_safetensors_files_beside_it(sharded, weight_map):
    (sharded / INDEX).write_text(json.dumps({"weight_map": weight_map}), encoding="utf-8")
    with pytest.raises(InputError, match=INDEX):
        convert(sharded, "int8")
