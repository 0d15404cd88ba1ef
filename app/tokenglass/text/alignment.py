"""Which characters of a text each of its tokens covers. The tokenizer gives no offsets."""

from collections.abc import Sequence

import numpy as np

Span = tuple[int, int]

# How far ahead a piece is looked for, after text that the tokenizer dropped or normalised.
_LOOK_AHEAD = 64


def token_spans(text: str, pieces: Sequence[bytes]) -> list[Span]:
    """Tokens that share a character each cover all of it. A token that the tokenizer added covers nothing."""
    data = text.encode()
    # The character that each byte belongs to: every byte but a continuation byte starts a new one.
    owner = [*(np.cumsum(np.frombuffer(data, np.uint8) & 0xC0 != 0x80) - 1).tolist(), len(text)]
    spans, cursor = [], 0
    for piece in pieces:
        start, cursor = _match(data, piece, cursor)
        spans.append((owner[start], owner[cursor - 1] + 1 if cursor > start else owner[start]))
    return spans


def _match(data: bytes, piece: bytes, cursor: int) -> Span:
    for wanted in (piece, piece.removeprefix(b" ")):  # Some tokenizers put a space in front of a text.
        if data.startswith(wanted, cursor):
            return cursor, cursor + len(wanted)
    # Tokenizers drop control characters and bytes that their training text lacked, even inside a token.
    start, end = None, cursor
    for byte in piece:
        while end < len(data) and data[end] != byte and not 0x20 < data[end] <= 0xF0:
            end += 1
        if data[end : end + 1] != bytes([byte]):
            found = data.find(piece, cursor, cursor + len(piece) + _LOOK_AHEAD)
            return (cursor, cursor) if found < 0 else (found, found + len(piece))
        start, end = end if start is None else start, end + 1
    return start or 0, end
