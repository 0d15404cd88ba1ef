"""What every panel has: a dock, a title, one sentence, links to the glossary, and no cost while it is hidden."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QShortcut, QShowEvent
from PySide6.QtWidgets import QDockWidget, QLabel, QLayout, QScrollArea, QWidget

from tokenglass.ui.state.selection import Selection
from tokenglass.ui.widgets.controls import ElidedLabel, ToolButton, frame, label, row, styled
from tokenglass.ui.widgets.terms import underline_terms_in
from tokenglass.ui.widgets.theme import Theme

MARGINS = (12, 0, 12, 8)


class Panel(QDockWidget):
    """A subclass connects its signals to `invalidate`, and does its work in `refresh`."""

    def __init__(self, theme: Theme, title: str, sentence: str, *tools: QWidget) -> None:
        super().__init__(title)
        self.theme = theme
        self.setObjectName(title)
        self.setAccessibleName(title)
        self.setAccessibleDescription(sentence)
        underline_terms_in(self)
        close = ToolButton(theme, f"Close {title}", self.close, icon="close")
        self._heading, self._sentence = label(title, "heading"), ElidedLabel(look="small")
        self._sentence.setText(sentence, "")  # A stump of it would say nothing.
        self._bar = row(self._heading, self._sentence, *tools, close, spacing=8, margins=(12, 4, 4, 2))
        self.setTitleBarWidget(frame(self._bar, "surface"))
        # Several signals often announce one change. They are answered together, before the next paint.
        self._pending = QTimer(self, singleShot=True, interval=0)
        self._pending.timeout.connect(self.refresh)
        theme.changed.connect(self.invalidate)

    def set_body(self, layout: QLayout, *, scrolls: bool = False) -> None:
        """A body that `scrolls` does so only when it is short of room, as at a projector's zoom."""
        body = frame(layout, "surface")
        if scrolls:
            area = styled(QScrollArea(widgetResizable=True), "bare")
            area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            area.setWidget(body)
            body = area
        self.setWidget(body)

    def show_siblings(self, tabs: QWidget) -> None:
        """The tabs of the panels that share its view take the place of its title."""
        self._heading.hide()
        self._bar.insertWidget(0, tabs)
        self._bar.setContentsMargins(12, 8, 4, 8)

    def invalidate(self) -> None:
        if self.isVisible() and not self._pending.isActive():
            self._pending.start()

    def refresh(self) -> None:
        raise NotImplementedError

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self.invalidate()


def empty_state(text: str) -> QLabel:
    widget = label(text, "muted", wrap=True)
    widget.setAlignment(Qt.AlignmentFlag.AlignCenter)
    widget.setMinimumHeight(1)
    widget.setContentsMargins(24, 0, 24, 0)
    return widget


def add_token_keys(widget: QWidget, selection: Selection) -> None:
    """Plain keys for the selection. They are not window-wide, because sliders and text boxes need them."""
    keys = {
        Qt.Key.Key_Left: lambda: selection.move(-1),
        Qt.Key.Key_Right: lambda: selection.move(1),
        Qt.Key.Key_U: selection.next_uncertain,
    }
    for key, action in keys.items():
        shortcut = QShortcut(key, widget)
        shortcut.setContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
        shortcut.activated.connect(action)
