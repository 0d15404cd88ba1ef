"""Turns a panel's widgets into a drawing: whole where they scroll, and without their controls."""

import inspect
from contextlib import ExitStack
from functools import partial
from typing import Protocol, TypeVar, runtime_checkable

from PySide6.QtCore import QPoint, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QPaintEngine, QPainter, QPicture, QRegion, QTextDocumentFragment
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractScrollArea,
    QAbstractSlider,
    QAbstractSpinBox,
    QComboBox,
    QLabel,
    QLineEdit,
    QPlainTextEdit,
    QProgressBar,
    QScrollArea,
    QSizePolicy,
    QTextEdit,
    QTreeView,
    QWidget,
)

from tokenglass.ui.panels.figure.drawing import NOTHING, Drawing, paragraph, placed

W = TypeVar("W", bound=QWidget)

_CONTROLS = (QAbstractButton, QAbstractSlider, QAbstractSpinBox, QComboBox, QLineEdit, QProgressBar)
_CARDS = ("notice", "option")
_SCREEN_ONLY = "screenOnly"
_WIDEST_GAP = 8
_UNLIMITED = 2**24 - 1  # Qt's largest size for a widget.


@runtime_checkable
class DrawsItself(Protocol):
    """A widget that makes its own drawing, because on screen it pans, zooms or copies pixmaps."""

    def drawing(self, width: int) -> Drawing:
        """`width` is the room that the figure offers. A wider drawing widens the figure."""


@runtime_checkable
class FitsItself(Protocol):
    """A widget that on screen takes whatever height it is given, and so shows too little or leaves a blank."""

    def figure_height(self) -> int: ...


def screen_only(widget: W) -> W:
    """Mark a widget that figures leave out, such as a hint about what to click."""
    widget.setProperty(_SCREEN_ONLY, True)
    return widget


def unrolled(widget: QWidget, width: int, restoring: ExitStack) -> Drawing:
    """Widgets are resized for the drawing, which can be painted until `restoring` closes and puts them back."""
    if widget.isHidden() or isinstance(widget, _CONTROLS) or widget.property(_SCREEN_ONLY):
        return NOTHING
    if widget.hasFocus():  # Or its ring would be in the figure.
        widget.clearFocus()
        restoring.callback(widget.setFocus)
    if isinstance(widget, DrawsItself):
        return widget.drawing(width)
    if isinstance(widget, QLabel | QPlainTextEdit):
        return _text(widget, width)
    if isinstance(widget, QScrollArea):
        return _inside(widget, width, restoring)
    if isinstance(widget, QAbstractScrollArea):
        return _scrolled(widget, width, restoring)
    if widget.layout() and widget.findChild(QWidget) and not inspect.ismethod(widget.paintEvent):
        return _children(widget, width, restoring)
    if widget.sizePolicy().horizontalPolicy() != QSizePolicy.Policy.Fixed:
        width = min(max(width, widget.minimumWidth()), widget.maximumWidth())
        height = widget.heightForWidth(width) if widget.hasHeightForWidth() else widget.height()
        _borrow(widget, restoring)
        widget.resize(width, widget.figure_height() if isinstance(widget, FitsItself) else height)
    return _rendered(widget)


def _text(widget: QLabel | QPlainTextEdit, width: int) -> Drawing:
    font, palette = widget.font(), widget.palette()
    if isinstance(widget, QPlainTextEdit):
        return paragraph(widget.toPlainText(), font, palette.text().color(), width)
    plain = widget.textFormat() == Qt.TextFormat.PlainText
    text = widget.text() if plain else QTextDocumentFragment.fromHtml(widget.text()).toPlainText()
    side = widget.alignment() & Qt.AlignmentFlag.AlignHorizontal_Mask
    return paragraph(text, font, palette.color(widget.foregroundRole()), width, side)


