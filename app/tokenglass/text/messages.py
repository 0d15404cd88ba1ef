"""The messages of a chat, as a template takes them and as other programs save them."""

import reprlib
from dataclasses import dataclass
from typing import Any

from tokenglass.errors import InputError
from tokenglass.text.tokenizer import well_formed

ROLES = ("system", "user", "assistant")
MAX_CHARACTERS = 1_000_000
MAX_MESSAGES = 100_000

_OTHER_NAMES = {"developer": "system", "human": "user"} | dict.fromkeys(("model", "gpt", "ai", "bot"), "assistant")
# The names in OpenAI's and Anthropic's requests, then those in ShareGPT's files and Gemini's requests.
_LIST, _ROLE, _CONTENT = ("messages", "conversations", "contents"), ("role", "from"), ("content", "value", "parts")
_SYSTEM = ("system", "system_instruction", "systeminstruction")


@dataclass(frozen=True)
class Message:
    """A role and its text, as a template takes them.

    `ids` are the tokens that this model generated for `content`. Encoding the text again could give others.
    """

    role: str
    content: str
    ids: tuple[int, ...] = ()


def check_length(characters: int, what: str) -> None:
    if characters > MAX_CHARACTERS:
        raise InputError(f"{what} has {characters:,} characters, and the limit is {MAX_CHARACTERS:,}. Shorten it.")


def check_count(messages: int, name: str) -> None:
    if messages > MAX_MESSAGES:
        raise InputError(f"{name} has {messages:,} messages, and the limit is {MAX_MESSAGES:,}. Split it.")


def check_sendable(last: Message) -> None:
    check_length(len(last.content), "The message")
    if not last.content.strip():
        raise InputError("The message is empty. Give some text to send.")


def with_system(messages: list[Message], system: str | None) -> list[Message]:
    """A `system` message that is given goes first, in the place of any that is there."""
    return messages if system is None else [Message("system", system), *messages[messages[0].role == "system" :]]


def holds_messages(value: Any) -> bool:
    return _member(value, _LIST) is not None


def is_message(value: Any) -> bool:
    """Whether it is meant for one. It may still have faults."""
    return _member(value, (*_ROLE, *_CONTENT)) is not None


def parse_messages(value: Any, name: str) -> list[Message]:
    """Read a list of `{"role", "content"}`, or an object with such a list under "messages"."""
    if isinstance(value, list) and value and holds_messages(value[0]):
        if len(value) > 1:
            raise InputError(f"{name} holds {len(value):,} chats. Put the one that you want in a file of its own.")
        value = value[0]
    system = _member(value, _SYSTEM)
    if isinstance(value, dict):
        value = [value] if _member(value, _CONTENT) is not None and not _member(value, _LIST) else _member(value, _LIST)
    if not isinstance(value, list) or not value:
        raise InputError(f'{name} must hold a list of messages, such as [{{"role": "user", "content": "Hello"}}].')
    check_count(len(value), name)
    parents = [parent for item in value if isinstance(item, dict) and isinstance(parent := item.get("parent"), str)]
    if len(set(parents)) < len(parents):
        raise InputError(f"{name} has branches, which would run together. Give the messages of one branch.")
    messages = [_parse_message(item, f"Message {number} of {name}") for number, item in enumerate(value, 1)]
    if system:
        first = Message("system", parse_content(_member(system, _CONTENT) or system, f"The system message of {name}"))
        if messages[0].role != "system":
            messages.insert(0, first)
        elif messages[0] != first:
            raise InputError(f"{name} has one system message in its list and another beside it. Remove one.")
    return messages


def role_name(given: object) -> str:
    """Ours, for a role as another program writes it."""
    role = str(given).strip().lower()
    return _OTHER_NAMES.get(role, role)


def parse_content(content: Any, where: str) -> str:
    """Text, or parts that are all text."""
    if isinstance(content, list | dict):
        content = "".join(_text_part(part, where) for part in (content if isinstance(content, list) else [content]))
    if not isinstance(content, str):
        raise InputError(f'{where} needs text as its "content".')
    check_length(len(content), where)
    return well_formed(content)


def _parse_message(item: Any, where: str) -> Message:
    if not isinstance(item, dict):
        raise InputError(f'{where} must be an object with "role" and "content".')
    given = _member(item, _ROLE)
    if (role := role_name(given)) not in ROLES:
        fault = 'no "role"' if given is None else f"the role {reprlib.repr(given)}"
        raise InputError(f"{where} has {fault}. Use system, user or assistant.")
    if _member(item, ("tool_calls", "function_call")):
        raise InputError(f"{where} calls a tool, and Tokenglass has no tools. Remove the call and its result.")
    if _member(item, ("images",)):
        raise InputError(f"{where} has images. Only text can be sent to this model.")
    return Message(role, parse_content(_member(item, _CONTENT), where))


def _text_part(part: Any, where: str) -> str:
    text = _member(part, ("text",)) if isinstance(part, dict) else part
    if not isinstance(text, str):
        raise InputError(f"{where} has a part that is not text. Only text can be sent to this model.")
    return text


def _member(item: Any, names: tuple[str, ...]) -> Any:
    """The first of these that an object has, in any letter case, and that is not null."""
    members = item.items() if isinstance(item, dict) else ()
    folded = {key.strip().lower(): value for key, value in members if value is not None}
    return next((folded[name] for name in names if name in folded), None)
