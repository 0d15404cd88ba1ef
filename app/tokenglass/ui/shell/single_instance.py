"""One window for each data folder: a second launch asks the first to come forward."""

import contextlib
import hashlib
import os
import sys
import time
from pathlib import Path

from PySide6.QtCore import QDir, QLockFile, QObject, Signal
from PySide6.QtNetwork import QLocalServer, QLocalSocket

from tokenglass.folders import data_folder

# The holder of the lock may be just starting or just closing, and answers in neither case.
_PATIENCE_SECONDS = 2.0


class SingleInstance(QObject):
    """The lock decides who is first. Connecting to the socket is the whole request, so nothing is read from it."""

    raise_requested = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._folder = data_folder()
        self._address = _address(self._folder)
        self._lock = QLockFile(str(self._folder / "window.lock"))
        self._lock.setStaleLockTime(0)  # A window stays open for days: only its process's death makes a lock stale.
        self._server = QLocalServer(self)
        self._server.setSocketOptions(QLocalServer.SocketOption.UserAccessOption)
        self._server.newConnection.connect(self._answer)

    def claim(self) -> bool:
        """False if another window was asked to come forward. In doubt it is True: two windows beat none."""
        with contextlib.suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not (self._lock.isLocked() or self._lock.tryLock(0)):
            if self._ask_first_window():
                return False
            if self._lock.error() != QLockFile.LockError.LockFailedError or time.monotonic() > deadline:
                break
            time.sleep(0.05)
        if not self._server.isListening():
            QLocalServer.removeServer(self._address)  # What a killed window left.
            self._server.listen(self._address)
        return True

    def release(self) -> None:
        self._server.close()
        self._lock.unlock()

    def _ask_first_window(self) -> bool:
        if sys.platform == "win32":
            import ctypes

            ctypes.windll.user32.AllowSetForegroundWindow(-1)  # Only the program just launched may give away the focus.
        socket = QLocalSocket()
        socket.connectToServer(self._address)
        connected = socket.waitForConnected(500)
        socket.close()
        return connected

    def _answer(self) -> None:
        while self._server.hasPendingConnections():
            socket = self._server.nextPendingConnection()
            socket.close()
            socket.deleteLater()
        self.raise_requested.emit()


def _address(folder: Path) -> str:
    """A socket's path holds about 100 bytes, so it cannot be in the data folder."""
    identity = ascii((os.path.realpath(folder), QDir.homePath()))
    name = f"tokenglass-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
    private = os.environ.get("XDG_RUNTIME_DIR", "")
    if sys.platform == "linux" and private.startswith("/") and len(private) < 60 and os.access(private, os.W_OK):
        return f"{private}/{name}"
    return name
