"""Sets out the lines of a paragraph, with each displayed formula on a line of its own."""

from collections.abc import Iterator, Sequence

from tokenglass.ui.richtext.blocks import Gap, Kind, Run, Runs, Segment
from tokenglass.ui.richtext.inline import parse_inline
from tokenglass.ui.richtext.lines import Line


def paragraph_lines(lines: Sequence[Line]) -> Iterator[tuple[Kind, Runs, Gap]]:
    parsed = parse_inline([Segment(line.start, line.text) for line in lines])
    for line, runs in zip(lines, parsed, strict=True):
        if runs is None:
            continue
        gap = Gap.JOINED if line.joined else Gap.LINE
        while found := _displayed(runs):
            start, end = found
            if _has_text(runs[:start]):
                yield Kind.TEXT, runs[:start], gap
                gap = Gap.LINE
            yield Kind.FORMULA, runs[start:end], gap
            runs, gap = runs[end:], Gap.LINE
            if not runs:
                break
        else:
            yield Kind.TEXT, runs, gap


def _displayed(runs: Runs) -> tuple[int, int] | None:
    """The runs of the first formula that stands alone or spans lines, with any full stop after it."""
    for index, run in enumerate(runs):
        if run.formula and run.formula.display:
            last = not _has_text(runs[index + 1 :], but=" \t.,;。，")
            if "\n" in run.formula.source or (last and not _has_text(runs[:index])):
                return index, len(runs) if last else index + 1
    return None


def _has_text(runs: Sequence[Run], but: str = " \t") -> bool:
    return any(run.text.strip(but) for run in runs)
