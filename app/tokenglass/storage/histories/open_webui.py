"""Reads Open WebUI's export, in which each chat's history maps IDs to messages."""

import html
import re
from typing import Any

from msgspec import Struct, field

from tokenglass.storage.histories.sources import Source
from tokenglass.storage.histories.tree import IMAGE, TOOL_CALL, Entry, ForeignChat, Key, Stamp
from tokenglass.validation import convert, inside

# Reasoning and tool calls are written into a reply as folds of HTML.
_FOLD = re.compile(r'^<details type="(reasoning|tool_calls|code_interpreter)"[^>\n]*>\s*<summary>[^<]*</summary>', re.M)
_QUOTE = re.compile(r"^(?:>|&gt;) ?", re.M)


class Text(Struct):
    text: str = ""


class Output(Struct):
    type: str = ""
    content: list[Text] = []
    summary: list[Text] = []


class Extracted(Struct):
    content: str = ""


class Upload(Struct):
    data: Extracted = field(default_factory=Extracted)


class File(Struct):
    type: str = ""
    name: str = ""
    content_type: str = ""
    file: Upload = field(default_factory=Upload)


class Message(Struct, rename="camel"):
    role: str
    content: str = ""
    parent_id: Key | None = None
    children_ids: list[Key] = []
    timestamp: Stamp = None
    files: list[File] = []
    output: list[Output] = []


class History(Struct, rename="camel"):
    messages: dict[str, Any]
    current_id: Key | None = None


class Params(Struct):
    system: str = ""


class Chat(Struct):
    history: History | None = None
    messages: list[Any] = []
    title: str = ""
    system: str = ""
    params: Params = field(default_factory=Params)
    timestamp: Stamp = None


class Record(Struct):
    id: Key = ""
    title: str = ""
    pinned: bool = False
    created_at: Stamp = None
    updated_at: Stamp = None


def recognises(record: dict[str, Any]) -> bool:
    return isinstance(record.get("chat"), dict) or isinstance(record.get("history"), dict)


def read(value: Any, source: Source) -> ForeignChat:
    record = convert(value, Record)
    with inside(*["chat"] * ("chat" in value)):  # The first releases wrote the chat without its record.
        chat = convert(value.get("chat", value), Chat)
        if chat.history and chat.history.messages:
            items = chat.history.messages.items()
            entries = [_entry(key, convert(one, Message, "history", "messages", key)) for key, one in items]
        else:
            entries = [_entry(key, convert(one, Message, "messages", key)) for key, one in enumerate(chat.messages)]
            for before, entry in enumerate(entries[1:]):
                entry.parent = before
    title, created = record.title or chat.title, record.created_at or chat.timestamp
    return ForeignChat(
        record.id or [title, created, [entry.id for entry in entries[:1]]],
        title,
        entries,
        chat.history.current_id if chat.history else None,
        system=chat.params.system or chat.system,
        created=created,
        updated=record.updated_at,
        pinned=record.pinned,
    )


def _entry(key: Key, message: Message) -> Entry:
    entry = Entry(key, message.parent_id, message.role, message.content, message.timestamp)
    entry.children = message.children_ids
    if message.role == "assistant" and message.content:
        _unfold(entry)
    elif message.output:  # Later releases leave the content empty.
        entry.text, entry.reasoning = _joined(message.output, "message"), _joined(message.output, "reasoning")
        entry.left_out += [TOOL_CALL for item in message.output if item.type.endswith("_call")]
    for file in message.files:
        if file.type == "image" or file.content_type.startswith("image/"):
            entry.left_out.append(IMAGE)
        else:
            entry.attach(file.name, file.file.data.content)
    return entry


def _joined(output: list[Output], kind: str) -> str:
    return "\n\n".join(part.text for item in output if item.type == kind for part in item.content or item.summary)


def _unfold(entry: Entry) -> None:
    entry.text, *folds = _FOLD.split(entry.text)
    for kind, rest in zip(folds[::2], folds[1::2], strict=True):
        folded, _, after = rest.partition("</details>")
        entry.text += after.lstrip("\n")
        if kind == "reasoning":
            entry.reasoning += html.unescape(_QUOTE.sub("", folded))
        else:
            entry.left_out.append(TOOL_CALL)
