"""A file's text as the model gets it, and the limits on it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from tokenglass.errors import InputError

MAX_FILE_BYTES = 100 * 2**20
MAX_CHARACTERS = 5_000_000


@dataclass(frozen=True)
class Document:
    """The text of a file.

    `page_starts` is where each page begins in `text`, for a file that has pages. `encoding` is the one that was guessed
    or named, and None for Unicode. `note` says what the file holds that its text does not.
    """

    name: str
    text: str
    page_starts: tuple[int, ...] = ()
    encoding: str | None = None
    note: str = ""

    def pages(self) -> Iterator[tuple[int | None, str]]:
        """The number, from 1, and the text of each page that has any. A file with no pages is one, numbered None."""
        if not self.page_starts:
            yield None, self.text
        for number, (start, end) in enumerate(pairwise((*self.page_starts, len(self.text))), 1):
            if page := self.text[start:end].strip():
                yield number, page


def check_characters(count: int, name: str) -> None:
    """The one limit on an attachment's text, whether it is read from a file or imported."""
    if count > MAX_CHARACTERS:
        raise InputError(f"{name} has too much text. The limit is {MAX_CHARACTERS:,} characters. Split it.")
