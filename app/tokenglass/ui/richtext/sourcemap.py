"""Converts between indices into the source and positions in the document, which count UTF-16 code units."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from tokenglass.ui.richtext.blocks import Run
from tokenglass.ui.richtext.characters import utf16_length, utf16_prefix

_SOURCE_START, _SOURCE_END = attrgetter("start"), attrgetter("end")


class PlacedRun(NamedTuple):
    start: int
    end: int
    run: Run


class SourceMap:
    """The runs in order. Their positions are lists of their own, which the garbage collector need not walk."""

    def __init__(self) -> None:
        self._runs: list[Run] = []
        self._starts: list[int] = []
        self._ends: list[int] = []

    def add(self, position: int, run: Run) -> int:
        """Record the next run, and return the position after it."""
        end = position + utf16_length(run.text)
        self._runs.append(run)
        self._starts.append(position)
        self._ends.append(end)
        return end

    def split(self, position: int) -> "SourceMap":
        """Remove the runs from `position` on, and return them."""
        first, rest = bisect_left(self._starts, position), SourceMap()
        rest._runs, rest._starts, rest._ends = self._runs[first:], self._starts[first:], self._ends[first:]
        del self._runs[first:], self._starts[first:], self._ends[first:]
        return rest

    def extend(self, rest: "SourceMap", shift: int) -> None:
        """Put runs back that an edit before them has moved."""
        self._runs += rest._runs
        self._starts += [start + shift for start in rest._starts]
        self._ends += [end + shift for end in rest._ends]

    def between(self, start: int, end: int) -> Iterator[PlacedRun]:
        """The runs that overlap a range of the document."""
        return map(self._placed, range(bisect_right(self._ends, start), bisect_left(self._starts, end)))

    def run_at(self, position: int) -> Run | None:
        return next((placed.run for placed in self.between(position, position + 1)), None)

    def source_index(self, position: int) -> int:
        """The index of the character at `position`; between runs, the index after the one before."""
        found = bisect_right(self._starts, position)
        if not found:
            return 0
        start, end, run = self._placed(found - 1)
        if position >= end:
            return run.end
        return run.start + len(utf16_prefix(run.text, position - start)) if run.verbatim else run.start

    def source_span(self, start: int, end: int) -> tuple[int, int] | None:
        """The source range from the first character shown in a document range to the last. Labels have none."""
        shown = [placed for placed in self.between(start, end) if placed.run.end > placed.run.start]
        if start >= end or not shown:
            return None
        first, last = shown[0], shown[-1]
        whole = end >= last.end or not last.run.verbatim
        return self.source_index(max(start, first.start)), last.run.end if whole else self.source_index(end)

    def span(self, start: int, end: int) -> tuple[int, int]:
        """The document range that shows a source range. For hidden markup it is empty, and lies where that would be."""
        first = bisect_right(self._runs, start, key=_SOURCE_END)
        last = bisect_left(self._runs, end, key=_SOURCE_START) - 1
        if first > last:
            position = self._ends[last] if last >= 0 else 0
            return position, position
        low, high = self._runs[first], self._runs[last]
        before = low.text[: max(0, start - low.start)] if low.verbatim else ""
        through = high.text[: end - high.start] if high.verbatim else high.text
        return self._starts[first] + utf16_length(before), self._starts[last] + utf16_length(through)

    def _placed(self, index: int) -> PlacedRun:
        return PlacedRun(self._starts[index], self._ends[index], self._runs[index])
