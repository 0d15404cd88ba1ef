import sqlite3
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.storage.samples import Disk, begin_reply, branched_chat, chat_of, contents, finish, query, record, stream
from tokenglass.chat.conversation import Conversation, Node
from tokenglass.files import read_json
from tokenglass.storage import export
from tokenglass.storage.archive import Archive
from tokenglass.storage.importing import parse_import
from tokenglass.ui.state.chat_store import ChatStore

PATIENCE = 20_000


class Watched(ChatStore):
    """A store that keeps its signals, and whose answers can be waited for."""

    def __init__(self, qtbot):
        super().__init__()
        self.qtbot, self.failures, self.changes = qtbot, [], []
        self.failed.connect(self.failures.append)
        self.changed.connect(lambda: self.changes.append(threading.current_thread()))

    def until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE)

    def answer(self, method, *arguments):
        answers = []
        method(*arguments, lambda answer=None: answers.append((answer, threading.current_thread())))
        self.until(lambda: answers)
        assert answers[0][1] is threading.main_thread()
        return answers[0][0]

    def titles(self, query=""):
        return [chat.title for chat in self.answer(self.search, query)]


@pytest.fixture
def open_store(qtbot):
    stores = []
    yield lambda: stores.append(Watched(qtbot)) or stores[-1]
    for store in stores:
        store.close()


@pytest.fixture
def store(open_store):
    return open_store()


def on_disk(chat):
    with Archive() as archive:
        return archive.load(chat.id)


def test_a_touch_is_written_without_being_asked(store):
    store.touch(chat := branched_chat())
    store.until(lambda: store.changes)
    assert contents(on_disk(chat)) == contents(chat)
    assert store.changes == [threading.main_thread()]


def test_the_gui_thread_never_opens_the_database(open_store, monkeypatch):
    threads, connect = set(), sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda *a, **k: threads.add(threading.current_thread()) or connect(*a, **k))
    store = open_store()
    store.touch(chat_of("Hello"))
    store.close()
    assert threads
    assert not any(thread.is_alive() for thread in threads)


def test_a_load_sees_what_was_touched_and_not_what_came_after(store):
    chat = chat_of("Count")
    node = begin_reply(chat, chat.path()[0])
    store.touch(chat, stream(node, "1"))
    stream(node, " 2")
    loaded = store.answer(store.load, chat.id).path()[-1]
    assert (loaded.text, len(loaded.reply.records)) == ("1", 1)
    assert store.answer(store.load, "nothing") is None


def test_tokens_and_keystrokes_do_not_change_the_list(store):
    chat = chat_of("Count")
    node = begin_reply(chat, chat.path()[0])
    store.touch(chat, node)
    store.until(lambda: store.changes)
    for token in "1234":
        chat.draft += token
        store.touch(chat, stream(node, token))
        store.titles()
    assert len(store.changes) == 1


def test_a_write_from_elsewhere_changes_the_list(store):
    assert store.titles() == []
    with Archive() as other:
        other.save(chat_of("From the command line"))
    store.until(lambda: store.changes)
    assert store.titles() == ["From the command line"]


def test_only_the_newest_search_is_answered(store):
    store.touch(chat_of("Apples"))
    stale = []
    store.search("apples", stale.append)
    assert store.titles("pears") == []
    assert stale == []


def test_a_rename_outlasts_touches_of_a_copy_with_the_old_title(store):
    store.touch(chat := chat_of("Old"))
    store.rename(chat.id, "New")
    store.touch(chat)
    loaded = store.answer(store.load, chat.id)
    store.rename(chat.id, "Newer")
    store.touch(loaded)
    assert store.titles() == ["Newer"]


def test_a_delete_can_be_undone_until_the_store_closes(store, home):
    store.touch(chat := chat_of("Secret"))
    store.delete(chat.id)
    store.touch(chat, chat.add(chat.path()[0], Node("assistant", "Late")))
    assert (store.titles(), store.answer(store.load, chat.id)) == ([], None)
    store.restore(chat.id)
    assert contents(store.answer(store.load, chat.id)) == contents(chat)
    store.delete(chat.id)
    store.close()
    assert query(home / "chats.db", "SELECT count(*) FROM messages") == [(0,)]


def test_a_start_purges_what_a_killed_window_had_deleted(open_store, home):
    with Archive() as archive:
        archive.delete(*archive.add([chat_of("Secret")]))
    assert open_store().titles() == []
    assert query(home / "chats.db", "SELECT count(*) FROM messages") == [(0,)]


def test_closing_writes_the_last_keystroke(store):
    store.touch(chat := Conversation(draft="Unsent"))
    store.close()
    assert on_disk(chat).draft == "Unsent"


def test_an_export_is_of_the_moment_it_was_asked_for_and_imports_beside_the_original(store, tmp_path):
    store.touch(chat := branched_chat())
    before, done = contents(store.answer(store.load, chat.id)), []
    store.export_file(chat, tmp_path / "chat.json", lambda: done.append(True))
    finish(stream(chat.path()[-1], "rt"))
    store.until(lambda: done)
    new_id = store.answer(store.import_files, [tmp_path / "chat.json"]).chats[0].id
    assert new_id != chat.id
    assert contents(store.answer(store.load, new_id)) == before


