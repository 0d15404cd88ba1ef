"""Llama's forward pass in float64 NumPy, written from its definition. It shares no code with the converter."""

import json

import numpy as np
from safetensors.numpy import load_file


def softmax(scores):
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def rotate(vectors, positions, base):
    """The rotary encoding of `[..., tokens, head_size]`: channel i turns with channel i + head_size / 2."""
    half = vectors.shape[-1] // 2
    turned = (vectors[..., :half] + 1j * vectors[..., half:]) * np.exp(
        1j * np.outer(positions, base ** (-np.arange(half) / half))
    )
    return np.concatenate([turned.real, turned.imag], axis=-1)


def forward(folder, ids):
    """Logits `[tokens, vocabulary]`, and the residual stream `[1 + 2 * layers, tokens, hidden]`."""
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    weights = {
        name.removeprefix("model.").removesuffix(".weight"): tensor.astype(np.float64)
        for file in folder.glob("*.safetensors")
        for name, tensor in load_file(file).items()
    }
    size, positions = config["head_dim"], np.arange(len(ids))

    def norm(x, name):
        return x / np.sqrt((x**2).mean(axis=-1, keepdims=True) + config["rms_norm_eps"]) * weights[name]

    def heads(x, name):
        split = (x @ weights[name].T).reshape(len(ids), -1, size).swapaxes(0, 1)
        return split.repeat(config["num_attention_heads"] // len(split), axis=0)

    states = [weights["embed_tokens"][ids]]
    for layer in (f"layers.{number}" for number in range(config["num_hidden_layers"])):
        x = norm(states[-1], f"{layer}.input_layernorm")
        query, key, value = (heads(x, f"{layer}.self_attn.{part}_proj") for part in "qkv")
        query, key = (rotate(part, positions, config["rope_theta"]) for part in (query, key))
        scores = np.where(positions[:, None] >= positions, query @ key.swapaxes(1, 2) / size**0.5, -np.inf)
        attended = (softmax(scores) @ value).swapaxes(0, 1).reshape(len(ids), -1)
        states.append(states[-1] + attended @ weights[f"{layer}.self_attn.o_proj"].T)

        x = norm(states[-1], f"{layer}.post_attention_layernorm")
        gate, up = (x @ weights[f"{layer}.mlp.{part}_proj"].T for part in ("gate", "up"))
        states.append(states[-1] + (gate / (1 + np.exp(-gate)) * up) @ weights[f"{layer}.mlp.down_proj"].T)
    head = weights["embed_tokens" if config["tie_word_embeddings"] else "lm_head"]
    return norm(states[-1], "norm") @ head.T, np.array(states)
