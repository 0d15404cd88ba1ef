"""Small models with random weights, for tests that need a checkpoint but not a good one."""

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
    return _write(folder, checkpoint, config, _weights(config), dtype, shards)


def write_tiny_gemma(folder, checkpoint, **config):
    """As `write_tiny_llama`. Layer 0 sees a window of 4 tokens, and layer 1 everything."""
    own = {"model_type": "gemma3_text", "sliding_window": 4, "sliding_window_pattern": 2, "query_pre_attn_scalar": 24}
    config = CONFIG | own | {"tie_word_embeddings": True} | config
    norms = {"self_attn.q_norm": "head_dim", "self_attn.k_norm": "head_dim"}
    norms |= {"pre_feedforward_layernorm": "hidden_size", "post_feedforward_layernorm": "hidden_size"}
    gains = [
        (f"model.layers.{layer}.{name}.weight", np.linspace(-0.5, 0.5, config[size]))
        for layer in range(config["num_hidden_layers"])
        for name, size in norms.items()
    ]
    return _write(folder, checkpoint, config, [*_weights(config), *gains], "bf16", 1)


def write_tiny_granite(folder, checkpoint, **config):
    """As `write_tiny_llama`, with the four multipliers of Granite 4.0 350M."""
    own = {"model_type": "granite", "embedding_multiplier": 12, "attention_multiplier": 1 / 64}
    return write_tiny_llama(folder, checkpoint, **own | {"residual_multiplier": 0.263, "logits_scaling": 4} | config)


def write_tiny_smollm3(folder, checkpoint, **config):
    """As `write_tiny_llama`. Layer 0 has no rotary encoding, and layer 1 has."""
    return write_tiny_llama(folder, checkpoint, **{"model_type": "smollm3", "no_rope_layers": [0, 1]} | config)


def write_tiny_gpt2(folder, checkpoint, vocab_size=CONFIG["vocab_size"]):
    """Its tensors are named as the published GPT-2's are, and like that model it has no chat template."""
    hidden, positions, random = 32, 512, np.random.default_rng(0)
    config = {"model_type": "gpt2", "n_embd": hidden, "n_head": 2, "n_layer": 2, "n_positions": positions}
    config |= {"vocab_size": vocab_size, "eos_token_id": CONFIG["eos_token_id"]}
    parts = {"ln_1": [hidden], "attn.c_attn": [hidden, 3 * hidden], "attn.c_proj": [hidden, hidden]}
    parts |= {"ln_2": [hidden], "mlp.c_fc": [hidden, 4 * hidden], "mlp.c_proj": [4 * hidden, hidden]}
    parts = {f"h.{layer}.{name}": shape for layer in range(2) for name, shape in parts.items()} | {"ln_f": [hidden]}
    shapes = {"wte.weight": [config["vocab_size"], hidden], "wpe.weight": [positions, hidden]}
    for name, shape in parts.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    weights = [(name, 0.2 * random.standard_normal(shape) + (len(shape) == 1)) for name, shape in shapes.items()]
    _write(folder, checkpoint, config, weights, "fp32", 1)
    (folder / "tokenizer_config.json").write_text("{}", encoding="utf-8")
    return folder


def _write(folder, checkpoint, config, weights, dtype, shards):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
    for name in TOKENIZER_FILES:
        shutil.copyfile(checkpoint / name, folder / name)

    tensors = {name: values.astype(DTYPES[dtype]) for name, values in weights}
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
