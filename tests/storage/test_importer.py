"""Imports of many chats: zips and folders, faults among them, a second import, and our own export of all chats."""

import io
import json
import zipfile

import pytest

from tests.storage.samples import branched_chat, chat_of, contents
from tests.storage.test_histories import CASES, SHOWN, case, chatgpt, text
from tokenglass.errors import Cancelled, InputError, TokenglassError
from tokenglass.storage import export
from tokenglass.storage.archive import Archive
from tokenglass.storage.histories import sources, streaming
from tokenglass.storage.histories.backup import write_backup
from tokenglass.storage.histories.importer import Importer
from tokenglass.storage.snapshot import Snapshot


@pytest.fixture
def archive():
    with Archive() as archive:
        yield archive


@pytest.fixture
def bring(archive, tmp_path):
    def run(data, name="conversations.json"):
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else json.dumps(data).encode())
        return Importer(archive.receive).run([tmp_path / name])

    return run


def history(count):
    [chat] = case("import_chatgpt_conversations.json")
    return [chat | {"conversation_id": f"c{number}", "title": f"Chat {number}"} for number in range(count)]


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(data := io.BytesIO(), "w", method) as archive:
        for name, value in files.items():
            archive.writestr(name, value if isinstance(value, str) else json.dumps(value))
    return data.getvalue()


@pytest.mark.parametrize(("name", "kind"), [("chat.md", "Markdown"), ("all.tar.GZ", "an archive other than a zip")])
def test_a_file_that_is_easily_mistaken_for_a_history_is_named_for_what_it_is(bring, name, kind):
    assert bring(b"# Eggs", name).problems[0].startswith(f"{name} is {kind}, which cannot be imported.")


def test_a_zip_or_a_folder_with_too_many_files_is_refused(bring, archive, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MAX_FILES", 2)
    assert bring(zipped(dict.fromkeys(("a.json", "b.png"), history(1))), "two.zip").chats
    assert "too many files. The limit is 2" in bring(zipped(dict.fromkeys("abc", "")), "three.zip").problems[0]
    assert "too many files" in Importer(archive.receive).run([tmp_path]).problems[0]


def test_one_bad_chat_is_named_and_the_rest_arrive(bring, archive):
    chats = history(4)
    chats[0] |= {"mapping": {"x": {"message": {"author": 3}}}, "title": "Bad\x1b[2J"}
    chats[3]["mapping"] = {}
    report = bring(chats)
    assert report.problems == [
        "Chat 1 of conversations.json (“Bad [2J”) cannot be imported from ChatGPT: "
        "mapping.x.message.author must be an object, not 3."
    ]
    assert report.summary() == "Imported 2 chats. Left out: 1 empty chat."
    assert {chat.title for chat in archive.search()} == {"Chat 1", "Chat 2"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_history_that_is_read_in_pieces_gives_the_same_chats(bring, monkeypatch, encoding):
    monkeypatch.setattr(streaming, "CHUNK", 100)
    chats = history(5)
    chats[3]["title"] = "Un café à la crème"
    data = json.dumps(chats, indent=1, ensure_ascii=False).encode(encoding)
    assert [chat.title for chat in bring(data).chats] == [chat["title"] for chat in chats]
    assert bring(zipped({"conversations.json": chats}), "a.zip").summary() == "5 chats were here already."


def test_of_a_long_history_that_was_cut_short_the_whole_chats_arrive(bring, monkeypatch):
    monkeypatch.setattr(streaming, "CHUNK", 100)
    report = bring(json.dumps(history(5)).encode()[:-200])
    assert (len(report.chats), ["not valid JSON" in problem for problem in report.problems]) == (4, [True])


def test_of_chatgpts_zip_only_the_conversations_are_read(bring):
    chats = history(3)
    files = {"conversations-000.json": chats[:2], "conversations-001.json": chats[2:], "user.json": {"id": 1}}
    report = bring(zipped(files | {"file-1.json": "{", "a.png": "x"}), "export")
    assert (report.summary(), report.problems) == ("Imported 3 chats.", [])


def test_a_folder_or_its_zip_gives_the_chats_of_any_program_in_it(bring, archive, tmp_path):
    files = {
        "threads/t1/messages.jsonl": (CASES / "import_jan_messages.jsonl").read_text("utf-8"),
        "threads/t1/thread.json": '{"id": "t1", "title": "From Jan"}',
        "1.conversation.json": (CASES / "import_lmstudio.conversation.json").read_text("utf-8"),
        "plain.jsonl": "\n".join(json.dumps({"messages": [{"role": "user", "content": words}]}) for words in "AB"),
        "settings.json": '{"theme": "dark"}',
    }
    zipfile.ZipFile(io.BytesIO(zipped(files))).extractall(tmp_path / "all")
    report = Importer(archive.receive).run([tmp_path / "absent.json", tmp_path / "all"])
    assert [chat.title for chat in report.chats] == ["Boiling eggs", "A", "B", "From Jan"]
    assert [problem.split()[:3] for problem in report.problems] == [
        ["Cannot", "read", f"{tmp_path / 'absent.json'}:".split()[0]],
        ["settings.json", "holds", "no"],
    ]
    assert bring(zipped(files), "all.zip").summary() == "4 chats were here already."


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: zipped({"conversations.json": " " * 2**21}), "would unpack to 2 MiB"),
        (lambda: zipped({f"{number}.json": " " * 2**19 for number in range(8)}), "would unpack to 4 MiB"),
        (lambda: zipped({"a.json": str(list(range(200_000)))}), "The limit is 1 MiB."),
        (lambda: zipped({"a.json": history(1)})[:-30], "damaged or unfinished"),
        (
            lambda: zipped({"a.json": history(1)}, zipfile.ZIP_STORED).replace(b"egg", b"hen"),
            "a.json in a.zip is damaged",
        ),
        (lambda: zipped({"a.json": history(1)}, zipfile.ZIP_BZIP2), "unusual compression"),
        (lambda: zipped({"a.png": "x"}), "holds no chats"),
        (
            lambda: zipped({"a.json": history(1), "tokenglass.json": {"format": "tokenglass-chats", "version": 2}}),
            "version 2 export, and this release reads up to 1. Update Tokenglass.",
        ),
    ],
)
def test_a_bad_zip_is_refused_with_its_cause(bring, monkeypatch, make, words):
    monkeypatch.setattr(export, "MAX_BYTES", 2**20)
    report = bring(make(), "a.zip")
    assert (report.chats, [words in problem for problem in report.problems]) == ([], [True]), report.problems


