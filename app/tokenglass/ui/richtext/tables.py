"""The syntax of a table's rows."""

import re

from tokenglass.ui.richtext.blocks import Runs, Segment
from tokenglass.ui.richtext.inline import parse_inline

_PIPE = re.compile(r"(?<!\\)\|")
_DIVIDER = re.compile(r"(:?)-+(:?)")
_ALIGNMENTS = {(":", ":"): "center", ("", ":"): "right"}
# Every row is padded to the header's width, and wider tables could not be read anyway.
_MOST_COLUMNS = 24


def column_alignments(header: Segment, divider: Segment) -> tuple[str, ...]:
    """One entry for each column if the two lines open a table; otherwise none."""
    if "|" not in header.text or "|" not in divider.text:
        return ()
    matches = [_DIVIDER.fullmatch(cell.text) for cell in _cells(divider)]
    if not all(matches) or len(matches) != len(_cells(header)) or len(matches) > _MOST_COLUMNS:
        return ()
    return tuple(_ALIGNMENTS.get((match[1], match[2]), "") for match in matches if match)


def parse_row(line: Segment, columns: int) -> tuple[Runs, ...]:
    cells = _cells(line)
    if len(cells) > columns:
        # Markdown would drop the surplus. Nothing that a model said should vanish, so the last cell takes it.
        start, end = cells[columns - 1].start, cells[-1].start + len(cells[-1].text)
        cells[columns - 1 :] = [Segment(start, line.text[start - line.start : end - line.start])]
    return tuple(_parse_cell(cell) for cell in cells) + ((),) * (columns - len(cells))


def _cells(line: Segment) -> list[Segment]:
    cells = []
    start = line.start
    for text in _PIPE.split(line.text):
        cells.append(Segment(start + len(text) - len(text.lstrip()), text.strip()))
        start += len(text) + 1
    if not cells[0].text:
        del cells[0]
    if cells and not cells[-1].text:
        del cells[-1]
    return cells


def _parse_cell(cell: Segment) -> Runs:
    """An escaped pipe loses its backslash even inside a code span, so that goes before the cell is parsed."""
    segments = []
    start = cell.start
    for text in re.split(r"\\(?=\|)", cell.text):
        segments.append(Segment(start, text))
        start += len(text) + 1
    return tuple(run for runs in parse_inline(segments, separator="") for run in runs)
