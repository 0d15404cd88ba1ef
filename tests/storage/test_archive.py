import shutil
import subprocess
import sys
import zlib
from dataclasses import replace
from pathlib import Path

import pytest

from tests.storage.samples import (
    DATA,
    begin_reply,
    branched_chat,
    chat_of,
    contents,
    finish,
    query,
    read_import,
    stream,
)
from tokenglass.chat.attachment import Attachment
from tokenglass.chat.conversation import Conversation, Node
from tokenglass.chat.settings import ChatSettings
from tokenglass.chat.turn import Begun, ReplyOptions
from tokenglass.engine.cache import PassSplit
from tokenglass.storage import packing
from tokenglass.storage.archive import Archive, ChatSummary


@pytest.fixture
def archive():
    with Archive() as archive:
        yield archive


def reopened(chat):
    with Archive() as archive:
        return archive.load(chat.id)


def test_a_tree_comes_back_exactly(archive):
    chat = branched_chat()
    archive.save(chat, *chat.nodes())
    assert contents(reopened(chat)) == contents(chat)
    assert archive.search() == [ChatSummary(chat.id, "Why is the sky blue?", chat.updated, 7, False)]


def test_a_long_chat_is_not_limited_by_recursion(archive):
    chat = chat_of(*map(str, range(1500)))
    archive.save(chat)
    assert [node.text for node in reopened(chat).path()] == list(map(str, range(1500)))


def test_a_branch_switch_is_kept(archive):
    chat = branched_chat()
    archive.save(chat)
    for parent in (chat.path()[0], chat.root):
        parent.shown = parent.children[-1]
        archive.save(chat, parent.shown)
        assert contents(reopened(chat)) == contents(chat)


def test_a_message_is_never_stored_without_its_parents(archive):
    chat = chat_of("One")
    archive.save(chat)
    archive.save(chat, chat.add(chat.add(chat.path()[0], Node("assistant", "Two")), Node("user", "Three")))
    assert contents(reopened(chat)) == contents(chat)


def test_a_save_packs_only_the_new_tokens(archive, monkeypatch):
    chat = chat_of("Count")
    node = stream(begin_reply(chat, chat.path()[0]), *map(str, range(300)))
    archive.save(chat, node)
    packed, pack = [], packing.pack_records
    monkeypatch.setattr(packing, "pack_records", lambda records: packed.append(len(records)) or pack(records))
    monkeypatch.setattr(packing, "pack_prompt", None)
    for tokens in (["a", "b"], [], ["c"]):
        archive.save(chat, stream(node, *tokens))
    assert packed == [2, 1]
    assert contents(reopened(chat)) == contents(chat)


def test_a_finished_run_is_stored_as_one_batch_and_can_be_continued(archive, home):
    chat = chat_of("Count")
    node = begin_reply(chat, chat.path()[0])
    for token in ("1", " 2", " 3"):
        archive.save(chat, stream(node, token))
    archive.save(chat, finish(node, "length"))

    chat = archive.load(chat.id)
    node = chat.path()[-1]
    node.reply.inherited, node.reply.options, node.reply.ending = 3, ReplyOptions(5), None
    node.apply(Begun(PassSplit.of({4, 5, 6}), 6))
    for token in (" 4", " 5"):
        archive.save(chat, stream(node, token))
        assert contents(reopened(chat)) == contents(chat)
    archive.save(chat, finish(node))
    assert contents(reopened(chat)) == contents(chat)
    assert query(home / "chats.db", "SELECT text FROM batches ORDER BY first_token") == [("1 2 3",), (" 4 5",)]


def test_records_and_prompts_stay_packed_until_used_and_need_no_database(archive, monkeypatch):
    chat = branched_chat()
    archive.save(chat)
    with monkeypatch.context() as patch:
        patch.setattr(zlib, "decompress", None)
        loaded = archive.load(chat.id)
        archive.save(loaded, *loaded.nodes())
    archive.close()
    assert contents(loaded) == contents(chat)


def test_a_loaded_begun_acts_as_any_other(archive):
    chat = branched_chat()
    archive.save(chat)
    begun = reopened(chat).path()[1].reply.begun
    assert {Begun(PassSplit.of({0, 2, 3}), 1)} == {begun}
    assert replace(begun, reused=0) == Begun(PassSplit.of({0, 2, 3}), 0) != begun


def test_a_draft_alone_keeps_a_chat_and_names_it(archive):
    chat = Conversation()
    archive.save(chat)
    assert archive.search() == []
    chat.draft = "Dear\nSanta"
    archive.save(chat)
    assert [(found.title, found.messages) for found in archive.search("santa")] == [("Dear Santa", 0)]
    assert contents(reopened(chat)) == contents(chat)
    chat.draft = ""
    archive.save(chat)
    assert (archive.search(), reopened(chat)) == ([], None)
    chat.draft_attachments = (Attachment("list.txt", "A sledge"),)
    archive.save(chat)
    assert [found.title for found in archive.search()] == ["list.txt"]
    assert contents(reopened(chat)) == contents(chat)


