"""The parameters of each route, as OpenAI's specification declares them. Any other is refused by name."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

from msgspec import Meta, Struct

from tokenglass.chat.turn import MAX_COUNT
from tokenglass.engine.constraints import Bias, Penalty
from tokenglass.server.refusals import unsupported
from tokenglass.validation import Key, convert

S = TypeVar("S", bound=Struct)

MAX_CHOICES = 128
MAX_INPUTS = 2048
MAX_MESSAGES = 10_000  # More would hardly fit any context, and finding that out takes seconds.

_Share = Annotated[float, Meta(ge=0, le=1)]
_Listed = Annotated[int, Meta(ge=0, le=20)]
_Length = Annotated[int, Meta(ge=1, le=MAX_COUNT)]

# These cannot change a reply, whatever their value.
_HARMLESS = {"user", "metadata", "store", "service_tier", "safety_identifier", "prediction"} | {
    f"prompt_cache_{name}" for name in ("key", "options", "retention")
}
# These cannot at this one value.
_DEFAULTS: dict[str, Any] = {"modalities": ["text"], "verbosity": "medium", "suffix": "", "annotations": []}


class StreamOptions(Struct):
    include_usage: bool = False


class Generation(Struct, kw_only=True):
    """What chats and completions share. `top_k`, `min_p` and `repeat_penalty` are as in llama.cpp's server."""

    model: str = ""
    stream: bool = False
    stream_options: StreamOptions | None = None
    n: Annotated[int, Meta(ge=1, le=MAX_CHOICES)] = 1
    seed: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] | None = None
    stop: str | list[str] = []
    temperature: Annotated[float, Meta(ge=0, le=2)] = 1
    top_p: _Share = 1
    top_k: Annotated[int, Meta(ge=0, le=MAX_COUNT)] = 0
    min_p: _Share = 0
    repeat_penalty: Annotated[float, Meta(ge=0.1, le=10)] = 1
    presence_penalty: Penalty = 0
    frequency_penalty: Penalty = 0
    logit_bias: Annotated[
        dict[str, Bias], Meta(max_length=1024, description="up to 1,024 IDs, each with -100 to 100")
    ] = {}
    response_format: dict[str, Any] | None = None
    max_completion_tokens: _Length | None = None


class Chat(Generation, kw_only=True):
    messages: Annotated[
        list[dict[str, Any]],
        Meta(min_length=1, max_length=MAX_MESSAGES, description=f"a list of 1 to {MAX_MESSAGES:,} messages"),
    ]
    max_tokens: _Length | None = None
    logprobs: bool = False
    top_logprobs: _Listed = 0
    tools: list[dict[str, Any]] = []
    tool_choice: Literal["auto", "none", "required"] | dict[str, Any] = "auto"
    parallel_tool_calls: bool = True
    reasoning_effort: str | None = None
    chat_template_kwargs: dict[str, Any] = {}


class Completion(Generation, kw_only=True):
    prompt: Annotated[str | list[Any], Meta(description="text, token IDs, or a list of either")]
    max_tokens: Annotated[int, Meta(ge=0, le=MAX_COUNT)] | None = None
    logprobs: _Listed | None = None
    echo: bool = False
    best_of: int | None = None


class Embeddings(Struct):
    input: Annotated[
        str | Annotated[list[str], Meta(min_length=1, max_length=MAX_INPUTS)],
        Meta(description=f"text, or a list of 1 to {MAX_INPUTS:,} texts"),
    ]
    model: str = ""
    encoding_format: Literal["float", "base64"] = "float"
    dimensions: int | None = None


def read(value: Mapping[str, Any], kind: type[S], *path: Key) -> S:
    """`value` as a `kind`. A null counts as left out."""
    for name, given in value.items():
        if not (name in kind.__struct_fields__ or name in _HARMLESS or given in (None, _DEFAULTS.get(name))):
            raise unsupported(
                "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in (*path, name[:100]))[1:]
            )
    return convert(value, kind, *path)
