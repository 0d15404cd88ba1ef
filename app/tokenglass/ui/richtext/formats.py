"""Colours, type and spacing. Every length is a multiple of the body font's size, so zoom scales them together."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import Qt
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontInfo,
    QFontMetricsF,
    QTextBlockFormat,
    QTextCharFormat,
    QTextFrameFormat,
    QTextLength,
    QTextTableCellFormat,
    QTextTableFormat,
)

from tokenglass.ui.richtext.blocks import Block, Figure, Gap, Kind, Mark, Run, Runs
from tokenglass.ui.richtext.characters import reads_right_to_left
from tokenglass.ui.richtext.lines import indentation

# Each role's colour on a light and on a dark background.
_SYNTAX = {
    "keyword": ("#b0265f", "#ff8fb3"),
    "string": ("#176b45", "#8fd6a8"),
    "constant": ("#0b5cad", "#86bfff"),
    "name": ("#6b3fc4", "#c9aeff"),
    "comment": ("#646b76", "#9aa3b0"),
}
_HEADING_SCALES = {1: 1.45, 2: 1.25, 3: 1.1}
# In columns. Any deeper, a narrow window would have no room for the rest of the line.
_DEEPEST_HANG = 24
_ALIGNMENTS = {"center": Qt.AlignmentFlag.AlignHCenter, "right": Qt.AlignmentFlag.AlignRight}


@dataclass(frozen=True)
class TextStyle:
    text: QColor
    muted: QColor
    link: QColor
    code_background: QColor
    border: QColor
    highlight: QColor
    dark: bool
    mono: QFont


class Formats:
    def __init__(self, style: TextStyle, font: QFont) -> None:
        self.style = style
        self.font = font
        self.em = QFontInfo(font).pixelSize()
        self.small_font = _sized(font, 0.86 * self.em)
        self.mono = _sized(style.mono, 0.9 * self.em)
        self.column = QFontMetricsF(self.mono).horizontalAdvance(" ")
        self.padding = self.steps(3)
        self.header_height = self.steps(9)
        self._characters: dict[tuple[object, ...], QTextCharFormat] = {}

    def steps(self, count: float) -> int:
        """The spacing scale, in quarters of the font's size."""
        return round(count * self.em / 4)

    def indent(self, block: Block, depth: int | None = None) -> int:
        """How far the block's containers, or the first `depth` of them, push it in."""
        return sum(self.steps(4 if container.quote else 8) for container in block.containers[:depth])

    def overhang(self, block: Block) -> int:
        """A code block's label sits in the middle of a painted bar, which reaches above and below its line."""
        return self.steps(1.5) if block.kind is Kind.CODE_HEADER else 0

    def space_below(self, block: Block) -> int:
        """Room for what is painted under a block's last line."""
        if block.is_row:
            return 0
        return self.padding if block.kind is Kind.CODE else self.overhang(block) + self.steps(0.75)

    def formula_size(self, block: Block) -> float:
        """The mathematical font's letters are smaller than the body font's, at the same size."""
        return 1.14 * self.em * _HEADING_SCALES.get(block.level, 1)

    def room_for_formula(self, block: Block, width: float) -> float:
        """In a table, the columns of text give way as far as a short word."""
        room = width - self.indent(block) - 2
        if not block.is_row:
            return room
        sharing = sum(any(run.formula for run in cell) for cell in block.cells)
        share = max(room / len(block.cells), (room - 7 * self.em * (len(block.cells) - sharing)) / sharing)
        return share - 2 * self.padding

    def is_tall(self, figure: Figure) -> bool:
        """Whether it would touch the neighbouring lines, unless its own line grows."""
        picture, size = figure
        return picture.ascent * size > 1.15 * self.em or picture.descent * size > 0.48 * self.em

    def character(self, block: Block, run: Run) -> QTextCharFormat:
        quoted = any(container.quote for container in block.containers)
        key = (block.kind, block.level, quoted, run.marks, bool(run.link), run.syntax)
        if key not in self._characters:
            result = QTextCharFormat()
            result.setFont(self._font(block, run))
            result.setForeground(self._colour(run, quoted and block.kind is not Kind.CODE))
            self._characters[key] = result
        return self._characters[key]

    def paragraph(self, block: Block, previous: Block | None) -> QTextBlockFormat:
        result = self._line(block, block.cells[0])
        result.setTopMargin(self._space_above(block, previous))
        leading, trailing = float(self.indent(block)), 0
        if block.is_code:
            leading, trailing = leading + self.padding, self.padding
        if block.is_code or block.is_monospaced:
            result.setLayoutDirection(Qt.LayoutDirection.LeftToRight)
        if hang := self._hang(block):
            result.setTextIndent(0 if block.gap is Gap.JOINED else -hang)
            leading += hang
        elif block.kind is Kind.TOGGLE:
            leading = self.steps(4)
        elif block.kind is Kind.FORMULA and not block.marker and block.cells[0][0].figure:
            result.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        elif block.marker:
            # The marker hangs in the margin, so that wrapped lines align with the item's text.
            width = sum(QFontMetricsF(self._font(block, run)).horizontalAdvance(run.text) for run in block.marker)
            result.setTextIndent(-width)
            leading = max(leading, width)
        if is_mirrored(block):
            leading, trailing = trailing, round(leading)
        result.setLeftMargin(leading)
        result.setRightMargin(trailing)
        return result

    def table(self, block: Block, previous: Block | None, sample: Sequence[Block] = ()) -> QTextTableFormat:
        """Columns fit their content, or with a `sample` of rows share the whole width in proportion to those."""
        result = QTextTableFormat()
        result.setBorder(0)
        result.setBorderCollapse(True)
        result.setCellSpacing(0)
        result.setLeftMargin(self.indent(block))
        # Qt ignores the top margin of a paragraph after a table, so the table keeps that space below itself.
        below = self.steps(4)
        result.setBottomMargin(below)
        if block.kind is Kind.ROW:
            result.setTopMargin(-below)  # It continues the table above.
        elif previous and not previous.is_row:
            result.setTopMargin(self._space_above(block, previous))
        columns = zip(*(row.cells for row in sample), strict=True)
        weights = [8 + min(40, max(sum(len(run.text) for run in cell) for cell in column)) for column in columns]
        result.setColumnWidthConstraints(
            [QTextLength(QTextLength.Type.PercentageLength, 100 * weight / sum(weights)) for weight in weights]
        )
        return result

    def cell(self, block: Block) -> QTextTableCellFormat:
        result = QTextTableCellFormat()
        result.setTopPadding(self.steps(1))
        result.setBottomPadding(self.steps(1.75))
        result.setLeftPadding(self.padding)
        result.setRightPadding(self.padding)
        result.setBottomBorder(1)
        result.setBottomBorderStyle(QTextFrameFormat.BorderStyle.BorderStyle_Solid)
        result.setBottomBorderBrush(self.style.border)
        if block.kind is Kind.TABLE_HEADER:
            result.setBackground(self.style.code_background)
        return result

    def cell_paragraph(self, block: Block, column: int) -> QTextBlockFormat:
        result = self._line(block, block.cells[column])
        if alignment := _ALIGNMENTS.get(block.alignments[column]):
            result.setAlignment(alignment | Qt.AlignmentFlag.AlignAbsolute)
        return result

    def _hang(self, block: Block) -> float:
        """How far in the rest of a wrapped line starts: never left of the line's own start, where it would mislead."""
        runs = block.cells[0]
        if not runs or block.marker or "\n" in runs[0].text:
            return 0
        if block.is_monospaced:
            return (min(indentation(runs[0].text), _DEEPEST_HANG) + 2) * self.column
        margin = runs[0].text[: len(runs[0].text) - len(runs[0].text.lstrip(" \t"))][:_DEEPEST_HANG]
        if block.kind is not Kind.TEXT or block.gap is Gap.JOINED or margin in ("", " "):
            return 0
        width = (
            margin.count(" ") * QFontMetricsF(self.font).horizontalAdvance(" ") + margin.count("\t") * 4 * self.column
        )
        return min(width, _DEEPEST_HANG * self.column)

    def _line(self, block: Block, runs: Runs) -> QTextBlockFormat:
        """A fixed height, so that an emoji or another script's font does not push lines apart. A formula may."""
        height = 1.55 * self.em
        if block.kind is Kind.HEADING:
            height = 1.45 * self.em * _HEADING_SCALES.get(block.level, 1)
        elif block.is_code or block.is_monospaced:
            height = 1.4 * self.em
        elif block.kind is Kind.RULE:
            height = self.steps(3)
        result = QTextBlockFormat()
        types = QTextBlockFormat.LineHeightTypes
        grows = any(run.figure and self.is_tall(run.figure) for run in runs)
        result.setLineHeight(round(height), (types.MinimumHeight if grows else types.FixedHeight).value)
        return result

    def _space_above(self, block: Block, previous: Block | None) -> int:
        if previous is None:
            return 0
        own = self.overhang(block)
        if block.kind is Kind.CODE:
            return self.overhang(previous) + self.steps(2.5) if previous.kind is Kind.CODE_HEADER else 0
        if previous.is_code:
            own += self.padding
        if block.gap is Gap.LINE and Kind.FORMULA in (block.kind, previous.kind):
            return own + self.steps(1.5)
        if block.gap in (Gap.JOINED, Gap.LINE):
            return own
        if block.gap is Gap.ITEM and not previous.is_code:
            return own + self.steps(1)
        if block.kind is Kind.HEADING:
            return own + self.steps(4.5)
        if block.is_code or block.is_row:
            return own + self.steps(3.5)
        return own + self.steps(1.5 if previous.kind in (Kind.HEADING, Kind.TOGGLE) else 3)

    def _font(self, block: Block, run: Run) -> QFont:
        scale = _HEADING_SCALES.get(block.level, 1)
        if block.is_monospaced or Mark.CODE in run.marks:
            font = _sized(self.mono, self.mono.pixelSize() * scale)
        elif block.kind is Kind.CODE_HEADER:
            font = QFont(self.small_font)
        else:
            font = _sized(self.font, self.em * scale) if scale != 1 else QFont(self.font)
        if Mark.BOLD in run.marks or block.kind in (Kind.HEADING, Kind.TABLE_HEADER):
            font.setWeight(QFont.Weight.DemiBold)
        font.setItalic(Mark.ITALIC in run.marks)
        font.setStrikeOut(Mark.STRUCK in run.marks)
        font.setUnderline(bool(run.link))
        if Mark.GAP in run.marks:
            font.setLetterSpacing(QFont.SpacingType.AbsoluteSpacing, self.steps(1))
        return font

    def _colour(self, run: Run, quoted: bool) -> QColor:
        if run.link:
            return self.style.link
        if run.syntax:
            return QColor(_SYNTAX[run.syntax][self.style.dark])
        return self.style.muted if quoted or Mark.MUTED in run.marks else self.style.text


def is_mirrored(block: Block) -> bool:
    """Whether the block's indent, marker and quote bars belong on the right."""
    return bool(block.containers) and not block.is_code and not block.is_row and reads_right_to_left(block.text)


def _sized(font: QFont, pixels: float) -> QFont:
    result = QFont(font)
    result.setPixelSize(max(1, round(pixels)))
    return result