def test_a_long_export_does_not_hold_up_saving(store, tmp_path, monkeypatch):
    begun, saved = threading.Event(), threading.Event()

    def endless(*_, **__):
        begun.set()
        while not saved.wait(0.01):
            yield " "

    monkeypatch.setattr(export, "export_text", endless)
    store.export_file(chat_of("Long"), tmp_path / "chat.json", lambda: None)
    try:
        store.until(begun.is_set)
        store.touch(chat := chat_of("Meanwhile"))
        store.until(lambda: on_disk(chat))
    finally:
        saved.set()


def test_a_bad_import_or_export_is_reported_each_time(store, tmp_path):
    (tmp_path / "bad.json").write_text("{")
    for _ in range(2):
        [problem] = store.answer(store.import_files, [tmp_path / "bad.json"]).problems
        assert problem.startswith("bad.json is not valid JSON")
    store.export_file(chat_of("Hello"), tmp_path / "absent" / "chat.md", pytest.fail)
    store.until(lambda: store.failures)
    assert store.titles() == []
    assert [message.split()[:2] for message in store.failures] == [["Cannot", "write"]]


@pytest.mark.parametrize("fault", ["full", "read-only"])
def test_a_failing_disk_is_reported_once_and_loses_nothing(open_store, monkeypatch, fault):
    disk, store = Disk(monkeypatch), open_store()
    store.touch(chat_of("Earlier"))
    store.titles()
    disk.fault = fault
    chat = chat_of("Long", "word " * 20_000)
    node = begin_reply(chat, chat.path()[-1])
    for token in "123":
        store.touch(chat, stream(node, token))
        assert store.titles() == ["Long", "Earlier"]
    assert store.unsaved
    assert len(store.failures) == 1
    assert contents(store.answer(store.load, chat.id)) == contents(chat)

    disk.fault = None
    store.until(lambda: not store.unsaved)
    assert contents(on_disk(chat)) == contents(chat)


def test_a_folder_that_cannot_be_made_is_tried_again(open_store, home):
    home.write_text("in the way")
    store = open_store()
    store.touch(Conversation())
    assert (store.titles(), store.unsaved) == ([], False)
    store.touch(chat := chat_of("Hello"))
    assert (store.titles(), store.unsaved, len(store.failures)) == (["Hello"], True, 1)
    home.unlink()
    store.close()
    assert not store.unsaved
    assert contents(on_disk(chat)) == contents(chat)


def test_with_a_newer_database_a_chat_can_still_be_exported(open_store, home, tmp_path):
    home.mkdir()
    query(home / "chats.db", "PRAGMA user_version = 999")
    before, store = (home / "chats.db").read_bytes(), open_store()
    store.touch(chat := branched_chat())
    store.answer(store.export_file, chat, tmp_path / "chat.json")
    store.close()
    assert ["newer Tokenglass" in message for message in store.failures] == [True]
    assert store.unsaved
    assert (home / "chats.db").read_bytes() == before
    assert contents(parse_import(read_json(tmp_path / "chat.json"), "chat.json")) == contents(chat)


def test_a_damaged_database_is_reported(open_store, home):
    home.mkdir()
    (home / "chats.db").write_bytes(b"rubbish" * 99)
    store = open_store()
    assert store.titles() == []
    assert ["set aside" in message for message in store.failures] == [True]


STREAMING = """
import itertools, time
from tests.storage.samples import begin_reply, chat_of, stream
from tokenglass.ui.state.chat_store import ChatStore

store, chat = ChatStore(), chat_of("Count", id="killed", draft="Unsent")
node = begin_reply(chat, chat.path()[0])
for number in itertools.count():
    store.touch(chat, stream(node, f" {number}"))
    print(number, flush=True)
    time.sleep(0.02)
"""


def test_a_killed_process_loses_less_than_a_second_of_its_reply():
    command = [sys.executable, "-c", STREAMING]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE) as process:
        for _ in range(90):
            assert process.stdout.readline()
        process.kill()
        made = 90 + len(process.stdout.readlines())
    with Archive() as archive:
        chat = archive.load("killed")
        assert archive.notice is None
    question, answer = chat.path()
    kept = len(answer.reply.ids)
    assert made - kept <= 50  # They come at no more than 50 a second.
    assert answer.reply.records == [record(f" {number}") for number in range(kept)]
    assert answer.text == "".join(f" {number}" for number in range(kept))
    assert (question.text, chat.draft, answer.reply.ending) == ("Count", "Unsent", None)


def test_a_deleted_message_and_its_undo_are_saved(store):
    store.touch(chat := branched_chat())
    before = contents(store.answer(store.load, chat.id))
    store.touch_deletion(chat, deletion := chat.delete(chat.path()[1], branch=True))
    assert (store.titles("Cut"), contents(on_disk(chat))) == ([], contents(chat))
    chat.restore(deletion)
    store.touch_deletion(chat, deletion)
    assert (store.titles("Cut"), contents(on_disk(chat))) == ([chat.title], before)


def test_chosen_chats_are_exported_even_if_the_disk_would_not_save_them(open_store, monkeypatch, tmp_path):
    disk, store = Disk(monkeypatch), open_store()
    store.touch(chat_of("Other"))
    store.titles()
    disk.fault = "read-only"
    store.touch(chat := branched_chat())
    store.pin(chat.id, True)
    assert store.answer(store.export_chats, [chat.id], tmp_path / "some.zip").chats == 1
    disk.fault = None
    store.delete(chat.id)
    assert [one.id for one in store.answer(store.import_files, [tmp_path / "some.zip"]).chats] == [chat.id]
    assert [one.pinned for one in store.answer(store.search, "")] == [True, False]
