"""Reads the exports of llama.cpp's web UI: JSON of a chat and its messages, or JSON Lines of the same."""

from typing import Any

from msgspec import Struct

from tokenglass.storage.histories.sources import Source
from tokenglass.storage.histories.tree import IMAGE, RECORDING, TOOL_CALL, Entry, ForeignChat, Key, Stamp
from tokenglass.validation import convert


class Extra(Struct):
    type: str = ""
    name: str = ""
    content: str = ""


class Message(Struct, rename="camel"):
    id: Key
    role: str
    content: str = ""
    parent: Key | None = None
    children: list[Key] = []
    timestamp: Stamp = None
    thinking: str = ""
    reasoning_content: str = ""
    tool_calls: Any = None
    extra: list[Extra] = []


class Head(Struct, rename="camel"):
    id: Key
    name: str = ""
    last_modified: Stamp = None
    curr_node: Key | None = None
    pinned: bool = False


class Chat(Struct):
    conv: Head
    messages: list[Any]


def recognises(record: dict[str, Any]) -> bool:
    return "conv" in record or (record.get("type") == "session" and ("currNode" in record or "harness" in record))


def split(records: list[Any]) -> list[Any]:
    """In JSON Lines, a session's line is followed by those of its messages. They are given the shape of the JSON."""
    chats: list[Any] = []
    messages = None
    for record in records:
        kind = record.get("type") if isinstance(record, dict) else None
        if kind == "session":
            messages = list[Any]()
            chats.append({"conv": record, "messages": messages})
        elif messages is None:
            chats.append(record)
        elif kind in ("message", None):
            messages.append(record.get("message") if kind else record)
    return chats


def read(value: Any, source: Source) -> ForeignChat:
    chat = convert(value, Chat)
    entries = [_entry(convert(item, Message, "messages", index)) for index, item in enumerate(chat.messages)]
    head = chat.conv
    return ForeignChat(
        head.id, head.name, entries, head.curr_node, updated=head.last_modified, pinned=head.pinned, splits_replies=True
    )


def _entry(message: Message) -> Entry:
    entry = Entry(message.id, message.parent, message.role, created=message.timestamp, children=message.children)
    if message.role == "tool":
        return entry
    entry.text, entry.reasoning = message.content, message.reasoning_content or message.thinking
    if calls := message.tool_calls:
        entry.left_out += [TOOL_CALL] * (len(calls) if isinstance(calls, list) else 1)
    for extra in message.extra:
        kind = extra.type.lower()
        if kind.startswith(("image", "audio", "video")):
            entry.left_out.append(IMAGE if kind.startswith("image") else RECORDING)
        else:
            entry.attach(extra.name, extra.content)
    return entry
