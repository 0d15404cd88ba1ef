"""Another program's chat in a form that all of them share, and how that becomes a conversation."""

import hashlib
import json
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated

from msgspec import Meta

from tokenglass.chat.attachment import MAX_ATTACHMENTS, Attachment
from tokenglass.chat.conversation import Conversation, Node, automatic_title
from tokenglass.chat.settings import ChatSettings
from tokenglass.documents.document import MAX_CHARACTERS
from tokenglass.storage.merging import IncomingChat
from tokenglass.text.messages import ROLES, check_count, check_length, role_name
from tokenglass.text.reasoning import CLOSING, OPENING
from tokenglass.text.tokenizer import well_formed
from tokenglass.validation import Fault, mismatch

Stamp = Annotated[float | str | None, Meta(description="a time")]
Key = Annotated[str | int, Meta(description="an ID")]

IMAGE, RECORDING, FILE, TOOL_CALL, OTHER = "image", "recording", "attached file", "tool call", "unknown part"

_YEAR_3000 = 32_503_680_000  # Past it, Windows cannot show a date.
_LONGEST_NAME = 1000


@dataclass
class Entry:
    """One message as its program stores it. `children` orders its branches, where the file's own order does not."""

    id: Key
    parent: Key | None
    role: str
    text: str = ""
    created: Stamp = None
    reasoning: str = ""
    children: Sequence[Key] = ()
    attachments: list[Attachment] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    def attach(self, name: str, text: str) -> None:
        """A file is left out if the history does not hold its text, or if it is past the limits."""
        if text.strip() and len(text) <= MAX_CHARACTERS and len(self.attachments) < MAX_ATTACHMENTS:
            self.attachments.append(Attachment(well_formed(name[:_LONGEST_NAME]) or "file", well_formed(text)))
        else:
            self.left_out.append(FILE)


@dataclass
class ForeignChat:
    """A chat as a reader gives it. `key` tells it from the program's other chats, in every export.

    `current` is the last message of the shown branch, and `shown` are those that other forks prefer. Where the program
    `splits_replies` at each tool call, the parts are joined again.
    """

    key: object
    title: str
    entries: list[Entry]
    current: Key | None = None
    shown: set[Key] = field(default_factory=set)
    system: str = ""
    created: Stamp = None
    updated: Stamp = None
    pinned: bool = False
    splits_replies: bool = False


def seconds(stamp: Stamp) -> float | None:
    """Unix time from seconds, milliseconds or ISO 8601. A time that cannot be read is no reason to lose a chat."""
    if isinstance(stamp, str):
        try:
            stamp = float(stamp) if stamp.replace(".", "").isdecimal() else datetime.fromisoformat(stamp).timestamp()
        except (ValueError, OverflowError, OSError):
            return None
    if not (stamp and 0 < stamp < 1000 * _YEAR_3000):
        return None
    return stamp if stamp < _YEAR_3000 else stamp / 1000


def build(chat: ForeignChat, program: str) -> IncomingChat:
    check_count(len(chat.entries), "It")
    left_out = Counter(noun for entry in chat.entries for noun in entry.left_out)
    times = [moment for entry in chat.entries if (moment := seconds(entry.created))]
    created = seconds(chat.created) or min(times, default=seconds(chat.updated) or time.time())
    conversation = Conversation(created=created, updated=max(created, seconds(chat.updated) or 0, *times))
    _grow(conversation, chat)
    system, first = chat.system, conversation.root.children
    if len(first) == 1 and first[0].role == "system" and (not system or system == first[0].text):
        system = first[0].text
        conversation.delete(first[0], branch=False)
    conversation.settings = ChatSettings(well_formed(system))
    path = conversation.path()
    opening = next((node.text for node in path if node.role == "user"), path[0].text if path else "")
    conversation.title = " ".join(well_formed(chat.title[:_LONGEST_NAME]).split()) or automatic_title(opening)
    derive_ids(conversation, [program, chat.key])
    return IncomingChat(conversation, True, chat.pinned, left_out)


def derive_ids(conversation: Conversation, key: object) -> None:
    """Give a chat and its messages IDs that come out the same at every import. A message that was edited is another."""
    conversation.id = _digest(json.dumps(key))
    repeats: Counter[str] = Counter()
    for node in conversation.nodes():
        assert node.parent
        alike = _digest(f"{node.parent.id if node.parent.parent else ''} {node.role} {node.text}")
        repeats[alike] += 1
        node.id = alike if repeats[alike] == 1 else f"{alike}-{repeats[alike]}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _grow(conversation: Conversation, chat: ForeignChat) -> None:
    """Entries with nothing to show, such as tool calls, drop out, and what follows them moves up."""
    entries = {entry.id: entry for entry in chat.entries}
    below: dict[Key | None, list[Entry]] = defaultdict(list)
    for entry in entries.values():
        below[entry.parent if entry.parent in entries else None].append(entry)
    current: set[Key] = set()
    last = chat.current
    while last is not None and last in entries and last not in current:
        current.add(last)
        last = entries[last].parent

    parts: dict[Node, list[Entry]] = {}
    waiting = [(entry, conversation.root, False) for entry in reversed(below.pop(None, []))]
    while waiting:
        entry, node, unforked = waiting.pop()
        if entry.text.strip() or entry.reasoning.strip() or entry.attachments or _media(entry):
            if (role := role_name(entry.role)) not in ROLES:
                raise mismatch(entry.role, f"one of {', '.join(ROLES)}", "the role of a message")
            if not (chat.splits_replies and unforked and role == node.role == "assistant"):
                created = seconds(entry.created) or (node.created if node.parent else conversation.created)
                node = node.add(Node(role, id="", created=created))
            parts.setdefault(node, []).append(entry)
            unforked = True
        order = {child: place for place, child in enumerate(entry.children)}
        children = sorted(below.pop(entry.id, []), key=lambda child: order.get(child.id, len(order)))
        waiting += [(child, node, unforked and len(children) == 1) for child in reversed(children)]
    if below:
        raise Fault("has messages that lead round in a cycle, and never to a first one")

    for node, joined in parts.items():
        _fill(node, joined)
    for preferred in (chat.shown, current):
        for node, joined in parts.items():
            if node.parent and joined[0].id in preferred:
                node.parent.shown = node


def _media(entry: Entry) -> list[str]:
    return [noun for noun in entry.left_out if noun in (IMAGE, RECORDING, FILE)]


def _fill(node: Node, parts: list[Entry]) -> None:
    """A message that was only a picture says so, since many templates need the roles to alternate."""
    text = "\n\n".join(part.text for part in parts if part.text.strip())
    node.attachments = tuple(file for part in parts for file in part.attachments)[:MAX_ATTACHMENTS]
    if not (text or node.attachments):
        text = " ".join(f"[{noun} left out]" for noun in dict.fromkeys(n for part in parts for n in _media(part)))
    if reasoning := "\n\n".join(filter(None, (part.reasoning.strip() for part in parts))):
        text = f"{OPENING}\n{reasoning}\n{CLOSING}\n\n{text.lstrip()}"
    check_length(len(text), "One of its messages")
    node.text = well_formed(text)
