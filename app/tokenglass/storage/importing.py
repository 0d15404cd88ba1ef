"""Reads a chat from an export, or from a plain list of messages. Whatever the window relies on is checked here."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from tokenglass.chat.attachment import MAX_ATTACHMENTS, Attachment
from tokenglass.chat.conversation import Conversation, Node, automatic_title
from tokenglass.chat.reply import Reply
from tokenglass.chat.settings import ChatSettings, sampling_from_json
from tokenglass.chat.turn import MAX_COUNT, Begun, Ending, ReplyOptions
from tokenglass.engine.cache import PassSplit
from tokenglass.engine.generation import Reason
from tokenglass.engine.records import Candidate, Odds, TokenRecord
from tokenglass.engine.sampler import MAX_SEED, Cut
from tokenglass.errors import InputError
from tokenglass.files import read_json
from tokenglass.model.loaded import ModelInfo
from tokenglass.storage.checked import Checked
from tokenglass.storage.export import FORMAT, VERSION
from tokenglass.text.messages import ROLES, check_count, parse_content, parse_messages, role_name
from tokenglass.text.prompt import Origin, Prompt, Segment
from tokenglass.text.tokenizer import well_formed

MAX_BYTES = 256 * 2**20

_LARGEST = 2**31 - 1
_LARGEST_LOGIT = 3.5e38  # What float32 holds.
_LATEST = 32_503_680_000  # The year 3000, past which Windows cannot show a date.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")


def read_import(path: Path, between: Callable[[], None] = lambda: None) -> Conversation:
    """`between` runs after each message of an export is checked."""
    return parse_import(read_json(path, MAX_BYTES, lines=True), path.name, between)


def parse_import(value: Any, name: str, between: Callable[[], None] = lambda: None) -> Conversation:
    # An export that has lost its label is refused: read as a plain list, its branches would run together.
    if isinstance(value, dict) and (value.get("format") == FORMAT or _has_branches(value.get("messages"))):
        return _exported(Checked(value, name), between)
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


def _exported(chat: Checked, between: Callable[[], None]) -> Conversation:
    chat["format"].one_of([FORMAT])
    if (version := chat["version"].whole(1, _LARGEST)) > VERSION:
        chat.refuse(f"is a version {version} export, and this release reads up to {VERSION}. Update Tokenglass")
    settings = given.parsed(ChatSettings.from_json) if (given := chat.optional("settings")) else ChatSettings()
    conversation = Conversation(
        replace(settings, system=well_formed(settings.system)),
        chat["raw"].flag(),
        title.line() if (title := chat.optional("title")) else "",
        _content(draft) if (draft := chat.optional("draft")) else "",
        _attachments(chat.optional("draft_attachments")),
        _name(chat["id"]),
        chat["created"].number(0, _LATEST),
        chat["updated"].number(0, _LATEST),
    )
    messages, listed = [], chat["messages"].value
    check_count(len(listed) if isinstance(listed, list) else 0, "The chat")
    for message in chat["messages"].each():
        messages.append((message, _node(message)))
        between()
    _grow_tree(conversation, chat, messages)
    if not (conversation.root.children or conversation.draft.strip() or conversation.draft_attachments):
        chat.refuse("holds no messages and no draft")
    return conversation


def _grow_tree(conversation: Conversation, chat: Checked, messages: list[tuple[Checked, Node]]) -> None:
    nodes: dict[str, Node] = {}
    for message, node in messages:
        if nodes.setdefault(node.id, node) is not node:
            message["id"].refuse(f"repeats {node.id!r}, the ID of an earlier message")
    for message, node in messages:
        parent = message["parent"]
        if parent.value is not None and parent.text() not in nodes:
            parent.expect("null or the ID of a message")
        nodes.get(parent.value, conversation.root).add(node)
    reachable = set(conversation.nodes())
    for message, node in messages:
        if node not in reachable:
            message["parent"].refuse("leads round in a cycle, and never to a first message")
    for message, node in [(chat, conversation.root), *messages]:
        if shown := message.optional("shown"):
            node.shown = nodes.get(shown.text())
            if not node.shown or node.shown.parent is not node:
                shown.expect("the ID of a message that follows directly")


def _name(value: Checked) -> str:
    return value.text() if _NAME.fullmatch(value.text()) else value.expect("an ID of up to 64 letters and digits")


def _content(value: Checked) -> str:
    if not isinstance(value.value, str | list):
        value.expect("text")
    return value.parsed(lambda content: parse_content(content, "it"))


def _attachments(value: Checked | None) -> tuple[Attachment, ...]:
    if value and isinstance(value.value, list) and len(value.value) > MAX_ATTACHMENTS:
        value.refuse(f"has more than {MAX_ATTACHMENTS} files")
    return tuple(Attachment(one["name"].line(), one["text"].text()) for one in value.each()) if value else ()


def _node(message: Checked) -> Node:
    role, text, made = role_name(message["role"].value), _content(message["content"]), message.optional("reply")
    if role not in ROLES:
        message["role"].one_of(ROLES)
    reply = _reply(made) if made else None
    if reply and role != "assistant":
        message["role"].expect("assistant in a message that has token records")
    if reply and "".join(record.text for record in reply.records) != text:
        message["content"].refuse('is not the text of its tokens. To change the text, set "reply" to null')
    attachments = _attachments(message.optional("attachments"))
    return Node(role, text, attachments, reply, _name(message["id"]), message["created"].number(0, _LATEST))


def _reply(reply: Checked) -> Reply:
    records = list(map(_record, reply["tokens"].each()))
    prompt = _prompt(reply["prompt"], max((record.odds.vocabulary for record in records), default=_LARGEST))
    model, options = reply["model"], reply["options"]
    begun, ending, limit = reply.optional("begun"), reply.optional("ending"), options.optional("max_tokens")
    return Reply(
        ModelInfo(
            model["name"].line(),
            model["title"].line(),
            model["precision"].line(),
            model["device"].line(),
            model["context"].whole(1, _LARGEST),
            weights.line() if (weights := model.optional("weights")) else "",
        ),
        ReplyOptions(
            options["seed"].whole(0, MAX_SEED),
            limit.whole(1, MAX_COUNT) if limit else None,
            options["ignore_eos"].flag(),
            options["listed"].whole(0, MAX_COUNT),
            draft.flag() if (draft := options.optional("draft")) else False,
        ),
        lambda: prompt,
        lambda: records,
        [record.chosen.id for record in records],
        reply["inherited"].whole(0, len(records)),
        _begun(begun, len(prompt.ids) + len(records)) if begun else None,
        _ending(ending) if ending else None,
    )


def _begun(begun: Checked, length: int) -> Begun:
    edges, end = [], 0
    for span in begun["stepped"].each():
        if len(ends := span.each()) != 2:
            span.expect("a pair of positions")
        start = ends[0].whole(end, length)
        end = ends[1].whole(start, length)
        edges += [start, end]
    return Begun(PassSplit(tuple(edges)), begun["reused"].whole(0, length))


def _ending(ending: Checked) -> Ending:
    return Ending(
        ending["reason"].one_of(get_args(Reason)),
        ending["first_token_seconds"].number(0, 1e12),
        ending["tokens_per_second"].number(0, 1e12),
    )


def _prompt(prompt: Checked, vocabulary: int) -> Prompt:
    ids = tuple(token.whole(0, vocabulary - 1) for token in prompt["ids"].each())
    pieces = tuple(map(_piece, prompt["pieces"].each()))
    if not ids:
        prompt["ids"].refuse("is empty")
    if len(ids) != len(pieces):
        prompt.refuse(f"has {len(ids):,} IDs but {len(pieces):,} pieces")
    origins = get_args(Origin)
    segments = tuple(Segment(one["origin"].one_of(origins), one["text"].text()) for one in prompt["segments"].each())
    return Prompt(segments, ids, pieces, prompt["system_merged"].flag(), prompt["dropped"].whole(0, _LARGEST))


def _record(token: Checked) -> TokenRecord:
    vocabulary, cut = token["vocabulary"].whole(1, _LARGEST), token.optional("cut")
    odds = Odds(
        token["sampling"].parsed(sampling_from_json),
        tuple(_candidate(one, vocabulary) for one in token["top"].each()),
        token["kept"].whole(1, vocabulary),
        cut.one_of(get_args(Cut)) if cut else None,
        vocabulary,
        token["entropy"].number(0, math.log2(_LARGEST)),
    )
    return TokenRecord(_candidate(token, vocabulary), token["text"].text(), odds, token["forced"].flag())


def _candidate(candidate: Checked, vocabulary: int) -> Candidate:
    logit = candidate["logit"]
    return Candidate(
        candidate["id"].whole(0, vocabulary - 1),
        _piece(candidate["piece"]),
        candidate["rank"].whole(1, vocabulary),
        -math.inf if logit.value == "-inf" else logit.number(-_LARGEST_LOGIT, _LARGEST_LOGIT),
        candidate["p_model"].number(0, 1),
        candidate["p_sampled"].number(0, 1),
    )


def _piece(piece: Checked) -> bytes:
    return (
        bytes(byte.whole(0, 255) for byte in piece.each()) if isinstance(piece.value, list) else piece.text().encode()
    )
