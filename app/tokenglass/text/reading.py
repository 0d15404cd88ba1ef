"""The record of what a prompt holds of the attached documents."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

_Share = Annotated[float, Meta(ge=0, le=1)]
_Count = Annotated[int, Meta(ge=0, le=2**31 - 1)]


@dataclass(frozen=True)
class Passage:
    """A stretch of a file's text. `page` counts from 1, and is None in a file with no pages."""

    file: str
    page: _Count | None
    text: str

    @property
    def place(self) -> str:
        return self.file if self.page is None else f"{self.file}, page {self.page}"


@dataclass(frozen=True)
class Match:
    """A passage, and how well it fits a question.

    `number` is its place among the passages searched, from 0. `words` is its BM25 score, and `meaning` its cosine with
    the question, or None if words alone were used. `score` joins the two, and is what it was ranked by.
    """

    passage: Passage
    number: _Count
    score: _Share
    words: _Share
    meaning: Annotated[float, Meta(ge=-1, le=1)] | None = None


@dataclass(frozen=True)
class Reading:
    """What the model was given of a chat's documents, for one reply.

    `whole` has the pages of those that were read whole. The long `files` have `searched` passages in all. Of those the
    model got the ones in `read`, best first, and `missed` came next. For a summary it got its own `notes` on them all.
    """

    whole: tuple[Passage, ...] = ()
    files: tuple[str, ...] = ()
    searched: _Count = 0
    read: tuple[Match, ...] = ()
    missed: tuple[Match, ...] = ()
    notes: tuple[Passage, ...] = ()

    @property
    def excerpts(self) -> list[Passage]:
        """The passages that were read, in the documents' order."""
        return [match.passage for match in sorted(self.read, key=lambda match: match.number)]

    @property
    def passages(self) -> list[Passage]:
        """Everything, in the prompt's order."""
        return [*self.whole, *self.excerpts, *self.notes]
