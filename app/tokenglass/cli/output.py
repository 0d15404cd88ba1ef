"""Results, on standard output."""

import json
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from tokenglass.terminal import warn

_ERROR_ICON = 0x10


def print_json(value: Any) -> None:
    print(json.dumps(value, default=_plain), flush=True)


def _plain(value: Any) -> Any:
    """The Python API's records have the names of the JSON's fields."""
    return value.tolist() if isinstance(value, np.ndarray) else vars(value)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    lines = [list(map(_one_line, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def _one_line(cell: str) -> str:
    """A cell can come from an imported chat or a model's files, and must not send the terminal commands."""
    return "".join(" " if char < " " or "\x7f" <= char <= "\x9f" else char for char in cell)


def fail(message: str) -> None:
    """The last words of a command. A windowed Windows program has no standard error, and Qt may be what failed."""
    if sys.platform == "win32" and sys.stderr is None:
        import ctypes

        ctypes.windll.user32.MessageBoxW(None, message, "Tokenglass", _ERROR_ICON)
    warn(message)
