"""Opens chats.db, runs transactions on it, and turns SQLite's faults into messages.

It keeps SQLite's rollback journal. A write-ahead log would need files of its own even for reading, so a full disk
or a read-only folder would hide every saved chat.
"""

import contextlib
import itertools
import os
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from tokenglass.errors import TokenglassError
from tokenglass.storage import schema
from tokenglass.storage.migrating import drop_copies, migrate, migrated_in_memory
from tokenglass.storage.tables import Tables

T = TypeVar("T")

# The check reads the whole file. In a larger one, damage is found when its page is read.
_CHECKED_BYTES = 16 * 2**20
_HEADER_BYTES = 100
_NOT_WRITABLE = "the folder or the file cannot be written. Check its permissions"
_CAUSES = {
    sqlite3.SQLITE_FULL: "the disk is full. Free some space",
    sqlite3.SQLITE_IOERR: "the disk is full or failing. Free some space, or check the disk",
    sqlite3.SQLITE_READONLY: _NOT_WRITABLE,
    sqlite3.SQLITE_CANTOPEN: _NOT_WRITABLE,
    sqlite3.SQLITE_PERM: _NOT_WRITABLE,
    sqlite3.SQLITE_BUSY: "another program has locked the file. Close that program",
}


class _Damaged(Exception):
    pass


class Database:
    """A connection to chats.db, for one thread. It waits `patience_seconds` for another program's lock.

    `notice` is set when a damaged file was set aside and a new one begun.
    """

    def __init__(self, path: Path, *, patience_seconds: float = 5.0) -> None:
        self.path = path
        self._patience_seconds = patience_seconds
        self.notice: str | None = None
        self._connection: sqlite3.Connection | None = None
        self._file: tuple[int, int] | None = None
        self._stand_in: tuple[int, sqlite3.Connection] | None = None
        """What is read while the file cannot be migrated, and the time at which that file was last changed."""
        self.read(lambda _: None)

    def read(self, work: Callable[[Tables], T]) -> T:
        return self._run(work, "BEGIN", "opened")

    def write(self, work: Callable[[Tables], T]) -> T:
        """All of `work` or none of it. It runs again on a new database if the old one proves damaged."""
        return self._run(work, "BEGIN IMMEDIATE", "saved")

    def close(self) -> None:
        self._disconnect()
        self._drop_stand_in()

    def _drop_stand_in(self) -> None:
        if self._stand_in:
            self._stand_in[1].close()
            self._stand_in = None

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _run(self, work: Callable[[Tables], T], begin: str, verb: str) -> T:
        try:
            try:
                return self._transact(work, begin)
            except (sqlite3.Error, _Damaged) as error:
                if not _is_damage(error):
                    raise
            self._set_aside()
            return self._transact(work, begin)
        except (sqlite3.Error, OSError, _Damaged) as error:
            self._disconnect()  # A file that was opened read-only stays so until it is opened again.
            cause = error.strerror if isinstance(error, OSError) else _CAUSES.get(_code(error), error)
            raise TokenglassError(f"Chats cannot be {verb} in {self.path}: {cause}.") from error

    def _transact(self, work: Callable[[Tables], T], begin: str) -> T:
        if self._file != self._identity():  # Another process has set it aside, or the user has replaced it.
            self.close()
        connection = self._connection or self._connect_to(reading=begin == "BEGIN")
        with connection:
            connection.execute(begin)
            self._version(connection)  # A newer release may have upgraded it since.
            result = work(tables := Tables(connection))
            tables.passages.flush()
            return result

    def _connect_to(self, *, reading: bool) -> sqlite3.Connection:
        """Saved chats still open when the disk will not take a migration. Each write tries that again."""
        if self._stand_in and self._stand_in[0] != self.path.stat().st_mtime_ns:
            self._drop_stand_in()
        if self._stand_in and reading:
            return self._stand_in[1]
        connection, version = self._open()
        try:
            if version < len(schema.MIGRATIONS):
                migrate(connection, self.path)
        except (sqlite3.Error, OSError) as error:
            with contextlib.closing(connection):
                if not (reading and version and (isinstance(error, OSError) or _code(error) in _CAUSES)):
                    raise
                self._stand_in = self.path.stat().st_mtime_ns, migrated_in_memory(connection)
                return self._stand_in[1]
        drop_copies(connection, self.path)
        self._drop_stand_in()
        self._connection = connection
        return connection

    def _open(self) -> tuple[sqlite3.Connection, int]:
        """A connection, and the version of the file."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError):  # SQLite would let other users read it.
            os.close(os.open(self.path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        self._file, size = self._identity(), self.path.stat().st_size
        if 0 < size < _HEADER_BYTES:
            raise _Damaged("it is cut short")
        # A connection that can write would fold a newer release's write-ahead log into the file when it closes.
        with contextlib.suppress(sqlite3.Error), contextlib.closing(self._connect("ro")) as query:
            self._version(query)
        connection = self._connect("rw")
        try:
            return connection, self._prepare(connection, size)
        except BaseException:
            connection.close()
            raise

    def _connect(self, mode: str) -> sqlite3.Connection:
        # An empty authority keeps a Windows share's host name in the path, where SQLite wants it.
        address = self.path.as_uri()
        address = address if address.startswith("file:///") else address.replace("file://", "file:////", 1)
        return sqlite3.connect(f"{address}?mode={mode}", self._patience_seconds, isolation_level=None, uri=True)

    def _prepare(self, connection: sqlite3.Connection, size: int) -> int:
        with connection:
            connection.execute("BEGIN")
            version = self._version(connection)
            ours = connection.execute("PRAGMA application_id").fetchone()[0] == schema.APPLICATION_ID
            if not (ours and version > 0) and (version or connection.execute("SELECT 1 FROM sqlite_master").fetchall()):
                raise _Damaged("it is not a database of chats")
            if size <= _CHECKED_BYTES and connection.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)]:
                raise _Damaged("it is damaged")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")
        return version

    def _version(self, connection: sqlite3.Connection) -> int:
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > len(schema.MIGRATIONS):
            raise TokenglassError(
                f"{self.path} was written by a newer Tokenglass (database version {version}; this release reads up to "
                f"{len(schema.MIGRATIONS)}). It was left untouched. Update Tokenglass to open and save chats."
            )
        return version

    def _identity(self) -> tuple[int, int] | None:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return None
        return status.st_dev, status.st_ino

    def _set_aside(self) -> None:
        self.close()
        if self._file != self._identity():  # Another process was first.
            return
        stem = f"{self.path.stem}-damaged-{time.strftime('%Y%m%d-%H%M%S')}"
        names = (self.path.with_name(f"{stem}-{number}{self.path.suffix}") for number in itertools.count(1))
        aside = next(name for name in names if not name.exists())
        for suffix in ("-journal", "-wal", "-shm", ""):
            with contextlib.suppress(FileNotFoundError):
                Path(f"{self.path}{suffix}").rename(f"{aside}{suffix}")
        self.notice = f"The database of chats was damaged. It was set aside as {aside}, and a new one was begun."


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _is_damage(error: Exception) -> bool:
    return (
        isinstance(error, _Damaged)
        or _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
        or str(error).startswith(("Could not decode to UTF-8", "no such table", "unsupported file format"))
    )
