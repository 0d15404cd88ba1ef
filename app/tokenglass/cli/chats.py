"""`chats list`, `chats export` and `chats import`."""

import contextlib
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from tokenglass.cli.output import print_json, print_table
from tokenglass.errors import InputError
from tokenglass.files import parse_json, read_stream
from tokenglass.storage.archive import Archive
from tokenglass.storage.export import export_text, write_export
from tokenglass.storage.importing import MAX_BYTES, parse_import, read_import
from tokenglass.terminal import warn


def list_chats(arguments: Namespace) -> None:
    with _archive() as archive:
        chats = archive.search()
    if arguments.json:
        print_json([{"id": c.id, "title": c.title, "messages": c.messages, "updated": c.updated} for c in chats])
        return
    if not chats:
        print("There are no saved chats.")
        return
    table = [("ID", "UPDATED", "MESSAGES", "TITLE")]
    for chat in chats:
        updated = time.strftime("%Y-%m-%d %H:%M", time.localtime(chat.updated))
        table.append((chat.id, updated, f"{chat.messages:>8,}", chat.title))
    print_table(table)


def export_chat(arguments: Namespace) -> None:
    with _archive() as archive:
        conversation = archive.load(arguments.id)
    if not conversation:
        raise InputError(f"There is no chat with the ID {arguments.id!r}. `tokenglass chats list` shows the IDs.")
    if arguments.output and str(arguments.output) != "-":
        write_export(conversation, arguments.output, markdown=arguments.markdown)
    else:
        sys.stdout.writelines(export_text(conversation, markdown=arguments.markdown))


def import_chat(arguments: Namespace) -> None:
    if str(arguments.file) == "-":
        name = "Standard input"
        value = parse_json(read_stream(sys.stdin.buffer, name, MAX_BYTES), name, lines=True)
        conversation = parse_import(value, name)
    else:
        conversation = read_import(Path(arguments.file))
    with _archive() as archive:
        [chat_id] = archive.add([conversation])
    count = sum(1 for _ in conversation.nodes())
    if arguments.json:
        print_json({"id": chat_id, "title": conversation.title, "messages": count})
    else:
        print(f"Imported {count:,} message{'s' * (count != 1)} as the chat {chat_id}.")


@contextlib.contextmanager
def _archive() -> Iterator[Archive]:
    with Archive() as archive:
        try:
            yield archive
        finally:
            warn(archive.notice)
