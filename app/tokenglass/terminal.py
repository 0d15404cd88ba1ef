"""Notices and progress on standard error, for a terminal, a log or a notebook."""

import sys
import time
from types import TracebackType
from typing import Self

from tokenglass.progress import Progress


def warn(message: str | None) -> None:
    if message:
        print(f"tokenglass: {message}", file=sys.stderr)


class ProgressLine:
    """One line that a terminal rewrites. A log gets a line every few seconds, and none for quick work."""

    def __init__(self) -> None:
        # A windowed Windows program has no standard error. A notebook is no terminal, but rewrites a line like one.
        self._terminal = bool(sys.stderr and (sys.stderr.isatty() or "ipykernel" in sys.modules))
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
