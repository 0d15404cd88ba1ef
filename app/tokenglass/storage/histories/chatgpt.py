"""Reads ChatGPT's conversations.json, in which each chat maps IDs to the nodes of a tree."""

import re
from typing import Any

from msgspec import Struct, field

from tokenglass.storage.histories.sources import Source
from tokenglass.storage.histories.tree import FILE, IMAGE, OTHER, RECORDING, TOOL_CALL, Entry, ForeignChat, Key, Stamp
from tokenglass.validation import convert

# ChatGPT draws its citations and cards from stretches that are set off by private-use characters.
_WIDGET = re.compile("\ue200([^\ue200\ue201]*)\ue201")
_ENTITY = re.compile('entity\ue202\\["[^"]*", ?"([^"]*)"')
_MARKERS = re.compile("[\ue203\ue204\ue206]")
_UNSHOWN = ("reasoning_recap", "model_editable_context")


class Author(Struct):
    role: str


class Thought(Struct):
    content: str = ""


class Part(Struct):
    content_type: str = ""
    text: str = ""


class Content(Struct):
    content_type: str = "text"
    parts: list[str | Part | None] = []
    text: str = ""
    thoughts: list[Thought] = []
    user_profile: str = ""
    user_instructions: str = ""


class Upload(Struct):
    mime_type: str = ""


class Metadata(Struct):
    is_visually_hidden_from_conversation: bool = False
    attachments: list[Upload] = []


class Message(Struct):
    author: Author
    content: Content
    create_time: Stamp = None
    recipient: str = "all"
    metadata: Metadata = field(default_factory=Metadata)


class TreeNode(Struct):
    message: Message | None = None
    parent: Key | None = None
    children: list[Key] = []


class Chat(Struct):
    mapping: dict[str, Any]
    id: Key = ""
    conversation_id: Key = ""
    title: str = ""
    create_time: Stamp = None
    update_time: Stamp = None
    pinned_time: Stamp = None
    current_node: Key | None = None


def recognises(record: dict[str, Any]) -> bool:
    return "mapping" in record


def read(value: Any, source: Source) -> ForeignChat:
    chat = convert(value, Chat)
    nodes = {key: convert(node, TreeNode, "mapping", key) for key, node in chat.mapping.items()}
    contents = [node.message.content for node in nodes.values() if node.message]
    instructions = dict.fromkeys(text for one in contents for text in (one.user_profile, one.user_instructions) if text)
    return ForeignChat(
        chat.conversation_id or chat.id or [chat.title, chat.create_time],
        chat.title,
        [_entry(key, node) for key, node in nodes.items()],
        chat.current_node,
        system="\n\n".join(instructions),
        created=chat.create_time,
        updated=chat.update_time,
        pinned=bool(chat.pinned_time),
        splits_replies=True,
    )


def _entry(key: str, node: TreeNode) -> Entry:
    entry, message = Entry(key, node.parent, "assistant", children=node.children), node.message
    if not message or message.metadata.is_visually_hidden_from_conversation or message.content.content_type in _UNSHOWN:
        return entry
    entry.created, content, texts = message.create_time, message.content, []
    if message.recipient != "all":
        entry.left_out.append(TOOL_CALL)
        return entry
    for part in content.parts:
        if isinstance(part, str):
            texts.append(part)
        elif part and part.text:  # What was said in voice mode.
            texts.append(part.text)
        elif part:
            kind = part.content_type
            entry.left_out.append(IMAGE if "image" in kind else RECORDING if "audio" in kind else OTHER)
    if message.author.role == "tool":  # Only a picture that it drew was ever part of the reply.
        return entry
    entry.role, entry.text = message.author.role, "\n\n".join(filter(None, [*texts, content.text]))
    entry.reasoning = "\n\n".join(thought.content for thought in content.thoughts)
    entry.left_out += [FILE for file in message.metadata.attachments if not file.mime_type.startswith("image/")]
    if entry.role == "assistant" and not entry.text.isascii():
        entry.text = _WIDGET.sub(lambda widget: _plain(widget[1], entry), _MARKERS.sub("", entry.text))
    return entry


def _plain(widget: str, entry: Entry) -> str:
    """An entity's name is part of its sentence."""
    if entity := _ENTITY.match(widget):
        return entity[1]
    entry.left_out.append("citation" if "cite" in widget.partition("\ue202")[0] else OTHER)
    return ""
