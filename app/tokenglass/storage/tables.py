"""The rows of chats.db, as one transaction reads and writes them. What the packed values mean is for `chat` to say."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from tokenglass.storage.passages import TITLE, Passages, passage_text
from tokenglass.text.tokenizer import well_formed

_LISTED_TITLE = "CASE title WHEN '' THEN stand_in ELSE title END"
_NOT_DELETED = "id NOT IN (SELECT id FROM deleted)"
# Snippets cost more than the search itself, and nobody scrolls this far before typing another letter.
_SNIPPETS = 1000

Listed = tuple[int, str, str, float, int, int, int]
"""A chat's key, ID, title, time and number of messages, and whether it is raw and pinned."""


class ChatRow(NamedTuple):
    key: int
    title: str
    raw: int
    created: float
    updated: float
    shown: str | None


class MessageRow(NamedTuple):
    """A message as the database holds it.

    `place` orders siblings. The text goes on in the message's batches. `attachments` is JSON: [[name, text]].
    """

    id: str
    parent: str | None
    place: int
    shown: str | None
    role: str
    created: float
    reply: str | None
    text: str
    attachments: str


class Batch(NamedTuple):
    """Consecutive tokens of a reply, and the text that they add."""

    first_token: int
    first_character: int
    text: str
    ids: bytes
    packed: bytes


class Extent(NamedTuple):
    """How much of a message is stored."""

    key: int
    tokens: int
    characters: int


