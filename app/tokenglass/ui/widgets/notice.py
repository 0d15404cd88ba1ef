"""A message above the message box. It never blocks the window."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QAccessible, QAccessibleEvent
from PySide6.QtWidgets import QFrame

from tokenglass.ui.widgets.controls import ToolButton, button, label, row, styled
from tokenglass.ui.widgets.theme import Theme

_NOTICE_MILLISECONDS = 6000


class Notice(QFrame):
    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.text = label(wrap=True)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.text.setMinimumWidth(1)
        self.undo = button("Undo", self.hide, "pill")
        layout = row(self.text, self.undo, ToolButton(theme, "Dismiss", self.hide, icon="close"), margins=(12, 6, 6, 6))
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self._fade = QTimer(self, singleShot=True, interval=_NOTICE_MILLISECONDS)
        self._fade.timeout.connect(self.hide)
        self.hide()

    def warn(self, problem: str) -> None:
        """A problem stays until it is dismissed."""
        self._fade.stop()
        self._say(problem, "alert")

    def end_warning(self) -> None:
        if self.property("look") == "alert" or not self.undo.isHidden():
            self.hide()

    def withdraw(self, problem: str) -> None:
        """Its cause has gone. Anything that was said since stays."""
        if self.text.text() == problem:
            self.hide()

    def inform(self, news: str) -> None:
        """For what is said only once. It stays until it is dismissed, or a message is sent."""
        self._fade.stop()
        self._say(news, "notice")

    def tell(self, news: str) -> None:
        self._fade.start()
        self._say(news, "notice")

    def offer_undo(self, news: str) -> None:
        """It stays, with the button `undo`."""
        self.inform(news)
        self.undo.show()

    def _say(self, text: str, look: str) -> None:
        self.undo.hide()
        styled(self, look)
        self.text.setText(text)
        self.setAccessibleName(text)
        self.show()
        QAccessible.updateAccessibility(QAccessibleEvent(self, QAccessible.Event.Alert))
