"""Attachments and readings as JSON, for the database, exports and replays. What is at its default is left out."""

from dataclasses import asdict, replace
from typing import Annotated, Any

from msgspec import Meta, Struct

from tokenglass import charsets
from tokenglass.chat.attachment import Attachment
from tokenglass.documents.document import check_characters
from tokenglass.text.reading import Match, Passage, Reading
from tokenglass.text.tokenizer import well_formed
from tokenglass.validation import Fault, Key, convert, inside

_Line = Annotated[str, Meta(max_length=32_767)]


class _Attachment(Struct):
    name: _Line
    text: str
    page_starts: tuple[int, ...] = ()
    encoding: _Line | None = None
    note: _Line = ""
    searchable: bool = False


def attachment_json(file: Attachment) -> dict[str, Any]:
    return {"name": file.name, "text": file.text} | attachment_details(file)


def attachment_details(file: Attachment) -> dict[str, Any]:
    """What it has beside its name and text."""
    return {key: value for key in _Attachment.__struct_fields__[2:] if (value := getattr(file, key))}


def parse_attachment(value: Any, *path: Key) -> Attachment:
    with inside(*path):
        file = convert(value, _Attachment)
        name, text, starts = well_formed(file.name), well_formed(file.text), file.page_starts
        check_characters(len(text), name[:80])
        if starts and (starts[0] or list(starts) != sorted(starts)):
            raise Fault("must start from 0 and be in order", "page_starts")
        encoding = charsets.codec_name(file.encoding) if file.encoding else None
    return Attachment(name, text, starts, encoding, well_formed(file.note), file.searchable)


def reading_json(reading: Reading) -> dict[str, Any]:
    """A member for a prompt's object, or none if the prompt holds no documents."""
    members = {key: value for key, value in asdict(reading).items() if value}
    return {"reading": members} if members else {}


def parse_reading(value: Any, *path: Key) -> Reading:
    def sound(passage: Passage) -> Passage:
        return Passage(well_formed(passage.file), passage.page, well_formed(passage.text))

    def sound_match(match: Match) -> Match:
        return replace(match, passage=sound(match.passage))

    reading = convert(value, Reading, *path)
    return Reading(
        whole=tuple(map(sound, reading.whole)),
        files=tuple(map(well_formed, reading.files)),
        searched=reading.searched,
        read=tuple(map(sound_match, reading.read)),
        missed=tuple(map(sound_match, reading.missed)),
        notes=tuple(map(sound, reading.notes)),
    )