def _children(parent: QWidget, width: int, restoring: ExitStack) -> Drawing:
    """They keep their arrangement, stretched to `width`. Each moves up or down as those above it shrink or grow."""
    stretch = width / max(parent.width(), 1)
    children = parent.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly)
    done: list[tuple[QRect, QPoint, Drawing]] = []
    for child in sorted((child for child in children if not child.isWindow()), key=QWidget.y):
        was = child.geometry()
        drawing = unrolled(child, round(was.width() * stretch), restoring)
        if not drawing.size.isEmpty():
            tops = (
                corner.y() + part.size.height() + min(was.top() - above.bottom() - 1, _WIDEST_GAP)
                for above, corner, part in done
                if above.bottom() < was.top()
            )
            done.append((was, QPoint(round(was.left() * stretch), max(tops, default=0)), drawing))
    inside = placed([(corner, drawing) for _, corner, drawing in done])
    return _outlined(inside, width, parent) if done and parent.property("look") in _CARDS else inside


def _outlined(inside: Drawing, width: int, card: QWidget) -> Drawing:
    size, colour = QSize(width, inside.size.height() + 2 * _WIDEST_GAP), card.palette().text().color()
    colour.setAlphaF(0.18)

    def paint(painter: QPainter) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(colour)
        painter.drawRoundedRect(QRectF(0.5, 0.5, size.width() - 1, size.height() - 1), 6, 6)

    return placed([(QPoint(), Drawing(size, paint)), (QPoint(0, _WIDEST_GAP), inside)])


def _inside(area: QScrollArea, width: int, restoring: ExitStack) -> Drawing:
    for bar in (area.horizontalScrollBar(), area.verticalScrollBar()):
        restoring.callback(bar.setValue, bar.value())
    restoring.callback(area.setWidgetResizable, area.widgetResizable())
    area.setWidgetResizable(False)  # Or it would undo a change to its widget's size.
    return unrolled(inner, width, restoring) if (inner := area.widget()) else NOTHING


def _scrolled(area: QAbstractScrollArea, width: int, restoring: ExitStack) -> Drawing:
    """The area is made as tall as its content."""
    if isinstance(area, QTextEdit):  # A message's text is as tall as that already, and wraps anew only later.
        return _rendered(area.viewport())
    bar, viewport = area.verticalScrollBar(), area.viewport()
    restoring.callback(bar.setValue, bar.value())
    _borrow(area, restoring)
    around = area.size() - viewport.size()
    area.resize(around + QSize(width, 1))
    bar.setValue(0)
    height = viewport.height() + bar.maximum()
    if isinstance(area, QAbstractItemView):  # Its scroll bar may count rows.
        rows = area.model()
        height = area.visualRect(rows.index(rows.rowCount() - 1, 0)).bottom() + 1
    area.resize(around + QSize(width, height))
    if isinstance(area, QTreeView) and not area.isHeaderHidden():
        header = _rendered(area.header().viewport())
        return placed([(QPoint(), header), (QPoint(0, header.size.height()), _rendered(viewport))])
    return _rendered(viewport)


def _borrow(widget: QWidget, restoring: ExitStack) -> None:
    """Free a widget's size until `restoring` closes. No event is handled meanwhile, so the screen never shows it."""
    restoring.callback(widget.setGeometry, widget.geometry())
    restoring.callback(widget.setMaximumSize, widget.maximumSize())
    restoring.callback(widget.setMinimumSize, widget.minimumSize())
    widget.setMinimumSize(0, 0)
    widget.setMaximumSize(_UNLIMITED, _UNLIMITED)


def _rendered(widget: QWidget) -> Drawing:
    return Drawing(widget.size(), partial(_render, widget))


def _render(widget: QWidget, painter: QPainter) -> None:
    if painter.paintEngine().type() != QPaintEngine.Type.SVG:
        widget.render(painter, QPoint(), QRegion(), QWidget.RenderFlag(0))
        return
    # Straight into an SVG, Qt would leave a widget's clipping at the corner of the page.
    recording = QPicture()
    with QPainter(recording) as recorder:
        _render(widget, recorder)
    painter.drawPicture(0, 0, recording)
