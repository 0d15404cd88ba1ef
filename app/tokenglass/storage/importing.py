"""Reads a chat from an export, or from a plain list of messages."""

from collections.abc import Callable
from typing import Any

from tokenglass.chat.conversation import Conversation, Node, automatic_title
from tokenglass.chat.settings import ChatSettings
from tokenglass.errors import InputError
from tokenglass.storage.export import FORMAT
from tokenglass.text.messages import parse_messages
from tokenglass.text.tokenizer import well_formed
from tokenglass.validation import Fault


def is_export(value: Any) -> bool:
    return isinstance(value, dict) and value.get("format") == FORMAT


def parse_import(value: Any, name: str, between: Callable[[], None] = lambda: None) -> Conversation:
    # An export that has lost its label is refused: read as a plain list, its branches would run together.
    if is_export(value) or (isinstance(value, dict) and _has_branches(value.get("messages"))):
        from tokenglass.storage.export_reader import parse_export  # Its structs are not built at launch.

        try:
            return parse_export(value, between)
        except Fault as fault:
            raise InputError(f"{name} cannot be imported: {fault}") from fault
    return _plain(value, name)


def _has_branches(messages: Any) -> bool:
    return isinstance(messages, list) and any(isinstance(one, dict) and "parent" in one for one in messages)


def _plain(value: Any, name: str) -> Conversation:
    messages = parse_messages(value, name)
    system = messages.pop(0).content if messages[0].role == "system" else ""
    if not messages:
        raise InputError(f"{name} holds only a system message. A chat needs a message from the user or the assistant.")
    conversation = Conversation(ChatSettings(system))
    if isinstance(value, dict) and isinstance(value.get("title"), str):
        conversation.title = automatic_title(well_formed(value["title"]))
    node = conversation.root
    for message in messages:
        node = conversation.add(node, Node(message.role, message.content))
    conversation.title = conversation.title or automatic_title(messages[0].content)
    return conversation
