"""Cuts growing text into lines, handing out each finished one only once, and takes the margins off lines."""

import re
from typing import NamedTuple

from tokenglass.ui.richtext.characters import displayable

# Qt lays a paragraph out afresh on every change, in time that is quadratic in its longest word. A longer line is
# therefore shown in parts, which copying joins again.
LONGEST = 3000

_BREAK = re.compile(r"\r\n?|\n")
_LAST_BREAK = re.compile(r".*[^\r](\r\n|\n)", re.DOTALL)


class Line(NamedTuple):
    start: int
    text: str
    joined: bool  # It continues the previous line, which was too long.


class LineReader:
    """Reads from `start` on. With `batched`, short lines come many at a time, with their breaks left in."""

    def __init__(self, start: int = 0, *, batched: bool = False) -> None:
        self.start = start
        self._batched = batched
        self._position = start
        self._joined = False
        self._relied_on = ""

    def continues(self, text: str) -> bool:
        """Whether the lines handed out so far are lines of this text too."""
        return text.startswith(self._relied_on)

    def read(self, text: str) -> tuple[list[Line], Line]:
        """The lines finished since the last call, and the unfinished rest."""
        lines = []
        seen = len(self._relied_on)
        while cut := self._next_cut(text):
            end, following = cut
            lines.append(Line(self._position, displayable(text[self._position : end]), self._joined))
            # A cut that looked ahead holds only while the text it looked at stays the same.
            looked_ahead = self._batched or end == following or text[following - 1] == "\r"
            seen = max(seen, self._position + LONGEST + 2 if looked_ahead else following)
            self._position, self._joined = following, end == following
        if lines:
            self._relied_on = text[:seen]
        return lines, Line(self._position, displayable(text[self._position :]), self._joined)

    def _next_cut(self, text: str) -> tuple[int, int] | None:
        """Where the next line ends, and where the one after it starts."""
        start = self._position
        limit = start + LONGEST
        overlong = len(text) >= limit + 2
        if self._batched:
            if not overlong:
                return None
            if match := _LAST_BREAK.match(text, start, limit):
                return match.span(1)
        match = _BREAK.search(text, start, limit + 2)
        if match and match.start() <= limit:
            # A final CR may yet turn out to be half of a CRLF.
            return None if match[0] == "\r" and match.end() == len(text) else match.span()
        if not overlong:
            return None
        for pause in (". ", "。", " "):
            if (found := text.rfind(pause, limit - LONGEST // 4, limit)) >= 0:
                return found + len(pause), found + len(pause)
        return limit, limit


def indentation(text: str) -> int:
    return len(text[: len(text) - len(text.lstrip(" \t"))].expandtabs(4))


def after(line: Line, count: int) -> Line:
    return Line(line.start + count, line.text[count:], line.joined)


def trimmed(line: Line) -> Line:
    return after(line, len(line.text) - len(line.text.lstrip(" \t")))


def dedented(line: Line, columns: int) -> Line:
    count = width = 0
    while width < columns and line.text[count : count + 1] in (" ", "\t"):
        width += 1 if line.text[count] == " " else 4 - width % 4
        count += 1
    return after(line, count)
