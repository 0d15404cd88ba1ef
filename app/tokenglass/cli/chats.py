"""The `chats` commands: listing, exporting and importing."""

import contextlib
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from tokenglass.cli.output import print_json, print_table
from tokenglass.errors import InputError, TokenglassError
from tokenglass.progress import counted
from tokenglass.storage.archive import Archive
from tokenglass.storage.export import export_text, write_export
from tokenglass.storage.histories.backup import write_backup
from tokenglass.storage.histories.importer import Importer, omissions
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
        # Made whole first, so that a refusal leaves no half of a file behind a redirection.
        sys.stdout.writelines(list(export_text(conversation, markdown=arguments.markdown)))


def export_all(arguments: Namespace) -> None:
    with _archive() as archive:
        report = write_backup(archive.search(), archive.load, arguments.file)
    for problem in report.problems:
        warn(problem)
    if report.problems:
        raise TokenglassError(f"{arguments.file} holds the other {report.chats:,} of the chats.")
    if arguments.json:
        print_json({"chats": report.chats})
    else:
        print(f"Exported {counted(report.chats, 'chat')} to {arguments.file}.")


def import_chat(arguments: Namespace) -> None:
    file = sys.stdin.buffer if str(arguments.file) == "-" else Path(arguments.file)
    with contextlib.ExitStack() as stack:
        archive = cache(lambda: stack.enter_context(_archive()))  # A file that is refused does not even make one.
        report = Importer(lambda chats: archive().receive(chats)).run([file])
    refusal = (
        None if report.chats else (report.problems or [f"{arguments.file} holds no chat that has messages."]).pop()
    )
    for problem in report.problems:
        warn(problem)
    if refusal:
        raise InputError(refusal)
    chats = [{"id": chat.id, "title": chat.title, "messages": chat.messages} for chat in report.chats]
    first = report.chats[0]
    if arguments.json:
        counts = {outcome: report.count(outcome) for outcome in ("added", "extended", "unchanged")}
        print_json(chats[0] | {"chats": chats, **counts, "left_out": report.left_out, "problems": report.problems})
        warn(omissions(report.left_out))
    elif len(chats) == 1 and first.outcome == "added":
        messages = counted(first.messages, "message")
        print(f"Imported {messages} as the chat {first.id}. {omissions(report.left_out)}".rstrip())
    else:
        print(report.summary())


@contextlib.contextmanager
def _archive() -> Iterator[Archive]:
    with Archive() as archive:
        try:
            yield archive
        finally:
            warn(archive.notice)