class Tables:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self.passages = Passages(connection)
        self._revised = False

    def _execute(self, statement: str, *values: object) -> sqlite3.Cursor:
        try:
            return self._connection.execute(statement, values)
        except UnicodeEncodeError:  # SQLite takes UTF-8, which cannot hold a lone surrogate.
            return self._connection.execute(statement, [well_formed(v) if isinstance(v, str) else v for v in values])

    def _value(self, statement: str, *values: object) -> Any:
        rows = self._execute(statement, *values).fetchall()
        return rows[0][0] if rows else None

    # The list

    def revision(self) -> int:
        """Changes whenever the list or a search may give another result, whichever process wrote."""
        return int(self._value("SELECT value FROM revision"))

    def _revise(self) -> None:
        if not self._revised:  # Others see a transaction all at once.
            self._execute("UPDATE revision SET value = random()")
        self._revised = True

    def listing(self) -> list[Listed]:
        """Newest first."""
        return self._execute(
            f"SELECT key, id, {_LISTED_TITLE}, updated, messages, raw, pinned FROM chats WHERE {_NOT_DELETED} "
            "ORDER BY updated DESC, key DESC"
        ).fetchall()

    def find(self, query: str) -> tuple[list[Listed], dict[int, str]]:
        """The chats that match, newest first, and the snippets of the first of them by key."""
        found = self.passages.find(query)
        rows = [row for row in self.listing() if row[0] in found] if found else []
        return rows, self.passages.snippets(query, (found[row[0]] for row in rows[:_SNIPPETS]))

    def unindexed(self) -> list[int]:
        return [key for (key,) in self._execute("SELECT key FROM messages WHERE NOT indexed")]

    def index(self, message: int) -> None:
        """Make a message searchable. This reads its whole text, so it is not done for each batch."""
        rows = self._execute("SELECT chat, text, attachments FROM messages WHERE key = ? AND NOT indexed", message)
        for chat, text, attachments in rows.fetchall():
            batches = self._execute("SELECT text FROM batches WHERE message = ? ORDER BY first_token", message)
            text += "".join(part for (part,) in batches)
            self.passages.put(chat, message, passage_text(text, (file[:2] for file in json.loads(attachments))))
            self._execute("UPDATE messages SET indexed = 1 WHERE key = ?", message)

    # Chats

    def chat(self, chat_id: str) -> ChatRow | None:
        """Also one that is deleted but not yet purged."""
        rows = self._execute("SELECT key, title, raw, created, updated, shown FROM chats WHERE id = ?", chat_id)
        return next(map(ChatRow._make, rows.fetchall()), None)

    def add_chat(self, chat_id: str) -> int:
        return self._execute("INSERT INTO chats (id) VALUES (?)", chat_id).lastrowid or 0

    def update_chat(self, chat: int, columns: Mapping[str, object]) -> None:
        title = f"SELECT {_LISTED_TITLE} FROM chats WHERE key = ?"
        before = self._value(title, chat)
        for name, value in columns.items():
            self._execute(f"UPDATE chats SET {name} = ? WHERE key = ?", value, chat)
        if (after := self._value(title, chat)) != before:
            self.passages.put(chat, TITLE, after)
        if after != before or columns.keys() & {"updated", "raw"}:
            self._revise()

    def pin(self, chat_id: str, pinned: bool) -> None:
        self._execute("UPDATE chats SET pinned = ? WHERE id = ?", pinned, chat_id)
        self._revise()

    def details(self, chat: int) -> dict[str, str]:
        return dict(self._execute("SELECT name, value FROM details WHERE chat = ?", chat))

    def set_detail(self, chat: int, name: str, value: str) -> None:
        self._execute("INSERT OR REPLACE INTO details VALUES (?, ?, ?)", chat, name, value)

    def has_messages(self, chat: int) -> bool:
        return bool(self._value("SELECT messages FROM chats WHERE key = ?", chat))

    def remove_chat(self, chat: int) -> None:
        self.passages.remove(chat)
        self._execute("DELETE FROM chats WHERE key = ?", chat)
        self._revise()

    # Deletion

    def is_deleted(self, chat_id: str) -> bool:
        return bool(self._value("SELECT 1 FROM deleted WHERE id = ?", chat_id))

    def is_purged(self, chat_id: str) -> bool:
        return bool(self._value("SELECT purged FROM deleted WHERE id = ?", chat_id))

    def mark_deleted(self, chat_id: str) -> None:
        self._execute("INSERT OR IGNORE INTO deleted (id) VALUES (?)", chat_id)
        self._revise()

    def unmark_deleted(self, chat_id: str) -> None:
        self._execute("DELETE FROM deleted WHERE id = ?", chat_id)
        self._revise()

    def awaits_purge(self) -> bool:
        return bool(self._value("SELECT stale_index OR EXISTS (SELECT 1 FROM deleted WHERE NOT purged) FROM revision"))

    def purge(self) -> None:
        for (chat,) in self._execute("SELECT key FROM chats JOIN deleted USING (id)").fetchall():
            self.remove_chat(chat)
        self._execute("UPDATE deleted SET purged = 1 WHERE NOT purged")
        self._execute("UPDATE revision SET stale_index = 0")
        self.passages.rewrite()

    def remove_messages(self, chat: int, ids: Iterable[str]) -> None:
        """Whatever still follows them goes too, such as messages that another process added."""
        keys, children = {}, defaultdict(list)
        for key, message_id, parent in self._execute("SELECT key, id, parent FROM messages WHERE chat = ?", chat):
            keys[message_id] = key
            children[parent].append(message_id)
        waiting = list(ids)
        while waiting:
            waiting += children.pop(message_id := waiting.pop(), ())
            if key := keys.pop(message_id, None):
                self.passages.remove_message(chat, key)
                self._execute("DELETE FROM messages WHERE key = ?", key)
        self._execute("UPDATE chats SET messages = ? WHERE key = ?", len(keys), chat)
        self._execute("UPDATE revision SET value = random(), stale_index = 1")

    # Messages

    def messages(self, chat: int) -> list[tuple[int, MessageRow]]:
        rows = self._execute(f"SELECT key, {', '.join(MessageRow._fields)} FROM messages WHERE chat = ?", chat)
        return [(row[0], MessageRow._make(row[1:])) for row in rows]

    def message_ids(self, chat: int) -> set[str]:
        return {message_id for (message_id,) in self._execute("SELECT id FROM messages WHERE chat = ?", chat)}

    def move(self, chat: int, message_id: str, parent: str | None, place: int) -> None:
        self._execute(
            "UPDATE messages SET parent = ?, place = ? WHERE chat = ? AND id = ?", parent, place, chat, message_id
        )

    def prompts(self, chat: int) -> dict[int, bytes]:
        return dict(
            self._execute("SELECT key, packed FROM messages JOIN prompts ON message = key WHERE chat = ?", chat)
        )

    def batches(self, chat: int) -> dict[int, list[Batch]]:
        columns = ", ".join(f"batches.{name}" for name in Batch._fields)
        rows = self._execute(f"SELECT key, {columns} FROM messages JOIN batches ON message = key WHERE chat = ?", chat)
        batches = defaultdict(list)
        for row in rows:
            batches[row[0]].append(Batch._make(row[1:]))
        # Sorted here, because SQLite's sorter would copy every packed value once more.
        return {message: sorted(unordered) for message, unordered in batches.items()}

    def extent(self, chat: int, message_id: str) -> Extent | None:
        rows = self._execute("SELECT key, tokens, characters FROM messages WHERE chat = ? AND id = ?", chat, message_id)
        return next(map(Extent._make, rows.fetchall()), None)

    def add_message(self, chat: int, row: MessageRow, prompt: bytes | None) -> Extent:
        names, marks = ", ".join(row._fields), ", ?" * len(row)
        insert = f"INSERT INTO messages (chat, characters, {names}) VALUES (?, ?{marks})"
        key = self._execute(insert, chat, len(row.text), *row).lastrowid or 0
        if prompt is not None:
            self._execute("INSERT INTO prompts VALUES (?, ?)", key, prompt)
        self._execute("UPDATE chats SET messages = messages + 1 WHERE key = ?", chat)
        self._revise()
        return Extent(key, 0, len(row.text))

    def show(self, chat: int, parent: str | None, child: str) -> None:
        if parent is None:
            self._execute("UPDATE chats SET shown = ? WHERE key = ?", child, chat)
        else:
            self._execute("UPDATE messages SET shown = ? WHERE chat = ? AND id = ?", child, chat, parent)

    def set_reply(self, message: int, reply: str) -> None:
        if self._execute("UPDATE messages SET reply = ?1 WHERE key = ?2 AND reply != ?1", reply, message).rowcount:
            self._revise()

    def batch_starts(self, message: int, first_token: int) -> list[tuple[int, int]]:
        """The first token and character of the two earliest batches from `first_token` on."""
        return self._execute(
            "SELECT first_token, first_character FROM batches WHERE message = ? AND first_token >= ? "
            "ORDER BY first_token LIMIT 2",
            message,
            first_token,
        ).fetchall()

    def put_batch(self, message: int, batch: Batch, tokens: int) -> None:
        """`batch` ends the reply, which then has `tokens` in all. It replaces any batches that it covers."""
        self._execute("DELETE FROM batches WHERE message = ? AND first_token >= ?", message, batch.first_token)
        self._execute("INSERT INTO batches VALUES (?, ?, ?, ?, ?, ?)", message, *batch)
        characters = batch.first_character + len(batch.text)
        self._execute(
            "UPDATE messages SET tokens = ?, characters = ?, indexed = 0 WHERE key = ?", tokens, characters, message
        )
