"""The app as `tokenglass` starts it, which prints the time of its first paint and of its model being ready."""

import sys
import time

from PySide6.QtCore import QEvent, QObject

from tokenglass.cli.main import main
from tokenglass.ui import application


class Watch(QObject):
    def __init__(self, window):
        super().__init__(window)
        self.painted = False
        window.installEventFilter(self)
        host = window.workspace.host
        host.changed.connect(lambda: host.state == "ready" and print("ready", time.time(), flush=True))

    def eventFilter(self, window, event):
        if event.type() == QEvent.Type.Paint and not self.painted:
            self.painted = True
            print("painted", time.time(), flush=True)
        return False


make_window = application.make_window
application.make_window = lambda choice: Watch(make_window(choice)).parent()
sys.exit(main())
