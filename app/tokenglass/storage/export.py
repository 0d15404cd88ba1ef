"""A chat as a file: lossless JSON of the whole tree (docs/formats.md), or the shown branch as Markdown or a page."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any

from tokenglass.atomic import write_whole
from tokenglass.chat.conversation import Conversation, Node
from tokenglass.chat.reply import Reply
from tokenglass.chat.turn import Begun
from tokenglass.documents.document import check_characters
from tokenglass.engine.kernels.choice import STOCK
from tokenglass.engine.records import Candidate, TokenRecord
from tokenglass.engine.sampler import RANGES
from tokenglass.errors import InputError, TokenglassError
from tokenglass.files import check_shape, check_size
from tokenglass.model.changes import history_json
from tokenglass.storage.documents import attachment_json, reading_json
from tokenglass.storage.page.writing import page_text
from tokenglass.storage.rows import options_json, reasoning_json
from tokenglass.text.messages import check_count, check_length
from tokenglass.text.tokenizer import well_formed

FORMAT = "tokenglass-chat"
VERSION = 1
MAX_BYTES = 256 * 2**20
"""Of an export, and of each JSON file of an import."""

_PAGE_SUFFIXES = (".html", ".htm")
_COUNTED_BYTES = 2**20
_END = "\n]}\n"


def export_text(conversation: Conversation, *, markdown: bool) -> Iterator[str]:
    """The file's text, a message at a time, since a long chat's JSON takes over 100 MB."""
    if not markdown:
        return _importable(conversation)
    from tokenglass.storage.markdown import markdown_text  # Only this needs a parser of Markdown.

    return map(well_formed, markdown_text(conversation))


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


def _importable(conversation: Conversation) -> Iterator[str]:
    """The JSON, held to the limits of an import, so that nobody keeps a file that will not open."""
    try:
        nodes = list(conversation.nodes())
        check_count(len(nodes), "It")
        for text in (conversation.draft, *(node.text for node in nodes)):
            check_length(len(text), "A message")
        for file in chain(conversation.draft_attachments, *(node.attachments for node in nodes)):
            check_characters(len(file.text), file.name[:80])
        size = values = counted = 0
        uncounted = []
        for part in map(well_formed, _json(conversation)):
            size += len(part.encode())
            check_size(size, "Its JSON", MAX_BYTES)
            uncounted.append(part)
            if size - counted > _COUNTED_BYTES or part == _END:
                values = check_shape("".join(uncounted), "Its JSON", values=values)
                counted, uncounted = size, []
            yield part
    except InputError as error:
        raise InputError(
            f"This chat could not be imported again, so it is not exported as JSON. {error} "
            "A Markdown file or a web page has no limit."
        ) from error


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
    yield _END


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
