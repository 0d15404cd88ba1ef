"""A chat as a file: lossless JSON of the whole tree (see docs/data.md), or the shown branch as Markdown or a page."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Any

from tokenglass.atomic import write_whole
from tokenglass.chat.conversation import Conversation, Node
from tokenglass.chat.reply import Reply, record_spans
from tokenglass.chat.turn import Begun
from tokenglass.engine.kernels.choice import STOCK
from tokenglass.engine.records import Candidate, TokenRecord
from tokenglass.engine.sampler import RANGES
from tokenglass.errors import InputError, TokenglassError
from tokenglass.model.changes import describe, history_json
from tokenglass.storage.documents import attachment_json, reading_json
from tokenglass.storage.page.writing import page_text
from tokenglass.storage.rows import UNTITLED, options_json, reasoning_json
from tokenglass.text.tokenizer import well_formed

FORMAT = "tokenglass-chat"
VERSION = 1

_PAGE_SUFFIXES = (".html", ".htm")
_FENCE = re.compile(r"^ {0,3}(`{3,}(?=[^`\n]*$)|~{3,})(.*)$", re.MULTILINE)


def export_text(conversation: Conversation, *, markdown: bool) -> Iterator[str]:
    """The file's text, a message at a time, since a long chat's JSON takes over 100 MB."""
    if markdown:  # CommonMark reads a NUL as U+FFFD too, and editors take a file with one for binary.
        return (well_formed(part).replace("\0", "\ufffd") for part in _markdown(conversation))
    return map(well_formed, _json(conversation))


def write_export(
    conversation: Conversation, path: Path, *, markdown: bool = False, between: Callable[[], None] = lambda: None
) -> None:
    """A name that ends in .md gets Markdown, and one in .html a page. The file appears whole or not at all.

    `between` runs after each part of it, which is a message at most.
    """
    suffix = ".md" if markdown else path.suffix.lower()

    def parts() -> Iterator[bytes]:
        text = _page(conversation) if suffix in _PAGE_SUFFIXES else export_text(conversation, markdown=suffix == ".md")
        for part in text:
            yield part.encode()
            between()

    write_file(path, parts())


def write_file(path: Path, parts: Iterable[bytes]) -> None:
    """Write an export whole or not at all, and word any fault."""
    try:
        if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
            with path.open("wb") as stream:
                stream.writelines(parts)
        else:
            write_whole(path.resolve(), parts)
    except OSError as error:
        wrong_name = isinstance(error, FileNotFoundError | IsADirectoryError | NotADirectoryError)
        raise (InputError if wrong_name else TokenglassError)(f"Cannot write {path}: {error.strerror}.") from error


def _page(conversation: Conversation) -> Iterator[str]:
    return map(well_formed, page_text(conversation))


def _markdown(conversation: Conversation) -> Iterator[str]:
    title = " ".join(conversation.title.split()) or UNTITLED
    yield f"# {_escaped(title)}\n"
    if conversation.settings.system.strip() and not conversation.raw:
        yield _section("System", conversation.settings.system)
    for node in conversation.path():
        yield _section(node.role.capitalize() + (f" ({_author(node.reply)})" if node.reply else ""), node.content)


def _author(reply: Reply) -> str:
    """The model, and whatever in the reply was not the real model's own doing."""
    records = vars(reply).get("records") or reply.unpack_records()
    # By their spans, since a token that is half a character has no text of its own.
    runs = groupby(zip(records, record_spans(records), strict=True), key=lambda pair: pair[0].forced)
    whole, spans = "".join(record.text for record in records), [[s for _, s in run] for by_user, run in runs if by_user]
    forced = [whole[run[0][0] : run[-1][1]] for run in spans]
    notes = [f"changed model: {describe(reply.changes)}"] if reply.changes else []
    notes += [f"without “{text}”" for text in reply.prompt.left_out]
    notes += [f"“{text.strip()}” chosen by the user" for text in forced]
    return "; ".join([reply.model.title, *(_escaped(" ".join(note.split())) for note in notes)])


