"""Gives a freed model's memory back to the system."""

import contextlib
import ctypes
import sys


def trim_heap() -> None:
    """glibc keeps freed blocks that lie below live ones, and a new model is loaded before the old one goes."""
    if sys.platform == "linux":
        with contextlib.suppress(AttributeError):  # musl has no such call, and needs none.
            ctypes.CDLL(None).malloc_trim(0)
