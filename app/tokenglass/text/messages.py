"""The messages of a chat, as a template takes them and as other programs save them."""

from dataclasses import dataclass
from typing import Any

from tokenglass.errors import InputError
from tokenglass.text.tokenizer import well_formed

ROLES = ("system", "user", "assistant")
_OTHER_NAMES = {"developer": "system", "human": "user", "model": "assistant"}


@dataclass(frozen=True)
class Message:
    """`ids` are the tokens that this model generated for `content`. Encoding the text again could give others."""

    role: str
    content: str
    ids: tuple[int, ...] = ()


def parse_messages(value: Any, name: str) -> list[Message]:
    """Read a list of `{"role", "content"}`, or an object with such a list under "messages"."""
    if isinstance(value, dict):
        value = _folded(value).get("messages")
    if not isinstance(value, list) or not value:
        raise InputError(f'{name} must hold a list of messages, such as [{{"role": "user", "content": "Hello"}}].')
    return [_parse_message(item, f"Message {number} of {name}") for number, item in enumerate(value, 1)]


def _parse_message(item: Any, where: str) -> Message:
    if not isinstance(item, dict):
        raise InputError(f'{where} must be an object with "role" and "content".')
    given, content = map(_folded(item).get, ("role", "content"))
    role = str(given).strip().lower()
    role = _OTHER_NAMES.get(role, role)
    if role not in ROLES:
        raise InputError(f"{where} has the role {given!r}. Use system, user or assistant.")
    if isinstance(content, list):
        content = "".join(_text_part(part, where) for part in content)
    if not isinstance(content, str):
        raise InputError(f'{where} needs text as its "content".')
    return Message(role, well_formed(content))


def _text_part(part: Any, where: str) -> str:
    text = part.get("text") if isinstance(part, dict) else part
    if not isinstance(text, str):
        raise InputError(f"{where} has a part that is not text. Only text can be sent to this model.")
    return text


def _folded(item: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in item.items()}