def test_nul_is_kept_and_a_lone_surrogate_is_replaced(archive):
    def chat_with(text):
        files = (Attachment(text, text),)
        chat = Conversation(ChatSettings(text), False, text, text, files, "same", 1, 2)
        chat.root.add(Node("user", text, files, id="one", created=3))
        return chat

    archive.save(chat := chat_with("a\0b\ud83d needle"))
    assert contents(reopened(chat)) == contents(chat_with("a\0b\ufffd needle"))
    assert len(archive.search("needle")) == 1


def test_a_deleted_chat_stays_hidden_when_saved_and_can_be_restored(archive):
    chat = chat_of("Hello")
    archive.save(chat)
    archive.delete(chat.id)
    archive.save(chat, chat.add(chat.path()[0], Node("assistant", "Late")))
    assert (archive.search(), reopened(chat)) == ([], None)
    archive.restore(chat.id)
    assert contents(reopened(chat)) == contents(chat)


def test_a_purge_erases_the_words_from_the_file_for_good(archive, home):
    chat = branched_chat()
    archive.add([chat, chat_of("Another")])
    assert b"ayleigh" in (home / "chats.db").read_bytes()
    archive.delete(chat.id)
    archive.purge()
    archive.save(chat, *chat.nodes())
    assert b"ayleigh" not in (home / "chats.db").read_bytes()
    assert query(home / "chats.db", "SELECT count(*) FROM prompts") == [(0,)]
    assert archive.add([chat]) == [chat.id]
    assert contents(reopened(chat)) == contents(chat)


def test_a_save_keeps_what_another_process_wrote(archive):
    chat = chat_of("Question")
    archive.save(chat)
    with Archive() as other:
        theirs = other.load(chat.id)
        other.save(theirs, theirs.add(theirs.path()[0], Node("assistant", "Theirs")))
        other.rename(chat.id, "Their title")
    archive.save(chat, chat.add(chat.path()[0], Node("assistant", "Ours")))
    both = reopened(chat)
    assert (both.title, [node.text for node in both.nodes()]) == ("Their title", ["Question", "Theirs", "Ours"])


def test_a_copy_loaded_in_mid_reply_does_not_cut_the_reply(archive):
    chat = chat_of("Count")
    node = begin_reply(chat, chat.path()[0])
    archive.save(chat, stream(node, "1"))
    early = archive.load(chat.id)
    archive.save(chat, finish(stream(node, " 2")))
    archive.save(early, *early.nodes())
    assert contents(reopened(chat)) == contents(chat)


def test_damaged_records_cost_a_reply_only_its_numbers(archive, home):
    chat = branched_chat()
    archive.save(chat)
    query(home / "chats.db", "UPDATE batches SET packed = randomblob(99) WHERE text = '🦙'")
    path = archive.load(chat.id).path()
    assert [(node.text, bool(node.reply)) for node in path[1::2]] == [("🦙", False), ("Cut sho", True)]
    assert "damaged" in archive.notice


def test_processes_can_create_and_write_the_database_at_once():
    program = (
        "from tests.storage.samples import chat_of; from tokenglass.storage.archive import Archive\n"
        "print(flush=True); input()\n"
        "with Archive() as archive:\n"
        "    for _ in range(20): archive.save(chat_of('Hello'))"
    )
    command, root = [sys.executable, "-c", program], Path(__file__).parents[2]
    writers = [subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(2)]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.write(b"\n")
        writer.stdin.flush()
    for writer in writers:
        writer.communicate()
    assert [writer.returncode for writer in writers] == [0, 0]
    with Archive() as archive:
        assert len(archive.search("hello")) == 40


def test_a_version_1_database_opens(home):
    home.mkdir()
    shutil.copyfile(DATA / "chats-v1.db", home / "chats.db")
    with Archive() as archive:
        listed = [(chat.title, chat.messages, chat.raw) for chat in archive.search()]
        assert listed == [("The cat sat on the", 2, True), ("What is the capital of France?", 6, False)]
        [found] = archive.search("日本")
        chat = archive.load(found.id)
        assert contents(chat) == contents(read_import(DATA / "chats-v1.json"))
        answer = chat.path()[1]
        assert (answer.text, answer.reply.ids[5]) == ("The capital of France is Paris.", 7042)
        assert answer.parent.children[0].reply.records[0].chosen.piece == b"\xf0\x9f"
        archive.save(chat, finish(stream(chat.path()[-1], ".")))
        assert contents(archive.load(chat.id)) == contents(chat)
        assert archive.notice is None
