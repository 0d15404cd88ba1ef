"""Reads SillyTavern's JSON Lines: a header, and then a line for each turn with its swipes."""

import contextlib
import re
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any

from msgspec import Struct, field

from tokenglass.storage.histories.sources import Source
from tokenglass.storage.histories.tree import FILE, IMAGE, TOOL_CALL, Entry, ForeignChat, Stamp
from tokenglass.validation import convert

# Both forms are in local time. The months are English in every locale, which `strptime`'s are not.
_NUMERIC = re.compile(r"(\d{4})-(\d\d?)-(\d\d?) ?@(\d\d?)h ?(\d\d?)m ?(\d\d?)s")
_WORDED = re.compile(r"([a-z]{3})[a-z]* (\d\d?), (\d{4}) (\d\d?):(\d\d) ?([ap])m", re.IGNORECASE)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


class Extra(Struct):
    type: str = ""
    reasoning: str = ""
    image: Any = None
    media: list[Any] = []
    file: Any = None
    files: list[Any] = []
    tool_invocations: list[Any] = []


class Swipe(Struct):
    send_date: Stamp = None
    extra: Extra = field(default_factory=Extra)


class Turn(Swipe, kw_only=True):
    mes: str
    name: str = ""
    is_user: bool = False
    is_system: bool | str = False
    swipe_id: int = 0
    swipes: list[str | None] = []
    swipe_info: list[Swipe | None] = []


class Header(Struct):
    character_name: str = ""
    create_date: Stamp = None


def recognises(record: dict[str, Any]) -> bool:
    return "chat_metadata" in record or "mes" in record


def split(records: list[Any]) -> list[Any]:
    """A header begins a chat. Older group chats have none."""
    chats: list[list[Any]] = []
    for record in records:
        if isinstance(record, dict) and "mes" not in record and record.keys() & {"chat_metadata", "user_name"}:
            chats.append([record])
        elif chats:
            chats[-1].append(record)
        else:
            chats.append([{}, record])
    return chats


def read(value: Any, source: Source) -> ForeignChat:
    header = convert(value[0], Header)
    turns = [convert(item, Turn, "messages", index) for index, item in enumerate(value[1:])]
    # A line that was hidden from the prompt is marked as the program's own notes are, but has a speaker.
    speakers = {turn.name for turn in turns if not (turn.is_user or turn.is_system or turn.extra.type == "narrator")}
    file = PurePosixPath(source.name)
    chat = ForeignChat(
        [file.name, header.create_date, turns and turns[0].send_date],
        file.stem if file.suffix else header.character_name,
        [],
        created=_time(header.create_date),
    )
    for turn in turns:
        if turn.is_system and not (turn.is_user or turn.name in speakers or turn.name == header.character_name):
            note = Entry(len(chat.entries), chat.current, "system")
            note.left_out = [TOOL_CALL] * len(turn.extra.tool_invocations) or ["system note"]
            chat.entries.append(note)
        else:
            _add_swipes(chat, turn, named=len(speakers) > 1)
    return chat


def _add_swipes(chat: ForeignChat, turn: Turn, *, named: bool) -> None:
    """In a group, each reply is `named` for its speaker."""
    role = "user" if turn.is_user else "system" if turn.extra.type == "narrator" else "assistant"
    swipes = {number: text for number, text in enumerate(turn.swipes) if text} | {turn.swipe_id: turn.mes}
    details = dict(enumerate(turn.swipe_info)) | {turn.swipe_id: turn}  # An edit may be in the turn alone.
    parent = chat.current
    for number, text in sorted(swipes.items()):
        swipe = details.get(number) or Swipe(turn.send_date)
        extra, text = swipe.extra, f"{turn.name}: {text}" if named and role == "assistant" else text
        entry = Entry(len(chat.entries), parent, role, text, _time(swipe.send_date), extra.reasoning)
        entry.left_out = [IMAGE] * (len(extra.media) or bool(extra.image)) + [FILE] * (
            len(extra.files) or bool(extra.file)
        )
        chat.entries.append(entry)
        if number == turn.swipe_id:
            chat.current = entry.id


def _time(stamp: Stamp) -> Stamp:
    with contextlib.suppress(ValueError):
        if found := _NUMERIC.match(str(stamp)):
            year, month, day, hour, minute, second = map(int, found.groups())
            return datetime(year, month, day, hour, minute, second).isoformat()
        if found := _WORDED.match(str(stamp)):
            day, year, hour, minute = map(int, found.groups()[1:5])
            hour = hour % 12 + 12 * (found[6].lower() == "p")
            return datetime(year, _MONTHS.index(found[1].lower()) + 1, day, hour, minute).isoformat()
    return stamp
