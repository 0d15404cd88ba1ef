"""A text box that grows with its text, and in which Enter submits."""

from PySide6.QtCore import QEvent, QMimeData, QSize, Qt, Signal
from PySide6.QtGui import QInputMethodEvent, QKeyEvent
from PySide6.QtWidgets import QSizePolicy

from tokenglass.ui.widgets.controls import styled
from tokenglass.ui.widgets.files import local_files
from tokenglass.ui.widgets.text_box import TextBox

_MOST_LINES = 8


class MessageBox(TextBox):
    """The box in which a message is typed or edited.

    If it is `cancellable`, Escape belongs to it and not to the window.
    """

    submitted = Signal()
    cancelled = Signal()
    files_given = Signal(list)
    focus_changed = Signal(bool)

    def __init__(self, name: str, *, cancellable: bool = False) -> None:
        super().__init__()
        styled(self, "reading")
        self.setAccessibleName(name)
        self.setTabChangesFocus(True)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self._cancellable, self._composing = cancellable, False
        self.document().documentLayout().documentSizeChanged.connect(self.updateGeometry)

    def sizeHint(self) -> QSize:
        lines = min(max(int(self.document().size().height()), 1), _MOST_LINES)
        margins = 2 * int(self.document().documentMargin() + self.frameWidth()) + 2
        return QSize(200, lines * (self.fontMetrics().lineSpacing() + 1) + margins)

    def minimumSizeHint(self) -> QSize:
        return QSize(40, self.sizeHint().height())

    def inputMethodEvent(self, event: QInputMethodEvent) -> None:
        self._composing = bool(event.preeditString())
        super().inputMethodEvent(event)

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ShortcutOverride and isinstance(event, QKeyEvent):
            if event.key() == Qt.Key.Key_Escape and (self._cancellable or self._composing):
                event.accept()
                return True
        elif event.type() in (QEvent.Type.FocusIn, QEvent.Type.FocusOut):
            self.focus_changed.emit(event.type() == QEvent.Type.FocusIn)
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            if self._composing:  # This Enter confirms the input method's candidate.
                return
            if event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
                self.insertPlainText("\n" * self._has_room("\n"))
            else:
                self.submitted.emit()
        elif event.key() == Qt.Key.Key_Escape and self._cancellable and not self._composing:
            self.cancelled.emit()
        else:
            super().keyPressEvent(event)

    def canInsertFromMimeData(self, source: QMimeData) -> bool:
        return bool(local_files(source)) or super().canInsertFromMimeData(source)

    def insertFromMimeData(self, source: QMimeData) -> None:
        if files := local_files(source):
            self.files_given.emit(files)
        else:
            super().insertFromMimeData(source)
