"""A conversation is a tree of messages. An edit or a new reply adds a branch; only deleting takes one away."""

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
_LONGEST_SHOWN = 10_000


def _new_id() -> str:
    return uuid.uuid4().hex[:12]


@dataclass(eq=False, repr=False)
class Node:
    """One message. It has a `reply` if a model made it, and none if it was typed, edited or imported as text.

    `shown` is the child that the transcript follows. `text` only ever grows, and only while the reply runs. A `deleted`
    message keeps its links, for undo, but is in no conversation's tree.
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
    deleted: bool = False

    @property
    def content(self) -> str:
        """What the model reads: the attached files, then the text."""
        return "\n\n".join(filter(None, [*(attachment.block for attachment in self.attachments), self.text]))

    @property
    def brief(self) -> str:
        """`content` for the eye: a long file, which would take seconds to lay out, is only named."""
        files = (
            file.block if len(file.text) <= _LONGEST_SHOWN else f"{file.name} ({len(file.text):,} characters)"
            for file in self.attachments
        )
        return "\n\n".join(filter(None, [*files, self.text]))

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

    def descendants(self) -> "Iterator[Node]":
        """Every message below this one, each after its parent and its earlier siblings."""
        waiting = self.children[::-1]
        while waiting:
            node = waiting.pop()
            yield node
            waiting += node.children[::-1]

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


@dataclass(frozen=True)
class Deletion:
    """What it takes to undo a deletion: the message, its index among its siblings, and the children that took that."""

    node: Node
    place: int
    lifted: frozenset[str]

    @property
    def nodes(self) -> list[Node]:
        """The messages that went, or after an undo those that came back."""
        return [self.node] if self.lifted else [self.node, *self.node.descendants()]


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
    temporary: bool = field(default=False, init=False)
    """Whether it lives in memory only. A copy of it does not."""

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

    @property
    def last(self) -> Node:
        """Where the shown branch ends, which in an empty chat is the root."""
        return (self.path() or [self.root])[-1]

    def nodes(self) -> Iterator[Node]:
        """Every message, each after its parent and its earlier siblings."""
        return self.root.descendants()

    def add(self, parent: Node, node: Node) -> Node:
        """Add a message and show it. The first one names the conversation."""
        self.updated = time.time()
        if not self.title and node.role == "user":
            self.title = automatic_title(node.text or " ".join(attachment.name for attachment in node.attachments))
        return parent.add(node)

    def show(self, node: Node) -> list[Node]:
        """Switch to the branch that holds a message. Returns the messages that their parents did not show before."""
        switched = []
        for step in node.lineage():
            if step.parent and step.parent.shown is not step:
                step.parent.shown = step
                switched.append(step)
        return switched

    def delete(self, node: Node, *, branch: bool) -> Deletion:
        """Take out a message with the `branch` that follows it, or else alone, so that its children take its place."""
        parent = node.parent
        assert parent and not node.deleted
        place, lifted = parent.children.index(node), [] if branch else node.children
        deletion = Deletion(node, place, frozenset(child.id for child in lifted))
        for gone in deletion.nodes:
            gone.deleted = True
        for child in lifted:
            child.parent = parent
        parent.children[place : place + 1] = lifted
        if parent.shown is node:
            neighbour = parent.children[max(place - 1, 0)] if parent.children else None
            parent.shown = node.shown if lifted else neighbour
        return deletion

    def restore(self, deletion: Deletion) -> bool:
        """Undo a deletion and show its message, also in a copy of the chat that was loaded since.

        False if that was done already, or if the message that it followed has been deleted too.
        """
        node, nodes = deletion.node, {node.id: node for node in self.nodes()}
        assert node.parent
        parent = nodes.get(node.parent.id) if node.parent.parent else self.root
        if not parent or not node.deleted or node.id in nodes:
            return False
        if deletion.lifted:
            node.children = [child for child in parent.children if child.id in deletion.lifted]
            parent.children = [child for child in parent.children if child.id not in deletion.lifted]
            for child in node.children:
                child.parent = node
            shown = (child for child in node.children if node.shown and child.id == node.shown.id)
            node.shown = next(shown, node.children[-1] if node.children else None)
        for back in deletion.nodes:
            back.deleted = False
        parent.children.insert(deletion.place, node)
        node.parent, parent.shown = parent, node
        return True


def automatic_title(text: str) -> str:
    words = " ".join(text[: 20 * _TITLE_LENGTH].split())
    if len(words) <= _TITLE_LENGTH:
        return words
    return textwrap.wrap(words, _TITLE_LENGTH - 1)[0] + "…"
