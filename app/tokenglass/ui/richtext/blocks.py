"""What a message looks like once parsed: a flat list of blocks, each character tied to its place in the source."""

from dataclasses import dataclass
from enum import Enum, IntFlag, auto
from typing import NamedTuple

from tokenglass.ui.richtext.maths.formulas import Formula
from tokenglass.ui.richtext.maths.pictures import Picture

# Breaks a line without ending its paragraph.
LINE_BREAK = "\u2028"


class Mark(IntFlag):
    NONE = 0
    BOLD = auto()
    ITALIC = auto()
    STRUCK = auto()
    CODE = auto()
    MUTED = auto()
    GAP = auto()  # The space between a list marker and its item.


class Kind(Enum):
    TEXT = auto()
    HEADING = auto()
    RULE = auto()
    CODE_HEADER = auto()
    CODE = auto()
    LISTING = auto()  # A line of code that has no panel around it.
    FORMULA = auto()
    TABLE_HEADER = auto()
    ROW = auto()
    TOGGLE = auto()


class Gap(Enum):
    """What separates a block from the one above."""

    JOINED = auto()  # Nothing: the two are parts of one very long line.
    LINE = auto()
    ITEM = auto()
    PARAGRAPH = auto()


class Segment(NamedTuple):
    """A stretch of the source, and the index at which it starts."""

    start: int
    text: str


class Figure(NamedTuple):
    """A formula's picture, and the pixels to its em."""

    picture: Picture
    size: float


class Run(NamedTuple):
    """Shown text in one format, made from the source range [start, end).

    A formula's text is its source, until a `figure` takes that place.
    """

    text: str
    start: int
    end: int
    marks: Mark = Mark.NONE
    link: str = ""
    syntax: str = ""
    formula: Formula | None = None
    figure: Figure | None = None

    @property
    def verbatim(self) -> bool:
        """Whether it maps to the source character by character. An entity or an escape maps only as a whole."""
        return len(self.text) == self.end - self.start


Runs = tuple[Run, ...]


@dataclass(frozen=True, slots=True)
class Container:
    """A quote or a list item. `start` tells neighbours apart; an item's marker and text begin at the two columns."""

    start: int
    quote: bool
    marker_column: int = 0
    text_column: int = 0


@dataclass(frozen=True, slots=True)
class Block:
    """One line of text or one row of a table. Only a row has more than one cell."""

    kind: Kind
    cells: tuple[Runs, ...]
    gap: Gap = Gap.PARAGRAPH
    containers: tuple[Container, ...] = ()
    marker: Runs = ()
    level: int = 0
    alignments: tuple[str, ...] = ()

    @property
    def is_row(self) -> bool:
        return self.kind in (Kind.TABLE_HEADER, Kind.ROW)

    @property
    def is_code(self) -> bool:
        return self.kind in (Kind.CODE_HEADER, Kind.CODE)

    @property
    def is_monospaced(self) -> bool:
        return self.kind in (Kind.CODE, Kind.LISTING)

    @property
    def has_formula(self) -> bool:
        return any(run.formula for cell in self.cells for run in cell)

    @property
    def text(self) -> str:
        return "\t".join("".join(run.text for run in cell) for cell in self.cells)


def verbatim(segment: Segment, marks: Mark = Mark.NONE) -> Runs:
    start, text = segment
    return (Run(text, start, start + len(text), marks),) if text else ()
