"""A document that is sent with a message."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tokenglass.documents.document import Document
from tokenglass.documents.reading import read_document
from tokenglass.progress import Report, unreported

MAX_ATTACHMENTS = 50


@dataclass(frozen=True)
class Attachment(Document):
    """A document in a chat. If it is `searchable` and long, the model reads passages of it, and otherwise all of it."""

    searchable: bool = False

    @cached_property
    def block(self) -> str:
        """The whole file as the model gets it."""
        return fenced(self.name, self.text)

    @cached_property
    def characters(self) -> str:
        """Each of them once, which is all that a check at every key press needs."""
        return "".join(set(self.text))


def fenced(heading: str, text: str) -> str:
    return f"{heading}:\n{in_fence(text)}"


def in_fence(text: str) -> str:
    """The text in a fence that nothing inside can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("```+", text))])
    body = text.removesuffix("\n")
    return f"{fence}\n{body}\n{fence}"


def read_attachment(path: Path, encoding: str | None = None, report: Report = unreported) -> Attachment:
    return Attachment(**vars(read_document(path, encoding, report)), searchable=True)
