"""Keeps a QTextDocument equal to a list of blocks, rewriting it only from the first block that differs."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import compress
from operator import attrgetter, is_not
from typing import NamedTuple

from PySide6.QtGui import QTextBlockFormat, QTextCharFormat, QTextCursor, QTextDocument, QTextTable, QTextTableFormat

from tokenglass.ui.richtext.blocks import Block, Kind, Run, Runs
from tokenglass.ui.richtext.figures import placeholder, with_figures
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
        self._given: Sequence[Block] = ()
        self.width = math.inf
        # Indices of blocks, in order.
        self.awaiting_figures: list[int] = []
        self._with_formulas: list[int] = []
        # Qt cannot look a table up by position until the edit that made it has ended.
        self._table: QTextTable | None = None

    def first_difference(self, blocks: Sequence[Block]) -> int | None:
        known, self._given = self._given, blocks
        # Nearly all are the very objects that were given last time, and are passed over without a step in Python.
        for index in compress(range(len(blocks)), map(is_not, known, blocks)):
            if known[index] != blocks[index]:
                return index
        return None if len(blocks) == len(self.placed) else min(len(blocks), len(self.placed))

    def rewrite(self, blocks: Sequence[Block], first: int) -> None:
        self._given = blocks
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
            start = write(cursor, self._with_figures(block) if block.has_formula else block, previous)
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

    def look_for_figures(self) -> None:
        """Note that the width has changed, and with it the room for each formula."""
        self.awaiting_figures = self._with_formulas.copy()

    def with_new_figures(self, index: int) -> Block | None:
        """A block that awaits figures, with those that have come. None if that is what it shows already."""
        block, start, end, _ = self.placed[index]
        shown, pending = with_figures(block, self.formats, self.width)
        if not pending:
            self.awaiting_figures.remove(index)
        runs = [placed.run for placed in self.map.between(start, end)]
        return None if runs == [run for cell in (shown.marker, *shown.cells) for run in cell] else shown

    def replace(self, index: int, shown: Block) -> None:
        """Show a block with other figures, without writing the blocks after it again."""
        block, start, end, _ = self.placed[index]
        cursor = QTextCursor(self.document)
        cursor.setPosition(start)
        table = cursor.currentTable() if block.is_row else None
        following = self.map.split(end)
        self.map.split(start)
        cursor.beginEditBlock()
        if table:
            self._write_cells(cursor, shown, table, table.cellAt(start).row())
        else:
            cursor.setPosition(end, QTextCursor.MoveMode.KeepAnchor)
            cursor.removeSelectedText()
            cursor.setBlockFormat(self.formats.paragraph(shown, self._before(index)))
            self._write_runs(cursor, shown, shown.marker + shown.cells[0])
        cursor.endEditBlock()
        shift = cursor.position() - end
        self.map.extend(following, shift)
        self.placed[index] = self.placed[index]._replace(end=end + shift)
        self.placed[index + 1 :] = [
            PlacedBlock(later, low + shift, high + shift, head) for later, low, high, head in self.placed[index + 1 :]
        ]

    def _with_figures(self, block: Block) -> Block:
        """The block that is about to be added, with the pictures that are ready."""
        shown, pending = with_figures(block, self.formats, self.width)
        self._with_formulas.append(len(self.placed))
        if pending:
            self.awaiting_figures.append(len(self.placed))
        return shown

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
        self.map.split(self.placed[count].start)
        if kept and self._table:
            rows = (count - kept.head - 1) % _ROWS_PER_TABLE + 1
            self._table.removeRows(rows, self._table.rows() - rows)
            if count - kept.head <= _ROWS_PER_TABLE <= self.last_under(kept.head) - kept.head:
                self._table.setFormat(self._table_format(kept.head, []))
            position = self._table.lastPosition() + 1
        del self.placed[count:]
        for indices in (self._with_formulas, self.awaiting_figures):
            del indices[bisect_left(indices, count) :]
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
        self._write_cells(cursor, block, table, row)
        return table.cellAt(row, 0).firstPosition()

    def _write_cells(self, cursor: QTextCursor, block: Block, table: QTextTable, row: int) -> None:
        for column, runs in enumerate(block.cells):
            cell = table.cellAt(row, column)
            cell.setFormat(self.formats.cell(block))
            cursor.setPosition(cell.firstPosition())
            cursor.setPosition(cell.lastPosition(), QTextCursor.MoveMode.KeepAnchor)
            cursor.removeSelectedText()
            cursor.setBlockFormat(self.formats.cell_paragraph(block, column))
            self._write_runs(cursor, block, runs)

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
            if run.figure:
                cursor.insertImage(placeholder(self.document, run.figure, self.formats))
            else:
                cursor.insertText(run.text, self.formats.character(block, run))
            position = self.map.add(position, run)
