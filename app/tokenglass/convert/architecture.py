"""What the graph builder needs to know about a model, read from its config.json."""

from dataclasses import dataclass
from typing import Any

from tokenglass.errors import InputError

# The rotary tables are stored in the graph, so the context has a ceiling of our own.
MAX_POSITIONS = 32_768


@dataclass(frozen=True)
class WeightNames:
    """Tensor names in the checkpoint; `{}` stands for the layer's number. The defaults are Llama's."""

    embedding: str = "model.embed_tokens.weight"
    attention_norm: str = "model.layers.{}.input_layernorm.weight"
    query: str = "model.layers.{}.self_attn.q_proj.weight"
    key: str = "model.layers.{}.self_attn.k_proj.weight"
    value: str = "model.layers.{}.self_attn.v_proj.weight"
    attention_out: str = "model.layers.{}.self_attn.o_proj.weight"
    feed_forward_norm: str = "model.layers.{}.post_attention_layernorm.weight"
    gate: str = "model.layers.{}.mlp.gate_proj.weight"
    up: str = "model.layers.{}.mlp.up_proj.weight"
    down: str = "model.layers.{}.mlp.down_proj.weight"
    final_norm: str = "model.norm.weight"
    head: str = "lm_head.weight"


@dataclass(frozen=True)
class Architecture:
    layers: int
    hidden: int
    intermediate: int
    heads: int
    kv_heads: int
    head_size: int
    vocabulary: int
    positions: int
    norm_epsilon: float
    rotary_base: float
    tied: bool
    names: WeightNames


_FAMILIES = {"llama": WeightNames()}

# Options that change the arithmetic, with the one value that the graph implements.
_IMPLEMENTED: dict[str, object] = {
    "hidden_act": "silu",
    "attention_bias": False,
    "mlp_bias": False,
    "quantization_config": None,
    "rope_interleaved": False,
    "rope_type": "default",
    "partial_rotary_factor": 1,
}


def describe(config: dict[str, Any]) -> Architecture:
    """Read a transformers configuration. What the graph does not implement is refused, never approximated."""
    family = config.get("model_type")
    if not isinstance(family, str) or family not in _FAMILIES:
        raise InputError(f"Models of type {family!r} cannot be converted. Use one of type {', '.join(_FAMILIES)}.")
    options = {key: value for key, value in (config | _rotary_options(config)).items() if value is not None}
    for key, implemented in _IMPLEMENTED.items():
        if options.get(key, implemented) != implemented:
            raise InputError(f"This model sets {key} to {options[key]!r}, which Tokenglass does not implement.")

    def number(key: str, default: float | None = None) -> float:
        value = options.get(key, default)
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < 2**40:
            raise InputError(f"config.json needs a positive number for {key}, not {value!r}.")
        return value

    def whole(key: str, default: int | None = None) -> int:
        value = number(key, default)
        if value != int(value):
            raise InputError(f"config.json needs a whole number for {key}, not {value!r}.")
        return int(value)

    hidden, heads = whole("hidden_size"), whole("num_attention_heads")
    architecture = Architecture(
        layers=whole("num_hidden_layers"),
        hidden=hidden,
        intermediate=whole("intermediate_size"),
        heads=heads,
        kv_heads=whole("num_key_value_heads", heads),
        head_size=whole("head_dim", hidden // heads),
        vocabulary=whole("vocab_size"),
        positions=min(whole("max_position_embeddings", 2048), MAX_POSITIONS),
        norm_epsilon=float(number("rms_norm_eps", 1e-6)),
        rotary_base=float(number("rope_theta", 10_000)),
        tied=bool(options.get("tie_word_embeddings", False)),
        names=_FAMILIES[family],
    )
    if architecture.head_size % 16:
        raise InputError(f"This model's head size is {architecture.head_size}; ONNX Runtime needs a multiple of 16.")
    if heads % architecture.kv_heads:
        raise InputError("In config.json, num_attention_heads must be a multiple of num_key_value_heads.")
    return architecture


def _rotary_options(config: dict[str, Any]) -> dict[str, Any]:
    """transformers 5 writes `rope_parameters`; earlier versions write `rope_scaling`, with `type` for `rope_type`."""
    rotary = config.get("rope_scaling") or config.get("rope_parameters") or {}
    if not isinstance(rotary, dict):
        raise InputError("In config.json, rope_parameters and rope_scaling must be objects.")
    return {"rope_type": rotary.get("type"), **rotary}
