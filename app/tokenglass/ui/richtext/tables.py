"""The syntax of a table's rows."""

import re
from collections.abc import Iterable
from itertools import pairwise

from tokenglass.ui.richtext.blocks import Runs, Segment
from tokenglass.ui.richtext.inline import parse_inline
from tokenglass.ui.richtext.maths.formulas import formula_spans

_PIPE = re.compile(r"(?<!\\)\|")
_PIPES_ESCAPE = re.compile(r"\\(?=\|)")
_DIVIDER = re.compile(r"(:?)-+(:?)")
_ALIGNMENTS = {(":", ":"): "center", ("", ":"): "right"}
# Every row is padded to the header's width, and wider tables could not be read anyway.
_MOST_COLUMNS = 24


def column_alignments(header: Segment, divider: Segment) -> tuple[str, ...]:
    """One entry for each column if the two lines open a table; otherwise none."""
    if "|" not in header.text or "|" not in divider.text:
        return ()
    matches = [_DIVIDER.fullmatch(cell.text) for cell in _cells(divider)]
    if not all(matches) or len(matches) > _MOST_COLUMNS:
        return ()
    if len(matches) not in (len(_cells(header)), len(_cells(header, outside_formulas=True))):
        return ()
    return tuple(_ALIGNMENTS.get((match[1], match[2]), "") for match in matches if match)


def parse_row(line: Segment, columns: int) -> tuple[Runs, ...]:
    cells = _cells(line)
    if len(cells) > columns:
        cells = _cells(line, outside_formulas=True)
    if len(cells) > columns:
        # Markdown would drop the surplus. Nothing that a model said should vanish, so the last cell takes it.
        start, end = cells[columns - 1].start, cells[-1].start + len(cells[-1].text)
        cells[columns - 1 :] = [Segment(start, line.text[start - line.start : end - line.start])]
    return tuple(_parse_cell(cell) for cell in cells) + ((),) * (columns - len(cells))


def _cells(line: Segment, *, outside_formulas: bool = False) -> list[Segment]:
    pieces = _split(line, _PIPE, formula_spans(line.text) if outside_formulas else ())
    cells = [Segment(start + len(text) - len(text.lstrip()), text.strip()) for start, text in pieces]
    if not cells[0].text:
        del cells[0]
    if cells and not cells[-1].text:
        del cells[-1]
    return cells


def _parse_cell(cell: Segment) -> Runs:
    """An escaped pipe loses its backslash even inside a code span, so that goes before the cell is parsed."""
    pieces = _split(cell, _PIPES_ESCAPE, formula_spans(cell.text))
    return tuple(run for runs in parse_inline(pieces, in_cell=True) for run in runs or ())


def _split(segment: Segment, character: re.Pattern[str], spared: Iterable[tuple[int, int]]) -> list[Segment]:
    """The pieces between the matches of one character, other than those in the `spared` ranges."""
    within = {index for span in spared for index in range(*span)}
    cuts = [match.start() for match in character.finditer(segment.text) if match.start() not in within]
    edges = pairwise([-1, *cuts, len(segment.text)])
    return [Segment(segment.start + before + 1, segment.text[before + 1 : end]) for before, end in edges]
