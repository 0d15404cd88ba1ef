"""A read-only text area that is as tall as its text, for use inside something that scrolls."""

import math

from PySide6.QtCore import QEvent, QPoint, QRect, QSize, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence, QPixmap, QResizeEvent, QTextOption, QWheelEvent
from PySide6.QtWidgets import QApplication, QFrame, QSizePolicy, QTextEdit, QWidget

from tokenglass.ui.richtext.reflow import LONGEST_AT_ONCE, Reflow

_TALLEST_WIDGET = (1 << 24) - 1
_LONGEST_MEASURED = 10_000


class FittedText(QTextEdit):
    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self._space_below = 0
        self._ideal_width: int | None = None
        self._reflow = Reflow(self.document(), self)
        self._reflow.finished.connect(self._end_reflow)
        # What was on screen at the old width, which stands in for the text until the reflow ends.
        self._stale: tuple[QPoint, QPixmap] | None = None
        self.setReadOnly(True)
        self.setUndoRedoEnabled(False)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setFrameShape(QFrame.Shape.NoFrame)
        # The application's rules for text fields would otherwise give it a box.
        self.setStyleSheet("QTextEdit { background: transparent; border: none; padding: 0; }")
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.verticalScrollBar().valueChanged.connect(self._scroll_home)
        self.horizontalScrollBar().valueChanged.connect(self._scroll_home)
        self.document().setDocumentMargin(0)

    def ideal_width(self) -> int:
        """The width at which nothing wraps. A long text, which would be slow to measure, asks for any width."""
        if self.document().characterCount() > _LONGEST_MEASURED:
            return _TALLEST_WIDGET
        if self._ideal_width is None:
            # A copy, since laying out the shown document at another width would resize the widget.
            unwrapped = self.document().clone()
            unwrapped.setTextWidth(-1)
            self._ideal_width = math.ceil(unwrapped.size().width()) + 1
        return self._ideal_width

    def copy(self) -> None:
        # Clipboard data made in Python can outlive the interpreter, and then crashes the program as it exits.
        if self.textCursor().hasSelection():
            QApplication.clipboard().setText(self.createMimeDataFromSelection().text())

    def sizeHint(self) -> QSize:
        return QSize(super().sizeHint().width(), self.minimumHeight())

    def minimumSizeHint(self) -> QSize:
        return QSize(0, self.minimumHeight())

    def event(self, event: QEvent) -> bool:
        handled = super().event(event)
        # Not in resizeEvent: a change of height made there never reaches the viewport, which then clips the text.
        if event.type() == QEvent.Type.Resize:
            self._fit()
        return handled

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._prepare_for_width()
        super().resizeEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Every other key is the parent's: arrows move between tokens there, and page keys scroll."""
        if event.matches(QKeySequence.StandardKey.Copy) and self.textCursor().hasSelection():
            self.copy()
        elif event.matches(QKeySequence.StandardKey.SelectAll):
            self.selectAll()
        else:
            event.ignore()

    def _content_changed(self, space_below: int) -> None:
        self._space_below, self._ideal_width = space_below, None
        self._fit()

    def _fit(self) -> None:
        # Until it is given a width, laying the text out would be wasted.
        if not self.isVisible() and not self.testAttribute(Qt.WidgetAttribute.WA_Resized):
            return
        document = self.document()
        if document.textWidth() != self.width():
            self._prepare_for_width()
            document.setTextWidth(self.width())
        if self._reflow.running:
            return  # Its height is not known yet, and a guess would move the reader's place.
        height = min(math.ceil(document.size().height()) + self._space_below, _TALLEST_WIDGET)
        if height != self.minimumHeight() or height != self.maximumHeight():
            self.setFixedHeight(height)

    def _prepare_for_width(self) -> None:
        document = self.document()
        if document.characterCount() <= LONGEST_AT_ONCE or document.textWidth() == self.width():
            return
        if not self._reflow.running and not (seen := self.visibleRegion().boundingRect()).isEmpty():
            self._stale = seen.topLeft(), self._picture_of(seen)
        self._reflow.begin()

    def _picture_of(self, area: QRect) -> QPixmap:
        ratio = self.devicePixelRatioF()
        picture = QPixmap(area.size() * ratio)
        picture.setDevicePixelRatio(ratio)
        picture.fill(Qt.GlobalColor.transparent)
        self.viewport().render(picture, QPoint(), area, QWidget.RenderFlag.DrawChildren)
        return picture

    def _end_reflow(self) -> None:
        self._stale = None
        self._fit()
        self.viewport().update()

    def _scroll_home(self) -> None:
        """Qt scrolls to the cursor in the moment between the text growing and the widget following."""
        self.verticalScrollBar().setValue(0)
        self.horizontalScrollBar().setValue(0)
