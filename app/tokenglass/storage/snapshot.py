"""Cheap copies of a conversation, which another thread can store or export while the original goes on changing."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from tokenglass.chat.conversation import Conversation, Deletion, Node
from tokenglass.chat.reply import Reply

FIELDS = ("title", "raw", "created", "updated", "settings", "draft", "draft_attachments")

Fields = dict[str, Any]


class Placed(NamedTuple):
    """A copy of a message, with its parent's ID (None for a first message) and its index among its siblings."""

    node: Node
    parent: str | None
    place: int


@dataclass
class Snapshot:
    """What one save stores. `shown` maps a parent's ID to a child's.

    Of the `fields`, only those that `changed` are written, so that a rename from elsewhere is not undone. `removed` are
    the IDs of deleted messages. After a deletion or its undo, messages that are stored already may have `moved`.
    """

    source: Conversation
    fields: Fields
    changed: set[str]
    has_messages: bool
    messages: dict[str, Placed] = field(default_factory=dict)
    shown: dict[str | None, str] = field(default_factory=dict)
    removed: set[str] = field(default_factory=set)
    moved: bool = False

    @classmethod
    def take(cls, conversation: Conversation, nodes: Iterable[Node], last: Fields | None = None) -> Self:
        """`last` are the fields as they were when this conversation was loaded or last saved."""
        fields = fields_of(conversation)
        changed = {name for name in FIELDS if last is None or last[name] != fields[name]}
        snapshot = cls(conversation, fields, changed, bool(conversation.root.children))
        places: dict[Node, int] = {}
        for node in nodes:
            if node.deleted:  # Its reply was still running.
                continue
            if node.shown:
                snapshot.shown[node.id if node.parent else None] = node.shown.id
            if parent := node.parent:
                parent_id = parent.id if parent.parent else None
                if node not in places:
                    places |= {child: place for place, child in enumerate(parent.children)}
                snapshot.messages[node.id] = Placed(_copy_node(node), parent_id, places[node])
                snapshot.shown[parent_id] = (parent.shown or node).id
        return snapshot

    @classmethod
    def of_deletion(cls, conversation: Conversation, deletion: Deletion, last: Fields | None = None) -> Self:
        """What stores a deletion that was just made, or just undone."""
        node = deletion.node
        assert node.parent
        if node.deleted:
            snapshot = cls.take(conversation, node.parent.children, last)
            return replace(snapshot, removed={gone.id for gone in deletion.nodes}, moved=True)
        return replace(
            cls.take(conversation, [*node.parent.children, *deletion.nodes, *node.children], last), moved=True
        )

    @property
    def is_blank(self) -> bool:
        return not (self.has_messages or self.fields["draft"].strip() or self.fields["draft_attachments"])

    def after(self, earlier: "Snapshot") -> Self:
        """One snapshot that stores what both would."""
        kept = {key: placed for key, placed in earlier.messages.items() if key not in self.removed}
        return replace(
            self,
            changed=earlier.changed | self.changed,
            messages=kept | self.messages,
            removed=(earlier.removed - self.messages.keys()) | self.removed,
            moved=earlier.moved or self.moved,
            shown=earlier.shown | self.shown,
        )


def fields_of(conversation: Conversation) -> Fields:
    return {name: getattr(conversation, name) for name in FIELDS}


def copy_conversation(conversation: Conversation) -> Conversation:
    copies = {conversation.root: Node("root")}
    for node in conversation.nodes():
        assert node.parent
        copies[node] = copies[node.parent].add(_copy_node(node))
    for node, copy in copies.items():
        copy.shown = node.shown and copies[node.shown]
    return replace(conversation, root=copies[conversation.root])


def _copy_node(node: Node) -> Node:
    return Node(node.role, node.text, node.attachments, node.reply and _copy_reply(node.reply), node.id, node.created)


def _copy_reply(reply: Reply) -> Reply:
    """Records are only ever appended, so their number is copy enough. What is still packed stays so."""
    count, unpacked = len(reply.ids), vars(reply)
    return replace(
        reply,
        ids=reply.ids[:count],
        unpack_prompt=lambda: unpacked.get("prompt") or reply.unpack_prompt(),
        unpack_records=lambda: (unpacked.get("records") or reply.unpack_records())[:count],
    )
