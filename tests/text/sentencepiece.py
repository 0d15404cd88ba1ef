"""A tokenizer in Llama 2's style: ▁ for a space, byte fallback, and a start token that it adds itself."""

import json

from tokenglass.text.tokenizer import Tokenizer

CONTROLS = ["<unk>", "<s>", "</s>"]
VOCABULARY = [*CONTROLS, *(f"<0x{byte:02X}>" for byte in range(256)), *"▁ahi[]", "hi", "▁hi"]
# Older files put ▁ before every stretch of text between control tokens; newer ones before the first only.
_REPLACE = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
STYLES = {
    "legacy": {"normalizer": {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": "▁"}, _REPLACE]}},
    "first": {"pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": False}},
}


def write_sentencepiece(folder, style):
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    start, text = {"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}
    description = {
        "version": "1.0",
        "added_tokens": [{"id": token, "content": name, **flags} for token, name in enumerate(CONTROLS)],
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [start, text],
            "pair": [start, text, {"Sequence": {"id": "B", "type_id": 1}}],
            "special_tokens": {"<s>": {"id": "<s>", "ids": [1], "tokens": ["<s>"]}},
        },
        "decoder": {"type": "Sequence", "decoders": [{"type": "ByteFallback"}, {"type": "Fuse"}]},
        "model": {
            "type": "BPE",
            "unk_token": "<unk>",
            "byte_fallback": True,
            "vocab": {piece: token for token, piece in enumerate(VOCABULARY)},
            "merges": [["h", "i"], ["▁", "hi"]],
        },
    }
    (folder / "tokenizer.json").write_text(json.dumps(description | STYLES[style]), encoding="utf-8")
    return Tokenizer(folder)


def ids_of(pieces):
    return tuple(map(VOCABULARY.index, pieces.split()))
