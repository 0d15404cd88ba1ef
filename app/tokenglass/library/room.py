"""Refuses a model that will not fit, before the long wait."""

import shutil
import sys
from pathlib import Path

import psutil

from tokenglass.errors import TokenglassError
from tokenglass.progress import size_text


def free_disk(folder: Path) -> int:
    """The folder need not exist yet."""
    return shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free


def check_disk(title: str, folder: Path, needed: int) -> None:
    free = free_disk(folder)
    if needed > free:
        raise TokenglassError(
            f"{title} needs {size_text(needed)} of disk space, and {size_text(free)} is free in {folder}. "
            "Free some space, or set TOKENGLASS_HOME to a folder on another disk."
        )


def check_memory(title: str, weights: int, *, now: bool) -> None:
    """Every token reads all the weights, so they must fit. What other programs hold matters only to a load `now`."""
    memory = psutil.virtual_memory()
    if weights > memory.total:
        raise TokenglassError(
            f"{title} needs {size_text(weights)} of memory, and this computer has {size_text(memory.total)}. "
            "Use a smaller model or a lower precision."
        )
    if not now or weights <= memory.available or sys.platform == "darwin":  # macOS adds swap as it is needed.
        return
    # This process's own memory counts, since a model that is being replaced is about to be freed.
    if weights > memory.available + psutil.swap_memory().free + psutil.Process().memory_info().rss:
        raise TokenglassError(
            f"{title} needs {size_text(weights)} of memory, and {size_text(memory.available)} is free. "
            "Close other programs, or use a smaller model or a lower precision."
        )
