"""Small GGUF files with random weights, written in llama.cpp's own terms by its `gguf` package."""

import re
from collections import Counter
from functools import cache
from itertools import pairwise

import gguf
import numpy as np
from gguf import GGMLQuantizationType, GGUFValueType, TokenType
from gguf.vocab import bytes_to_unicode

SAMPLE = (
    "The cat's mat: I'LL say they've sat on 1234567 mats (3.14159%), haven't they?\n\n"
    "def getHTTPResponse(x):\r\n\t    return x/2 +/\n  $y^2;   \n      # naïve café, Straße, ПРИВЕТ мир\n"
    "你好，世界！こんにちは 안녕 नमस्ते ١٢٣٤ 🙂🙂 ...\n it'S  2024年  ok "
)
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
)
CONTROLS = ["<unk>", "<s>", "</s>", "<|im_start|>", "<|im_end|>", "<|endoftext|>"]
VOCABULARY, LAYERS = 768, 4

_FACTORS = np.linspace(1, 8, 16, dtype=np.float32)
_GRANITE = {"attention.scale": 0.1, "embedding_scale": 3.0, "residual_scale": 0.4, "logit_scale": 0.7}
_LINEAR = {"rope.scaling.type": "linear", "rope.scaling.factor": 8.0}
_LONGROPE = {"rope.dimension_count": 16, "rope.scaling.original_context_length": 256, "rope.scaling.attn_factor": 1.2}
# The arguments of `write_gguf` for a model of each kind.
FAMILIES = {
    "llama-3": {"pre": "llama-bpe", "tensors": {"rope_freqs.weight": _FACTORS}},
    "llama-biased": {"biased": r"attn_(q|k|v|output)|ffn_(gate|up|down)", "keys": _LINEAR},
    "llama-partly-biased": {"biased": r"attn_[qk]"},
    "mistral": {"pre": None, "tied": False, "keys": {"rope.freq_base": 1e6}},
    "qwen2": {"architecture": "qwen2", "pre": "qwen2", "biased": r"attn_[qkv]"},
    "qwen3": {"architecture": "qwen3", "pre": "qwen2", "head_size": 64, "tied": False},
    "gemma3": {"architecture": "gemma3", "pre": None, "head_size": 64, "layers": 7}
    | {"keys": _LINEAR | {"attention.sliding_window": 11}, "metadata": {"tokenizer.ggml.add_space_prefix": False}},
    "gemma3-27b": {"architecture": "gemma3", "pre": None, "head_size": 16, "layers": 62}
    | {"keys": {"attention.sliding_window": 11, "rope.freq_base_swa": 300.0}},
    "phi3": {"architecture": "phi3", "pre": None, "tied": False, "metadata": {"general.name": "Phi3"}},
    "phi4-mini": {"architecture": "phi3", "pre": "gpt-4o", "keys": _LONGROPE}
    | {"tensors": {"rope_factors_short.weight": _FACTORS[:8], "rope_factors_long.weight": _FACTORS[8:]}},
    "gpt2": {"architecture": "gpt2", "pre": "gpt-2", "biased": r".*"},
    "granite": {"architecture": "granite", "pre": "dbrx", "keys": _GRANITE | {"attention.head_count_kv": [1] * LAYERS}},
    "smollm3": {"architecture": "smollm3", "pre": "smaug-bpe"},
}


