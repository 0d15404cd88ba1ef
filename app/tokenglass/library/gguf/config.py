"""Turns a GGUF file's metadata into the config.json of the same model, as llama.cpp would run it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tokenglass.errors import InputError
from tokenglass.library.gguf.header import StoredTensor, shown
from tokenglass.library.gguf.metadata import Metadata
from tokenglass.library.gguf.weights import EMBEDDING, HEAD, LONG_FACTORS, ROTARY_FACTORS, SHORT_FACTORS, read_tensor

Config = dict[str, Any]
Tensors = dict[str, StoredTensor]

# Keys that change the arithmetic, with the one value that the graph implements.
_IMPLEMENTED = {
    "expert_count": 0,
    "attention.causal": True,
    "attention.max_alibi_bias": 0,
    "attention.clamp_kqv": 0,
    "attn_logit_softcapping": 0,
    "final_logit_softcapping": 0,
    "pooling_type": 0,
}
_MAX_LAYERS = 1024
_GEMMA_27B_LAYERS = 62
_SMOLLM3_INTERVAL = 4


@dataclass(frozen=True)
class Dialect:
    """One of llama.cpp's architectures: its `model_type` in transformers, and the `options` that only it has.

    Where it is `interleaved`, the rows of Q and K are reordered so that the rotary encoding turns neighbours.
    """

    model_type: str
    options: Callable[[Metadata, Config], Config] = lambda keys, shared: {}
    interleaved: bool = False


def _gemma3(keys: Metadata, shared: Config) -> Config:
    if "rope.global.freq_base" in keys or "vision.block_count" in keys:
        raise InputError(
            f"{keys.path} is Gemma 3 in Ollama's own layout, which leaves out settings that the model needs. "
            "Use a GGUF file of it that was made for llama.cpp."
        )
    layers, window = shared["num_hidden_layers"], keys.whole("attention.sliding_window", 0, least=0)
    if keys.is_list(pattern := "attention.sliding_window_pattern"):
        slides = keys.numbers(pattern, layers).tolist()
    else:
        period = keys.whole(pattern, 6)
        slides = [(layer + 1) % period for layer in range(layers)]
    # No file records this. llama.cpp knows the one model that differs by its number of layers, too.
    is_27b = layers == _GEMMA_27B_LAYERS
    return {
        "sliding_window": window or None,
        "layer_types": ["sliding_attention" if window and sliding else "full_attention" for sliding in slides],
        "rope_local_base_freq": keys.number("rope.freq_base_swa", 10_000),
        "query_pre_attn_scalar": shared["hidden_size"] // shared["num_attention_heads"]
        if is_27b
        else shared["head_dim"],
    }


def _phi3(keys: Metadata, shared: Config) -> Config:
    window = keys.whole("attention.sliding_window", 0, least=0)
    original = keys.whole("rope.scaling.original_context_length", shared["max_position_embeddings"], least=2)
    return {"sliding_window": window or None, "original_max_position_embeddings": original}


def _granite(keys: Metadata, shared: Config) -> Config:
    keys.require({"rope.scaling.finetuned": True})  # In Granite's files, false means no rotary encoding.
    return {
        "embedding_multiplier": keys.number("embedding_scale", 1),
        "residual_multiplier": keys.number("residual_scale", 1),
        "attention_multiplier": keys.number("attention.scale", shared["head_dim"] ** -0.5),
        "logits_scaling": keys.number("logit_scale"),
    }


def _smollm3(keys: Metadata, shared: Config) -> Config:
    layers = range(1, shared["num_hidden_layers"] + 1)
    return {"no_rope_layers": [int(layer % _SMOLLM3_INTERVAL > 0) for layer in layers]}


DIALECTS = {
    "llama": Dialect("llama", interleaved=True),  # Mistral's files say "llama" too.
    "qwen2": Dialect("qwen2"),
    "qwen3": Dialect("qwen3"),
    "gemma3": Dialect("gemma3_text", _gemma3),
    "phi3": Dialect("phi3", _phi3),
    "gpt2": Dialect("gpt2"),
    "granite": Dialect("granite", _granite, interleaved=True),
    "smollm3": Dialect("smollm3", _smollm3, interleaved=True),
}


def read_config(metadata: Metadata, tensors: Tensors) -> tuple[Dialect, Config]:
    name = metadata.text("general.architecture")
    if name not in DIALECTS:
        raise InputError(
            f"{metadata.path} holds a model of the architecture {shown(name)}, which Tokenglass cannot convert. "
            f"Use one of {', '.join(DIALECTS)}."
        )
    dialect, keys = DIALECTS[name], metadata.section(name)
    keys.require(_IMPLEMENTED if name == "granite" else _IMPLEMENTED | {"attention.scale": 0})
    if EMBEDDING not in tensors:
        raise InputError(f"{metadata.path} has no tensor {EMBEDDING}, so it holds no whole model.")
    config = {
        "model_type": dialect.model_type,
        "vocab_size": tensors[EMBEDDING].shape[0],
        "tie_word_embeddings": HEAD not in tensors,
    }
    if name == "gpt2":
        return dialect, config | _gpt2(keys)
    config |= _sizes(keys) | _biases(tensors)
    config |= dialect.options(keys, config)
    return dialect, config | {"rms_norm_eps": keys.number("attention.layer_norm_rms_epsilon")} | _rotary(
        keys, config, tensors
    )


def _gpt2(keys: Metadata) -> Config:
    return {
        "n_embd": keys.whole("embedding_length"),
        "n_inner": keys.whole("feed_forward_length"),
        "n_layer": keys.whole("block_count", most=_MAX_LAYERS),
        "n_head": keys.whole("attention.head_count"),
        "n_positions": keys.whole("context_length"),
        "layer_norm_epsilon": keys.number("attention.layer_norm_epsilon"),
    }


def _sizes(keys: Metadata) -> Config:
    hidden, heads = keys.whole("embedding_length"), keys.whole("attention.head_count")
    kv_heads, head_size = (
        keys.whole("attention.head_count_kv", heads),
        keys.whole("attention.key_length", hidden // heads),
    )
    if heads % kv_heads:
        raise keys.unimplemented("attention.head_count_kv")
    keys.require({"attention.value_length": head_size})
    return {
        "hidden_size": hidden,
        "intermediate_size": keys.whole("feed_forward_length"),
        "num_hidden_layers": keys.whole("block_count", most=_MAX_LAYERS),
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "head_dim": head_size,
        "max_position_embeddings": keys.whole("context_length", least=2),
    }


def _biases(tensors: Tensors) -> Config:
    """Only the tensors tell."""
    biased = {name.split(".")[-2].partition("_")[0] for name in tensors if name.endswith(".bias")}
    return {"attention_bias": "attn" in biased, "mlp_bias": "ffn" in biased}


def _rotary(keys: Metadata, config: Config, tensors: Tensors) -> Config:
    size = keys.whole("rope.dimension_count", config["head_dim"], most=config["head_dim"])
    kind = keys.text("rope.scaling.type", "linear")
    if kind not in ("none", "linear", "longrope"):
        raise keys.unimplemented("rope.scaling.type")
    slowing = 1.0 if kind == "none" else keys.number("rope.scaling.factor", keys.number("rope.scale_linear", 1))
    gain = keys.number("rope.scaling.attn_factor", 1)
    rotary = {"rope_theta": keys.number("rope.freq_base", 10_000), "partial_rotary_factor": size / config["head_dim"]}

    def factors(name: str) -> list[float]:
        if name not in tensors or tensors[name].shape != (size // 2,):
            raise InputError(f"{keys.path} needs {size // 2} numbers in tensor {name}. Use another GGUF file.")
        return [slowing * factor for factor in read_tensor(name, tensors[name]).tolist()]

    # Llama 3's scaling arrives worked out, as a divisor for each frequency. transformers' word for that is longrope.
    longest = config["max_position_embeddings"]
    if ROTARY_FACTORS in tensors:
        short = long = factors(ROTARY_FACTORS)
        original = longest
    elif SHORT_FACTORS in tensors or LONG_FACTORS in tensors:
        short, long = factors(SHORT_FACTORS), factors(LONG_FACTORS)
        original = keys.whole("rope.scaling.original_context_length", longest, least=2)
    elif gain != 1:
        raise keys.unimplemented("rope.scaling.attn_factor")
    else:
        return rotary | {"rope_scaling": None if slowing == 1 else {"rope_type": "linear", "factor": slowing}}
    scaling = {"rope_type": "longrope", "short_factor": short, "long_factor": long, "attention_factor": gain}
    return rotary | {"rope_scaling": scaling, "original_max_position_embeddings": original}
