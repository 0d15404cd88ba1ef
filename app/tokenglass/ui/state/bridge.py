"""Joins the service, which knows nothing of Qt, to Qt's event loop."""

import sys
from collections.abc import Callable

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from tokenglass.service.events import Emitter, Mailbox

# While the window paints, one of the model's threads waits and the others with it. So it paints 8 times a second.
_BATCH_MILLISECONDS = 125
# Most Qt calls let go of the interpreter's lock. While another thread computes, each would wait 5 ms to get it back.
sys.setswitchinterval(0.0002)


class Bridge(QObject):
    """Empties a `mailbox` in the window's thread."""

    _posted = Signal(bool)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.mailbox = Mailbox(self._posted.emit)
        self._batch = QTimer(self, singleShot=True, interval=_BATCH_MILLISECONDS)
        self._batch.timeout.connect(lambda: self.mailbox.deliver())
        self._posted.connect(self._schedule, Qt.ConnectionType.QueuedConnection)

    def _schedule(self, batched: bool) -> None:
        if not batched:
            self._batch.stop()
            self.mailbox.deliver()
        elif not self._batch.isActive():
            self._batch.start()


def observe(event: Emitter[()], widget: QObject, observer: Callable[[], object]) -> None:
    """For a widget that does not last as long as the window. Unlike a Qt signal, an event outlives its observers."""
    event.connect(observer)
    widget.destroyed.connect(lambda: event.disconnect(observer))
