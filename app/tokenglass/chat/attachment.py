"""A text or code file that is sent with a message."""

import re
from dataclasses import dataclass
from pathlib import Path

from tokenglass.errors import InputError
from tokenglass.files import read_text
from tokenglass.text.tokenizer import well_formed

MAX_BYTES = 2**20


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


def read_attachment(path: Path) -> Attachment:
    if not path.is_file():
        raise InputError(f"{path.name} is not a file. Attach a text or code file.")
    text = read_text(path, MAX_BYTES)
    if not text.strip():
        raise InputError(f"{path.name} is empty.")
    return Attachment(well_formed(path.name), text)
