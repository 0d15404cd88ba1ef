"""Rebuilds a tokenizer.json from a GGUF file's vocabulary, so that it gives the IDs that llama.cpp gives."""

from typing import Any

from gguf import TokenType

from tokenglass.errors import InputError
from tokenglass.library.gguf.header import damaged, shown
from tokenglass.library.gguf.metadata import Metadata
from tokenglass.library.gguf.pre_tokenizers import PRE_TOKENIZERS

Json = dict[str, Any]

_SPACE = "▁"
_ROLES = {"bos": "bos", "eos": "eos", "unk": "unknown", "pad": "padding", "eot": "eot", "eom": "eom"}
_SENTENCEPIECE_IDS = {"unk": 0, "bos": 1, "eos": 2}
# A file has room for one end token and many models have several, so llama.cpp knows these by name.
_END_NAMES = ("<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|end|>", "<end_of_turn>", "<|endoftext|>", "<|end_of_text|>")
_UNIMPLEMENTED = ("remove_extra_whitespaces", "normalizer.lowercase", "normalizer.strip_accents")
_LONGEST_PIECE = 512


class Vocabulary:
    """A file's tokens. `roles` has the IDs of the special ones, such as "bos", and `ends` those that end a reply."""

    def __init__(self, metadata: Metadata) -> None:
        self._keys = keys = metadata.section("tokenizer.ggml")
        self._name = metadata.text("general.name", "").lower()
        self._kind = keys.text("model")
        if self._kind not in ("gpt2", "llama"):
            raise InputError(
                f"{keys.path} has a tokenizer of the kind {shown(self._kind)}, which Tokenglass does not implement. "
                "It reads 'gpt2' (byte-level BPE) and 'llama' (SentencePiece)."
            )
        keys.require(dict.fromkeys(_UNIMPLEMENTED, False))
        self.tokens = [text or f"[EMPTY_{token}]" for token, text in enumerate(keys.texts("tokens"))]
        self._ids = {text: token for token, text in enumerate(self.tokens)}
        size = len(self.tokens)
        if len(self._ids) < size:
            twice = next(text for token, text in enumerate(self.tokens) if self._ids[text] != token)
            raise damaged(keys.path, f"its vocabulary has {shown(twice)} twice")
        self._types = keys.numbers("token_type", size).tolist() if "token_type" in keys else [TokenType.NORMAL] * size

        usual = _SENTENCEPIECE_IDS if self._kind == "llama" else {}
        found = {
            role: keys.whole(f"{key}_token_id", usual.get(role, size), least=-1, most=2**32)
            for role, key in _ROLES.items()
        }
        self.roles = {role: token for role, token in found.items() if 0 <= token < size}
        named = [self._ids[text] for text in _END_NAMES if text in self._ids]
        self.ends = list(dict.fromkeys([self.roles[r] for r in ("eos", "eot", "eom") if r in self.roles] + named))

    def tokenizer_json(self) -> Json:
        parts, adds_start = self._byte_level() if self._kind == "gpt2" else self._sentencepiece()
        return {
            "version": "1.0",
            "truncation": None,
            "padding": None,
            "added_tokens": self._added_tokens(),
            "post_processor": self._post_processor(adds_start),
            **parts,
        }

    def _byte_level(self) -> tuple[Json, bool]:
        keys = self._keys
        name = keys.text("pre", "default")
        if name == "default":
            raise InputError(
                f"{keys.path} does not name its pre-tokenizer (tokenizer.ggml.pre is missing or 'default'), so its "
                "tokens could only be guessed. Use a GGUF file that was made after April 2024."
            )
        if name not in PRE_TOKENIZERS:
            raise InputError(f"{keys.path} has the pre-tokenizer {shown(name)}, which Tokenglass does not implement.")
        rule, ids, merges = PRE_TOKENIZERS[name], self._ids, []
        for merge in keys.texts("merges"):
            left, _, right = merge.partition(" ")
            if left not in ids or right not in ids or left + right not in ids:
                raise damaged(keys.path, f"its merge {shown(merge)} does not fit its vocabulary")
            merges.append((left, right))
        cuts = [
            {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
            for pattern in rule.patterns
        ]
        to_bytes = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": False}
        return {
            "normalizer": {"type": "NFC"} if keys.flag("normalizer.nfc", False) else None,
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": [*cuts, to_bytes]},
            "decoder": to_bytes,
            "model": {"type": "BPE", "ignore_merges": rule.ignore_merges, "vocab": ids, "merges": merges},
        }, rule.adds_start

    def _sentencepiece(self) -> tuple[Json, bool]:
        """SentencePiece joins whichever neighbours make the piece with the best score, which BPE's ranks can say."""
        ids, scores = self._ids, self._keys.numbers("scores", len(self.tokens)).tolist()
        if missing := [byte for byte in range(256) if f"<0x{byte:02X}>" not in ids and chr(byte) not in ids]:
            raise damaged(self._keys.path, f"its vocabulary has no token for the byte {missing[0]}")
        controls = self._controls()
        ranked = sorted(
            # Among equal scores, as in runs of spaces, the leftmost pair wins, so the left piece keeps growing.
            (-scores[token], -cut, cut - len(text), text[:cut], text[cut:])
            for token, text in enumerate(self.tokens)
            if token not in controls and self._types[token] != TokenType.BYTE and len(text) <= _LONGEST_PIECE
            for cut in range(1, len(text))
            if text[:cut] in ids and text[cut:] in ids
        )
        encoding: list[Json] = [{"type": "Replace", "pattern": {"String": " "}, "content": _SPACE}]
        decoding: list[Json] = [{"type": "Replace", "pattern": {"String": _SPACE}, "content": " "}]
        decoding += [{"type": "ByteFallback"}, {"type": "Fuse"}]
        if self._keys.flag("add_space_prefix", True):
            encoding.insert(0, {"type": "Prepend", "prepend": _SPACE})
            decoding.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
        unknown = self.tokens[self.roles["unk"]] if "unk" in self.roles else None
        model = {"type": "BPE", "unk_token": unknown, "fuse_unk": True, "byte_fallback": True, "vocab": ids}
        return {
            "normalizer": {"type": "Sequence", "normalizers": encoding},
            "pre_tokenizer": None,
            "decoder": {"type": "Sequence", "decoders": decoding},
            "model": model | {"merges": [rule[-2:] for rule in ranked]},
        }, True

    def _controls(self) -> set[int]:
        marked = (token for token, kind in enumerate(self._types) if kind in (TokenType.CONTROL, TokenType.UNKNOWN))
        return {*marked, *self.ends}

    def _added_tokens(self) -> list[Json]:
        controls = self._controls()
        # Phi-3's added tokens swallow the white space after them. No key says so, and llama.cpp goes by the name too.
        strips = "phi-3" in self._name or "phi3" in self._name
        return [
            {
                "id": token,
                "content": text,
                "special": token in controls,
                "rstrip": strips and text not in ("<unk>", "<s>", "<|endoftext|>"),
                **dict.fromkeys(("lstrip", "single_word", "normalized"), False),
            }
            for token, text in enumerate(self.tokens)
            if token in controls or self._types[token] == TokenType.USER_DEFINED
        ]

    def _post_processor(self, adds_start: bool) -> Json | None:
        """What goes around a raw text."""
        wanted = {"bos": self._keys.flag("add_bos_token", adds_start), "eos": self._keys.flag("add_eos_token", False)}
        added = {role: token for role, token in self.roles.items() if wanted.get(role)}
        if not added:
            return None
        before, after = (
            [{"SpecialToken": {"id": self.tokens[added[role]], "type_id": 0}}] if role in added else []
            for role in wanted
        )
        first, second = ([*before, {"Sequence": {"id": name, "type_id": 0}}, *after] for name in "AB")
        names = {self.tokens[token]: token for token in added.values()}
        special = {text: {"id": text, "ids": [token], "tokens": [text]} for text, token in names.items()}
        return {"type": "TemplateProcessing", "single": first, "pair": first + second, "special_tokens": special}
