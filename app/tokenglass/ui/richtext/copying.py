"""The text that Copy takes from a message."""

from collections.abc import Iterator

from tokenglass.ui.richtext.blocks import LINE_BREAK, Gap, Kind
from tokenglass.ui.richtext.characters import utf16_prefix
from tokenglass.ui.richtext.document import MessageDocument


def copied_text(message: MessageDocument, start: int, end: int) -> str:
    """A range as it should be pasted: without controls, cells apart by tabs, and overlong lines whole again."""
    parts: list[str] = []
    for index in message.indices(start, end):
        block, low, high, _ = message.placed[index]
        if block.kind in (Kind.TOGGLE, Kind.CODE_HEADER):
            continue
        if parts and block.gap is not Gap.JOINED:
            after_header = block.kind is Kind.CODE and message.placed[index - 1].block.kind is Kind.CODE_HEADER
            spaced = after_header or (block.gap is Gap.PARAGRAPH and block.kind is not Kind.ROW)
            parts.append("\n\n" if spaced else "\n")
        if block.marker and start <= low:
            parts.append("  " * (sum(not container.quote for container in block.containers) - 1))
        parts.append("".join(_pieces(message, max(start, low), min(end, high))))
    return "".join(parts)


def copied_code(message: MessageDocument, head: int) -> str:
    """The code under a header."""
    return copied_text(message, message.placed[head].end + 1, message.placed[message.last_under(head)].end)


def _pieces(message: MessageDocument, start: int, end: int) -> Iterator[str]:
    """Within one block, the only positions that hold no run are the boundaries between cells."""
    done = start
    for low, high, run in message.map.between(start, end):
        yield "\t" * (low - done)
        if run.formula and run.figure:
            yield run.formula.source
        else:
            skipped = len(utf16_prefix(run.text, max(0, start - low)))
            yield utf16_prefix(run.text, end - low)[skipped:].replace(LINE_BREAK, "\n")
        done = high
    yield "\t" * (end - done)
