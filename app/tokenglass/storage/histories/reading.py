"""Tells which program wrote a file, and has that program's reader turn it into chats."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from tokenglass.errors import InputError
from tokenglass.storage.histories import chatgpt, jan, llama_cpp, lm_studio, open_webui, sillytavern
from tokenglass.storage.histories.sources import Source, printable
from tokenglass.storage.histories.tree import ForeignChat, build, derive_ids
from tokenglass.storage.importing import is_export, parse_import
from tokenglass.storage.merging import IncomingChat
from tokenglass.text.messages import holds_messages, is_message

ReadChat = Callable[[], IncomingChat]
"""Checks and builds one chat, or raises an `InputError` that names it."""


@dataclass(frozen=True)
class Reader:
    """One program's format. A file's records are its list's items or its lines, and `split` groups them by chat."""

    program: str
    recognises: Callable[[dict[str, Any]], bool]
    read: Callable[[Any, Source], ForeignChat]
    split: Callable[[list[Any]], list[Any]] = list


# A program's name goes into the IDs of its chats, so changing one would make the next import repeat them.
READERS = (
    Reader("ChatGPT", chatgpt.recognises, chatgpt.read),
    Reader("Open WebUI", open_webui.recognises, open_webui.read),
    Reader("LM Studio", lm_studio.recognises, lm_studio.read),
    Reader("Jan", jan.recognises, jan.read, jan.split),
    Reader("llama.cpp", llama_cpp.recognises, llama_cpp.read, llama_cpp.split),
    Reader("SillyTavern", sillytavern.recognises, sillytavern.read, sillytavern.split),
)


def foreign_chats(value: Any, source: Source) -> list[ReadChat]:
    """The chats of a file that one of the readers knows, and otherwise none."""
    if isinstance(value, dict) and isinstance(listed := value.get("conversations"), list):
        value = listed
    records = value if isinstance(value, list) else [value]
    if not (reader := _reader_of(records)):
        return []
    chats = reader.split(records)
    return [partial(_foreign, reader, chat, source, name) for chat, name in _named(chats, source)]


def chats_in(source: Source, between: Callable[[], None]) -> Iterator[tuple[ReadChat, float]]:
    """Each chat with the share of the file before it. `between` runs after each message of an export is checked."""
    done = 0
    with contextlib.suppress(ValueError):  # Reading it whole then brings the rest, or names the fault.
        for chat in _streamed(source):
            done += 1
            yield chat
        if done:
            return
    chats = _whole(source, between)
    yield from ((chats[index], index / len(chats)) for index in range(done, len(chats)))


def _reader_of(records: list[Any]) -> Reader | None:
    known = (one for record in records if isinstance(record, dict) for one in READERS if one.recognises(record))
    return next(known, None)


def _streamed(source: Source) -> Iterator[tuple[ReadChat, float]]:
    """Nothing, unless the file is large and each item of its list is a whole chat."""
    reader = None
    for number, (item, share) in enumerate(source.items() if source.items else (), 1):
        if not reader and not ((reader := _reader_of([item])) and reader.split([item]) == [item]):
            return
        yield partial(_foreign, reader, item, source, _name(item, number, source)), share


def _whole(source: Source, between: Callable[[], None]) -> list[ReadChat]:
    value = source.read()
    if chats := foreign_chats(value, source):
        return chats
    records = value if isinstance(value, list) else [value]
    if records and not any(is_export(record) or holds_messages(record) or is_message(record) for record in records):
        programs = ", ".join(reader.program for reader in READERS)
        raise InputError(
            f"{source.name} holds no chats in a form that can be imported: an export of Tokenglass, {programs}, or a "
            'list of messages such as [{"role": "user", "content": "Hello"}].'
        )
    values = records if any(map(holds_messages, records)) else [value]
    in_history = len(values) > 1 or not source.alone
    return [partial(_own, chat, name, between, in_history=in_history) for chat, name in _named(values, source)]


def _named(chats: list[Any], source: Source) -> list[tuple[Any, str]]:
    if len(chats) == 1:
        return [(chats[0], source.name)]
    return [(chat, _name(chat, number, source)) for number, chat in enumerate(chats, 1)]


def _name(chat: Any, number: int, source: Source) -> str:
    """The chat may be in any state."""
    heads = [chat, chat.get("chat"), chat.get("conv")] if isinstance(chat, dict) else []
    titles = (head.get(key) for head in heads if isinstance(head, dict) for key in ("title", "name"))
    title = next((f" (“{printable(title)}”)" for title in titles if title and isinstance(title, str)), "")
    return f"Chat {number:,} of {source.name}{title}"


def _foreign(reader: Reader, value: Any, source: Source, name: str) -> IncomingChat:
    try:
        return build(reader.read(value, source), reader.program)
    except InputError as error:
        raise InputError(f"{name} cannot be imported from {reader.program}: {printable(str(error), 400)}") from error


def _own(value: Any, name: str, between: Callable[[], None], *, in_history: bool) -> IncomingChat:
    """An export or a plain list that comes by itself is always a new chat."""
    conversation = parse_import(value, name, between)
    if in_history and not is_export(value):
        derive_ids(conversation, value)
    return IncomingChat(conversation, merges=in_history)
