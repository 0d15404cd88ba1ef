"""The small widgets that every part of the window is made from. Their looks are in resources/themes/style.qss."""

import html
from collections.abc import Callable, Sequence
from typing import TypeVar

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QAccessible, QAccessibleAnnouncementEvent, QFontMetrics, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QAbstractScrollArea,
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QSizePolicy,
    QStyle,
    QStyleOptionToolButton,
    QStylePainter,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from tokenglass.ui.widgets.terms import TermLabel
from tokenglass.ui.widgets.theme import Theme

W = TypeVar("W", bound=QWidget)

LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
CENTRE = Qt.AlignmentFlag.AlignCenter
L = TypeVar("L", bound=QBoxLayout)
Margins = tuple[int, int, int, int]
STRETCH = None
_NAME_WIDTH = 110


def styled(widget: W, look: str) -> W:
    if widget.property("look") != look:
        widget.setProperty("look", look)
        widget.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        restyle(widget)
    return widget


def restyle(widget: QWidget) -> None:
    """Qt reads a widget's properties for the style sheet only once, unless it is told to again."""
    if widget.testAttribute(Qt.WidgetAttribute.WA_WState_Polished):
        widget.style().unpolish(widget)
        widget.style().polish(widget)


def label(text: str = "", look: str = "", *, wrap: bool = False) -> QLabel:
    """A label that never takes its text for HTML."""
    widget = styled(TermLabel(), look)
    widget.setWordWrap(wrap)
    widget.setText(text)
    return widget


def plain_tooltip(text: str) -> str:
    """Tooltips guess at rich text, so anything that a user or a model wrote goes through this."""
    return f'<p style="white-space: pre-wrap">{html.escape(text)}</p>'


def announce(widget: QWidget, text: str) -> None:
    """Have a screen reader say this."""
    QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(widget, text))


def fitted(metrics: QFontMetrics, wordings: Sequence[str], width: int) -> str:
    """The first of ever shorter `wordings` that fits, or else the last, elided."""
    text = next((text for text in wordings if metrics.horizontalAdvance(text) <= width), None)
    return metrics.elidedText(wordings[-1], Qt.TextElideMode.ElideRight, width) if text is None else text


def button(text: str, action: Callable[[], object], look: str = "") -> QPushButton:
    widget = styled(_Pill(text) if look == "pill" else QPushButton(text), look)
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    widget.setAutoDefault(False)
    widget.clicked.connect(lambda: action())
    return widget


def row(*items: QWidget | QLayout | None, spacing: int = 8, margins: Margins = (0, 0, 0, 0)) -> QHBoxLayout:
    return _fill(QHBoxLayout(), items, spacing, margins)


def column(*items: QWidget | QLayout | None, spacing: int = 8, margins: Margins = (0, 0, 0, 0)) -> QVBoxLayout:
    return _fill(QVBoxLayout(), items, spacing, margins)


def _fill(layout: L, items: tuple[QWidget | QLayout | None, ...], spacing: int, margins: Margins) -> L:
    layout.setSpacing(spacing)
    layout.setContentsMargins(*margins)
    for item in items:
        if item is STRETCH:
            layout.addStretch(1)
        elif isinstance(item, QLayout):
            layout.addLayout(item)
        elif item:
            layout.addWidget(item)
    return layout


def frame(layout: QLayout, look: str = "") -> QFrame:
    widget = styled(QFrame(), look)
    widget.setLayout(layout)
    return widget


def steady_scroll_bar(area: QAbstractScrollArea) -> None:
    """The bar keeps its room, so that text does not wrap anew when it appears, and is blank while nothing scrolls."""
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
    bar = area.verticalScrollBar()
    bar.setEnabled(False)
    bar.rangeChanged.connect(lambda low, high: bar.setEnabled(high > low))


class _Pill(QPushButton):
    """A row of them gives up the room around its words before it widens the window. Padding could not do that."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)

    def sizeHint(self) -> QSize:
        return super().sizeHint() + QSize(self.font().pixelSize() * 4 // 3, 0)

    def minimumSizeHint(self) -> QSize:
        return QSize(1, self.sizeHint().height())


class ToolButton(QToolButton):
    """A quiet button that shows its icon, or its name if it has no icon."""

    def __init__(
        self, theme: Theme, name: str, action: Callable[[], object] | None = None, *, icon: str = "", tip: str = ""
    ) -> None:
        super().__init__()
        self._theme, self._icon = theme, icon
        self.setText(name)
        self.setAccessibleName(name)
        self.setToolTip(tip or (name if icon else ""))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        if action:
            self.clicked.connect(lambda: action())
        theme.changed.connect(self._draw_icon)
        self._draw_icon()

    def set_icon(self, icon: str) -> None:
        self._icon = icon
        self._draw_icon()

    def _draw_icon(self) -> None:
        if self._icon:
            self.setIcon(self._theme.icon(self._icon))
            self.setIconSize(QSize(self._theme.px(16), self._theme.px(16)))


class ElidedLabel(TermLabel):
    """One line of plain text that gives way when space is short, and keeps the whole in its tooltip."""

    def __init__(self, text: str = "", look: str = "") -> None:
        super().__init__()
        styled(self, look)
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        policy.setHorizontalStretch(1)
        self.setSizePolicy(policy)
        self.setText(text)

    def setText(self, text: str, *shorter: str) -> None:
        """The `shorter` wordings are tried in turn before anything is cut off."""
        self._wordings = text, *shorter
        if text != self.text():
            super().setText(text)
            self.setToolTip(plain_tooltip(text) if text else "")

    def shown_text(self) -> str:
        return fitted(self.fontMetrics(), self._wordings, self.width())

    def paint_text(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment(), self.shown_text())


class ElidedButton(QToolButton):
    """One line of plain text that opens a menu. Short of space, a long name is cut, and then its details go."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        styled(self, "chooser")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
        self.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)

    def setText(self, text: str) -> None:
        if text != self.text():
            super().setText(text)
            self.setShortcut("")  # An ampersand in a folder's name is no mnemonic.
            self.setToolTip(plain_tooltip(text))
            self.setAccessibleDescription(text)

    def sizeHint(self) -> QSize:
        return QSize(self.fontMetrics().horizontalAdvance(self.text()) + self._theme.px(28), self._theme.px(24))

    def minimumSizeHint(self) -> QSize:
        return QSize(1, self._theme.px(24))

    def paintEvent(self, event: QPaintEvent) -> None:
        px, option = self._theme.px, QStyleOptionToolButton()
        self.initStyleOption(option)
        option.text = ""
        words = self.rect().adjusted(px(6), 0, -px(20), 0)
        text = self._fitted(words.width())
        arrow = words.left() + self.fontMetrics().horizontalAdvance(text) + px(3)
        painter = QStylePainter(self)
        with painter:
            painter.drawComplexControl(QStyle.ComplexControl.CC_ToolButton, option)
            painter.setPen(self._theme.colour("text"))
            painter.drawText(words, Qt.AlignmentFlag.AlignVCenter, text)
            self._theme.icon("down").paint(painter, QRect(arrow, 0, px(14), self.height()))

    def _fitted(self, width: int) -> str:
        metrics = self.fontMetrics()
        name, *details = self.text().split(" · ")
        least = min(metrics.horizontalAdvance(name), self._theme.px(_NAME_WIDTH))
        endings = ("".join(f" · {detail}" for detail in details[:count]) for count in range(len(details), 0, -1))
        ending = next((ending for ending in endings if least + metrics.horizontalAdvance(ending) <= width), "")
        return fitted(metrics, [name], width - metrics.horizontalAdvance(ending)) + ending
