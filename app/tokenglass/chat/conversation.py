"""A conversation is a tree of messages. An edit or a new reply adds a branch; nothing is overwritten."""

import textwrap
import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from tokenglass.chat.attachment import Attachment
from tokenglass.chat.reply import Reply
from tokenglass.chat.settings import ChatSettings
from tokenglass.chat.turn import Begun, Event, Step
from tokenglass.text.messages import Message
from tokenglass.text.reasoning import CLOSING, OPENING
from tokenglass.text.tokenizer import well_formed

_TITLE_LENGTH = 60


def _new_id() -> str:
    return uuid.uuid4().hex[:12]


@dataclass(eq=False, repr=False)
class Node:
    """One message. It has a `reply` if a model made it, and none if it was typed, edited or imported as text.

    `shown` is the child that the transcript follows. `text` only ever grows, and only while the reply runs.
    """

    role: str
    text: str = ""
    attachments: tuple[Attachment, ...] = ()
    reply: Reply | None = None
    id: str = field(default_factory=_new_id)
    created: float = field(default_factory=time.time)
    parent: "Node | None" = None
    children: "list[Node]" = field(default_factory=list)
    shown: "Node | None" = None

    @property
    def content(self) -> str:
        """What the model reads: the attached files, then the text."""
        return "\n\n".join(filter(None, [*(attachment.block for attachment in self.attachments), self.text]))

    def add(self, child: "Node") -> "Node":
        child.parent, self.shown = self, child
        self.children.append(child)
        return child

    def edited(self, text: str) -> "Node":
        """A message to put beside this one."""
        return Node(self.role, well_formed(text), self.attachments)

    def lineage(self) -> "list[Node]":
        """The messages from the first down to this one."""
        nodes, node = [], self
        while node.parent:
            nodes.append(node)
            node = node.parent
        return nodes[::-1]

    def apply(self, event: Event) -> None:
        """Take in one event of this message's running reply."""
        assert self.reply
        if isinstance(event, Step):
            if (
                self.reply.reasoning_seconds is not None
                and (found := self.reply.reasoning(self.text))
                and not found.closed
            ):
                self.reply.reasoning_seconds += event.seconds
            self.reply.records.append(event.record)
            self.reply.ids.append(event.record.chosen.id)
            self.text += event.record.text
        elif isinstance(event, Begun):
            self.reply.begun = event
        else:
            self.reply.ending = event

    def message(self) -> Message:
        """The message as a template takes it. Reasoning that the prompt had opened gets its opening tag back."""
        if self.reply and CLOSING in self.text and OPENING not in self.text and self.reply.prompt.opens_reasoning:
            return Message(self.role, OPENING + self.reply.prompt.text.rpartition(OPENING)[2] + self.text)
        return Message(self.role, self.content, tuple(self.reply.ids) if self.reply else ())


@dataclass(eq=False, repr=False)
class Conversation:
    """A chat: its settings and its tree of messages.

    `root` is no message: its children are the first ones. A `raw` conversation uses no template.
    `draft` and `draft_attachments` are what the user has not sent yet. `updated` is when a message was last added.
    """

    settings: ChatSettings = field(default_factory=ChatSettings)
    raw: bool = False
    title: str = ""
    draft: str = ""
    draft_attachments: tuple[Attachment, ...] = ()
    id: str = field(default_factory=_new_id)
    created: float = field(default_factory=time.time)
    updated: float = field(default_factory=time.time)
    root: Node = field(default_factory=lambda: Node("root"))

    @classmethod
    def of(cls, messages: Sequence[Message], settings: ChatSettings, *, raw: bool = False) -> Self:
        """A conversation with one branch. A system message at its start goes into the settings."""
        if messages[0].role == "system":
            settings, messages = replace(settings, system=well_formed(messages[0].content)), messages[1:]
        conversation = cls(settings, raw)
        last = conversation.root
        for message in messages:
            last = conversation.add(last, Node(message.role, well_formed(message.content)))
        return conversation

    def path(self) -> list[Node]:
        """The branch that the transcript shows."""
        nodes, node = [], self.root
        while node.shown:
            node = node.shown
            nodes.append(node)
        return nodes

    def nodes(self) -> Iterator[Node]:
        """Every message, each after its parent and its earlier siblings."""
        waiting = self.root.children[::-1]
        while waiting:
            node = waiting.pop()
            yield node
            waiting += node.children[::-1]

    def add(self, parent: Node, node: Node) -> Node:
        """Add a message and show it. The first one names the conversation."""
        self.updated = time.time()
        if not self.title and node.role == "user":
            self.title = automatic_title(node.text or " ".join(attachment.name for attachment in node.attachments))
        return parent.add(node)


def automatic_title(text: str) -> str:
    words = " ".join(text[: 20 * _TITLE_LENGTH].split())
    if len(words) <= _TITLE_LENGTH:
        return words
    return textwrap.wrap(words, _TITLE_LENGTH - 1)[0] + "…"
