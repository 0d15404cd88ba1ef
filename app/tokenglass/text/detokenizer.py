"""Token IDs back to text, as they arrive."""

import codecs
from collections.abc import Callable, Set


class Detokenizer:
    """A token can end in the middle of a character. Those bytes wait here until the character is whole."""

    def __init__(self, piece: Callable[[int], bytes], silent: Set[int] = frozenset()) -> None:
        self.piece = piece
        self._silent = silent
        self._utf8 = codecs.getincrementaldecoder("utf-8")(errors="replace")

    def add(self, token: int) -> str:
        """The text that `token` completes. The `silent` tokens, which end a reply, have none."""
        return "" if token in self._silent else self._utf8.decode(self.piece(token))
