"""The model's own tokenizer, with a firm line between text and control tokens."""

import re
import secrets
from collections.abc import Iterable, Sequence
from pathlib import Path

import tokenizers

from tokenglass.errors import InputError
from tokenglass.files import read_unicode

_BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>")
_SURROGATE = re.compile("[\ud800-\udfff]")

Part = str | int | tuple[int, ...]
"""Text, one control token, or token IDs to keep as they are."""


def _byte_alphabet() -> dict[str, int]:
    """Byte-level vocabularies write printable bytes as themselves, and the others from U+0100 on."""
    printable = [byte for byte in range(0x21, 0x100) if not 0x7F <= byte <= 0xA0 and byte != 0xAD]
    others = sorted(set(range(0x100)) - set(printable))
    return {chr(byte): byte for byte in printable} | {chr(0x100 + i): byte for i, byte in enumerate(others)}


_ALPHABET = _byte_alphabet()


def well_formed(text: str) -> str:
    """Replace lone surrogates, which no encoding can hold, with U+FFFD."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace") if _SURROGATE.search(text) else text


def listed_ids(value: object) -> tuple[int, ...]:
    """The token IDs in a configuration's value, which is one or a list. Some programs write 2 as 2.0 or "2"."""
    written = (str(item).removesuffix(".0") for item in (value if isinstance(value, list) else [value]))
    return tuple(int(text) for text in written if text.isdecimal() and len(text) < 10)


class Tokenizer:
    """Turns text into token IDs, and IDs into bytes. Safe to share between threads."""

    def __init__(self, folder: Path) -> None:
        path = folder / "tokenizer.json"
        try:
            editable = tokenizers.Tokenizer.from_str(read_unicode(path))
            editable.padding = editable.truncation = None
            plain = editable.compile()
        except ValueError as error:
            raise InputError(f"{path} is not a tokenizer that can be read: {error}") from error
        self._plain = plain
        self._pieces: dict[int, bytes] = {}
        self.path = path
        self.size = plain.get_vocab_size()
        self._added = {token: added.content for token, added in plain.added_tokens.items()}
        controls = {token: added for token, added in plain.added_tokens.items() if added.special}
        self.controls = {added.content: token for token, added in controls.items()}
        longest_first = sorted(self.controls, key=len, reverse=True)
        self.control_pattern = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")
        self._byte_level = "ByteLevel" in repr(editable.decoder)
        if not self._byte_level:
            # Gemma lists its runs of spaces as added tokens, but they are merged and decoded like any others.
            self._added = {token: text for token, text in self._added.items() if token in controls or text.strip("▁")}
        self._missing_bytes = bytes(
            byte for char, byte in _ALPHABET.items() if self._byte_level and plain.token_to_id(char) is None
        )

        # A prompt is encoded in one call, since cutting it up changes how some tokenizers treat spaces. In that
        # call control tokens are text, and the real ones are written as aliases that nobody can type by chance.
        secret = secrets.token_hex(8)
        self._aliases: dict[int | None, str] = {token: f"<{secret}:{token}>" for token in (*controls, None)}
        editable.add_tokens(
            [_alias(alias, None if token is None else controls[token]) for token, alias in self._aliases.items()]
        )
        self._aliased = editable.compile()
        self._alias_ids = {self._aliased.token_to_id(alias): token for token, alias in self._aliases.items()}
        # Older SentencePiece files put a space before any text that follows a control token or kept IDs.
        self.spaces_stretches = b"".join(self.pieces(self.encode_parts([(), "a"]))) == b" a"

    def encode(self, text: str) -> list[int]:
        """Encode what someone typed: a control token's name is text like any other."""
        return self._plain.encode(well_formed(text), add_special_tokens=False, encode_special_tokens=True).ids

    def encode_raw(self, text: str) -> list[int]:
        """Encode a whole input: control tokens are real, and the tokenizer adds its start token if it has one."""
        text = well_formed(text)
        bare, ids = self._plain.encode(text, add_special_tokens=False).ids, self._plain.encode(text).ids
        already_started = len(ids) > len(bare) > 0 and ids[0] == bare[0] and ids[0] in self._added
        return bare if already_started else ids

    def encode_parts(self, parts: Sequence[Part]) -> list[int]:
        text = "".join(p if isinstance(p, str) else self._aliases[p if isinstance(p, int) else None] for p in parts)
        kept = (part for part in parts if isinstance(part, tuple))
        ids: list[int] = []
        for token in self._aliased.encode(text, add_special_tokens=False, encode_special_tokens=True).ids:
            real = self._alias_ids.get(token, token)
            ids += next(kept) if real is None else [real]
        return ids

    def piece(self, token: int) -> bytes:
        """The bytes that a token stands for. An ID that only pads the model's vocabulary has none."""
        return self._pieces.get(token) or self._pieces.setdefault(token, self._spell(token))

    def _spell(self, token: int) -> bytes:
        if token in self._added:
            return self._added[token].encode()
        written = self._plain.id_to_token(token) or ""
        if self._byte_level and all(char in _ALPHABET for char in written):
            return bytes(_ALPHABET[char] for char in written)
        if byte := _BYTE_TOKEN.fullmatch(written):
            return bytes.fromhex(byte[1])
        return written.replace("▁", " ").encode()

    def is_added(self, token: int) -> bool:
        """Whether the token is matched whole in the text, as a control token is, and not built from parts."""
        return token in self._added

    def pieces(self, ids: Iterable[int]) -> tuple[bytes, ...]:
        return tuple(map(self.piece, ids))

    def unreadable(self, text: str) -> list[str]:
        """The characters of `text` that this tokenizer has no token for, and drops without a word."""
        return sorted(c for c in set(well_formed(text)) if any(byte in self._missing_bytes for byte in c.encode()))

    def warning(self, text: str) -> str | None:
        codes = [f"U+{ord(char):04X}" for char in self.unreadable(text)]
        listed = ", ".join(codes[:5]) + ("…" if len(codes) > 5 else "")
        return f"The tokenizer has no token for {listed}, so the model will not see it." if codes else None


def _alias(content: str, original: tokenizers.AddedToken | None) -> tokenizers.AddedToken:
    if original is None:
        return tokenizers.AddedToken(content, normalized=False)
    return tokenizers.AddedToken(
        content, lstrip=original.lstrip, rstrip=original.rstrip, normalized=original.normalized
    )
