"""What the graph builder needs to know about a model, read from its config.json."""

import math
from dataclasses import dataclass
from typing import Any

from tokenglass.convert.families import FAMILIES, Family
from tokenglass.convert.options import Options, unimplemented
from tokenglass.convert.rotary import Rotary, read_rotary
from tokenglass.errors import InputError

# The rotary tables are stored in the graph, so the context has a ceiling of our own.
MAX_POSITIONS = 32_768
_MAX_LAYERS = _MAX_HEAD_SIZE = 1024
_LEAST_MULTIPLIER = 1e-30  # ONNX Runtime takes a scale that rounds to 0 as a request for the usual one.

_ACTIVATIONS = {
    "silu": "silu",
    "swish": "silu",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_fast": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
}
# Options that change the arithmetic, with the one value that the graph implements.
_IMPLEMENTED: dict[str, object] = {
    "quantization_config": None,
    "rope_interleaved": False,
    "attn_logit_softcapping": None,
    "final_logit_softcapping": None,
    "use_bidirectional_attention": False,
    "is_causal": True,
    "add_cross_attention": False,
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "pruned_heads": {},
}
_OTHER_TASKS = ("ForSequenceClassification", "ForTokenClassification", "ForQuestionAnswering", "ForRewardModel")
_FULL, _SLIDING = "full_attention", "sliding_attention"


@dataclass(frozen=True)
class Attention:
    """One layer's. A token sees `window` tokens, itself included, or with None all that came before it."""

    window: int | None
    rotary: Rotary | None

    def first_seen(self, position: int) -> int:
        return max(position + 1 - self.window, 0) if self.window else 0


@dataclass(frozen=True)
class Architecture:
    """A model's sizes and arithmetic.

    A query's product with a key is divided by the square root of `query_scalar`. A token's row of the table is
    multiplied by `embedding_scale`, each update of the residual stream by `update_scale`, and the logits by
    `logit_scale`. A converted model's weights already include the last two.
    """

    family: Family
    attention: tuple[Attention, ...]
    hidden: int
    intermediate: int
    heads: int
    kv_heads: int
    head_size: int
    query_scalar: float
    embedding_scale: float
    update_scale: float
    logit_scale: float
    vocabulary: int
    trained_positions: int
    norm_epsilon: float
    activation: str
    qkv_bias: bool
    out_bias: bool
    feed_forward_bias: bool
    tied: bool

    @property
    def layers(self) -> int:
        return len(self.attention)

    @property
    def positions(self) -> int:
        """The longest context that the graph computes exactly."""
        reaches = [layer.rotary.reach for layer in self.attention if layer.rotary and layer.rotary.reach]
        return min(self.trained_positions, MAX_POSITIONS, *reaches)

    @property
    def qkv_width(self) -> int:
        return (self.heads + 2 * self.kv_heads) * self.head_size

    @property
    def cache_bytes_per_token(self) -> int:
        """Of keys and values in fp32."""
        return self.layers * 2 * self.kv_heads * self.head_size * 4

    @property
    def parameters(self) -> int:
        """Tied embeddings count once."""
        family, names, hidden = self.family, self.family.names, self.hidden
        norm, widened = hidden * (1 + family.centred_norm), self.intermediate * (1 + family.gated)
        layer = (
            (hidden + self.qkv_bias) * self.qkv_width
            + (self.heads * self.head_size + self.out_bias) * hidden
            + (hidden + self.feed_forward_bias) * widened
            + (self.intermediate + self.feed_forward_bias) * hidden
            + norm * (2 + bool(names.attention_out_norm) + bool(names.down_norm))
            + self.head_size * len(names.head_norms or ())
        )
        rows = self.vocabulary * (2 - self.tied) + self.trained_positions * bool(names.positions)
        return self.layers * layer + rows * hidden + norm


