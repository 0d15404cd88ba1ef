"""Reads a thread of Jan's: messages.jsonl, with the title and the instructions from the thread.json beside it."""

from typing import Any

from msgspec import Struct, field

from tokenglass.storage.histories.sources import THREAD, Source
from tokenglass.storage.histories.tree import FILE, IMAGE, OTHER, TOOL_CALL, Entry, ForeignChat, Key, Stamp
from tokenglass.validation import convert

_LEFT_OUT = {"image": IMAGE, "image_url": IMAGE, "pdf": FILE, "tool_call": TOOL_CALL}


class Text(Struct):
    value: str


class Part(Struct):
    type: str = "text"
    text: Text = field(default_factory=lambda: Text(""))


class Links(Struct, rename="camel"):
    parent_id: Key | None = None
    active_child_id: Key | None = None


class Message(Struct):
    id: Key
    thread_id: Key
    role: str
    content: list[Part] = []
    created: Stamp = None
    created_at: Stamp = None
    attachments: list[Any] = []
    metadata: dict[str, Any] = {}


class Assistant(Struct):
    instructions: str = ""


class Thread(Struct):
    id: Key = ""
    title: str = ""
    created: Stamp = None
    updated: Stamp = None
    assistants: list[Assistant] = []
    metadata: dict[str, Any] = {}


def recognises(record: dict[str, Any]) -> bool:
    content = record.get("content")
    return "thread_id" in record and "id" in record and "role" in record and isinstance(content, list)


def split(records: list[Any]) -> list[Any]:
    """Several threads' files may have been joined."""
    threads: dict[str, list[Any]] = {}
    thread = ""
    for record in records:
        thread = str(record.get("thread_id", thread)) if isinstance(record, dict) else thread
        threads.setdefault(thread, []).append(record)
    return list(threads.values())


def read(value: Any, source: Source) -> ForeignChat:
    messages = [convert(item, Message, "messages", index) for index, item in enumerate(value)]
    thread = convert(source.beside[THREAD].read(), Thread, THREAD) if THREAD in source.beside else Thread()
    if thread.id != messages[0].thread_id:
        thread = Thread()
    chat = ForeignChat(
        messages[0].thread_id,
        thread.title,
        [],
        system=thread.assistants[0].instructions if thread.assistants else "",
        created=thread.created,
        updated=thread.updated,
        pinned=thread.metadata.get("is_favorite") is True,
        splits_replies=True,
    )
    before: Key | None = None
    for index, message in enumerate({message.id: message for message in messages}.values()):
        links = convert(message.metadata, Links, "messages", index, "metadata")
        # A thread has no links until it first branches, and some releases saved replies with a null parent.
        first_message = "parentId" in message.metadata and message.role == "user"
        chat.entries.append(_entry(message, links.parent_id if links.parent_id or first_message else before))
        if links.active_child_id is not None:
            chat.shown.add(links.active_child_id)
        before = message.id
    if isinstance(first := thread.metadata.get("activeRootId"), str):
        chat.shown.add(first)
    return chat


def _entry(message: Message, parent: Key | None) -> Entry:
    entry = Entry(message.id, parent, message.role, created=message.created_at or message.created)
    if message.role != "tool":
        parts = message.content
        entry.text = "\n\n".join(part.text.value for part in parts if part.type != "reasoning" and part.text.value)
        entry.reasoning = "\n\n".join(part.text.value for part in parts if part.type == "reasoning")
        entry.left_out += [_LEFT_OUT.get(part.type, OTHER) for part in parts if part.type not in ("text", "reasoning")]
        entry.left_out += [FILE] * len(message.attachments)
    return entry
