"""Gets the documents of a command or a Python call ready: reads them, and indexes the long ones."""

import os
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from tokenglass import charsets
from tokenglass.api import records
from tokenglass.api.loading import ensure_embedding_model
from tokenglass.chat.attachment import MAX_ATTACHMENTS, Attachment, read_attachment
from tokenglass.chat.conversation import Node
from tokenglass.chat.documents import Allowance, attach_to_last, attached, messages_of, questions, retrieve, with_whole
from tokenglass.chat.summary import to_summarise
from tokenglass.documents.document import MAX_FILE_BYTES
from tokenglass.documents.retriever import shared_retriever
from tokenglass.errors import InputError, TokenglassError
from tokenglass.files import opened
from tokenglass.progress import Progress
from tokenglass.terminal import ProgressLine
from tokenglass.text.messages import Message
from tokenglass.text.prompt import Prompt, chat_prompt
from tokenglass.text.template import ChatTemplate, Variables

Attach = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
"""The path of a file, or several."""
Notify = Callable[[str], object]


def read_files(
    attach: Attach, encoding: str | None, notify: Notify, argument: str = "--encoding"
) -> tuple[Attachment, ...]:
    """Among several files, `encoding` leaves alone those that are plainly Unicode."""
    paths = [attach] if isinstance(attach, str | os.PathLike) else attach
    if not isinstance(paths, list | tuple) or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError(f"attach must be a path or a list of paths, not {reprlib.repr(attach)}.")
    if len(paths) > MAX_ATTACHMENTS:
        raise InputError(f"A message can have up to {MAX_ATTACHMENTS} attached files. Choose fewer.")
    if encoding is not None:
        charsets.codec_name(encoding)
    files = []
    with ProgressLine() as progress:
        for path in map(Path, paths):
            named = None if encoding and len(paths) > 1 and path.is_file() and _is_unicode(path) else encoding
            files.append(read_attachment(path, named, progress))
    for file in files:
        if file.encoding and not encoding:
            notify(charsets.guess_notice(file.name, file.encoding, argument))
        if file.note:
            notify(f"{file.name}: {file.note}")
    return tuple(dict.fromkeys(files))


def _is_unicode(path: Path) -> bool:
    with opened(path, MAX_FILE_BYTES) as file:
        return charsets.is_unicode(file.read(MAX_FILE_BYTES))


def index_files(nodes: Sequence[Node], allowance: Allowance, notify: Notify) -> None:
    """Embed the passages that the last question will search, so that its result never depends on timing."""
    long = allowance.long(attached(nodes))
    if not long or to_summarise("".join(questions(nodes)[-1:]), long):
        return
    try:
        ensure_embedding_model()
        with ProgressLine() as progress:
            while counts := shared_retriever().embed_next(long):
                progress(Progress("index", *counts))
    except TokenglassError as error:
        notify(f"Passages are found by their words alone. {error}")


def reading_notice(prompt: Prompt) -> str | None:
    reading = prompt.reading
    if not reading.read:
        return None
    share = f"{len(reading.read)} of {reading.searched:,} passages"
    return f"{', '.join(reading.files)}: too long to read whole, so the model gets {share}."


def nodes_of(messages: Sequence[Message], files: tuple[Attachment, ...]) -> list[Node]:
    nodes = [Node(message.role, message.content) for message in messages]
    attach_to_last(nodes, files)
    return nodes


def template_prompt(
    nodes: Sequence[Node], template: ChatTemplate, allowance: Allowance, variables: Variables, notify: Notify
) -> Prompt:
    """The prompt for these messages, however long it is. The model does not run, so a summary gets no notes."""
    long = allowance.long(attached(nodes))
    if to_summarise("".join(questions(nodes)[-1:]), long):
        notify("A summary's prompt holds notes that the model writes first, so this shows passages in their place.")
    index_files(nodes, allowance, notify)
    reading = with_whole(retrieve(nodes, allowance), nodes, long)
    prompt = chat_prompt(allowance.tokenizer, template, messages_of(nodes, long, reading), variables)
    return replace(prompt, reading=reading)


def prompt_record(prompt: Prompt) -> records.Prompt:
    passages = [records.Passage(**vars(passage)) for passage in prompt.reading.passages]
    return records.Prompt(prompt.text, list(prompt.ids), prompt.dropped, passages)
