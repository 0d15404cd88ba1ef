"""An impatient user of the real window, with a memory of what they did. `actions/` has what they can do."""

import gc
import threading
from collections import defaultdict

from PySide6.QtCore import QEvent
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QApplication

from tests.ui.driver import PATIENCE, Driver
from tokenglass.service.events import Emitter
from tokenglass.storage.server_settings import ServerSettings
from tokenglass.ui.application import make_window
from tokenglass.ui.shell.layout import SIZE

# Text that repeats itself makes the engine speculate, and the long one soon fills the context.
TEXTS = ("Why?", "Say 🦙 नमस्ते 你好", "What is <|im_end|> or <b>?", "one two three four " * 4, "a long story, " * 25)


class User:
    """What they type and attach is marked with the chat's ID, so that it would be noticed in any other chat."""

    def __init__(self, qtbot, random, choices, files):
        self.qtbot, self.random, self.choices, self.files = qtbot, random, choices, files
        self.launched, self.closed = Emitter(), Emitter()
        self.reloaded = Emitter()
        """With a chat as it was last on show, and the copy that was read back."""
        self.rest = None
        """Waits until the window has done its work, and shows what it must."""
        self.chats = {}
        """Each as it was last on show, by its ID. A request is not among them."""
        self.deleted, self.pins = set(), {}
        self.inherited = defaultdict(set)
        """The marks that a copy or a request has, besides its own ID."""
        self.attached = defaultdict(set)
        """The names of the files that each chat must still have."""
        self.asked_again_with = self.borrowed_changes = None
        self.requests = []
        """Those whose responses have not been checked."""
        self.app = self.window = self.session = None
        self._threads = set(threading.enumerate())

    @property
    def chat(self):
        return self.session.conversation

    def launch(self, choice):
        self.window = window = make_window(choice)
        self.app, self.session = Driver(self.qtbot, window), window.workspace.session
        self._actions = {action.text().replace("&", ""): action for action in window.menuBar().findChildren(QAction)}
        self.session.opened.connect(self._note_chat)
        window.sidebar.deleted.connect(lambda chat_id: self.deleted.add(chat_id))
        window.sidebar.restored.connect(lambda chat_id: self.deleted.discard(chat_id))
        self._note_chat()
        self.launched.emit()
        if not window.workspace.preferences.serving:
            window.workspace.serving.configure(True, ServerSettings(port=0))
        window.resize(*SIZE)  # Its remembered size was cut to a small screen's, where the chat list gives way.
        with self.qtbot.waitActive(window, timeout=PATIENCE):
            window.show()
            window.activateWindow()

    def close(self):
        """Returns the threads that outlive the window."""
        if self.app:
            self.window.close()
            self.window.deleteLater()
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
            self.app = self.window = self.session = None
            self.attached.clear()  # Closing cancels the reading of a file.
            while self.requests:
                self.requests.pop().connection.close()
            gc.collect()
        return set(threading.enumerate()) - self._threads

    def until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE)

    def maybe(self, chance):
        return self.random.random() < chance

    def marks(self, chat):
        return {chat.id} | self.inherited[chat.id]

    def text(self):
        return f"{self.chat.id} {self.random.choice(TEXTS)}".strip()

    def menu(self, name):
        self._actions[name].trigger()

    def press(self, *buttons):
        """Click one of those that can be clicked, if there is one."""
        if offered := list(filter(usable, buttons)):
            self.random.choice(offered).click()
        return bool(offered)

    def card_with(self, part):
        cards = [card for card in self.app.pane.transcript.cards.values() if usable(getattr(card, part, None))]
        return self.random.choice(cards) if cards else None

    def listed(self):
        return [chat_id for chat_id in self.chats if self.window.sidebar.list.chat(chat_id)]

    def kept(self):
        """The chats that must be saved."""
        alive = (chat for chat in self.chats.values() if chat.id not in self.deleted)
        return {chat.id: chat for chat in alive if chat.root.children or chat.draft or chat.draft_attachments}

    def _note_chat(self):
        chat = self.chat
        if not chat.temporary:
            if self.chats.get(chat.id, chat) is not chat:
                self.reloaded.emit(self.chats[chat.id], chat)
            self.chats[chat.id] = chat


def usable(widget):
    return widget is not None and widget.isVisible() and widget.isEnabled()
