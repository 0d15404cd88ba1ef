"""What sets each family of models apart from Llama, as transformers implements it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tokenglass.convert.options import Options, unimplemented
from tokenglass.errors import InputError


@dataclass(frozen=True)
class WeightNames:
    """The checkpoint's names for the model's parts, less a prefix and `.weight` or `.bias`. `{}` is the layer.

    A family lacks a part that is None. One name for `qkv`, or for `widen` in a gated family, is a fused matrix.
    """

    prefixes: tuple[str, ...] = ("model.", "", "language_model.model.", "model.language_model.")
    embedding: str = "embed_tokens"
    positions: str | None = None
    attention_norm: str = "layers.{}.input_layernorm"
    qkv: tuple[str, ...] = ("layers.{}.self_attn.q_proj", "layers.{}.self_attn.k_proj", "layers.{}.self_attn.v_proj")
    head_norms: tuple[str, str] | None = None
    attention_out: str = "layers.{}.self_attn.o_proj"
    attention_out_norm: str | None = None
    feed_forward_norm: str = "layers.{}.post_attention_layernorm"
    widen: tuple[str, ...] = ("layers.{}.mlp.gate_proj", "layers.{}.mlp.up_proj")
    down: str = "layers.{}.mlp.down_proj"
    down_norm: str | None = None
    final_norm: str = "norm"


def _always(options: Options, layer: int) -> bool:
    return True


@dataclass(frozen=True)
class Family:
    """What sets a family of models apart from Llama.

    `defaults` are for keys that config.json leaves out, and `keys` gives the family's own word for one of Llama's.

    A bias is always there, never, or as the named option says. `slides` tells whether a layer has a sliding window,
    where config.json has no `layer_types`; a family without it ignores windows.
    """

    defaults: Mapping[str, Any]
    keys: Mapping[str, str] = field(default_factory=dict)
    names: WeightNames = WeightNames()
    qkv_bias: bool | str = False
    out_bias: bool | str = False
    feed_forward_bias: bool | str = False
    slides: Callable[[Options, int], bool] | None = None
    sliding_base: str | None = None
    """The option with the rotary base of the sliding layers, if they have their own."""
    query_scalar: str | None = None
    """The option that takes the head size's place in scaling the scores."""
    multipliers: bool = False
    """Whether config.json scales the embeddings, the scores, the updates and the logits, as Granite's does."""
    rotates: Callable[[Options, int], bool] = _always
    """Whether a layer has the rotary encoding."""
    partial_rotary: bool = False
    longrope_names: tuple[str, ...] = ()
    gated: bool = True
    centred_norm: bool = False
    """LayerNorm, with a bias, in place of RMSNorm."""
    gain_offset: float = 0.0
    scaled_embedding: bool = False
    transposed: bool = False
    """The layers' matrices are stored `[inputs, outputs]`."""
    refuse_variants: Callable[[Options], None] | None = None
    """Raises for the models of this type that the graph does not implement."""


def _every_layer(options: Options, layer: int) -> bool:
    return "sliding_window" in options


def _upper_layers(options: Options, layer: int) -> bool:
    in_use = options.flag("use_sliding_window") and "sliding_window" in options
    return in_use and layer >= options.whole("max_window_layers", least=0)


def _all_but_each_nth(options: Options, layer: int) -> bool:
    return (layer + 1) % options.whole("sliding_window_pattern") > 0


def _smollm3_rotates(options: Options, layer: int) -> bool:
    """Despite its name, `no_rope_layers` has a 1 for each layer that does have the encoding."""
    if "no_rope_layers" not in options:
        return (layer + 1) % options.whole("no_rope_layer_interval") > 0
    flags, layers = options.values["no_rope_layers"], options.whole("num_hidden_layers")
    if not isinstance(flags, list) or len(flags) < layers or flags[layer] not in (0, 1):
        raise InputError(f"In config.json, no_rope_layers must have a 0 or a 1 for each of the {layers} layers.")
    return bool(flags[layer])


def _unrotated_layers(options: Options, layer: int) -> bool:
    return options.flag("use_sliding_window") and "sliding_window" in options and not _smollm3_rotates(options, layer)


def _granite_rotates(options: Options, layer: int) -> bool:
    key = "position_embedding_type"
    return key in options and options.choice(key, ("rope", "nope")) == "rope"


def _refuse_mamba_and_experts(options: Options) -> None:
    advice = "which Tokenglass does not implement. Use a Granite with attention alone, such as granite4-350m."
    # With no list of layers, transformers makes every one a Mamba layer.
    types = options.values.get("layers_block_type", options.values.get("layer_types", ["mamba"]))
    if not isinstance(types, list):
        raise unimplemented("layer_types", types)
    for name in types:
        if name in ("mamba", "linear_attention"):
            raise InputError(f"This model has Mamba layers (mamba in layer_types), {advice}")
        if name not in ("attention", "full_attention"):
            raise unimplemented("layer_types", name)
    if experts := options.whole("num_local_experts", 0, least=0):
        raise InputError(f"This model is a mixture of {experts} experts (num_local_experts), {advice}")


