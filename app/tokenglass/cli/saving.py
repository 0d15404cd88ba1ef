"""`run --save`: stores an exchange as a chat while its reply streams."""

import contextlib
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from tokenglass.chat.conversation import Conversation, Node
from tokenglass.chat.reply import Reply
from tokenglass.chat.settings import ChatSettings
from tokenglass.chat.turn import Event
from tokenglass.cli.output import warn
from tokenglass.errors import TokenglassError
from tokenglass.storage.archive import Archive
from tokenglass.text.messages import Message
from tokenglass.text.tokenizer import well_formed


class SavedChat:
    """The model's thread adds to `waiting`. All else belongs to the thread that opened the archive."""

    def __init__(
        self, archive: Archive, settings: ChatSettings, messages: Sequence[Message], reply: Reply, *, raw: bool
    ) -> None:
        if messages[0].role == "system":
            settings, messages = replace(settings, system=well_formed(messages[0].content)), messages[1:]
        self._archive = archive
        self._conversation = Conversation(settings, raw)
        last = self._conversation.root
        for message in messages:
            last = self._conversation.add(last, Node(message.role, well_formed(message.content)))
        self._node = self._conversation.add(last, Node("assistant", reply=reply))
        self.id = self._conversation.id
        self.waiting: deque[Event] = deque()
        self.save()

    def save(self) -> None:
        while self.waiting:
            self._node.apply(self.waiting.popleft())
        try:
            self._archive.save(self._conversation, self._node)
        finally:
            warn(self._archive.notice)
            self._archive.notice = None

    def save_progress(self) -> None:
        """A fault of the disk does not end the reply. If it lasts, the final `save` reports it."""
        if self.waiting:
            with contextlib.suppress(TokenglassError):
                self.save()