def _escaped(line: str) -> str:
    return re.sub(r"([\\`*_\[\]<>#&])", r"\\\1", line)


def _section(heading: str, text: str) -> str:
    # A reply that was cut inside a code block would otherwise swallow the messages after it.
    opened = ""
    for fence, rest in _FENCE.findall(text):
        if not opened:
            opened = fence
        elif fence.startswith(opened) and not rest.strip():
            opened = ""
    return f"\n## {heading}\n\n{text.rstrip()}\n" + (f"{opened}\n" if opened else "")


def _json(conversation: Conversation) -> Iterator[str]:
    head = {
        "format": FORMAT,
        "version": VERSION,
        "id": conversation.id,
        "title": conversation.title,
        "created": conversation.created,
        "updated": conversation.updated,
        "raw": conversation.raw,
        "settings": conversation.settings.to_json(),
        "draft": conversation.draft,
        "draft_attachments": list(map(attachment_json, conversation.draft_attachments)),
        "shown": conversation.root.shown and conversation.root.shown.id,
    }
    yield _dumps(head).removesuffix("}") + ',"messages":['
    for index, node in enumerate(conversation.nodes()):
        yield (",\n" if index else "\n") + _dumps(_message(node))
    yield "\n]}\n"


def _dumps(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def _message(node: Node) -> dict[str, Any]:
    return {
        "id": node.id,
        "parent": node.parent.id if node.parent and node.parent.parent else None,
        "shown": node.shown and node.shown.id,
        "role": node.role,
        "content": node.text,
        "created": node.created,
        "attachments": list(map(attachment_json, node.attachments)),
        "reply": node.reply and _reply(node.reply),
    }


def _reply(reply: Reply) -> dict[str, Any]:
    # What is still packed is not kept unpacked, or a long chat would fill the memory.
    prompt = vars(reply).get("prompt") or reply.unpack_prompt()
    records = vars(reply).get("records") or reply.unpack_records()
    return {
        "model": dict(
            item for item in asdict(reply.model).items() if item not in (("weights", ""), ("kernels", STOCK))
        ),
        "options": options_json(reply.options),
        "inherited": reply.inherited,
        "begun": reply.begun and _begun(reply.begun),
        "ending": reply.ending and asdict(reply.ending),
        **reasoning_json(reply),
        **history_json(reply.changes),
        "prompt": {
            "segments": [{"origin": segment.origin, "text": segment.text} for segment in prompt.segments],
            "ids": prompt.ids,
            "pieces": list(map(_piece, prompt.pieces)),
            "system_merged": prompt.system_merged,
            "dropped": prompt.dropped,
            **({"left_out": prompt.left_out} if prompt.left_out else {}),
            **reading_json(prompt.reading),
        },
        "tokens": list(map(_record, records)),
    }


def _begun(begun: Begun) -> dict[str, Any]:
    edges = begun.split.edges
    return {"stepped": list(zip(edges[::2], edges[1::2], strict=True)), "reused": begun.reused}


def _record(record: TokenRecord) -> dict[str, Any]:
    odds = record.odds
    return _candidate(record.chosen) | {
        "text": record.text,
        "forced": record.forced,
        "entropy": odds.entropy,
        "kept": odds.kept,
        "cut": odds.cut,
        "vocabulary": odds.vocabulary,
        "sampling": {name: getattr(odds.sampling, name) for name in RANGES},
        "top": list(map(_candidate, odds.top)),
        **({"ruled_out": asdict(odds.ruled_out)} if odds.ruled_out else {}),
    }


def _candidate(candidate: Candidate) -> dict[str, Any]:
    return {
        "id": candidate.id,
        "piece": _piece(candidate.piece),
        "rank": candidate.rank,
        "logit": "-inf" if candidate.logit == -math.inf else candidate.logit,  # JSON has no infinity.
        "p_model": candidate.p_model,
        "p_sampled": candidate.p_sampled,
    }


def _piece(piece: bytes) -> str | list[int]:
    try:
        return piece.decode()
    except UnicodeDecodeError:
        return list(piece)
