"""Turns a message that the user typed into blocks. Every character is shown, and its code is set as code."""

import copy
import re

from tokenglass.ui.richtext.blocks import Block, Gap, Kind, Mark, Runs, Segment, verbatim
from tokenglass.ui.richtext.fences import FENCE, Fence
from tokenglass.ui.richtext.lines import Line, LineReader, indentation
from tokenglass.ui.richtext.syntax import colour, window_is_full

# An indented line, and no list item, under one that opens a body.
_BODY = re.compile(r"[:{(\[>;]\s*(?:#.*|//.*)?\n(?:\t| {2})\s*+(?![-*•+] |\d+[.)] )\S")
_PARAGRAPH_LINES = 40


class TypedStream:
    def __init__(self) -> None:
        self._reader, self._scanner = LineReader(), _Scanner()

    def blocks(self, text: str) -> list[Block]:
        if not self._reader.continues(text):
            self._reader, self._scanner = LineReader(), _Scanner()
        lines, rest = self._reader.read(text)
        for line in lines:
            self._scanner.feed(line)
        draft = copy.copy(self._scanner)
        draft.blocks = list(draft.blocks)
        draft.feed(rest._replace(text=rest.text.removesuffix("\r")))
        draft.flush()
        return draft.blocks


class _Scanner:
    """Holds lines until it knows whether they are code: between fences, or in a paragraph that is indented like it."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self._held: tuple[Line, ...] = ()
        self._fence: Fence | None = None
        self._was_code = False

    def feed(self, line: Line) -> None:
        if self._fence:
            if fence := self._fence if line.joined else self._fence.after(line.text):
                if window_is_full(self._held, line):
                    self.flush()
                self._fence, self._held = fence, (*self._held, line)
            else:
                self._add_fence(line, None)
        elif not line.joined and (match := FENCE.match(line.text.strip())):
            self._add_fence(line, Fence(match[1], indentation(line.text), match[2]))
        else:
            after_blank = self._held and not self._held[-1].text.strip()
            if line.joined or len(self._held) >= _PARAGRAPH_LINES or (after_blank and line.text.strip()):
                self.flush()
            self._held += (line,)

    def flush(self) -> None:
        lines, self._held = self._held, ()
        if not lines:
            return
        if not self._fence:
            goes_on = self._was_code and (lines[0].joined or indentation(lines[0].text) > 0)
            self._was_code = goes_on or _BODY.search("\n".join(line.text for line in lines)) is not None
        kind = Kind.LISTING if self._fence or self._was_code else Kind.TEXT
        for line, runs in zip(lines, colour(lines, self._fence.language if self._fence else ""), strict=True):
            self._add(kind, line, runs)

    def _add_fence(self, line: Line, opened: Fence | None) -> None:
        self.flush()
        self._add(Kind.LISTING, line, verbatim(Segment(line.start, line.text), Mark.MUTED))
        self._fence, self._was_code = opened, False

    def _add(self, kind: Kind, line: Line, runs: Runs) -> None:
        self.blocks.append(Block(kind, (runs,), Gap.JOINED if line.joined else Gap.LINE))
