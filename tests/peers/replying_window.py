"""The app's window, which asks for one reply after another until it is ended. Each event is a line of JSON."""

import json
import sys
from dataclasses import replace

from PySide6.QtCore import QTimer

from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice
from tokenglass.ui.application import run_window, start_qt
from tokenglass.ui.window import MainWindow


def tell(**event):
    print(json.dumps(event), flush=True)


def begin():
    [window] = [widget for widget in application.topLevelWidgets() if isinstance(widget, MainWindow)]
    session = window.workspace.session
    window.new_chat(raw=False)
    session.configure(replace(session.conversation.settings, max_tokens=40))
    session.advanced.connect(lambda node: tell(message=node.id, ids=node.reply.ids))
    window.workspace.problem.connect(lambda message: tell(problem=message))
    asking = QTimer(window, interval=20)
    asking.timeout.connect(lambda: session.send("Go on."))
    session.closing.connect(asking.stop)
    asking.start()


application = start_qt()
QTimer.singleShot(0, begin)
run_window(ModelChoice(resolve(sys.argv[1]), device="cpu", threads=1))
