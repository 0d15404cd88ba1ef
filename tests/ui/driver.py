"""Uses a real window as a person would. The `app` and `launch` fixtures in conftest.py give one."""

from dataclasses import replace

from PySide6.QtCore import Qt

from tokenglass.ui.panels.odds_chart import Bar

LEFT = Qt.MouseButton.LeftButton
PATIENCE = 60_000


class Driver:
    def __init__(self, qtbot, window):
        self.qtbot, self.window = qtbot, window
        self.workspace, self.pane = window.workspace, window.pane
        self.session, self.selection, self.host = self.workspace.session, self.workspace.selection, self.workspace.host
        self.box = self.pane.composer.box

    @property
    def path(self):
        return self.session.conversation.path()

    @property
    def notice(self):
        return self.pane.notice.text.text() if self.pane.notice.isVisible() else ""

    def until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE)
        self.settle()

    def settle(self):
        """Let the panels answer the latest signals."""
        self.qtbot.wait(20)

    def configure(self, **changes):
        self.session.configure(replace(self.session.conversation.settings, **changes))

    def send(self, text):
        self.box.setPlainText(text)
        self.qtbot.keyClick(self.box, Qt.Key.Key_Return)

    def finish(self):
        """Wait for the running reply, and return the last message."""
        self.until(lambda: self.session.run is None)
        return self.path[-1] if self.path else None

    def ask(self, text):
        self.send(text)
        return self.finish()

    def start_long_reply(self, tokens=3):
        self.configure(max_tokens=None)
        self.send("Write a very long story about a dragon.")
        self.until(lambda: self.session.run and self.session.run.node and len(self.path[-1].reply.ids) >= tokens)
        return self.path[-1]

    def card(self, node):
        return self.pane.transcript.cards[node]

    def click(self, widget, point=None):
        assert widget.isVisible() and widget.isEnabled()
        self.qtbot.mouseClick(widget, LEFT, pos=point or widget.rect().center())
        self.settle()

    def press(self, key, modifier=Qt.KeyboardModifier.NoModifier):
        self.qtbot.keyClick(self.window.focusWidget(), key, modifier)
        self.settle()

    def bars(self):
        return [row for row in self.window.next_token.chart.rows() if isinstance(row, Bar)]
