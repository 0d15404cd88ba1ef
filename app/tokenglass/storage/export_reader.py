"""Builds a chat from a JSON export. `export_format` declares each field; what relates two fields is checked here."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from msgspec.structs import astuple

from tokenglass.chat.attachment import MAX_ATTACHMENTS, Attachment
from tokenglass.chat.conversation import Conversation, Node
from tokenglass.chat.reply import Reply
from tokenglass.chat.settings import ChatSettings
from tokenglass.chat.turn import Begun, Ending, ReplyOptions
from tokenglass.engine.cache import PassSplit
from tokenglass.engine.records import Candidate, Odds, RuledOut, TokenRecord
from tokenglass.model.changes import parse_history
from tokenglass.model.loaded import ModelInfo
from tokenglass.storage import export_format as stored
from tokenglass.storage.documents import parse_attachment, parse_reading
from tokenglass.storage.export import VERSION
from tokenglass.text.messages import ROLES, check_count, parse_content, role_name
from tokenglass.text.prompt import Prompt, Segment
from tokenglass.text.tokenizer import well_formed
from tokenglass.validation import Fault, Key, convert, inside, mismatch, whole


def parse_export(value: Any, between: Callable[[], None]) -> Conversation:
    """Raises a `Fault` that names the place. `between` runs after each message."""
    if (version := convert(value, stored.Label).version) > VERSION:
        raise Fault(f"is a version {version} export, and this release reads up to {VERSION}. Update Tokenglass")
    chat = convert(value, stored.Chat)
    with inside("settings"):
        settings = ChatSettings.from_json(chat.settings)
    conversation = Conversation(
        replace(settings, system=well_formed(settings.system)),
        chat.raw,
        well_formed(chat.title),
        _content(chat.draft, "draft"),
        _attachments(chat.draft_attachments, "draft_attachments"),
        chat.id,
        chat.created,
        chat.updated,
    )
    check_count(len(chat.messages), "The chat")
    messages = []
    for index, item in enumerate(chat.messages):
        with inside("messages", index):
            message = convert(item, stored.Message)
            messages.append((message, _node(message)))
        between()
    _grow_tree(conversation, chat.shown, messages)
    if not (conversation.root.children or conversation.draft.strip() or conversation.draft_attachments):
        raise Fault("holds no messages and no draft")
    return conversation


def _grow_tree(conversation: Conversation, first: str | None, messages: list[tuple[stored.Message, Node]]) -> None:
    nodes: dict[str | None, Node] = {None: conversation.root}
    for index, (_, node) in enumerate(messages):
        if nodes.setdefault(node.id, node) is not node:
            raise Fault(f"repeats {node.id!r}, the ID of an earlier message", "messages", index, "id")
    for index, (message, node) in enumerate(messages):
        if message.parent not in nodes:
            raise mismatch(message.parent, "null or the ID of a message", "messages", index, "parent")
        nodes[message.parent].add(node)
    reachable = set(conversation.nodes())
    for index, (_, node) in enumerate(messages):
        if node not in reachable:
            raise Fault("leads round in a cycle, and never to a first message", "messages", index, "parent")

    def show(node: Node, shown: str | None, *path: Key) -> None:
        if shown is not None:
            node.shown = nodes.get(shown)
            if not node.shown or node.shown.parent is not node:
                raise mismatch(shown, "the ID of a message that follows directly", *path, "shown")

    show(conversation.root, first)
    for index, (message, node) in enumerate(messages):
        show(node, message.shown, "messages", index)


def _content(value: str | list[Any], key: str) -> str:
    with inside(key):
        return parse_content(value, "it")


def _attachments(items: list[Any], key: str) -> tuple[Attachment, ...]:
    if len(items) > MAX_ATTACHMENTS:
        raise Fault(f"has more than {MAX_ATTACHMENTS} files", key)
    return tuple(parse_attachment(item, key, index) for index, item in enumerate(items))


def _node(message: stored.Message) -> Node:
    role, text, reply = role_name(message.role), _content(message.content, "content"), None
    if role not in (*ROLES, "tool"):
        raise mismatch(message.role, f"one of {', '.join(ROLES)}", "role")
    if message.reply:
        with inside("reply"):
            reply = _reply(message.reply)
        if role != "assistant":
            raise mismatch(message.role, "assistant in a message that has token records", "role")
        if "".join(record.text for record in reply.records) != text:
            raise Fault('is not the text of its tokens. To change the text, set "reply" to null', "content")
    return Node(role, text, _attachments(message.attachments, "attachments"), reply, message.id, message.created)


def _reply(reply: stored.Reply) -> Reply:
    records = []
    for index, item in enumerate(reply.tokens):
        with inside("tokens", index):
            records.append(_record(convert(item, stored.Token)))
    prompt = _prompt(reply.prompt, max((record.odds.vocabulary for record in records), default=stored.LARGEST))
    with inside("options"):
        options = convert(reply.options | {"speculate": convert(reply.options, stored.Options).draft}, ReplyOptions)
    if reply.ending is not None:
        convert(reply.ending, stored.Ending, "ending")
    model: list[Any] = [well_formed(field) if isinstance(field, str) else field for field in astuple(reply.model)]
    return Reply(
        ModelInfo(*model),
        options,
        lambda: prompt,
        lambda: records,
        [record.chosen.id for record in records],
        _in_range(reply.inherited, 0, len(records), "inherited"),
        _begun(reply.begun, len(prompt.ids) + len(records)) if reply.begun else None,
        convert(reply.ending, Ending, "ending") if reply.ending else None,
        reply.reasoning_seconds,
        parse_history(reply.changes),
    )


def _begun(begun: stored.Begun, length: int) -> Begun:
    edges = [0]
    for index, span in enumerate(begun.stepped):
        for side, edge in enumerate(span):
            edges.append(_in_range(edge, edges[-1], length, "begun", "stepped", index, side))
    return Begun(PassSplit(tuple(edges[1:])), _in_range(begun.reused, 0, length, "begun", "reused"))


def _prompt(prompt: stored.Prompt, vocabulary: int) -> Prompt:
    for index, token in enumerate(prompt.ids):
        _in_range(token, 0, vocabulary - 1, "prompt", "ids", index)
    if not prompt.ids:
        raise Fault("is empty", "prompt", "ids")
    if len(prompt.ids) != len(prompt.pieces):
        raise Fault(f"has {len(prompt.ids):,} IDs but {len(prompt.pieces):,} pieces", "prompt")
    segments = tuple(Segment(segment.origin, well_formed(segment.text)) for segment in prompt.segments)
    pieces, left_out = tuple(map(_piece, prompt.pieces)), tuple(map(well_formed, prompt.left_out))
    reading = parse_reading(prompt.reading, "prompt", "reading")
    return Prompt(segments, prompt.ids, pieces, prompt.system_merged, prompt.dropped, left_out, reading)


def _record(token: stored.Token) -> TokenRecord:
    vocabulary = token.vocabulary
    top = tuple(_candidate(one, vocabulary, "top", index) for index, one in enumerate(token.top))
    kept = _in_range(token.kept, 1, vocabulary, "kept")
    ruled_out = RuledOut(*astuple(token.ruled_out)) if token.ruled_out else None
    odds = Odds(token.sampling, top, kept, token.cut, vocabulary, token.entropy, ruled_out)
    return TokenRecord(_candidate(token, vocabulary), well_formed(token.text), odds, token.forced)


def _candidate(candidate: stored.Candidate, vocabulary: int, *path: Key) -> Candidate:
    return Candidate(
        _in_range(candidate.id, 0, vocabulary - 1, *path, "id"),
        _piece(candidate.piece),
        _in_range(candidate.rank, 1, vocabulary, *path, "rank"),
        -math.inf if candidate.logit == "-inf" else candidate.logit,
        candidate.p_model,
        candidate.p_sampled,
    )


def _piece(piece: str | list[int]) -> bytes:
    return bytes(piece) if isinstance(piece, list) else well_formed(piece).encode()


def _in_range(value: int, low: int, high: int, *path: Key) -> int:
    """For a limit that another field sets. This runs for every candidate, so msgspec is asked only for the fault."""
    if not low <= value <= high:
        convert(value, whole(low, high), *path)
    return value
