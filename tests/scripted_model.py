"""Small models whose next token depends on the last one alone, so that a test can say what they write."""

import json
from itertools import pairwise

import numpy as np
from safetensors.numpy import load_file, save_file

from tests.short_tokenizer import SIZE, write_short_tokenizer
from tests.tiny_model import write_tiny_llama
from tokenglass.text.tokenizer import Tokenizer

TURNS = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
)
THINKING = TURNS + "{% if enable_thinking | default(true) %}<think>\n{% endif %}"


def write_scripted(folder, checkpoint, script, template=TURNS + "\n", **generation):
    """A model that follows each token of `script` with the next. So only its last token may occur twice in it."""
    text = folder.with_name(f"{folder.name}-text")
    text.mkdir()
    write_short_tokenizer(text, checkpoint)
    write_tiny_llama(folder, text, dtype="fp32", tied=False, vocab_size=SIZE, max_position_embeddings=2048)
    ids = Tokenizer(folder).encode_raw(script)
    assert len(set(ids[:-1])) == len(ids) - 1 <= 32
    weights = load_file(folder / "model.safetensors")
    for name, values in weights.items():
        if name.endswith(("o_proj.weight", "down_proj.weight", "lm_head.weight")):
            values[:] = 0
    weights["model.norm.weight"][:] = 1
    for axis, (token, following) in enumerate(pairwise(ids)):
        weights["model.embed_tokens.weight"][token] = np.eye(32)[axis]
        weights["lm_head.weight"][following, axis] = 10
    save_file(weights, folder / "model.safetensors")
    (folder / "chat_template.jinja").write_text(template)
    (folder / "generation_config.json").write_text(json.dumps(generation))
    return folder
