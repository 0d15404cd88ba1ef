"""The saved chats."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import TracebackType
from typing import Self
from weakref import WeakKeyDictionary

from tokenglass.chat.conversation import Conversation, Node
from tokenglass.errors import TokenglassError
from tokenglass.folders import data_folder
from tokenglass.storage.database import Database
from tokenglass.storage.merging import IncomingChat, StoredChat, store_chat
from tokenglass.storage.passages import passage_text, prepare
from tokenglass.storage.rows import read_chat, write_chat
from tokenglass.storage.snapshot import Fields, Snapshot, fields_of
from tokenglass.storage.tables import Tables


@dataclass(frozen=True)
class ChatSummary:
    """A line of the list. `messages` counts every branch, and `snippet` is the text around a search's match."""

    id: str
    title: str
    updated: float
    messages: int
    raw: bool
    snippet: str = ""
    pinned: bool = False


class Archive:
    """The saved chats.

    chats.db, for one thread. Each call is one transaction, and other processes may write between calls.

    A fault of the disk raises `TokenglassError` and stores nothing; the same call can be made again. `notice` is a
    message for the user, set when something damaged was found.
    """

    def __init__(self) -> None:
        self._database = Database(data_folder() / "chats.db")
        self._saved: WeakKeyDictionary[Conversation, Fields] = WeakKeyDictionary()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    @property
    def notice(self) -> str | None:
        return self._database.notice

    @notice.setter
    def notice(self, message: str | None) -> None:
        self._database.notice = message

    def save(self, conversation: Conversation, *nodes: Node) -> None:
        """Store the chat's own fields, these messages, which child their parents show, and their new tokens.

        A chat's first save stores all of it. One with no messages and no draft is not kept.
        """
        snapshot = Snapshot.take(conversation, nodes, self._saved.get(conversation))
        self.write(snapshot)
        self._saved[conversation] = snapshot.fields

    def write(self, snapshot: Snapshot) -> None:
        if snapshot.is_blank and not self._database.read(lambda tables: tables.chat(snapshot.source.id)):
            return  # With nothing to store, a read-only folder is no fault.
        prepared = _prepared([snapshot])

        def write(tables: Tables) -> None:
            tables.passages.prepared = prepared
            if snapshot.moved and (row := tables.chat(snapshot.source.id)):
                for message_id, placed in snapshot.messages.items():
                    tables.move(row.key, message_id, placed.parent, placed.place)
                tables.remove_messages(row.key, snapshot.removed)
            write_chat(tables, snapshot)

        self._database.write(write)

    def add(self, conversations: Iterable[Conversation]) -> list[str]:
        """Store whole chats as new ones, all or none. Returns their IDs, which are new where the old one is taken."""
        return [stored.id for stored in self.receive(list(map(IncomingChat, conversations)))]

    def receive(self, chats: Sequence[IncomingChat]) -> list[StoredChat]:
        """Store these chats of an import, all or none."""
        snapshots = [Snapshot.take(chat.conversation, chat.conversation.nodes()) for chat in chats]
        prepared = _prepared(snapshots)

        def receive(tables: Tables) -> list[StoredChat]:
            tables.passages.prepared = prepared
            return [store_chat(tables, chat, whole) for chat, whole in zip(chats, snapshots, strict=True)]

        return self._database.write(receive)

    def load(self, chat_id: str) -> Conversation | None:
        conversation, damaged = self._database.read(lambda tables: read_chat(tables, chat_id))
        if damaged:
            self.notice = f"The token records of {damaged} of this chat's replies are damaged. Their text is kept."
        if conversation:
            self._saved[conversation] = fields_of(conversation)
        return conversation

    def search(self, query: str = "") -> list[ChatSummary]:
        """The chats that hold every word of `query`, newest first. With no query, all of them."""
        query = query.strip()
        if query and (unfinished := self._database.read(Tables.unindexed)):
            with contextlib.suppress(TokenglassError):  # On a full disk, all but these replies can still be found.
                self._database.write(lambda tables: list(map(tables.index, unfinished)))
        rows, snippets = self._database.read(lambda tables: tables.find(query) if query else (tables.listing(), {}))
        return [
            ChatSummary(chat_id, title, updated, messages, bool(raw), snippets.get(key, ""), bool(pinned))
            for key, chat_id, title, updated, messages, raw, pinned in rows
        ]

    def rename(self, chat_id: str, title: str) -> None:
        def rename(tables: Tables) -> None:
            if row := tables.chat(chat_id):
                tables.update_chat(row.key, {"title": title})

        self._database.write(rename)

    def delete(self, chat_id: str) -> None:
        """Hide a chat. It can be restored until the next purge."""
        self.mark(deleted={chat_id: True}, pinned={})

    def restore(self, chat_id: str) -> None:
        self.mark(deleted={chat_id: False}, pinned={})

    def mark(self, *, deleted: Mapping[str, bool], pinned: Mapping[str, bool]) -> None:
        """Delete or restore, and pin or unpin, any number of chats by their IDs."""

        def mark(tables: Tables) -> None:
            for chat_id, state in deleted.items():
                (tables.mark_deleted if state else tables.unmark_deleted)(chat_id)
            for chat_id, state in pinned.items():
                tables.pin(chat_id, state)

        self._database.write(mark)

    def purge(self) -> None:
        """Erase the deleted chats from the file, and the words of deleted messages from its index."""
        if self._database.read(Tables.awaits_purge):
            self._database.write(Tables.purge)

    def revision(self) -> int:
        """A number that changes when any process changes what the list shows, or ends a reply."""
        return self._database.read(Tables.revision)


def _prepared(snapshots: Iterable[Snapshot]) -> dict[str, str]:
    """The passages that storing these will index."""
    nodes = (placed.node for snapshot in snapshots for placed in snapshot.messages.values())
    return prepare(
        passage_text(node.text, ((file.name, file.text) for file in node.attachments))
        for node in nodes
        if not node.reply or node.reply.ending
    )
