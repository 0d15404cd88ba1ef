"""Stores the chats of an import, so that importing a history again adds only what is new in it."""

import json
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from tokenglass.chat.conversation import Conversation
from tokenglass.storage.rows import stand_in_title, write_chat
from tokenglass.storage.snapshot import Placed, Snapshot
from tokenglass.storage.tables import Tables

_IMPORTED = "imported"


@dataclass
class IncomingChat:
    """A chat that was read from a file. `left_out` counts what it could not hold, by a noun such as "image".

    If its ID is taken, a chat that `merges` is that same chat. Any other is given a new ID.
    """

    conversation: Conversation
    merges: bool = False
    pinned: bool = False
    left_out: Counter[str] = field(default_factory=Counter)


class StoredChat(NamedTuple):
    """What became of an incoming chat. `messages` counts those that it had in the file."""

    id: str
    title: str
    messages: int
    outcome: Literal["added", "extended", "unchanged"]


def store_chat(tables: Tables, chat: IncomingChat, whole: Snapshot) -> StoredChat:
    """`whole` is a snapshot of all of the chat."""
    while not chat.merges and tables.chat(whole.source.id):
        whole = replace(whole, source=replace(whole.source, id=Conversation().id))
    chat_id = whole.source.id
    row, was_deleted = tables.chat(chat_id), tables.is_deleted(chat_id)
    if was_deleted:
        tables.unmark_deleted(chat_id)
    stored = StoredChat(chat_id, whole.fields["title"] or stand_in_title(whole), len(whole.messages), "added")
    seen: set[str] = set()
    if row:
        seen = set(json.loads(tables.details(row.key).get(_IMPORTED, "[]")))
        if new := _new_messages(whole, tables.message_ids(row.key), seen):
            changed = {"updated"} if whole.fields["updated"] > row.updated else set()
            shown: dict[str | None, str] = {key: child for key, child in whole.shown.items() if key in new}
            write_chat(tables, replace(whole, changed=changed, messages=new, shown=shown))
        if not was_deleted:
            stored = stored._replace(outcome="extended" if new else "unchanged")
    else:
        write_chat(tables, whole)
        if chat.pinned:
            tables.pin(chat_id, True)
    if chat.merges and not seen.issuperset(whole.messages) and (row := tables.chat(chat_id)):
        tables.set_detail(row.key, _IMPORTED, json.dumps(sorted(seen.union(whole.messages))))
    return stored


def _new_messages(whole: Snapshot, present: set[str], seen: set[str]) -> dict[str, Placed]:
    """A message that an earlier import brought, and that is gone, was deleted here. It stays so."""
    new: dict[str, Placed] = {}
    nearest: dict[str | None, str | None] = {None: None}  # Each message, or else its last ancestor that will be there.
    for message_id, placed in whole.messages.items():
        parent = nearest[placed.parent]
        if message_id not in present and message_id not in seen:
            new[message_id] = placed._replace(parent=parent)
        nearest[message_id] = message_id if message_id in present or message_id in new else parent
    return new
