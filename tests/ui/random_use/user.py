"""An impatient user of the real window, who picks each action at random and seldom waits for the last to finish."""

import gc
import threading
from dataclasses import replace

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QApplication

from tests.ui.driver import PATIENCE, Driver
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice
from tokenglass.ui.application import make_window
from tokenglass.ui.shell.layout import SIZE

# Text that repeats itself makes the engine draft, and the long one soon fills the context.
TEXTS = ("Why?", "Say 🦙 नमस्ते 你好", "What is <|im_end|> or <b>?", "one two three four " * 4, "a long story, " * 25)
WEIGHTS = {
    "send": 10,
    "type": 5,
    "stop": 4,
    "pause": 4,
    "step": 5,
    "slow": 2,
    "edit": 4,
    "regenerate": 4,
    "go_on": 5,
    "branch": 7,
    "switch_branch": 4,
    "select": 10,
    "slide": 6,
    "limit": 2,
    "switch_view": 9,
    "token_view": 1,
    "new_chat": 2,
    "switch_chat": 6,
    "delete": 3,
    "undo": 2,
    "switch_model": 2,
    "reopen": 0.4,
}


class User:
    """`chats` has each chat as it was last on show. `on_reloading` gets that and the copy that was read back."""

    def __init__(self, qtbot, random, folders, context):
        self.qtbot, self.random = qtbot, random
        self.choices = [ModelChoice(resolve(str(folder)), "fp32", "cpu", 1, context) for folder in folders]
        self.chats, self.deleted = {}, set()
        self.on_reloading = self.on_closing = None
        self._threads = set(threading.enumerate())
        self._open(self.choices[0])
        self.limit()

    def close(self):
        """Returns the threads that outlive the window."""
        if self.app:
            self.window.close()
            self.window.deleteLater()
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
            self.app = self.window = self.session = None
            gc.collect()
        return set(threading.enumerate()) - self._threads

    def send(self):
        if not self.app.box.toPlainText():
            self.type()
        self.qtbot.keyClick(self.app.box, Qt.Key.Key_Return)

    def type(self):
        self.app.box.setPlainText(self._text() if self.random.random() < 0.9 else "")

    def stop(self):
        self._menu("Stop, or deselect")

    def pause(self):
        self.app.pane.header.pause.click()

    def step(self):
        self.app.pane.header.step.click()

    def slow(self):
        self.app.pane.header.slow.click()

    def edit(self):
        if card := self._card_with("edit"):
            card.edit.click()
            card.box.setPlainText(self._text())
            self.qtbot.keyClick(card.box, Qt.Key.Key_Return)

    def regenerate(self):
        if self.random.random() < 0.3:
            self._menu("Regenerate")
        elif card := self._card_with("regenerate"):
            self.random.choice((card.regenerate.click, card.more.menu().actions()[0].trigger))()

    def go_on(self):
        if card := self._card_with("extend"):
            card.extend.click()
        else:
            self._menu("Continue")

    def branch(self):
        panel = self.window.next_token
        if not (panel.chart.isVisible() and panel.own_text.isEnabled()):
            self.window.show_view("Generation")
        elif self.random.random() < 0.6:
            panel.chart.picked.emit(self.random.choice([bar.candidate.id for bar in self.app.bars() if bar.candidate]))
        else:
            panel.own_text.setText(self.random.choice(TEXTS[:4]))
            self.qtbot.keyClick(panel.own_text, Qt.Key.Key_Return)

    def switch_branch(self):
        side = self.random.choice(("previous", "next"))
        if card := self._card_with(side):
            getattr(card, side).click()

    def select(self):
        way, field = self.random.randrange(4), self.window.token_ids.field
        if way == 0:
            self._menu(self.random.choice(("Next least certain", "Previous", "Next", "Deselect")))
        elif way == 1 and field.isVisible():
            field.clicked.emit(self.random.randrange(len(field.chips)))
        elif (card := self._card_with("text")) and card.node.text:
            card.text.clicked.emit(self.random.randrange(len(card.node.text)))

    def slide(self):
        slider = self.random.choice(list(self.window.sampler.sliders.values()))
        if slider.isVisible():
            slider.setValue(self.random.choice((0, self.random.randint(0, slider.maximum()))))

    def limit(self):
        self.app.configure(max_tokens=self.random.choice((1, 5, 12, 30)), seed=self.random.randrange(1000))

    def switch_view(self):
        window = self.window
        window.show_view(
            self.random.choice(("Generation", "Generation", *(dock.windowTitle() for dock in window.views.docks[4:])))
        )
        if self.random.random() < 0.4:
            window.attention.tabs.choose(self.random.randrange(4))
            self.random.choice((window.attention.choosing, window.attention.reading)).click()
            self.random.choice(list(window.layers.tabs.pills.values())[:4]).click()
            window.embeddings.open(self.random.choice(window.embeddings.pages[:2]))

    def token_view(self):
        self.app.pane.header.tokens.click()

    def new_chat(self):
        self._menu("New raw completion" if self.random.random() < 0.2 else "New chat")

    def switch_chat(self):
        if listed := self.listed():
            self.window.sidebar.list.open_requested.emit(self.random.choice(listed))

    def delete(self):
        if self.random.random() < 0.5:
            self._menu("Delete chat")
        elif listed := self.listed():
            self.window.sidebar.list.delete_requested.emit(self.random.choice(listed))

    def undo(self):
        self._menu("Undo delete")

    def switch_model(self):
        host = self.app.host
        host.switch(replace(host.choice, source=self._choice().source))

    def reopen(self):
        assert self.close() == set()
        self.on_closing()
        self._open(self._choice())

    def listed(self):
        return [chat_id for chat_id in self.chats if self.window.sidebar.list.chat(chat_id)]

    def _open(self, choice):
        self.window = window = make_window(choice)
        self.app, self.session = Driver(self.qtbot, window), window.workspace.session
        self._actions = {action.text().replace("&", ""): action for action in window.menuBar().findChildren(QAction)}
        self.session.opened.connect(self._note_chat)
        window.sidebar.deleted.connect(lambda chat_id: self.deleted.add(chat_id))
        window.sidebar.restored.connect(lambda chat_id: self.deleted.discard(chat_id))
        self._note_chat()
        window.resize(*SIZE)  # Its remembered size was cut to a small screen's, where the chat list gives way.
        with self.qtbot.waitActive(window, timeout=PATIENCE):
            window.show()
            window.activateWindow()

    def _note_chat(self):
        chat = self.session.conversation
        if self.chats.get(chat.id, chat) is not chat:
            self.on_reloading(self.chats[chat.id], chat)
        self.chats[chat.id] = chat

    def _choice(self):
        return self.random.choices(self.choices, (3, 2, 1))[0]

    def _text(self):
        """It starts with the chat's ID, so that it would be noticed in any other chat."""
        return f"{self.session.conversation.id} {self.random.choice(TEXTS)}".strip()

    def _menu(self, name):
        self._actions[name].trigger()

    def _card_with(self, part):
        cards = self.app.pane.transcript.cards.values()
        usable = [card for card in cards if (it := getattr(card, part, None)) and it.isVisible() and it.isEnabled()]
        return self.random.choice(usable) if usable else None
