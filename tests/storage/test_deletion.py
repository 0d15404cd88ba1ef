"""Deleting a message or a branch, and undoing that: in the tree, in the database and in its index."""

import random

import pytest

from tests.storage.samples import begin_reply, branched_chat, chat_of, contents, stream
from tokenglass.chat.conversation import Node
from tokenglass.storage.archive import Archive
from tokenglass.storage.snapshot import Snapshot


@pytest.fixture
def archive():
    with Archive() as archive:
        yield archive


def texts(chat):
    return [node.text for node in chat.path()]


def test_a_message_goes_alone_or_with_its_branch_and_a_neighbour_is_then_shown():
    chat = chat_of("A", "B", "C", "D")
    chat.delete(chat.path()[1], branch=False)
    assert texts(chat) == ["A", "C", "D"]
    other = chat.add(chat.path()[0], Node("user", "E"))
    chat.delete(other, branch=True)
    assert texts(chat) == ["A", "C", "D"]
    chat.delete(chat.path()[1], branch=True)
    assert [node.text for node in chat.nodes()] == texts(chat) == ["A"]


@pytest.mark.parametrize("branch", [False, True])
@pytest.mark.parametrize("index", range(7))
def test_any_deletion_is_stored_and_its_undo_works_on_a_copy_that_was_loaded_since(archive, index, branch):
    chat = branched_chat()
    node = list(chat.nodes())[index]
    chat.show(node)
    before = contents(chat)
    archive.add([chat])
    deletion = chat.delete(node, branch=branch)
    archive.write(Snapshot.of_deletion(chat, deletion))
    copy = archive.load(chat.id)
    assert contents(copy) == contents(chat)
    assert archive.search()[0].messages == 7 - len(deletion.nodes)
    assert copy.restore(deletion)
    assert not copy.restore(deletion)
    archive.write(Snapshot.of_deletion(copy, deletion))
    assert contents(archive.load(chat.id)) == contents(copy) == before


def test_changes_that_gather_into_one_write_store_what_the_tree_holds(archive):
    for seed in range(10):
        chance, chat, undoable = random.Random(seed), chat_of("A", "B", "C", draft="kept"), []
        pending = Snapshot.take(chat, ())
        for step in range(40):
            nodes, action = list(chat.nodes()), chance.random()
            if action < 0.35 and nodes:
                undoable.append(chat.delete(chance.choice(nodes), branch=chance.random() < 0.3))
                snapshot = Snapshot.of_deletion(chat, undoable[-1])
            elif action < 0.6 and undoable:
                deletion = undoable.pop()
                assert chat.restore(deletion)
                snapshot = Snapshot.of_deletion(chat, deletion)
            else:
                snapshot = Snapshot.take(chat, [chat.add(chance.choice([chat.root, *nodes]), Node("user", str(step)))])
            pending = snapshot.after(pending)
            if chance.random() < 0.2:
                archive.write(pending)
                assert contents(archive.load(chat.id)) == contents(chat), (seed, step)
                pending = Snapshot.take(chat, ())


def test_search_follows_a_deletion_and_its_undo_and_a_purge_erases_the_words(archive, home):
    archive.add([chat := chat_of("Hello", "Rayleigh", "Bye")])
    deletion = chat.delete(chat.path()[1], branch=False)
    archive.write(Snapshot.of_deletion(chat, deletion))
    assert [len(archive.search(word)) for word in ("rayleigh", "bye")] == [0, 1]
    archive.purge()
    assert b"ayleigh" not in (home / "chats.db").read_bytes()
    chat.restore(deletion)
    archive.write(Snapshot.of_deletion(chat, deletion))
    assert len(archive.search("rayleigh")) == 1


def test_a_deleted_reply_that_still_runs_is_not_saved_again(archive):
    chat = chat_of("A", "B", "C")
    reply = stream(begin_reply(chat, chat.path()[-1]), "One")
    archive.add([chat])
    archive.write(Snapshot.of_deletion(chat, chat.delete(chat.path()[1], branch=True)))
    archive.save(chat, stream(reply, " more"))
    assert [node.text for node in archive.load(chat.id).nodes()] == ["A"]


def test_a_chat_with_nothing_left_leaves_the_list_and_undo_brings_it_back(archive):
    archive.add([chat := chat_of("A", "B")])
    deletion = chat.delete(chat.path()[0], branch=True)
    archive.write(Snapshot.of_deletion(chat, deletion))
    assert archive.search() == []
    chat.restore(deletion)
    archive.write(Snapshot.of_deletion(chat, deletion))
    assert texts(archive.load(chat.id)) == ["A", "B"]


def test_an_undo_waits_for_the_undo_of_the_message_before_it():
    chat = chat_of("A", "B", "C")
    later, earlier = (chat.delete(chat.path()[-1], branch=True) for _ in range(2))
    assert [chat.restore(deletion) for deletion in (later, earlier, later)] == [False, True, True]
    assert texts(chat) == ["A", "B", "C"]
