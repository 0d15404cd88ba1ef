"""Between a token's position in a reply's context and its place in the text."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, groupby

from tokenglass.chat.conversation import Node
from tokenglass.text.alignment import Span, token_spans


def token_at(spans: Sequence[Span], character: int) -> int:
    """The first token that covers `character`, or the nearest one."""
    return min(bisect_right(spans, character, key=lambda span: span[1]), len(spans) - 1)


class Positions:
    """The tokens of one reply's prompt and text, located in the messages that they came from."""

    def __init__(self, node: Node) -> None:
        assert node.reply
        self._node, self._reply = node, node.reply

    @cached_property
    def prompt_spans(self) -> list[Span]:
        return token_spans(self._reply.prompt.text, self._reply.prompt.pieces)

    def locate(self, position: int) -> tuple[Node, Span] | None:
        """The message that holds this token, and where. None for what the template added."""
        given = len(self._reply.prompt.ids)
        if position >= given:
            return (self._node, self._reply.spans()[position - given]) if position < self._reply.length else None
        return self.place(self.prompt_spans[position])

    def place(self, span: Span) -> tuple[Node, Span] | None:
        """The message that shows these characters of the prompt, and where."""
        start, end = span
        for node, (offset, (first, last)) in self._places.items():
            if start < last and end > first:
                return node, (max(start, first) - offset, min(end, last) - offset)
        return None

    def position_of(self, node: Node, character: int) -> int | None:
        """The token at a character of this reply or of a message in its prompt."""
        if node is self._node:
            spans = self._reply.spans()
            return len(self._reply.prompt.ids) + token_at(spans, character) if spans else None
        return token_at(self.prompt_spans, self._places[node][0] + character) if node in self._places else None

    @cached_property
    def _places(self) -> dict[Node, tuple[int, Span]]:
        """For each earlier message: where its text would start in the prompt, and the stretch that is really there."""
        prompt, nodes = self._reply.prompt, self._node.lineage()[:-1]
        text, places = prompt.text, {}
        if prompt.raw:
            for node, end in zip(nodes, accumulate(len(node.content) for node in nodes), strict=True):
                if text.startswith(node.text, start := end - len(node.text)):
                    places[node] = start, (start, end)
            return places
        stretches, start = list[tuple[bool, int, int]](), 0  # Whether each is a reply's, and where it is.
        for origin, segments in groupby(prompt.segments, key=lambda segment: segment.origin):
            end = start + sum(len(segment.text) for segment in segments)
            if origin in ("message", "reply"):
                stretches.append((origin == "reply", start, end))
            start = end
        # From the end, since a system message or dropped turns can only upset the order at the start. A stretch of the
        # other role is passed over: its message has been deleted.
        for node in reversed(nodes):
            if not (node.attachments or node.text.strip()):
                continue
            while stretches and stretches[-1][0] != (node.role == "assistant"):
                stretches.pop()
            if not stretches:
                break
            body = node.text.strip()
            if (found := text.rfind(body, *stretches.pop()[1:])) >= 0 and body:
                places[node] = found - node.text.index(body), (found, found + len(body))
        return places