def write_gguf(
    path,
    architecture="llama",
    *,
    pre="smollm",
    kind="F32",
    hidden=64,
    head_size=32,
    layers=LAYERS,
    tied=True,
    biased="",
    keys=(),
    metadata=(),
    tensors=(),
    **writer_options,
):
    """Write a model and return `path`. With no `pre`, its tokenizer is SentencePiece.

    The parts that match `biased` have a bias. `keys` (the architecture's own), `metadata` and `tensors` replace what
    would be written, and None leaves one out. A tensor is an array, or bytes with their type.
    The same arguments give the same file.
    """
    heads = max(hidden // 64 * 2, 2)
    kv_heads = heads if architecture == "gpt2" else heads // 2
    sizes = {"block_count": layers, "context_length": 512, "embedding_length": hidden}
    sizes |= {"feed_forward_length": 2 * hidden, "attention.head_count": heads, "attention.head_count_kv": kv_heads}
    sizes |= {"attention.key_length": head_size, "attention.value_length": head_size, "rope.freq_base": 5000.0}
    sizes |= {"attention.layer_norm_rms_epsilon": 1e-5, "attention.layer_norm_epsilon": 1e-5} | dict(keys)
    values = {"general.name": "Tiny Chat"} | {f"{architecture}.{key}": value for key, value in sizes.items()}
    writer = gguf.GGUFWriter(path, architecture, **writer_options)
    for key, value in (values | tokenizer_metadata(pre) | dict(metadata)).items():
        if key.startswith("split."):
            writer.add_uint16(key, value)
        elif value is not None:
            writer.add_key_value(
                key, value, GGUFValueType.UINT32 if type(value) is int else GGUFValueType.get_type(value)
            )
    shapes = _shapes(architecture, hidden, heads, kv_heads, head_size, layers, tied)
    for name, numbers in (dict(_random(shapes, biased)) | dict(tensors)).items():
        if isinstance(numbers, tuple):
            writer.add_tensor(name, numbers[0], raw_dtype=numbers[1])
        elif numbers is not None and numbers.ndim == 2 and numbers.dtype == np.float32:
            stored = GGMLQuantizationType[kind]
            writer.add_tensor(name, gguf.quantize(numbers, stored), raw_dtype=stored)
        elif numbers is not None:
            writer.add_tensor(name, numbers)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def tokenizer_metadata(pre):
    """Its merges cross every edge between words in SAMPLE, so that any other way to cut that text gives other IDs."""
    if pre:
        alphabet = list(bytes_to_unicode().values())
        merges = _learn("".join(bytes_to_unicode()[byte] for byte in SAMPLE.encode()))
        # No merge makes the last, so only a tokenizer that looks up whole words finds it.
        normal, single = [*alphabet, *("".join(pair) for pair in merges), "Ġmats"], []
        own = {"model": "gpt2", "pre": pre, "merges": [" ".join(pair) for pair in merges]}
    else:
        text = SAMPLE.replace(" ", "▁")
        letters = sorted(set(text) - set("\n\r\t🙂"))  # The others fall back to bytes.
        learnt = ["".join(pair) for pair in _learn(text)]
        normal = [piece for piece in learnt if set(piece) <= set(letters)] + letters
        single = [f"<0x{byte:02X}>" for byte in range(256)]
        own = {"model": "llama", "scores": [-float(token) for token in range(VOCABULARY)]}
    kinds = dict.fromkeys(CONTROLS, TokenType.CONTROL) | {"<think>": TokenType.USER_DEFINED}
    kinds |= dict.fromkeys(single, TokenType.BYTE) | dict.fromkeys(normal, TokenType.NORMAL)
    kinds |= {f"[PAD{token}]": TokenType.UNUSED for token in range(len(kinds), VOCABULARY)}
    own |= {"tokens": list(kinds), "token_type": list(map(int, kinds.values())), "bos_token_id": 1, "eos_token_id": 2}
    return {f"tokenizer.ggml.{key}": value for key, value in own.items()} | {"tokenizer.chat_template": TEMPLATE}


@cache
def _learn(text):
    """Merges for every pair of neighbours in `text`, in a random order, and then for the commonest longer pieces."""
    merges = sorted(set(pairwise(text)))
    merges = [merges[index] for index in np.random.default_rng(0).permutation(len(merges))]
    pieces = list(text)
    for step in range(len(merges) + 60):
        if step == len(merges):
            merges.append(min(Counter(pairwise(pieces)).items(), key=lambda item: (-item[1], len("".join(item[0]))))[0])
        for index in range(len(pieces)):
            if tuple(pieces[index : index + 2]) == merges[step]:
                pieces[index : index + 2] = ["".join(merges[step])]
    return merges


def _shapes(architecture, hidden, heads, kv_heads, head_size, layers, tied):
    queries, keys, wide = heads * head_size, kv_heads * head_size, 2 * hidden
    layer = {"attn_norm": [hidden], "ffn_norm": [hidden], "attn_output": [hidden, queries], "ffn_down": [hidden, wide]}
    if architecture in ("phi3", "gpt2"):
        layer |= {"attn_qkv": [queries + 2 * keys, hidden], "ffn_up": [wide * (1 + (architecture == "phi3")), hidden]}
    else:
        layer |= {"attn_q": [queries, hidden], "attn_k": [keys, hidden], "attn_v": [keys, hidden]}
        layer |= {"ffn_gate": [wide, hidden], "ffn_up": [wide, hidden]}
    if architecture in ("qwen3", "gemma3"):
        layer |= {"attn_q_norm": [head_size], "attn_k_norm": [head_size]}
    if architecture == "gemma3":
        layer |= {"post_attention_norm": [hidden], "post_ffw_norm": [hidden]}
    shapes = {"token_embd": [VOCABULARY, hidden], "output_norm": [hidden]}
    shapes |= {} if tied else {"output": [VOCABULARY, hidden]}
    shapes |= {"position_embd": [512, hidden]} if architecture == "gpt2" else {}
    return shapes | {f"blk.{index}.{name}": shape for index in range(layers) for name, shape in layer.items()}


def _random(shapes, biased):
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        noise = random.standard_normal(shape, np.float32)
        yield f"{name}.weight", 1 + 0.2 * noise if len(shape) == 1 else noise * 1.2 / shape[1] ** 0.5
        if re.fullmatch(biased, name.rpartition(".")[2]) and not name.endswith("_embd"):
            yield f"{name}.bias", 0.3 * random.standard_normal(shape[0], np.float32)
