"""The token in focus, held still so that a streaming reply does not change it while it is being explained."""

from dataclasses import dataclass
from typing import Self

from tokenglass.insight.vocabulary import Token
from tokenglass.model.loaded import Model
from tokenglass.ui.state.selection import Focus

_WORD_BYTES = 40
_NAMES = {
    "selected": "the selected token",
    "newest": "the newest token",
    "least certain": "the least certain token",
    "paused": "the newest token",
}


@dataclass(frozen=True)
class Followed:
    """The chat's token in focus, which a page explains while nothing is typed.

    `word` holds the tokens of the word around `token`, and `ids` the whole context that it is in.
    """

    focus: Focus
    token: Token
    word: tuple[Token, ...]
    ids: tuple[int, ...]

    @classmethod
    def of(cls, focus: Focus) -> Self:
        reply = focus.reply
        ids = tuple(reply.context(reply.length))

        def at(position: int) -> Token:
            return Token(ids[position], reply.piece_at(position))

        # A paused reply's focus is on the token that is still to come.
        first = last = position = min(focus.position, len(ids) - 1)
        room = _WORD_BYTES - len(at(position).piece)
        while first and _joined(at(first - 1), at(first)) and (room := room - len(at(first - 1).piece)) > 0:
            first -= 1
        while last + 1 < len(ids) and _joined(at(last), at(last + 1)) and (room := room - len(at(last + 1).piece)) > 0:
            last += 1
        return cls(focus, at(position), tuple(map(at, range(first, last + 1))), ids)

    @property
    def name(self) -> str:
        return _NAMES[self.focus.why]

    @property
    def text(self) -> str:
        return b"".join(token.piece for token in self.word).decode("utf-8", "replace")

    def encoded(self, model: Model) -> list[int]:
        """The word as the tokenizer cuts it. Its tokens stay as they are if no typed text would give their bytes."""
        tokenizer, own = model.tokenizer, [token.id for token in self.word]
        ids = tokenizer.encode(self.text)
        if self.focus.reply.model.name != model.info.name:
            return ids
        same_bytes = b"".join(tokenizer.pieces(ids)) == b"".join(tokenizer.pieces(own))
        return ids if same_bytes and not tokenizer.is_added(own[0]) else own


def _joined(left: Token, right: Token) -> bool:
    """Bytes past ASCII count as letters, which also keeps the parts of one character together."""
    ends = left.piece[-1:], right.piece[:1]
    return all(end.isalnum() or not end.isascii() for end in ends)
