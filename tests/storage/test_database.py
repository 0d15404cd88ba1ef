import contextlib
import hashlib
import shutil
import sqlite3
from pathlib import Path

import pytest

from tests.storage.samples import DATA, Disk, branched_chat, chat_of, contents, query
from tokenglass.chat.conversation import Node
from tokenglass.errors import TokenglassError
from tokenglass.storage import database, schema
from tokenglass.storage.archive import Archive


@pytest.fixture
def path(home):
    home.mkdir()
    return Path(shutil.copyfile(DATA / "chats-v1.db", home / "chats.db"))


def test_released_migrations_never_change():
    assert hashlib.sha256(repr(schema.MIGRATIONS[:1]).encode()).hexdigest()[:16] == "ed04b0d0331e1997"
    assert hashlib.sha256(repr(schema.MIGRATIONS[:2]).encode()).hexdigest()[:16] == "543456dc73166044"


def test_a_new_migration_runs_once_and_keeps_the_chats(path, monkeypatch):
    monkeypatch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, ("ALTER TABLE chats ADD COLUMN colour",)))
    for _ in range(2):
        with Archive() as archive:
            assert len(archive.search()) == 2
    assert query(path, "PRAGMA user_version") == [(len(schema.MIGRATIONS),)]
    assert query(path, "SELECT colour FROM chats") == [(None,), (None,)]


def test_a_failed_migration_changes_nothing(path, monkeypatch):
    Archive().close()
    before = path.read_bytes()
    monkeypatch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, ("DELETE FROM chats", "NONSENSE")))
    with pytest.raises(TokenglassError):
        Archive()
    assert path.read_bytes() == before


def test_the_first_releases_database_is_migrated_whole_and_no_copy_is_left(path):
    before = {table: query(path, f"SELECT * FROM {table}") for table in ("messages", "batches", "prompts", "details")}
    with Archive() as archive:
        archive.mark(deleted={}, pinned={"capital00001": True})
        assert [chat.id for chat in archive.search() if chat.pinned] == ["capital00001"]
    assert {table: query(path, f"SELECT * FROM {table}") for table in before} == before
    assert [file.name for file in path.parent.iterdir()] == ["chats.db"]


def test_a_copy_of_the_old_database_stays_until_a_migration_succeeds(path, monkeypatch):
    copy, before = path.with_name("chats-version-1.db"), query(path, "SELECT * FROM messages")
    with monkeypatch.context() as patch, pytest.raises(TokenglassError):
        patch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, ("NONSENSE",)))
        Archive()
    assert (query(copy, "PRAGMA user_version"), query(copy, "SELECT * FROM messages")) == ([(1,)], before)
    Archive().close()
    assert not copy.exists()


def test_a_copy_that_a_kill_left_after_the_migration_is_deleted(path):
    Archive().close()
    copy = Path(shutil.copyfile(DATA / "chats-v1.db", path.with_name("chats-version-1.db")))
    Archive().close()
    assert not copy.exists()


def test_the_copy_outlives_a_database_that_was_damaged_in_its_migration(path):
    copy = path.rename(path.with_name("chats-version-1.db"))
    path.write_bytes(b"damaged")
    for _ in range(2):
        Archive().close()
    assert copy.read_bytes() == (DATA / "chats-v1.db").read_bytes()


def test_an_old_database_that_cannot_be_written_is_still_read_and_is_migrated_later(path, monkeypatch):
    disk, before = Disk(monkeypatch), path.read_bytes()
    disk.fault = "read-only"
    with Archive() as archive:
        with pytest.raises(TokenglassError, match="cannot be written"):
            archive.save(chat_of("Hello"))
        assert archive.load(archive.search("France")[0].id).path()
        assert path.read_bytes() == before
        disk.fault = None
        archive.save(chat_of("Hello"))
        assert len(archive.search()) == 3


