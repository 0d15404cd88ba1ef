"""Turns growing text into blocks, parsing again only what is unfinished."""

import copy
import re

from tokenglass.text.reasoning import CLOSING, find_reasoning
from tokenglass.ui.richtext.blocks import Block, Container, Gap, Kind, Mark, Run
from tokenglass.ui.richtext.lines import Line, LineReader
from tokenglass.ui.richtext.scanner import Scanner

_VISIBLE = re.compile(r"\S")
# Reasoning is set like a quotation.
_REASONING = (Container(-1, quote=True),)


class PlainStream:
    def __init__(self) -> None:
        self._reader = LineReader(batched=True)
        self._finished: list[Block] = []

    def blocks(self, text: str) -> list[Block]:
        if not self._reader.continues(text):
            self._reader, self._finished = LineReader(batched=True), []
        lines, rest = self._reader.read(text)
        self._finished += map(_plain_block, lines)
        return [*self._finished, _plain_block(rest)]


def _plain_block(line: Line) -> Block:
    runs = tuple(
        Run("\n" if match[0][0] == "\r" else match[0], line.start + match.start(), line.start + match.end())
        for match in re.finditer(r"\r\n?|[^\r]+", line.text)
    )
    return Block(Kind.TEXT, (runs,), Gap.JOINED if line.joined else Gap.LINE)


class MarkdownStream:
    def __init__(self, containers: tuple[Container, ...] = ()) -> None:
        self._containers = containers
        self._reader = LineReader()
        self._scanner = Scanner(containers)

    def blocks(self, text: str, start: int = 0) -> list[Block]:
        if start != self._reader.start or not self._reader.continues(text):
            self._reader, self._scanner = LineReader(start), Scanner(self._containers)
        lines, rest = self._reader.read(text)
        for line in lines:
            self._scanner.feed(line)
        # The last line may yet become anything, so it is read by a copy that is then thrown away.
        draft = copy.copy(self._scanner)
        draft.blocks = list(draft.blocks)
        if rest.text:
            draft.feed(rest._replace(text=rest.text.removesuffix("\r")))
        draft.close()
        return draft.blocks


class ReplyStream:
    """Markdown, with any leading reasoning behind a toggle."""

    def __init__(self) -> None:
        self.reasoning = range(0)
        self._thoughts = MarkdownStream(_REASONING)
        self._answer = MarkdownStream()

    def blocks(
        self, text: str, *, thinking: bool, unfolded: bool, figures: str = "", ended: bool = False
    ) -> list[Block]:
        found = find_reasoning(text, opened=thinking)
        self.reasoning = range(0)
        if not found:
            return self._answer.blocks(text)
        start, end = found.start, found.end
        if not found.closed:
            label, answer = "Unfinished reasoning" if ended else "Thinking…", []
        else:
            label, answer = "Reasoning", self._answer.blocks(text, end + len(CLOSING))
            if not _VISIBLE.search(text, start, end):
                return answer  # Models told not to think still write the empty tags.
        self.reasoning = range(start, end)
        toggle = Block(Kind.TOGGLE, ((Run(f"{label} · {figures}" if figures else label, 0, 0, Mark.MUTED),),))
        return [toggle, *(self._thoughts.blocks(text[:end], start) if unfolded else ()), *answer]
