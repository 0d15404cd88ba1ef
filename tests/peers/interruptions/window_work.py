"""The window's work: replying, and indexing a document."""

import signal
import time
from pathlib import Path

from tests.document_files import handbook_opening, install_embedding_model, published_embedding_model
from tests.peers.interruptions.work import Work, saved_chats, wait_for
from tests.ui.driver import PATIENCE
from tokenglass.documents.retriever import shared_retriever

WINDOW = Path(__file__).with_name("window.py")


class Reply(Work):
    kills = 2

    def prepare(self):
        self._before = {}
        return WINDOW, self.model

    def measure(self):
        self.seconds = 1.5

    def begun(self):
        return bool(self._shown())

    def writing(self):
        return (self.home / "chats.db-journal").exists()

    def note_saved(self):
        self._before = self._messages()

    def meet_full_disk(self, process, free):
        """The window says so and goes on. Once there is space again, it saves everything."""
        wait_for(lambda: self.said("Chats cannot be saved"))
        earlier = self._shown().keys()
        free()
        wait_for(lambda: self._saved().keys() & (self._shown().keys() - earlier))
        process.send_signal(signal.SIGTERM)
        assert process.wait(PATIENCE / 1000) == 0
        wait_for(lambda: self._shown().items() <= self._saved().items())
        return True

    def check(self):
        saved, messages = self._saved(), self._messages()
        for message, ids in self._shown().items():
            assert all(kept == shown for kept, shown in zip(saved.get(message, ()), ids, strict=False))
        for message, (text, ids) in self._before.items():
            assert messages[message][0].startswith(text)
            assert not ids or messages[message][1][: len(ids)] == ids

    def _shown(self):
        return {event["message"]: event["ids"] for event in self.events("message")}

    def _messages(self):
        chats = saved_chats().values()
        return {node.id: (node.text, node.reply and node.reply.ids) for chat in chats for node in chat.nodes()}

    def _saved(self):
        return {message: ids for message, (_, ids) in self._messages().items() if ids is not None}


class Indexing(Reply):
    """The index is only in memory. What can be lost is the file, in the draft and then in the first message."""

    kills, writing = 1, None

    def __init__(self, home, models):
        super().__init__(home, models)
        install_embedding_model(published_embedding_model())
        self._file = handbook_opening(models.small.parent)

    def prepare(self):
        self._was_saved = False
        return *super().prepare(), self._file

    def measure(self):
        with self.running():
            start = time.monotonic()
            wait_for(super().begun)
            self.seconds = time.monotonic() - start

    def begun(self):
        return bool(self.events("chat"))

    def note_saved(self):
        self._was_saved = bool(self._files())

    def check(self):
        super().check()
        whole = [self._file.read_text(encoding="utf-8")]
        assert self._files() == whole or not (self._files() or self._was_saved)

    def meet_full_disk(self, process, free):
        self._was_saved = True  # It will be, once there is space.
        return super().meet_full_disk(process, free)

    def try_again(self, app):
        """The question shares no word with its answer, so only a whole index of meanings finds that."""
        if self._files():
            app.session.open(chat := self.events("chat")[0]["chat"])
            app.until(lambda: app.session.conversation.id == chat)
        else:
            app.window.new_chat(raw=False)
            app.pane.composer.attach([self._file])
        app.until(lambda: app.host.documents.wanted)
        app.until(lambda: shared_retriever().indexes(app.host.documents.wanted)[0].complete)
        app.configure(max_tokens=1)
        app.send("How heavy can my suitcase be?")
        app.until(lambda: app.path and "suitcase" in app.path[-2:][0].text)
        read = app.finish().reply.prompt.reading.read
        assert any("32 kilograms" in match.passage.text and match.meaning for match in read), read

    def _files(self):
        chat = saved_chats().get(self.events("chat")[0]["chat"])
        files = [*chat.draft_attachments, *(file for node in chat.nodes() for file in node.attachments)] if chat else []
        return [file.text for file in files]
