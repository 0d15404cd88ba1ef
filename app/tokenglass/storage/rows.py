"""A conversation to the database's rows, and back."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from tokenglass.chat.attachment import Attachment
from tokenglass.chat.conversation import Conversation, Node, automatic_title
from tokenglass.chat.reply import Reply
from tokenglass.chat.settings import ChatSettings
from tokenglass.chat.turn import Begun, Ending, ReplyOptions
from tokenglass.engine.cache import PassSplit
from tokenglass.engine.constraints import constraints_json
from tokenglass.errors import InputError, TokenglassError
from tokenglass.model.changes import history_json, parse_history
from tokenglass.model.loaded import ModelInfo
from tokenglass.storage import packing
from tokenglass.storage.documents import attachment_details
from tokenglass.storage.snapshot import FIELDS, Fields, Placed, Snapshot
from tokenglass.storage.tables import Batch, Extent, MessageRow, Tables
from tokenglass.validation import convert

UNTITLED = "Untitled chat"

_COLUMNS = ("title", "raw", "created", "updated")
_UNREADABLE = (ValueError, TypeError, KeyError, InputError)


def stand_in_title(snapshot: Snapshot) -> str:
    """What the list calls a chat that has no title."""
    names = " ".join(attachment.name for attachment in snapshot.fields["draft_attachments"])
    return automatic_title(snapshot.fields["draft"].strip() or names) or UNTITLED


def write_chat(tables: Tables, snapshot: Snapshot) -> None:
    """Adds and updates, and never removes a message: another process may have added some."""
    chat_id = snapshot.source.id
    row = tables.chat(chat_id)
    if snapshot.is_blank and not (row and tables.has_messages(row.key)):
        if row:
            tables.remove_chat(row.key)
        return
    if tables.is_purged(chat_id):
        return
    chat = row.key if row else tables.add_chat(chat_id)
    changed = {name: snapshot.fields[name] for name in (snapshot.changed if row else FIELDS)}
    _write_fields(tables, chat, changed, stand_in_title(snapshot))

    parents = {placed.parent for placed in snapshot.messages.values()} - snapshot.messages.keys()
    if not row or any(parent and not tables.extent(chat, parent) for parent in parents):
        # Earlier messages are missing, as when a damaged database was set aside. They no longer change, so any
        # thread may read them.
        snapshot = snapshot.after(Snapshot.take(snapshot.source, snapshot.source.nodes()))
    for placed in snapshot.messages.values():
        _write_message(tables, chat, placed)
    for parent, child in snapshot.shown.items():
        tables.show(chat, parent, child)


def _write_fields(tables: Tables, chat: int, changed: Fields, stand_in: str) -> None:
    tables.update_chat(chat, {name: changed[name] for name in _COLUMNS if name in changed} | {"stand_in": stand_in})
    if "settings" in changed:
        tables.set_detail(chat, "settings", _json(changed["settings"].to_json()))
    if "draft" in changed:
        tables.set_detail(chat, "draft", changed["draft"])
    if "draft_attachments" in changed:
        tables.set_detail(chat, "draft_attachments", _attachments_json(changed["draft_attachments"]))


def _write_message(tables: Tables, chat: int, placed: Placed) -> None:
    node, reply = placed.node, placed.node.reply
    stored = tables.extent(chat, node.id)
    if not stored:
        row = MessageRow(
            node.id,
            placed.parent,
            placed.place,
            None,
            node.role,
            node.created,
            _reply_json(reply) if reply else None,
            "" if reply and reply.ids else node.text,
            _attachments_json(node.attachments),
        )
        stored = tables.add_message(chat, row, packing.pack_prompt(reply.prompt) if reply else None)
    # With fewer tokens than are stored, this copy was loaded while another process was still writing the reply.
    if reply and len(reply.ids) >= stored.tokens:
        tables.set_reply(stored.key, _reply_json(reply))
        _write_tokens(tables, stored, reply, node.text)
    if not reply or reply.ending:
        tables.index(stored.key)


def _write_tokens(tables: Tables, stored: Extent, reply: Reply, text: str) -> None:
    token, character = stored.tokens, stored.characters
    if reply.ending:  # The run's small batches become one, which is smaller and opens faster.
        starts = tables.batch_starts(stored.key, reply.inherited)
        if len(starts) + (len(reply.ids) > token) > 1:
            token, character = starts[0]
    if len(reply.ids) > token:
        ids, records = packing.pack_ids(reply.ids[token:]), packing.pack_records(reply.records[token:])
        tables.put_batch(stored.key, Batch(token, character, text[character:], ids, records), len(reply.ids))


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _attachments_json(attachments: Iterable[Attachment]) -> str:
    """Each is [name, text], with an object after them if it has details."""
    return _json([[file.name, file.text, *filter(None, [attachment_details(file)])] for file in attachments])


def options_json(options: ReplyOptions) -> dict[str, object]:
    """The stored formats call speculation "draft"."""
    fields = asdict(options)
    fields["draft"] = fields.pop("speculate")
    del fields["constraints"]
    return fields | constraints_json(options.constraints)


def reasoning_json(reply: Reply) -> dict[str, object]:
    return {"reasoning_seconds": reply.reasoning_seconds} if reply.reasoning_seconds else {}


def _reply_json(reply: Reply) -> str:
    return _json(
        {
            "model": asdict(reply.model),
            "options": options_json(reply.options),
            "inherited": reply.inherited,
            "begun": reply.begun and (reply.begun.split.edges, reply.begun.reused),
            "ending": reply.ending and asdict(reply.ending),
        }
        | reasoning_json(reply)
        | history_json(reply.changes)
    )


def read_chat(tables: Tables, chat_id: str) -> tuple[Conversation | None, int]:
    """The chat, and the number of its replies whose records are damaged. Those keep their text only."""
    row = tables.chat(chat_id)
    if not row or tables.is_deleted(chat_id):
        return None, 0
    details = tables.details(row.key)
    try:
        conversation = Conversation(
            ChatSettings.from_json(json.loads(details["settings"])),
            bool(row.raw),
            row.title,
            details["draft"],
            _attachments(details["draft_attachments"]),
            chat_id,
            row.created,
            row.updated,
        )
        return conversation, _read_messages(tables, row.key, conversation.root, row.shown)
    except _UNREADABLE as error:
        raise TokenglassError(f"The chat {chat_id} is damaged and cannot be opened. It was left as it is.") from error


def _read_messages(tables: Tables, chat: int, root: Node, first: str | None) -> int:
    rows = sorted(tables.messages(chat), key=lambda keyed: (keyed[1].place, keyed[0]))
    prompts, batches = tables.prompts(chat), tables.batches(chat)
    nodes: dict[str | None, Node] = {None: root}
    damaged = 0
    for key, row in rows:
        own = batches.get(key, [])
        reply = _reply(row.reply, prompts.get(key, b""), own) if row.reply else None
        damaged += bool(row.reply and not reply)
        text = row.text + "".join(batch.text for batch in own)
        nodes[row.id] = Node(row.role, text, _attachments(row.attachments), reply, row.id, row.created)
    for _, row in rows:
        nodes[row.parent].add(nodes[row.id])
    for parent, child in [(None, first), *((row.id, row.shown) for _, row in rows)]:
        if child in nodes and nodes[child].parent is nodes[parent]:
            nodes[parent].shown = nodes[child]
    return damaged


def _attachments(text: str) -> tuple[Attachment, ...]:
    files = () if text == "[]" else json.loads(text)
    return tuple(_attachment(*file) for file in files)


def _attachment(name: str, text: str, details: dict[str, Any] | None = None) -> Attachment:
    """The limit is not applied, so whatever an earlier release took in still opens."""
    file = Attachment(name, text, **details or {})
    return replace(file, page_starts=tuple(file.page_starts))


def _reply(text: str, prompt: bytes, batches: Sequence[Batch]) -> Reply | None:
    packed = [batch.packed for batch in batches]
    try:
        if not all(map(packing.is_intact, [prompt, *packed])):
            return None
        head = json.loads(text)
        return Reply(
            ModelInfo(**head["model"]),
            convert(head["options"] | {"speculate": head["options"].get("draft", False)}, ReplyOptions),
            partial(packing.unpack_prompt, prompt),
            lambda: [record for part in packed for record in packing.unpack_records(part)],
            packing.unpack_ids(b"".join(batch.ids for batch in batches)),
            head["inherited"],
            head["begun"] and Begun(PassSplit(tuple(head["begun"][0])), head["begun"][1]),
            head["ending"] and Ending(**head["ending"]),
            head.get("reasoning_seconds"),
            parse_history(head.get("changes", [])),
        )
    except _UNREADABLE:
        return None
