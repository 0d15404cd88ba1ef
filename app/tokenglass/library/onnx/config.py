"""The figures that a foreign graph leaves open, from genai_config.json or config.json. Either may be missing."""

from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from msgspec import Meta

from tokenglass.errors import InputError
from tokenglass.files import read_json_object
from tokenglass.library.confinement import check_links, relative
from tokenglass.library.folder import TEXT_FILES
from tokenglass.library.onnx.layout import GENAI_CONFIG
from tokenglass.library.refusals import encoder_error, refuse_by_content, refuse_encoder
from tokenglass.text.tokenizer import listed_ids
from tokenglass.validation import Fault, convert

_Count = Annotated[int, Meta(gt=0, lt=2**31, description="a positive whole number")]
_USUAL_NAMES = {
    "past_key_names": "past_key_values.%d.key",
    "past_value_names": "past_key_values.%d.value",
    "present_key_names": "present.%d.key",
    "present_value_names": "present.%d.value",
}
_PHI_SWITCHES = {"phi3": 4096, "phimoe": 4096, "phi3small": 8192}


class ForeignConfig:
    """A foreign model's configuration files.

    Only names and numbers are read. Session options, which can name libraries to load, are never looked at.
    """

    def __init__(self, folder: Path, graph_folder: Path) -> None:
        config = read_json_object(folder / "config.json", optional=True)
        refuse_encoder(config)
        self._config = config | _section(config, "text_config")
        self._model = _section(read_json_object(graph_folder / GENAI_CONFIG, optional=True), "model")
        self._decoder = _section(self._model, "decoder")
        if "encoder" in self._model:
            raise encoder_error(f"This is an encoder-decoder model ({self._model.get('type')})")

    def graph_name(self) -> str:
        if not self._decoder.get("filename"):
            raise InputError(
                f"{GENAI_CONFIG} has no model.decoder.filename. Use an export whose decoder is one ONNX graph."
            )
        return relative(self._decoder["filename"], GENAI_CONFIG)

    def name(self, usual: str) -> str:
        """What the graph calls an input or output. In a cache tensor's name, `%d` stands for the layer."""
        renamed = _section(self._decoder, "inputs") | _section(self._decoder, "outputs")
        return str(renamed.get(usual) or _USUAL_NAMES.get(usual, usual))

    @property
    def end_tokens(self) -> tuple[int, ...]:
        return listed_ids(self._model.get("eos_token_id"))

    @property
    def context(self) -> int | None:
        return _count(self._model, "context_length") or _count(
            self._config, "max_position_embeddings", "n_positions", "n_ctx", "max_seq_len"
        )

    @property
    def kv_heads(self) -> int | None:
        return _count(self._decoder, "num_key_value_heads") or _count(
            self._config, "num_key_value_heads", "num_attention_heads", "n_head"
        )

    @property
    def head_size(self) -> int | None:
        hidden = _count(self._config, "hidden_size", "n_embd")
        heads = _count(self._config, "num_attention_heads", "n_head")
        stated = _count(self._decoder, "head_size") or _count(self._config, "head_dim")
        return stated or (hidden // heads if hidden and heads else None)

    @property
    def rotary_switch(self) -> int | None:
        """Phi's long-context models change their rotary encoding once a text is longer than this."""
        rotary = _section(self._config, "rope_scaling") or _section(self._config, "rope_parameters")
        if rotary.get("rope_type", rotary.get("type")) in ("longrope", "su"):
            return _count(self._config | rotary, "original_max_position_embeddings")
        return None if self._config else _PHI_SWITCHES.get(str(self._model.get("type")))


def locate(root: Path, chosen: str) -> tuple[str, str]:
    """The tokenizer's folder and the graph, both relative to `root`, for a name that `layout.choose` gave."""
    graph = PurePosixPath(chosen)
    text = graph.parent if (root / graph.parent / "tokenizer.json").exists() else PurePosixPath()
    described = [str(graph.parent / GENAI_CONFIG), *(str(text / name) for name in TEXT_FILES)]
    check_links(root, described)
    for name in described:
        refuse_by_content(root / name)
    if graph.name == GENAI_CONFIG:
        graph = graph.parent / ForeignConfig(root / text, root / graph.parent).graph_name()
    return str(text), str(graph)


def _section(parent: dict[str, Any], key: str) -> dict[str, Any]:
    value = parent.get(key)
    return value if isinstance(value, dict) else {}


def _count(section: dict[str, Any], *keys: str) -> int | None:
    """The first of `keys` that is set."""
    key = next((key for key in keys if section.get(key) is not None), None)
    try:
        return None if key is None else int(convert(section[key], _Count, key))
    except Fault as fault:
        raise InputError(f"In the model's configuration, {fault}") from fault
