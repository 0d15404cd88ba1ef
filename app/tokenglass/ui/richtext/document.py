"""Keeps a QTextDocument equal to a list of blocks, rewriting it only from the first block that differs."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from PySide6.QtGui import QTextBlockFormat, QTextCharFormat, QTextCursor, QTextDocument, QTextTable, QTextTableFormat

from tokenglass.ui.richtext.blocks import Block, Gap, Kind, Run, Runs
from tokenglass.ui.richtext.characters import utf16_prefix
from tokenglass.ui.richtext.formats import Formats
from tokenglass.ui.richtext.sourcemap import SourceMap

_NO_RUN = Run("", 0, 0)
# Qt lays out a whole table whenever a cell changes, so a long one is a stack of tables with the same columns.
_ROWS_PER_TABLE = 32


class PlacedBlock(NamedTuple):
    block: Block
    start: int
    end: int
    head: int  # The index of the header of its code block or table, or else its own.


class MessageDocument:
    def __init__(self, document: QTextDocument, formats: Formats) -> None:
        self.document = document
        self.formats = formats
        self.placed: list[PlacedBlock] = []
        self.map = SourceMap()
        # Qt cannot look a table up by position until the edit that made it has ended.
        self._table: QTextTable | None = None

    def first_difference(self, blocks: Sequence[Block]) -> int | None:
        for index, (placed, block) in enumerate(zip(self.placed, blocks, strict=False)):
            if placed.block is not block and placed.block != block:
                return index
        return None if len(blocks) == len(self.placed) else min(len(blocks), len(self.placed))

    def rewrite(self, blocks: Sequence[Block], first: int) -> None:
        if first == 0:
            self._set_top_margin(self.formats.overhang(blocks[0]) if blocks else 0)
        cursor = QTextCursor(self.document)
        # One edit, so that Qt lays the document out once.
        cursor.beginEditBlock()
        self._truncate(cursor, first)
        for block in blocks[first:]:
            cursor.movePosition(QTextCursor.MoveOperation.End)
            previous = self._before(len(self.placed))
            head = self.placed[-1].head if block.kind in (Kind.CODE, Kind.ROW) else len(self.placed)
            write = self._write_row if block.is_row else self._write_line
            start = write(cursor, block, previous)
            self.placed.append(PlacedBlock(block, start, cursor.position(), head))
        cursor.endEditBlock()

    def indices(self, start: int, end: int) -> range:
        """The blocks that touch a range of the document."""
        return range(
            bisect_left(self.placed, start, key=attrgetter("end")),
            bisect_right(self.placed, end, key=attrgetter("start")),
        )

    def last_under(self, head: int) -> int:
        return bisect_right(self.placed, head, key=attrgetter("head")) - 1

    def code(self, head: int) -> str:
        return self.text(self.placed[head].end + 1, self.placed[self.last_under(head)].end)

    def text(self, start: int, end: int) -> str:
        """A range as it should be pasted: without controls, cells apart by tabs, and overlong lines whole again."""
        parts: list[str] = []
        for index in self.indices(start, end):
            block, low, high, _ = self.placed[index]
            if block.kind in (Kind.TOGGLE, Kind.CODE_HEADER):
                continue
            if parts and block.gap is not Gap.JOINED:
                after_header = block.kind is Kind.CODE and self.placed[index - 1].block.kind is Kind.CODE_HEADER
                spaced = after_header or (block.gap is Gap.PARAGRAPH and block.kind is not Kind.ROW)
                parts.append("\n\n" if spaced else "\n")
            if block.marker and start <= low:
                parts.append("  " * (sum(not container.quote for container in block.containers) - 1))
            # The boundary between two cells takes one position, as does the tab that stands for it.
            text = "".join(run.text for run in block.marker) + block.text
            skipped = len(utf16_prefix(text, max(0, start - low)))
            parts.append(utf16_prefix(text, min(end, high) - low)[skipped:])
        return "".join(parts)

    def _set_top_margin(self, margin: int) -> None:
        """Qt ignores the first paragraph's own."""
        frame = self.document.rootFrame().frameFormat()
        if frame.topMargin() != margin:
            frame.setTopMargin(margin)
            self.document.rootFrame().setFrameFormat(frame)

    def _truncate(self, cursor: QTextCursor, count: int) -> None:
        kept = self.placed[count - 1] if count else None
        position = kept.end if kept else 0
        cursor.setPosition(position)
        self._table = cursor.currentTable() if kept and kept.block.is_row else None
        if count == len(self.placed):
            return
        self.map.truncate(self.placed[count].start)
        if kept and self._table:
            rows = (count - kept.head - 1) % _ROWS_PER_TABLE + 1
            self._table.removeRows(rows, self._table.rows() - rows)
            if count - kept.head <= _ROWS_PER_TABLE <= self.last_under(kept.head) - kept.head:
                self._table.setFormat(self._table_format(kept.head, []))
            position = self._table.lastPosition() + 1
        del self.placed[count:]
        cursor.setPosition(position)
        cursor.movePosition(QTextCursor.MoveOperation.End, QTextCursor.MoveMode.KeepAnchor)
        cursor.removeSelectedText()
        if kept is None or kept.block.is_row:
            cursor.setBlockFormat(QTextBlockFormat())
            cursor.setBlockCharFormat(QTextCharFormat())
        elif cursor.atBlockStart():
            # An empty paragraph takes on the format of the one that was removed after it.
            cursor.setBlockFormat(self.formats.paragraph(kept.block, self._before(count - 1)))
            cursor.setBlockCharFormat(self.formats.character(kept.block, _NO_RUN))

    def _write_line(self, cursor: QTextCursor, block: Block, previous: Block | None) -> int:
        paragraph = self.formats.paragraph(block, previous)
        character = self.formats.character(block, _NO_RUN)
        if previous is None or previous.is_row:
            # A document starts with an empty paragraph, and Qt keeps one after every table.
            cursor.setBlockFormat(paragraph)
            cursor.setBlockCharFormat(character)
        else:
            cursor.insertBlock(paragraph, character)
        start = cursor.position()
        self._write_runs(cursor, block, block.marker + block.cells[0])
        return start

    def _write_row(self, cursor: QTextCursor, block: Block, previous: Block | None) -> int:
        table = self._table if block.kind is Kind.ROW else None
        if table is None:
            table = self._insert_table(cursor, block, self.formats.table(block, previous))
        elif table.rows() < _ROWS_PER_TABLE:
            table.appendRows(1)
        else:
            head = self.placed[-1].head
            sample = [placed.block for placed in self.placed[head : head + _ROWS_PER_TABLE]]
            if len(self.placed) - head == _ROWS_PER_TABLE:
                table.setFormat(self._table_format(head, sample))
            table = self._insert_table(cursor, block, self.formats.table(block, previous, sample))
        row = table.rows() - 1
        for column, runs in enumerate(block.cells):
            cell = table.cellAt(row, column)
            cell.setFormat(self.formats.cell(block))
            cursor.setPosition(cell.firstPosition())
            cursor.setBlockFormat(self.formats.cell_paragraph(block, column))
            self._write_runs(cursor, block, runs)
        return table.cellAt(row, 0).firstPosition()

    def _insert_table(self, cursor: QTextCursor, row: Block, table_format: QTextTableFormat) -> QTextTable:
        self._table = cursor.insertTable(1, len(row.cells), table_format)
        cursor.movePosition(QTextCursor.MoveOperation.End)
        cursor.setBlockFormat(QTextBlockFormat())
        return self._table

    def _table_format(self, head: int, sample: Sequence[Block]) -> QTextTableFormat:
        return self.formats.table(self.placed[head].block, self._before(head), sample)

    def _before(self, index: int) -> Block | None:
        return self.placed[index - 1].block if index else None

    def _write_runs(self, cursor: QTextCursor, block: Block, runs: Runs) -> None:
        position = cursor.position()
        for run in runs:
            cursor.insertText(run.text, self.formats.character(block, run))
            position = self.map.add(position, run)
