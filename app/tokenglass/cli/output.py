"""Results go to standard output; progress and warnings go to standard error."""

import json
import sys
import time
from collections.abc import Sequence
from types import TracebackType
from typing import Any, Self

from tokenglass.progress import Progress

_ERROR_ICON = 0x10


def print_json(value: Any) -> None:
    print(json.dumps(value), flush=True)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    lines = [list(map(_one_line, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def _one_line(cell: str) -> str:
    """A cell can come from an imported chat or a model's files, and must not send the terminal commands."""
    return "".join(" " if char < " " or "\x7f" <= char <= "\x9f" else char for char in cell)


def warn(message: str | None) -> None:
    if message:
        print(f"tokenglass: {message}", file=sys.stderr)


def fail(message: str) -> None:
    """The last words of a command. A windowed Windows program has no standard error, and Qt may be what failed."""
    if sys.platform == "win32" and sys.stderr is None:
        import ctypes

        ctypes.windll.user32.MessageBoxW(None, message, "Tokenglass", _ERROR_ICON)
    warn(message)


class ProgressLine:
    """One line that a terminal rewrites. A log gets a line every few seconds, and none for quick work."""

    def __init__(self) -> None:
        self._terminal = bool(sys.stderr and sys.stderr.isatty())  # A windowed Windows program has none.
        self._pause = 0.1 if self._terminal else 3
        self._last = time.monotonic()
        self._width = 0

    def __call__(self, progress: Progress) -> None:
        if time.monotonic() - self._last < self._pause:
            return
        self._last = time.monotonic()
        if self._terminal:
            self._rewrite(f"{progress}…")
        else:
            print(f"{progress}…", file=sys.stderr)

    def clear(self) -> None:
        if self._width:
            self._rewrite("")

    def _rewrite(self, line: str) -> None:
        print(f"{line:<{self._width}}", end="\r", file=sys.stderr, flush=True)
        self._width = len(line)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.clear()