def _sizes(vocabulary: int, hidden: int, intermediate: int, positions: int, **others: Any) -> dict[str, Any]:
    return {
        "vocab_size": vocabulary,
        "hidden_size": hidden,
        "intermediate_size": intermediate,
        "max_position_embeddings": positions,
        "num_hidden_layers": 32,
        "num_attention_heads": 32,
        "hidden_act": "silu",
        "rms_norm_eps": 1e-6,
        "rope_theta": 10_000,
        **others,
    }


_HEAD_NORMS = ("layers.{}.self_attn.q_norm", "layers.{}.self_attn.k_norm")
_QWEN = _sizes(151_936, 4096, 22_016, 32_768, num_key_value_heads=32, sliding_window=4096, max_window_layers=28)
_OPTIONAL_BIAS = Family({}, qkv_bias="attention_bias", out_bias="attention_bias")

FAMILIES = {
    "llama": replace(_OPTIONAL_BIAS, defaults=_sizes(32_000, 4096, 11_008, 2048), feed_forward_bias="mlp_bias"),
    "mistral": Family(
        _sizes(32_000, 4096, 14_336, 131_072, num_key_value_heads=8, sliding_window=4096), slides=_every_layer
    ),
    "qwen2": Family(_QWEN, qkv_bias=True, slides=_upper_layers),
    "qwen3": replace(
        _OPTIONAL_BIAS,
        defaults=_QWEN | {"head_dim": 128},
        names=WeightNames(head_norms=_HEAD_NORMS),
        slides=_upper_layers,
    ),
    "gemma3_text": replace(
        _OPTIONAL_BIAS,
        defaults=_sizes(262_208, 2304, 9216, 131_072, num_hidden_layers=26, num_attention_heads=8)
        | {"num_key_value_heads": 4, "head_dim": 256, "query_pre_attn_scalar": 256, "tie_word_embeddings": True}
        | {"rope_theta": 1e6, "rope_local_base_freq": 10_000, "sliding_window": 4096, "sliding_window_pattern": 6}
        | {"hidden_activation": "gelu_pytorch_tanh"},
        keys={"hidden_act": "hidden_activation"},
        names=WeightNames(
            head_norms=_HEAD_NORMS,
            attention_out_norm="layers.{}.post_attention_layernorm",
            feed_forward_norm="layers.{}.pre_feedforward_layernorm",
            down_norm="layers.{}.post_feedforward_layernorm",
        ),
        slides=_all_but_each_nth,
        sliding_base="rope_local_base_freq",
        query_scalar="query_pre_attn_scalar",
        gain_offset=1.0,
        scaled_embedding=True,
    ),
    "phi3": Family(
        _sizes(32_064, 3072, 8192, 4096, rms_norm_eps=1e-5, original_max_position_embeddings=4096),
        names=WeightNames(qkv=("layers.{}.self_attn.qkv_proj",), widen=("layers.{}.mlp.gate_up_proj",)),
        slides=_every_layer,
        partial_rotary=True,
        longrope_names=("su", "yarn"),
    ),
    "smollm3": replace(
        _OPTIONAL_BIAS,
        defaults=_sizes(128_256, 2048, 11_008, 32_768, num_hidden_layers=36, num_attention_heads=16)
        | {"num_key_value_heads": 4, "rope_theta": 2e6, "no_rope_layer_interval": 4, "tie_word_embeddings": True},
        feed_forward_bias="mlp_bias",
        slides=_unrotated_layers,
        rotates=_smollm3_rotates,
    ),
    "granite": replace(
        _OPTIONAL_BIAS, defaults=_sizes(32_000, 4096, 11_008, 2048), feed_forward_bias="mlp_bias", multipliers=True
    ),
    "granitemoehybrid": replace(
        _OPTIONAL_BIAS,
        defaults=_sizes(32_000, 4096, 11_008, 2048, shared_intermediate_size=1024, num_local_experts=8),
        keys={"intermediate_size": "shared_intermediate_size"},
        names=WeightNames(widen=("layers.{}.shared_mlp.input_linear",), down="layers.{}.shared_mlp.output_linear"),
        multipliers=True,
        rotates=_granite_rotates,
        refuse_variants=_refuse_mamba_and_experts,
    ),
    "gpt2": Family(
        {"vocab_size": 50_257, "n_embd": 768, "n_positions": 1024, "n_layer": 12, "n_head": 12}
        | {"activation_function": "gelu_new", "layer_norm_epsilon": 1e-5, "tie_word_embeddings": True},
        keys={"hidden_size": "n_embd", "intermediate_size": "n_inner", "max_position_embeddings": "n_positions"}
        | {"num_hidden_layers": "n_layer", "num_attention_heads": "n_head"}
        | {"hidden_act": "activation_function", "rms_norm_eps": "layer_norm_epsilon"},
        names=WeightNames(
            prefixes=("transformer.", ""),
            embedding="wte",
            positions="wpe",
            attention_norm="h.{}.ln_1",
            qkv=("h.{}.attn.c_attn",),
            attention_out="h.{}.attn.c_proj",
            feed_forward_norm="h.{}.ln_2",
            widen=("h.{}.mlp.c_fc",),
            down="h.{}.mlp.c_proj",
            final_norm="ln_f",
        ),
        qkv_bias=True,
        out_bias=True,
        feed_forward_bias=True,
        rotates=lambda options, layer: False,
        gated=False,
        centred_norm=True,
        transposed=True,
    ),
}