def test_a_later_export_adds_its_new_messages_and_undoes_nothing_that_was_done_here(bring, archive):
    turns = [(role, text(words), {}) for role, words in zip(["user", "assistant"] * 2, "ABCD", strict=True)]
    [first] = bring(chatgpt(*turns[:3])).chats
    chat = archive.load(first.id)
    archive.write(Snapshot.of_deletion(chat, chat.delete(chat.path()[1], branch=False)))
    archive.rename(chat.id, "Mine")
    assert bring(chatgpt(*turns)).summary() == "Added new messages to 1 chat."
    chat = archive.load(first.id)
    assert (chat.title, [node.text for node in chat.nodes()], len(chat.path())) == ("Mine", ["A", "C", "D"], 3)


@pytest.mark.parametrize("purged", [False, True])
def test_a_deleted_chat_can_be_imported_again(bring, archive, purged):
    archive.delete(bring(history(1)).chats[0].id)
    if purged:
        archive.purge()
    assert bring(history(1)).summary() == "Imported 1 chat."
    assert archive.load(archive.search()[0].id).path()[-1].text == SHOWN


def test_a_stopped_import_keeps_whole_chats_and_the_next_brings_the_rest(bring, archive, tmp_path):
    def stop(count, share):
        if archive.search():
            raise Cancelled

    chats = [chatgpt(("user", text("a" * 600_000), {}))[0] | {"id": number} for number in range(1, 4)]
    (tmp_path / "a.json").write_text(json.dumps(chats))
    report = Importer(archive.receive, stop).run([tmp_path / "a.json"])
    assert report.summary() == "The import was stopped. Imported 2 chats."
    assert bring(chats).summary() == "Imported 1 chat. 2 chats were here already."


def test_all_chats_come_back_exactly_with_their_pins(archive, tmp_path, monkeypatch):
    chats = [branched_chat(), chat_of("../a/b:c?"), chat_of(draft="Only a draft")]
    archive.add(chats)
    archive.mark(deleted={}, pinned={chats[1].id: True})
    listed = archive.search()
    assert write_backup(listed, archive.load, tmp_path / "all.zip").chats == 3
    assert Importer(archive.receive).run([tmp_path / "all.zip"]).summary() == "3 chats were here already."
    monkeypatch.setenv("TOKENGLASS_HOME", str(tmp_path / "elsewhere"))
    with Archive() as other:
        assert Importer(other.receive).run([tmp_path / "all.zip"]).problems == []
        assert other.search() == listed
        assert [contents(other.load(chat.id)) for chat in chats] == list(map(contents, chats))


def test_an_export_larger_than_any_one_file_imports_and_a_chat_that_would_not_is_named(archive, tmp_path, monkeypatch):
    monkeypatch.setattr(export, "MAX_BYTES", 2**19)
    archive.add([*(chat_of("a" * 400_000) for _ in range(3)), chat_of("Huge", "a" * 600_000)])
    report = write_backup(archive.search(), archive.load, tmp_path / "all.zip")
    assert [problem.split(".")[0] for problem in report.problems] == ["“Huge” was not exported"]
    assert Importer(archive.receive).run([tmp_path / "all.zip"]).summary() == "3 chats were here already."


def test_an_export_of_nothing_or_to_nowhere_is_refused_and_leaves_no_file(archive, tmp_path):
    (folder := tmp_path / "out").mkdir()
    with pytest.raises(InputError, match="no saved chats"):
        write_backup([], archive.load, folder / "all.zip")
    archive.add([chat_of("Hi")])
    with pytest.raises(InputError, match="Cannot write"):
        write_backup(archive.search(), archive.load, folder / "absent" / "all.zip")
    with pytest.raises(TokenglassError, match="no longer saved"):
        write_backup(archive.search(), lambda _: None, folder / "all.zip")
    assert list(folder.iterdir()) == []
