"""The record of one request and its response, which the window shows."""

import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from tokenglass.chat.conversation import Conversation
from tokenglass.model.loaded import Model
from tokenglass.text.prompt import Prompt

KEPT_RESPONSE = 1_000_000  # Characters
_QUOTED = 16  # Tokens
_LONGEST_ARGUMENT = 30_000


@dataclass(frozen=True)
class Parting:
    """Where a prompt stopped matching the cache: after `matched` tokens.

    From there the cache went on with the text `cached`, and the prompt with `asked`.
    """

    matched: int
    cached: str
    asked: str


def parting(model: Model, prompt: Prompt) -> Parting:
    """Call it before the prompt is read."""

    def text(ids: Sequence[int]) -> str:
        return b"".join(model.tokenizer.pieces(ids)).decode(errors="replace")

    matched = model.decoder.cached(prompt.ids)
    after = slice(matched, matched + _QUOTED)
    return Parting(matched, text(model.decoder.ids[after]), text(prompt.ids[after]))


@dataclass(eq=False)
class Exchange:
    """A request, as far as it has come. The server's threads write it, and any thread may read it.

    It has a `conversation` if it asked for replies in a form that could be read. `status` is the HTTP status or, if a
    stream failed halfway, that of the error. `waited` and `seconds` count from its arrival.
    """

    url: str
    client: str
    body: str = ""
    conversation: Conversation | None = None
    disconnected: bool = False
    status: int | None = None
    problem: str = ""
    parting: Parting | None = None
    received: float = field(default_factory=time.time)
    waited: float | None = None
    seconds: float | None = None
    response_length: int = 0
    _response: list[str] = field(default_factory=list)
    _began: float = field(default_factory=time.perf_counter)

    @property
    def route(self) -> str:
        return self.url.partition("/v1/")[2]

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._began

    @property
    def response(self) -> str:
        """The body as it was sent, up to `KEPT_RESPONSE` characters."""
        return "".join(self._response)

    def note_response(self, text: str) -> None:
        if (room := KEPT_RESPONSE - self.response_length) > 0:
            self._response.append(text[:room])
        self.response_length += len(text)

    @property
    def outcome(self) -> str:
        """Such as "200 · 1.2 s"."""
        if self.seconds is None:
            return "waiting" if self.waited is None else "running"
        return f"{'disconnected' if self.disconnected else self.status} · {self.seconds:,.1f} s"


def curl_command(url: str, body: str, *, keyed: bool) -> str:
    """For a POSIX shell. The key is left to a variable, so that the command can be shared."""
    lines = [f"curl {shlex.quote(url)}", "-H 'Content-Type: application/json'"]
    lines += ['-H "Authorization: Bearer $TOKENGLASS_API_KEY"'] * keyed
    if len(body) > _LONGEST_ARGUMENT:  # The system limits an argument's length, but not that of the shell's own printf.
        return " \\\n  ".join([f"printf %s {shlex.quote(body)} |", *lines, "--data-binary @-"])
    return " \\\n  ".join([*lines, f"--data-raw {shlex.quote(body)}"])
