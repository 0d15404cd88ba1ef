"""Lays a very long document out at a new width a slice at a time.

Qt does it all at once, which takes half a second for 10,000 lines of code, but it skips hidden paragraphs. So they are
hidden while the width changes, and then revealed from the top.
"""

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QTextDocument

# In characters.
LONGEST_AT_ONCE = 30_000
_SLICE = 12_000


class Reflow(QObject):
    finished = Signal()

    def __init__(self, document: QTextDocument, parent: QObject) -> None:
        super().__init__(parent)
        self._document = document
        self._revealed: int | None = None
        self._timer = QTimer(self, interval=1)
        self._timer.timeout.connect(lambda: self.reveal((self._revealed or 0) + _SLICE))

    @property
    def running(self) -> bool:
        return self._revealed is not None

    def begin(self) -> None:
        """Call this just before the width changes."""
        end = self._document.characterCount() if self._revealed is None else self._revealed
        self._set_visible(0, end, False)
        self._revealed = 0
        self._timer.start()

    def edited(self, position: int) -> None:
        """An edit may move hidden paragraphs up as far as its own position."""
        if self._revealed is not None:
            self._revealed = min(self._revealed, position)

    def reveal(self, position: int) -> None:
        """Lay the document out at least as far as `position`."""
        if self._revealed is None or position < self._revealed:
            return
        start = self._document.findBlock(self._revealed).position()
        self._revealed = self._set_visible(start, position + 1, True)
        self._document.markContentsDirty(start, self._revealed - start)
        if self._revealed >= self._document.characterCount():
            self._revealed = None
            self._timer.stop()
            self.finished.emit()

    def _set_visible(self, start: int, end: int, visible: bool) -> int:
        """Returns the position after the last paragraph that was changed."""
        block = self._document.findBlock(start)
        last = self._document.findBlock(min(end, self._document.characterCount()) - 1)
        # Counted beforehand, since each call into Qt is paid for ten thousand times over.
        for _ in range(last.blockNumber() + 1 - block.blockNumber()):
            block.setVisible(visible)
            block = block.next()
        return block.position() if block.isValid() else self._document.characterCount()