def test_a_newer_database_is_refused_untouched(path):
    query(path, "PRAGMA user_version = 999")
    before = path.read_bytes()
    with pytest.raises(TokenglassError, match=r"newer Tokenglass.*999"):
        Archive()
    assert {file.name: file.read_bytes() for file in path.parent.iterdir()} == {"chats.db": before}


def test_a_newer_databases_write_ahead_log_is_left_as_it_is(home, tmp_path):
    home.mkdir()
    with contextlib.closing(sqlite3.connect(tmp_path / "chats.db")) as newer:
        newer.executescript("PRAGMA journal_mode = WAL; CREATE TABLE later (x); PRAGMA user_version = 999")
        before = {name: (tmp_path / name).read_bytes() for name in ("chats.db", "chats.db-wal")}
    for name, data in before.items():
        (home / name).write_bytes(data)
    with pytest.raises(TokenglassError, match="newer Tokenglass"):
        Archive()
    assert {name: (home / name).read_bytes() for name in before} == before


def test_a_database_upgraded_while_open_is_no_longer_written(path):
    with Archive() as archive:
        query(path, "PRAGMA user_version = 999")
        before = path.read_bytes()
        with pytest.raises(TokenglassError, match="newer Tokenglass"):
            archive.save(chat_of("Hello"))
    assert path.read_bytes() == before


DAMAGE = {
    "not a database": lambda data: b"Dear diary" * 500,
    "one byte": lambda data: b"S",
    "cut short": lambda data: data[: len(data) // 2],
    "pages overwritten": lambda data: data[:16384] + b"\xff" * 16384 + data[32768:],
    "another program's": lambda data: data[:68] + b"else" + data[72:],
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_database_is_set_aside_and_never_overwritten(path, damage):
    damaged = damage(path.read_bytes())
    for _ in range(2):
        path.write_bytes(damaged)
        with Archive() as archive:
            archive.save(chat_of("Afresh"))
            assert "Afresh" in [chat.title for chat in archive.search()]
    aside = sorted(path.parent.glob("chats-damaged-*"))
    assert [file.read_bytes() for file in aside] == [damaged, damaged]
    assert str(aside[-1]) in archive.notice


def test_the_open_chat_survives_damage_that_is_found_later(path):
    chat = branched_chat()
    with Archive() as archive:
        archive.save(chat)
        with path.open("r+b") as file:
            file.write(bytes(100))
        archive.save(chat, chat.add(chat.path()[-1], Node("user", "More")))
        assert "set aside" in archive.notice
        assert contents(archive.load(chat.id)) == contents(chat)


@pytest.mark.parametrize(("fault", "words"), [("full", "disk is full"), ("read-only", "cannot be written")])
def test_a_failing_disk_is_named_and_the_same_save_works_later(path, monkeypatch, fault, words):
    disk, chat = Disk(monkeypatch), chat_of("word " * 20_000)
    with Archive() as archive:
        disk.fault = fault
        with pytest.raises(TokenglassError, match=words):
            archive.save(chat)
        assert [found.id for found in archive.search("France")] == ["capital00001"]
        assert archive.load(chat.id) is None
        disk.fault = None
        archive.save(chat)
        assert contents(archive.load(chat.id)) == contents(chat)
        assert archive.notice is None


def test_a_data_folder_that_cannot_be_made_is_named(home):
    home.write_text("a file")
    with pytest.raises(TokenglassError, match="Zoë 李"):
        Archive()


def test_a_locked_database_is_not_taken_for_damaged(path):
    with contextlib.closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(TokenglassError, match="locked"):
            database.Database(path, patience_seconds=0.01)
    assert [file.name for file in path.parent.iterdir()] == ["chats.db"]


def test_a_folder_name_is_not_read_as_an_address(home, monkeypatch):
    monkeypatch.setenv("TOKENGLASS_HOME", str(home / "50%25 #1"))
    with Archive() as archive:
        archive.save(chat_of("Hello"))
    assert query(home / "50%25 #1" / "chats.db", "SELECT title FROM chats") == [("Hello",)]
