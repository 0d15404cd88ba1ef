"""Markdown's block structure, read one line at a time.

markdown-it parses whole documents and keeps no columns. Streaming needs a parser that can stop after any line and
carry on, and clicking needs exact positions, so blocks are read here and only inline markup is left to the library.
It is also more forgiving than CommonMark about how models indent nested lists and the code inside them.
"""

import re
from dataclasses import dataclass

from tokenglass.ui.richtext.blocks import Block, Container, Gap, Kind, Mark, Run, Runs, Segment
from tokenglass.ui.richtext.inline import parse_inline
from tokenglass.ui.richtext.lines import Line
from tokenglass.ui.richtext.syntax import colour, window_is_full
from tokenglass.ui.richtext.tables import column_alignments, parse_row

_QUOTE = re.compile(r" {0,3}> ?")
_ITEM = re.compile(r"[ \t]*([-+*]|[0-9]{1,9}[.)])(?: {1,4}(?! )|[ \t])")
_RULE = re.compile(r"([-*_])(?:[ \t]*\1){2,}")
_UNDERLINE = re.compile(r"={3,}|-{3,}")
_HEADING = re.compile(r"(#{1,6})[ \t]+")
_FENCE = re.compile(r"(`{3,}(?!.*`)|~{3,})[ \t]*([\w+#.-]{0,24})")
_BULLETS = "•◦"
# Deeper nesting would leave no room for the text, so its markers are shown as written.
_DEEPEST = 8
# An open paragraph is parsed again on every update, so emphasis spans no more than this.
_PARAGRAPH_LINES, _PARAGRAPH_CHARACTERS = 16, 1500


@dataclass(frozen=True)
class _Code:
    fence: str  # Empty for an indented block.
    indent: int
    language: str = ""


