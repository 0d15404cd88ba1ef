"""Three tiny models that differ in shape, context and template. Their vocabulary is short, which makes them quick."""

from safetensors.numpy import load_file, save_file

from tests.scripted_model import THINKING
from tests.short_tokenizer import SIZE, write_short_tokenizer
from tests.tiny_model import write_tiny_gemma, write_tiny_gpt2, write_tiny_llama
from tokenglass.text.reasoning import CLOSING
from tokenglass.text.tokenizer import Tokenizer

_END, _RENAMED = "<|im_end|>", "<repo_name>"


def write_models(folder, checkpoint):
    """Their checkpoints. The first has a switch for thinking, and the last has no template."""
    (text := folder / "text").mkdir(parents=True)
    write_short_tokenizer(text, checkpoint)
    thinker = write_tiny_llama(
        folder / "thinker", text, dtype="fp32", tied=False, vocab_size=SIZE, num_hidden_layers=3, num_attention_heads=4
    )
    (thinker / "chat_template.jinja").write_text(THINKING)
    for file in thinker.glob("*token*.json"):
        file.write_text(file.read_text(encoding="utf-8").replace(_RENAMED, CLOSING), encoding="utf-8")
    _favour(thinker, CLOSING, _END)
    gemma = write_tiny_gemma(folder / "gemma", text, vocab_size=SIZE, max_position_embeddings=384)
    return [thinker, gemma, write_tiny_gpt2(folder / "gpt2", text, SIZE)]


def _favour(folder, *tokens):
    """A longer row gives a token's logit a wider spread, so that it is drawn about once in thirty times."""
    weights = load_file(folder / "model.safetensors")
    weights["lm_head.weight"][list(Tokenizer(folder).encode_raw("".join(tokens)))] *= 4
    save_file(weights, folder / "model.safetensors")
