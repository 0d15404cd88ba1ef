"""Writes a file whole or not at all. A crash or a full disk leaves the old one. Both functions raise `OSError`."""

import contextlib
import os
import secrets
from collections.abc import Iterable
from functools import partial
from pathlib import Path


def write_whole(path: Path, parts: Iterable[bytes], mode: int = 0o666) -> None:
    """`mode` is the most that it permits. A file that is replaced permits no more than it did."""
    unfinished = path.with_name(f".tokenglass-{secrets.token_hex(4)}.tmp")
    try:
        with open(unfinished, "xb", opener=partial(os.open, mode=mode)) as file:
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        with contextlib.suppress(OSError):
            unfinished.chmod(path.stat().st_mode & mode)
        unfinished.replace(path)
    finally:
        with contextlib.suppress(OSError):
            unfinished.unlink()


def write_private(path: Path, text: str) -> None:
    """For the data folder, which it makes if need be. Only the file's owner can read it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, [text.encode()], 0o600)
