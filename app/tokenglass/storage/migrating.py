"""Brings an earlier release's database up to date."""

import contextlib
import itertools
import os
import sqlite3
from pathlib import Path

from tokenglass.storage import schema

_REVISION = "SELECT value FROM revision"


def migrate(connection: sqlite3.Connection, path: Path) -> None:
    """Apply the missing migrations in one transaction. The old file is first copied beside it."""
    connection.execute("PRAGMA page_size = 8192")  # A long chat then takes half as many reads.
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        version = _version(connection)  # Asked under the lock, since another process may have been first.
        if 0 < version < len(schema.MIGRATIONS):
            _copy(path, _copy_path(path, version))
        _apply(connection, version)


def drop_copies(connection: sqlite3.Connection, path: Path) -> None:
    """Delete the copy that this up-to-date database was migrated from, which a kill can leave behind.

    A copy with another revision is kept. The database has then been begun anew, and the copy may be all that is left.
    """
    for copy in (_copy_path(path, old) for old in range(1, len(schema.MIGRATIONS))):
        with contextlib.suppress(OSError, sqlite3.Error):
            if copy.exists():
                with contextlib.closing(sqlite3.connect(copy)) as old:
                    revision = old.execute(_REVISION).fetchone()
                if revision == connection.execute(_REVISION).fetchone():
                    copy.unlink()


def migrated_in_memory(connection: sqlite3.Connection) -> sqlite3.Connection:
    """An up-to-date copy to read from, for a file that a full or read-only disk keeps as it is."""
    memory = sqlite3.connect(":memory:", isolation_level=None)
    connection.backup(memory)
    _apply(memory, _version(memory))
    return memory


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _apply(connection: sqlite3.Connection, version: int) -> None:
    for statement in itertools.chain(*schema.MIGRATIONS[version:]):
        connection.execute(statement)
    connection.execute(f"PRAGMA user_version = {max(version, len(schema.MIGRATIONS))}")


def _copy_path(path: Path, version: int) -> Path:
    return path.with_name(f"{path.stem}-version-{version}{path.suffix}")


def _copy(path: Path, copy: Path) -> None:
    """SQLite does the reading, because closing the file by any other way would drop this process's lock on it."""
    unfinished = copy.with_suffix(".tmp")
    try:
        os.close(os.open(unfinished, os.O_CREAT | os.O_TRUNC | os.O_WRONLY, 0o600))
        with contextlib.closing(sqlite3.connect(path)) as old, contextlib.closing(sqlite3.connect(unfinished)) as new:
            old.backup(new)
        unfinished.replace(copy)
    finally:
        with contextlib.suppress(OSError):
            unfinished.unlink()
