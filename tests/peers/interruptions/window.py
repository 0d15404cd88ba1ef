"""`window.py MODEL [FILE]`: the app's window, which asks for one reply after another until it is ended.

With a file, it attaches and indexes that first. Each event is a line of JSON.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QTimer

from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice
from tokenglass.ui.application import run_window, start_qt
from tokenglass.ui.window import MainWindow


def tell(**event):
    print(json.dumps(event), flush=True)


def begin():
    [window] = [widget for widget in application.topLevelWidgets() if isinstance(widget, MainWindow)]
    session, documents = window.workspace.session, window.workspace.host.documents
    window.new_chat(raw=False)
    session.configure(replace(session.conversation.settings, max_tokens=40))
    session.advanced.connect(lambda node: tell(message=node.id, ids=node.reply.ids))
    window.workspace.problem.connect(lambda message: tell(problem=message))
    asking = QTimer(window, interval=20)
    asking.timeout.connect(lambda: session.send("Go on."))
    session.closing.connect(asking.stop)
    if files:
        session.draft_changed.connect(lambda: tell(chat=session.conversation.id))
        documents.changed.connect(lambda: documents.wanted and not documents.progress and asking.start())
        window.pane.composer.attach(list(map(Path, files)))
    else:
        asking.start()


model, *files = sys.argv[1:]
application = start_qt()
QTimer.singleShot(0, begin)
run_window(ModelChoice(resolve(model), device="cpu", threads=1))
