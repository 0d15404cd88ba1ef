import json

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from tests.convert.graphs import convert
from tests.tiny_model import CONFIG, write_tiny_llama
from tokenglass.convert.architecture import describe
from tokenglass.errors import DamagedModelError, InputError
from tokenglass.files import read_json_object
from tokenglass.library import catalogue

UP = "model.layers.1.mlp.up_proj.weight"
INDEX = "model.safetensors.index.json"
HYBRID = {"model_type": "granitemoehybrid", "layer_types": ["attention"] * 2, "num_local_experts": 0}


@pytest.fixture
def single(tmp_path, checkpoint):
    return write_tiny_llama(tmp_path, checkpoint, dtype="fp32", vocab_size=300)


@pytest.fixture
def sharded(tmp_path, checkpoint):
    return write_tiny_llama(tmp_path, checkpoint, shards=2, vocab_size=300)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model_type": "gemma2"}, "gemma2"),
        ({"model_type": None}, "type None"),
        ({"model_type": ["llama"]}, "cannot be converted"),
        ({"hidden_act": "relu2"}, "hidden_act"),
        ({"attention_bias": "false"}, "true or false for attention_bias"),
        ({"architectures": ["LlamaForSequenceClassification"]}, "scores text"),
        ({"model_type": "gemma3_text", "final_logit_softcapping": 30.0}, "final_logit_softcapping"),
        ({"model_type": "gemma3_text", "use_bidirectional_attention": True}, "use_bidirectional_attention"),
        ({"model_type": "gemma3_text", "rope_parameters": {"rope_theta": 10}}, "rope_parameters"),
        ({"model_type": "gemma3_text", "sliding_window": None}, "sliding_window"),
        ({"model_type": "gemma3", "text_config": {"attn_logit_softcapping": 50.0}}, "attn_logit_softcapping"),
        ({"model_type": "gemma3", "quantization_config": {"bits": 4}}, "quantization_config"),
        ({"model_type": "qwen3", "layer_types": ["full_attention", "linear_attention"]}, "linear_attention"),
        ({"model_type": "qwen3", "layer_types": ["full_attention"]}, "each of the 2 layers"),
        ({"model_type": "qwen2", "rope_scaling": {"type": "yarn", "factor": 4}}, "yarn"),
        ({"model_type": "phi3", "partial_rotary_factor": 0.4}, "partial_rotary_factor"),
        ({"model_type": "phi3", "rope_scaling": {"type": "longrope", "short_factor": [1]}}, "8 numbers for short_f"),
        ({"model_type": "gpt2", "scale_attn_by_inverse_layer_idx": True}, "scale_attn_by_inverse_layer_idx"),
        ({"model_type": "gpt2", "activation_function": "relu"}, "activation_function"),
        ({"model_type": "granitemoe"}, "'granitemoe' cannot be converted"),
        ({"model_type": "granitemoeshared"}, "'granitemoeshared' cannot be converted"),
        ({"model_type": "granite_swa"}, "'granite_swa' cannot be converted"),
        ({"model_type": "granite", "logits_scaling": 0}, "positive number for logits_scaling"),
        ({"model_type": "granite", "attention_multiplier": 1e-300}, "attention_multiplier"),
        (HYBRID | {"layer_types": ["attention", "mamba"]}, "Mamba layers"),
        (HYBRID | {"layer_types": ["linear_attention", "full_attention"]}, "Mamba layers"),
        (HYBRID | {"layers_block_type": ["attention", "mamba"]}, "Mamba layers"),
        (HYBRID | {"layer_types": None}, "Mamba layers"),
        (HYBRID | {"layer_types": ["attention", "sliding_attention"]}, "sliding_attention"),
        (HYBRID | {"num_local_experts": 64}, "64 experts"),
        (HYBRID | {"position_embedding_type": "alibi"}, "alibi"),
        ({"model_type": "smollm3", "no_rope_layers": [1]}, "no_rope_layers"),
        ({"model_type": "smollm3", "no_rope_layers": [1, "0"]}, "no_rope_layers"),
        ({"model_type": "smollm3", "rope_scaling": {"type": "yarn", "factor": 2}}, "yarn"),
        ({"quantization_config": {"bits": 4}}, "quantization_config"),
        ({"rope_interleaved": True}, "rope_interleaved"),
        ({"rope_scaling": {"type": "dynamic", "factor": 2}}, "dynamic"),
        ({"rope_scaling": {"rope_type": "llama3"}}, "low_freq_factor"),
        ({"rope_parameters": {"rope_type": "yarn"}}, "yarn"),
        ({"rope_parameters": {"partial_rotary_factor": 0.5}}, "partial_rotary_factor"),
        ({"rope_scaling": "linear"}, "rope_scaling"),
        ({"hidden_size": None}, "hidden_size"),
        ({"hidden_size": "32"}, "hidden_size"),
        ({"hidden_size": 32.5}, "whole number"),
        ({"num_hidden_layers": 0}, "num_hidden_layers"),
        ({"num_hidden_layers": 10**12}, "num_hidden_layers"),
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
    assert (model.norm_epsilon, model.tied) == (1e-6, False)
    assert model.attention[0].rotary.frequencies[8] == pytest.approx(10_000**-0.5)


def test_the_rotary_base_is_found_where_transformers_5_writes_it():
    model = describe(CONFIG | {"rope_parameters": {"rope_type": "default", "rope_theta": 5e5}})
    assert model.attention[0].rotary.frequencies[4] == pytest.approx(5e5**-0.5)


def test_longrope_ends_the_context_where_its_frequencies_would_change():
    scaling = {"type": "longrope", "short_factor": [1] * 8, "long_factor": [4] * 8}
    config = CONFIG | {"model_type": "phi3", "max_position_embeddings": 131_072, "rope_scaling": scaling}
    assert describe(config | {"original_max_position_embeddings": 2048}).positions == 2048


def test_the_catalogue_describes_the_real_checkpoint(checkpoint):
    entry, model = catalogue.find("smollm2-135m"), describe(read_json_object(checkpoint / "config.json"))
    stored = sum(tensor.size for tensor in load_file(checkpoint / "model.safetensors").values())
    assert entry.parameters == model.parameters == stored
    assert (entry.context, entry.cache_bytes_per_token) == (model.positions, model.cache_bytes_per_token)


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