class Scanner:
    """Appends to `blocks` those that no later line can change. Its other state is immutable, so a copy is cheap."""

    def __init__(self, containers: tuple[Container, ...] = ()) -> None:
        self.blocks: list[Block] = []
        self._outer = containers
        self._containers: tuple[Container, ...] = ()
        self._marker: Runs = ()
        self._gap = Gap.PARAGRAPH
        self._after_blank = False
        self._paragraph: tuple[Line, ...] = ()
        self._code: _Code | None = None
        self._window: tuple[Line, ...] = ()
        self._blanks: tuple[Line, ...] = ()
        self._alignments: tuple[str, ...] = ()

    def feed(self, line: Line) -> None:
        if line.joined:
            if self._code and self._window:
                self._add_code(line)
            else:
                self._add_text(line)
            return
        rest, matched = self._within_containers(line)
        if self._code and self._continue_code(self._code, rest, matched):
            return
        blank = not rest.text.strip()
        inside = matched == len(self._containers)
        if not (inside and self._continue_leaf(rest)):
            if self._paragraph and not blank and not _opens_block(rest.text):
                self._add_text(_trimmed(rest))
            else:
                self._open(rest, matched)
        self._after_blank = blank

    def close(self) -> None:
        """End the open paragraph, code block or table."""
        self._flush_paragraph()
        self._flush_code()
        self._code, self._blanks, self._alignments = None, (), ()
        self._gap = Gap.PARAGRAPH

    def _within_containers(self, line: Line) -> tuple[Line, int]:
        """The line without the prefixes of the containers that it stays in, and how many those are."""
        for count, container in enumerate(self._containers):
            if container.quote:
                if not (match := _QUOTE.match(line.text)):
                    return line, count
                line = _after(line, match.end())
            elif line.text.strip() and _indent(line.text) < container.marker_column + 2:
                return line, count
            else:
                line = _dedented(line, container.text_column)
        return line, len(self._containers)

    def _continue_code(self, code: _Code, line: Line, matched: int) -> bool:
        left = self._containers[matched:]
        text = line.text.strip()
        if any(container.quote for container in left) or (not code.fence and text and _indent(line.text) < 4):
            self.close()
            return False
        if not code.fence and not text:
            self._blanks += (line._replace(text=""),)
        elif (
            code.fence
            and text.startswith(code.fence)
            and not text.strip(code.fence[0])
            and _indent(line.text) < code.indent + 4
        ):
            self.close()
        else:
            for each in (*self._blanks, _dedented(line, code.indent)):
                self._add_code(each)
            self._blanks = ()
        return True

    def _continue_leaf(self, line: Line) -> bool:
        """Take a table's row, or a line that turns the text above it into a heading or a table's header."""
        row = Segment(line.start, line.text)
        if self._alignments and "|" in line.text and not _opens_block(line.text):
            self._emit(Kind.ROW, *parse_row(row, len(self._alignments)))
            return True
        if not self._paragraph:
            return False
        last = Segment(self._paragraph[-1].start, self._paragraph[-1].text)
        alignments = column_alignments(last, row)
        if not alignments and not _UNDERLINE.fullmatch(line.text.strip()):
            return False
        if not alignments and len(self._paragraph) > 1:
            return False  # Under several lines a model means a rule.
        self._paragraph = self._paragraph[:-1]
        self.close()
        if alignments:
            self._flush_marker()
            self._alignments = alignments
            self._emit(Kind.TABLE_HEADER, *parse_row(last, len(alignments)))
        else:
            self._emit(Kind.HEADING, *parse_inline([last]), level=1 if "=" in line.text else 2)
        return True

    def _open(self, line: Line, matched: int) -> None:
        self.close()
        in_list = any(not container.quote for container in self._containers)
        self._containers = self._containers[:matched]
        if not self._containers and _indent(line.text) >= 4 and line.text.strip() and not _opens_block(line.text):
            self._code = _Code("", 4)
            self._emit(Kind.CODE_HEADER, (Run("text", line.start, line.start, Mark.MUTED),))
            self._add_code(_dedented(line, 4))
            return
        line = self._open_containers(line)
        if self._marker and in_list and not self._after_blank:
            self._gap = Gap.ITEM
        indent = _indent(line.text)
        line = _trimmed(line)
        text = line.text.rstrip()
        if match := _FENCE.match(text):
            self._flush_marker()
            self._code = _Code(match[1], indent, match[2])
            start = line.start + match.start(2)
            self._emit(Kind.CODE_HEADER, (Run(match[2] or "text", start, start + len(match[2]), Mark.MUTED),))
        elif _RULE.fullmatch(text):
            self._flush_marker()
            # Qt gives an empty paragraph next to a table no room, so a rule holds a space.
            self._emit(Kind.RULE, (Run(" ", line.start, line.start + len(text)),))
        elif match := _HEADING.match(line.text):
            title = text[match.end() :]
            if (bare := title.rstrip("#")).endswith(" "):
                title = bare.rstrip()
            self._emit(Kind.HEADING, *parse_inline([Segment(line.start + match.end(), title)]), level=len(match[1]))
        elif text:
            self._add_text(line)
        else:
            self._flush_marker()

    def _open_containers(self, line: Line) -> Line:
        while len(self._containers) < _DEEPEST and not _RULE.fullmatch(line.text.strip()):
            if match := _QUOTE.match(line.text):
                self._flush_marker()
                self._containers += (Container(line.start, quote=True),)
            elif match := _ITEM.match(line.text):
                self._flush_marker()
                depth = sum(not container.quote for container in self._containers)
                shown = match[1] if match[1][0].isdigit() else _BULLETS[depth % len(_BULLETS)]
                start, end = line.start + match.start(1), line.start + match.end(1)
                self._marker = (Run(shown, start, end, Mark.MUTED), Run(" ", end, end + 1, Mark.GAP))
                self._containers += (Container(start, False, _indent(line.text), len(match[0].expandtabs(4))),)
            else:
                break
            line = _after(line, match.end())
        return line

    def _add_text(self, line: Line) -> None:
        lines = self._paragraph
        if lines and (len(lines) >= _PARAGRAPH_LINES or line.start - lines[0].start > _PARAGRAPH_CHARACTERS):
            self._flush_paragraph()
        self._alignments = ()
        self._paragraph += (line,)

    def _add_code(self, line: Line) -> None:
        if window_is_full(self._window, line):
            self._flush_code()
        self._window += (line,)

    def _flush_paragraph(self) -> None:
        if self._paragraph:
            segments = [Segment(line.start, line.text) for line in self._paragraph]
            self._emit_lines(Kind.TEXT, self._paragraph, parse_inline(segments))
            self._paragraph = ()

    def _flush_code(self) -> None:
        if self._code:
            self._gap = Gap.LINE
            self._emit_lines(Kind.CODE, self._window, colour(self._window, self._code.language))
            self._window = ()

    def _flush_marker(self) -> None:
        """Give a list marker a line of its own, when no text follows it."""
        if self._marker:
            self._emit(Kind.TEXT, ())

    def _emit_lines(self, kind: Kind, lines: tuple[Line, ...], parsed: list[Runs]) -> None:
        for line, runs in zip(lines, parsed, strict=True):
            if line.joined:
                self._gap = Gap.JOINED
            self._emit(kind, runs)
            self._gap = Gap.LINE

    def _emit(self, kind: Kind, *cells: Runs, level: int = 0) -> None:
        containers = self._outer + self._containers
        self.blocks.append(Block(kind, cells, self._gap, containers, self._marker, level, self._alignments))
        self._marker = ()
        self._gap = Gap.PARAGRAPH


def _opens_block(text: str) -> bool:
    bare = text.lstrip()
    return bool(
        _QUOTE.match(text)
        or _ITEM.match(text)
        or _HEADING.match(bare)
        or _FENCE.match(bare)
        or _RULE.fullmatch(bare.rstrip())
    )


def _indent(text: str) -> int:
    return len(text[: len(text) - len(text.lstrip(" \t"))].expandtabs(4))


def _after(line: Line, count: int) -> Line:
    return Line(line.start + count, line.text[count:], line.joined)


def _trimmed(line: Line) -> Line:
    return _after(line, len(line.text) - len(line.text.lstrip(" \t")))


def _dedented(line: Line, columns: int) -> Line:
    count = width = 0
    while width < columns and line.text[count : count + 1] in (" ", "\t"):
        width += 1 if line.text[count] == " " else 4 - width % 4
        count += 1
    return _after(line, count)