def describe(config: dict[str, Any]) -> Architecture:
    """Read a transformers configuration. What the graph does not implement is refused, never approximated."""
    _refuse_unimplemented(Options(config))
    if config.get("model_type") == "gemma3":  # It also reads pictures. Its text model is whole without that part.
        tied = {key: config[key] for key in ("tie_word_embeddings",) if key in config}
        return describe(Options(config).section("text_config") | tied | {"model_type": "gemma3_text"})
    kind = config.get("model_type")
    if not isinstance(kind, str) or kind not in FAMILIES:
        raise InputError(f"Models of type {kind!r} cannot be converted. Use one of type {', '.join(FAMILIES)}.")
    family = FAMILIES[kind]
    options = Options({**family.defaults, **config})
    if family.refuse_variants:
        family.refuse_variants(options)

    def own(key: str) -> str:
        return family.keys.get(key, key)

    def biased(bias: bool | str) -> bool:
        return options.flag(bias) if isinstance(bias, str) else bias

    def multiplier(key: str) -> float:
        return options.number(key, 1) if family.multipliers else 1.0

    hidden, heads = options.whole(own("hidden_size")), options.whole(own("num_attention_heads"))
    kv_heads = options.whole("num_key_value_heads", heads)
    head_size = options.whole("head_dim", hidden // heads, most=_MAX_HEAD_SIZE)
    if head_size % 16:
        raise InputError(f"This model's head size is {head_size}; ONNX Runtime needs a multiple of 16.")
    if heads % kv_heads:
        raise InputError("In config.json, num_attention_heads must be a multiple of num_key_value_heads.")
    types = _layer_types(family, options, options.whole(own("num_hidden_layers"), most=_MAX_LAYERS))
    kinds = [(name, family.rotates(options, layer)) for layer, name in enumerate(types)]
    attention = {kind: _attention(family, options, head_size, *kind) for kind in sorted(set(kinds))}
    return Architecture(
        family=family,
        attention=tuple(attention[kind] for kind in kinds),
        hidden=hidden,
        intermediate=options.whole(own("intermediate_size"), None if family.gated else 4 * hidden),
        heads=heads,
        kv_heads=kv_heads,
        head_size=head_size,
        query_scalar=_query_scalar(family, options, head_size),
        embedding_scale=math.sqrt(hidden) if family.scaled_embedding else multiplier("embedding_multiplier"),
        update_scale=multiplier("residual_multiplier"),
        logit_scale=1 / multiplier("logits_scaling"),
        vocabulary=options.whole("vocab_size"),
        trained_positions=options.whole(own("max_position_embeddings")),
        norm_epsilon=options.number(own("rms_norm_eps")),
        activation=_ACTIVATIONS[options.choice(own("hidden_act"), _ACTIVATIONS)],
        qkv_bias=biased(family.qkv_bias),
        out_bias=biased(family.out_bias),
        feed_forward_bias=biased(family.feed_forward_bias),
        tied=options.flag("tie_word_embeddings"),
    )


def _refuse_unimplemented(options: Options) -> None:
    for key, implemented in _IMPLEMENTED.items():
        if options.values.get(key, implemented) != implemented:
            raise unimplemented(key, options.values[key])
    classes = options.values.get("architectures")
    for name in classes if isinstance(classes, list) else ():
        if str(name).endswith(_OTHER_TASKS):
            raise InputError(f"This model is a {name}, which scores text and cannot write any. Use a chat model.")


def _query_scalar(family: Family, options: Options, head_size: int) -> float:
    if not family.multipliers:
        return options.number(family.query_scalar) if family.query_scalar else head_size
    multiplier = options.number("attention_multiplier", 1)
    if multiplier < _LEAST_MULTIPLIER:
        raise unimplemented("attention_multiplier", multiplier)
    return multiplier**-2


def _layer_types(family: Family, options: Options, layers: int) -> list[str]:
    if family.slides is None:
        return [_FULL] * layers
    types = options.values.get("layer_types")
    if types is None:
        return [_SLIDING if family.slides(options, layer) else _FULL for layer in range(layers)]
    if not isinstance(types, list) or len(types) != layers:
        raise InputError(f"In config.json, layer_types must list each of the {layers} layers.")
    for name in types:
        if name not in (_FULL, _SLIDING):
            raise unimplemented("layer_types", name)
    return types


def _attention(family: Family, options: Options, head_size: int, layer_type: str, rotates: bool) -> Attention:
    window = options.whole("sliding_window") if layer_type == _SLIDING else None
    if not rotates:
        return Attention(window, None)
    rotary = _rotary_options(family, options, layer_type)
    share = rotary.number("partial_rotary_factor", 1)
    size = int(head_size * share)
    if share != 1 and not (family.partial_rotary and share < 1 and size and size % 16 == 0):
        raise unimplemented("partial_rotary_factor", share)
    return Attention(window, read_rotary(rotary, size))


def _rotary_options(family: Family, options: Options, layer_type: str) -> Options:
    """transformers 5 writes `rope_parameters`, for each layer type where they differ.

    Earlier versions write `rope_theta` and `rope_scaling`, the oldest with `type` for `rope_type`.
    """
    parameters, scaling = options.section("rope_parameters"), options.section("rope_scaling")
    outer = options.values
    if family.sliding_base:
        if others := sorted(set(parameters) - {_FULL, _SLIDING}):
            raise unimplemented(f"rope_parameters.{others[0]}", parameters[others[0]])
        parameters = Options(parameters).section(layer_type)
        if layer_type == _SLIDING:
            outer, scaling = outer | {"rope_theta": options.number(family.sliding_base)}, {}
    elif layer_type in parameters:
        raise unimplemented("rope_parameters", parameters)
    elif scaling:
        parameters = {}
    inner = Options(parameters).values | Options(scaling).values
    kinds = [section.get(key) for section in (scaling, parameters) for key in ("rope_type", "type")]
    kind = next((kind for kind in kinds if kind is not None), "default")
    if "original_max_position_embeddings" in outer:
        inner.pop("original_max_position_embeddings", None)
    return Options(outer | inner | {"rope_type": "longrope" if kind in family.longrope_names else kind})
