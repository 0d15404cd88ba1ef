"""A small Llama with random weights, for tests that need a checkpoint but not a good one."""

import json
import shutil

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

DTYPES = {"bf16": ml_dtypes.bfloat16, "fp16": np.float16, "fp32": np.float32}
CONFIG = {
    "model_type": "llama",
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 16,
    "vocab_size": 49152,
    "max_position_embeddings": 512,
    "rms_norm_eps": 1e-5,
    "rope_theta": 10000.0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json")


def write_tiny_llama(folder, checkpoint, *, dtype="bf16", shards=1, tied=True, **config):
    """Write a checkpoint with the tokenizer of the real `checkpoint` into `folder`, and return `folder`.

    `dtype` is a key of DTYPES, and `config` overrides config.json. The same arguments give the same weights.
    """
    config = CONFIG | {"tie_word_embeddings": tied} | config
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
    for name in TOKENIZER_FILES:
        shutil.copyfile(checkpoint / name, folder / name)

    tensors = {name: values.astype(DTYPES[dtype]) for name, values in _weights(config)}
    files = [f"model-{n + 1:05}-of-{shards:05}.safetensors" for n in range(shards)]
    if shards == 1:
        files = ["model.safetensors"]
    weight_map = {name: files[index % shards] for index, name in enumerate(tensors)}
    for file in files:
        save_file({name: tensors[name] for name in tensors if weight_map[name] == file}, folder / file)
    if shards > 1:
        (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": weight_map}), encoding="utf-8")
    return folder


def _weights(config):
    random = np.random.default_rng(0)
    hidden, intermediate = config["hidden_size"], config["intermediate_size"]
    queries = config["num_attention_heads"] * config["head_dim"]
    keys = config["num_key_value_heads"] * config["head_dim"]

    def matrix(outputs, inputs):
        return random.standard_normal((outputs, inputs), np.float32) / inputs**0.5

    def gain():
        return random.uniform(0.5, 1.5, hidden)

    yield "model.embed_tokens.weight", matrix(config["vocab_size"], hidden)
    for layer in range(config["num_hidden_layers"]):
        prefix = f"model.layers.{layer}"
        yield f"{prefix}.input_layernorm.weight", gain()
        yield f"{prefix}.self_attn.q_proj.weight", matrix(queries, hidden)
        yield f"{prefix}.self_attn.k_proj.weight", matrix(keys, hidden)
        yield f"{prefix}.self_attn.v_proj.weight", matrix(keys, hidden)
        yield f"{prefix}.self_attn.o_proj.weight", matrix(hidden, queries)
        yield f"{prefix}.post_attention_layernorm.weight", gain()
        yield f"{prefix}.mlp.gate_proj.weight", matrix(intermediate, hidden)
        yield f"{prefix}.mlp.up_proj.weight", matrix(intermediate, hidden)
        yield f"{prefix}.mlp.down_proj.weight", matrix(hidden, intermediate)
    yield "model.norm.weight", gain()
    if not config["tie_word_embeddings"]:
        yield "lm_head.weight", matrix(config["vocab_size"], hidden)
