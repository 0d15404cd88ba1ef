"""Markdown's block structure, read one line at a time.

markdown-it parses whole documents and keeps no columns. Streaming needs a parser that can stop after any line and
carry on, and clicking needs exact positions, so blocks are read here and only inline markup is left to the library.
It is also more forgiving than CommonMark about how models indent nested lists and the code inside them.
"""

import re

from tokenglass.ui.richtext.blocks import Block, Container, Gap, Kind, Mark, Run, Runs, Segment
from tokenglass.ui.richtext.fences import FENCE, Fence
from tokenglass.ui.richtext.inline import parse_line
from tokenglass.ui.richtext.lines import Line, after, dedented, indentation, trimmed
from tokenglass.ui.richtext.maths.formulas import awaited_closing
from tokenglass.ui.richtext.paragraphs import paragraph_lines
from tokenglass.ui.richtext.syntax import colour, window_is_full
from tokenglass.ui.richtext.tables import column_alignments, parse_row

# Not a comparison, and not Python's prompt.
_QUOTE = re.compile(r" {0,3}>(?![=\d]|>> ) ?")
_ITEM = re.compile(r"[ \t]*([-+*]|[0-9]{1,9}[.)])(?: {1,4}(?! )|[ \t])")
_RULE = re.compile(r"([-*_])(?:[ \t]*\1){2,}")
_UNDERLINE = re.compile(r"={3,}|-{3,}")
_HEADING = re.compile(r"(#{1,6})[ \t]+")
_SUM = re.compile(r"[ \t]*[-+*]?[ \t]*[\d.,]*\d[ \t]*\n[ \t]*[-+*][ \t]+[\d.,]*\d[ \t]*")
_BULLETS = "•◦"
# Deeper nesting would leave no room for the text, so its markers are shown as written.
_DEEPEST = 8
# An open paragraph is parsed again on every update, so emphasis spans no more than this.
_PARAGRAPH_LINES, _PARAGRAPH_CHARACTERS = 16, 1500
# Well past the longest formula that is typeset, since a longer one must still be kept from Markdown.
_LONGEST_AWAITED = 10_000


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
        self._awaited = ""  # What will close the formula that the paragraph has left open.
        self._code: Fence | None = None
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
        if not blank and self._continues_mathematics(rest):
            self._add_text(rest)
        elif not (inside and self._continue_leaf(rest)):
            if self._paragraph and not blank and not _opens_block(rest.text):
                self._add_text(_without_slight_indent(rest, 4 if self._containers else 2))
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
                line = after(line, match.end())
            elif line.text.strip() and indentation(line.text) < container.marker_column + 2:
                return line, count
            else:
                line = dedented(line, container.text_column)
        return line, len(self._containers)

    def _continue_code(self, code: Fence, line: Line, matched: int) -> bool:
        left = self._containers[matched:]
        text = line.text.strip()
        if any(container.quote for container in left) or (not code.marker and text and indentation(line.text) < 4):
            self.close()
            return False
        if not code.marker and not text:
            self._blanks += (line._replace(text=""),)
        elif not (still_open := code.after(line.text) if code.marker else code):
            self.close()
        else:
            self._code = still_open
            for each in (*self._blanks, dedented(line, code.indent)):
                self._add_code(each)
            self._blanks = ()
        return True

    def _continues_mathematics(self, line: Line) -> bool:
        """Within a formula or a column of figures, a line that starts with a minus sign is no list item."""
        if not self._paragraph:
            return False
        if self._awaited and line.start - self._paragraph[0].start > _LONGEST_AWAITED:
            self._awaited = ""
        if self._awaited:
            return not FENCE.match(line.text.lstrip())
        return not self._containers and _SUM.fullmatch(f"{self._paragraph[-1].text}\n{line.text}") is not None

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
            self._emit(Kind.HEADING, parse_line(last), level=1 if "=" in line.text else 2)
        return True

    def _open(self, line: Line, matched: int) -> None:
        self.close()
        in_list = any(not container.quote for container in self._containers)
        self._containers = self._containers[:matched]
        if not self._containers and indentation(line.text) >= 4 and line.text.strip() and not _opens_block(line.text):
            self._code = Fence("", 4)
            self._emit(Kind.CODE_HEADER, (Run("text", line.start, line.start, Mark.MUTED),))
            self._add_code(dedented(line, 4))
            return
        line = self._open_containers(line)
        if self._marker and in_list and not self._after_blank:
            self._gap = Gap.ITEM
        indent, indented = indentation(line.text), _without_slight_indent(line, 4)
        line = trimmed(line)
        text = line.text.rstrip()
        if match := FENCE.match(text):
            self._flush_marker()
            self._code = Fence(match[1], indent, match[2])
            start = line.start + match.start(2)
            self._emit(Kind.CODE_HEADER, (Run(match[2] or "text", start, start + len(match[2]), Mark.MUTED),))
        elif _RULE.fullmatch(text):
            self._flush_marker()
            # Qt gives an empty paragraph next to a table no room, so a rule holds a space.
            self._emit(Kind.RULE, (Run(" ", line.start, line.start + len(text)),))
        elif indent < 4 and (match := _HEADING.match(line.text)):
            title = text[match.end() :]
            if (bare := title.rstrip("#")).endswith(" "):
                title = bare.rstrip()
            self._emit(Kind.HEADING, parse_line(Segment(line.start + match.end(), title)), level=len(match[1]))
        elif text:
            self._add_text(indented)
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
                self._containers += (Container(start, False, indentation(line.text), len(match[0].expandtabs(4))),)
            else:
                break
            line = after(line, match.end())
        return line

    def _add_text(self, line: Line) -> None:
        lines = self._paragraph
        long = lines and (len(lines) >= _PARAGRAPH_LINES or line.start - lines[0].start > _PARAGRAPH_CHARACTERS)
        if long and (line.joined or not self._awaited):
            self._flush_paragraph()
        if not self._awaited or self._awaited in line.text:
            self._awaited = awaited_closing(line.text.partition(self._awaited)[2] if self._awaited else line.text)
        self._alignments = ()
        self._paragraph += (line,)

    def _add_code(self, line: Line) -> None:
        if window_is_full(self._window, line):
            self._flush_code()
        self._window += (line,)

    def _flush_paragraph(self) -> None:
        for number, (kind, runs, gap) in enumerate(paragraph_lines(self._paragraph)):
            if number or gap is Gap.JOINED:
                self._gap = gap
            self._emit(kind, runs)
            self._gap = Gap.LINE
        self._paragraph, self._awaited = (), ""

    def _flush_code(self) -> None:
        if self._code:
            for line, runs in zip(self._window, colour(self._window, self._code.language), strict=True):
                self._gap = Gap.JOINED if line.joined else Gap.LINE
                self._emit(Kind.CODE, runs)
            self._window = ()

    def _flush_marker(self) -> None:
        """Give a list marker a line of its own, when no text follows it."""
        if self._marker:
            self._emit(Kind.TEXT, ())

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
        or (indentation(text) < 4 and _HEADING.match(bare))
        or FENCE.match(bare)
        or _RULE.fullmatch(bare.rstrip())
    )


def _without_slight_indent(line: Line, columns: int) -> Line:
    """A deeper one may be that of code which has no fence."""
    return line if indentation(line.text) >= columns else trimmed(line)
