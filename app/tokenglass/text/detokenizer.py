"""Token IDs back to text, as they arrive."""

import codecs
from collections.abc import Callable, Sequence, Set


class Detokenizer:
    """Gives each token's text as soon as it is certain.

    A token can end in the middle of a character, or in what may become one of the `stop` strings. That part waits here.
    """

    def __init__(self, piece: Callable[[int], bytes], silent: Set[int] = frozenset(), stop: Sequence[str] = ()) -> None:
        self.piece = piece
        self.stopped = False
        """Whether a stop string has come. It, and whatever followed it, is not given out."""
        self._silent, self._stop = silent, stop
        self._utf8 = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._held = ""

    def resume(self, tokens: Sequence[int], shown: int | None = None) -> None:
        """Go on after these tokens. Of their text, `shown` characters have been given out already, or else all."""
        text = "".join(map(self._decode, tokens))
        self._held = "" if shown is None else text[shown:]

    def add(self, token: int) -> str:
        """The text that `token` completes. The `silent` tokens, which end a reply, have none."""
        text = self._held + self._decode(token)
        found = [index for string in self._stop if (index := text.find(string)) >= 0]
        if found:
            self.stopped, self._held = True, ""
            return text[: min(found)]
        certain = len(text) - max((overlap(text, string) for string in self._stop), default=0)
        self._held = text[certain:]
        return text[:certain]

    def flush(self) -> str:
        """At the end of a reply: the text that did not become a stop string after all."""
        held, self._held = self._held, ""
        return held

    def _decode(self, token: int) -> str:
        return "" if token in self._silent else self._utf8.decode(self.piece(token))


def overlap(text: str, string: str) -> int:
    """How many characters at the end of `text` are the start of `string`."""
    return next((n for n in range(min(len(text), len(string)), 0, -1) if text.endswith(string[:n])), 0)
