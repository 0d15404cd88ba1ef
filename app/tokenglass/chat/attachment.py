"""A text or code file that is sent with a message."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tokenglass.errors import InputError
from tokenglass.files import read_text
from tokenglass.progress import size_text
from tokenglass.text.tokenizer import well_formed

MAX_BYTES = 2**20
MAX_ATTACHMENTS = 50

_CONTROL = re.compile(r"[\x01-\x07\x0e-\x1a\x1c-\x1f]")  # Logs have tabs, backspaces and escapes, but not these.


@dataclass(frozen=True)
class Attachment:
    name: str
    text: str

    @property
    def block(self) -> str:
        """The file as the model gets it: its name, then its text in a fence that nothing inside can close."""
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", self.text))])
        body = self.text.removesuffix("\n")
        return f"{self.name}:\n{fence}\n{body}\n{fence}"

    @cached_property
    def characters(self) -> str:
        """Each of them once, which is all that a check at every key press needs."""
        return "".join(set(self.text))


def read_attachment(path: Path) -> Attachment:
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises in a folder that may not be read
        raise InputError(f"{path.name} is not a file that can be read. Attach a text or code file.")
    try:
        text = read_text(path, MAX_BYTES)
        # Almost any bytes decode as Windows-1252, and small 16-bit numbers decode as UTF-16.
        if len(_CONTROL.findall(text)) > max(2, len(text) // 20):
            raise InputError(f"{path.name} is not a text file.")
    except InputError as error:
        limit = size_text(MAX_BYTES)
        if limit in str(error) or isinstance(error.__cause__, OSError):
            raise
        raise InputError(f"{error} Text and code files of up to {limit} can be attached.") from error
    if not text.strip():
        raise InputError(f"{path.name} is empty.")
    return Attachment(well_formed(path.name), text)
