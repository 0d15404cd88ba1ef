"""Saves a chart as a picture, or its numbers as a table."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from PySide6.QtCore import QBuffer, QPoint, QRect, QSize, Qt
from PySide6.QtGui import QFontMetrics, QImage, QImageWriter, QPainter
from PySide6.QtWidgets import QMenu, QToolButton, QWidget

from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import ToolButton
from tokenglass.ui.widgets.files import ask_where

Table = Iterable[Sequence[str | int | float | None]]
"""The first row names the columns."""

_PICTURE_SCALE = 2  # Sharp on a slide.


def csv_bytes(table: Table) -> bytes:
    """With a byte order mark, which Excel needs to read UTF-8. Text that looks like a formula gets an apostrophe."""
    text = io.StringIO()
    for cells in table:
        csv.writer(text).writerow(
            f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell for cell in cells
        )
    return text.getvalue().encode("utf-8-sig", "replace")


class SaveButton(ToolButton):
    """A button that saves a chart as a picture or a table.

    `chart` gives the widget to picture, `title` the line over it, and `table` its numbers, once a file is chosen.
    """

    def __init__(
        self,
        workspace: Workspace,
        name: str,
        chart: Callable[[], QWidget],
        table: Callable[[], Table],
        title: Callable[[], str] = str,
    ) -> None:
        super().__init__(workspace.theme, "Save the chart or its numbers", icon="save")
        self._workspace, self._chart, self._table, self._title = workspace, chart, table, title
        self.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        menu = QMenu(self)
        menu.addAction("Save the chart as PNG…", lambda: ask_where(self, name, "png", self.save_picture))
        menu.addAction("Save the numbers as CSV…", lambda: ask_where(self, name, "csv", self.save_numbers))
        self.setMenu(menu)

    def save_picture(self, path: Path) -> None:
        chart, title, font, margin = self._chart(), self._title(), self._theme.font(bold=True), self._theme.px(12)
        wrap = Qt.TextFlag.TextWordWrap
        words = QFontMetrics(font).boundingRect(QRect(margin, margin, chart.width(), 0), wrap, title)
        corner = QPoint(margin, words.bottom() + margin // 2 if title else margin)
        size = chart.size() + QSize(2 * margin, corner.y() + margin)
        image = QImage(size * _PICTURE_SCALE, QImage.Format.Format_RGB32)
        image.setDevicePixelRatio(_PICTURE_SCALE)
        image.fill(self._theme.colour("surface"))
        chart.render(image, corner, renderFlags=QWidget.RenderFlag.DrawChildren)
        with QPainter(image) as painter:
            painter.setFont(font)
            painter.setPen(self._theme.colour("text"))
            painter.drawText(QRect(margin, margin, chart.width(), words.height()), wrap, title)
        self._write(path, lambda: _png_bytes(image))

    def save_numbers(self, path: Path) -> None:
        rows = list(self._table())
        self._write(path, lambda: csv_bytes(rows))

    def _write(self, path: Path, content: Callable[[], bytes]) -> None:
        workspace = self._workspace
        workspace.background.fetch(
            lambda: path.write_bytes(content()), lambda _: workspace.notice.emit(f"Saved {path}")
        )


def _png_bytes(image: QImage) -> bytes:
    buffer = QBuffer()
    QImageWriter(buffer, b"png").write(image)
    return bytes(buffer.data().data())
