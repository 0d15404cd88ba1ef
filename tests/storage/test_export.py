import contextlib
import errno
import json
import os
import re

import pytest

from tests.storage.samples import DATA, branched_chat, chat_of, contents, read_import
from tokenglass import files
from tokenglass.chat.attachment import Attachment
from tokenglass.errors import InputError, TokenglassError
from tokenglass.storage import export
from tokenglass.storage.archive import Archive
from tokenglass.storage.export import export_text, write_export
from tokenglass.storage.importing import parse_import

MISSING = ...  # Unlike a bare object, it has the same name in every process.


def exported(chat, *, markdown=False):
    return "".join(export_text(chat, markdown=markdown))


def test_an_export_comes_back_exactly(tmp_path):
    chat = branched_chat()
    write_export(chat, tmp_path / "chat.json")
    back = read_import(tmp_path / "chat.json")
    assert (back.id, contents(back)) == (chat.id, contents(chat))


def test_an_export_is_json_that_strict_parsers_accept(tmp_path):
    chat = branched_chat()
    chat.draft = "a\0b\udc00"
    write_export(chat, tmp_path / "chat.json")
    document = json.loads((tmp_path / "chat.json").read_bytes().decode(), parse_constant=pytest.fail)
    assert document["draft"] == "a\0b\ufffd"
    assert document["messages"][2]["reply"]["tokens"][0]["piece"] == [0xF0, 0x9F]


def test_a_whole_number_may_be_written_with_a_point_unless_it_has_lost_digits():
    text = exported(chat := branched_chat())
    assert contents(parse_import(json.loads(text.replace('"kept":7', '"kept":7.0')), "a.json")) == contents(chat)
    with pytest.raises(InputError, match="seed"):
        parse_import(json.loads(re.sub(r'"options":{"seed":\d+', '"options":{"seed":9e18', text)), "a.json")


def test_an_import_gives_way_after_each_message():
    calls = []
    parse_import(json.loads(exported(chat_of("a", "b", "c"))), "a.json", lambda: calls.append(1))
    assert len(calls) == 3


def test_depth_is_no_problem():
    chat = chat_of(*map(str, range(1500)))
    assert contents(parse_import(json.loads(exported(chat)), "deep.json")) == contents(chat)


def test_a_version_1_export_passes_through_the_database_unchanged():
    with Archive() as archive:
        [chat_id] = archive.add([read_import(DATA / "chats-v1.json")])
        again = json.loads(exported(archive.load(chat_id)))
    assert again == json.loads((DATA / "chats-v1.json").read_bytes())


def test_markdown_holds_the_shown_branch(tmp_path):
    write_export(branched_chat(), tmp_path / "chat.MD")
    assert (tmp_path / "chat.MD").read_text("utf-8") == (
        "# Why is the sky blue?\n\n## System\n\nBe brief.\n\n"
        "## User\n\na.py:\n```\nprint('李')\n```\n\nWhy is the sky blue?\n\n"
        "## Assistant (Tiny; “🦙” chosen by the user)\n\n🦙\n\n## User\n\nGo on\n\n## Assistant (Tiny)\n\nCut sho\n"
    )


def test_markdown_closes_a_cut_code_block_and_keeps_the_title_as_text():
    text = exported(chat_of("<b>Code</b>", "````py\n```\nx =", "Next"), markdown=True)
    assert text.startswith("# \\<b\\>Code\\</b\\>\n")
    assert text.endswith("x =\n````\n\n## User\n\nNext\n")


@pytest.mark.parametrize(("limit", "words"), [("MAX_BYTES", "too large"), ("MAX_VALUES", "too many values")])
def test_an_export_and_an_import_stop_at_the_same_size(tmp_path, monkeypatch, limit, words):
    chat, path = chat_of(*["李" * 200_000] * 3), tmp_path / "chat.json"
    write_export(chat, path)
    whole = path.read_bytes()
    module, size = (export, len(whole)) if limit == "MAX_BYTES" else (files, len(re.findall(rb"[][{},]", whole)))
    monkeypatch.setattr(module, limit, size)
    write_export(chat, path)
    assert contents(read_import(path)) == contents(chat)
    monkeypatch.setattr(module, limit, size - 1)
    with pytest.raises(InputError, match=words):
        read_import(path)
    with pytest.raises(InputError, match=f"could not be imported again.*{words}"):
        write_export(chat, path)
    assert path.read_bytes() == whole


@pytest.mark.parametrize("part", ["attachment", "message"])
def test_text_that_an_import_refuses_is_exported_only_for_reading(part):
    """The first release let an import bring an attachment of any size."""
    chat = chat_of("Hi")
    document, [node] = json.loads(exported(chat)), chat.path()
    if part == "attachment":
        node.attachments, words = (Attachment("big.txt", "a" * 6_000_000),), "big.txt has too much.*5,000,000"
        document["messages"][0]["attachments"] = [{"name": "big.txt", "text": "a" * 6_000_000}]
    else:
        node.text = document["messages"][0]["content"] = "a" * 1_000_001
        words = "limit is 1,000,000"
    with pytest.raises(InputError, match=words):
        parse_import(document, "chat.json")
    with pytest.raises(InputError, match=words):
        exported(chat)
    assert node.content in exported(chat, markdown=True)


def test_a_failed_export_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "chat.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(TokenglassError, match=r"chat\.json: No space"):
        write_export(branched_chat(), tmp_path / "chat.json")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"chat.json": "old"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_plain_list_becomes_a_chat_with_its_system_message(tmp_path, encoding):
    messages = [("system", "Be brief."), ("user", "Café?"), ("assistant", "Oui.")]
    text = json.dumps([{"role": role, "content": text} for role, text in messages], ensure_ascii=False)
    (tmp_path / "plain.json").write_text(text, encoding)
    chat = read_import(tmp_path / "plain.json")
    assert (chat.title, chat.settings.system) == ("Café?", "Be brief.")
    assert [(node.role, node.text) for node in chat.path()] == messages[1:]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "not valid JSON"),
        ("[]", "list of messages"),
        ("[" * 100_000, "nested too deeply"),
        ('[{"role": "tool", "content": ""}]', "Message 1 of bad.json has the role 'tool'"),
        ('[{"role": "system", "content": "Hi"}]', "only a system message"),
        (" " * 2**20 + "[]", "limit is 1 MiB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_named(tmp_path, monkeypatch, text, words):
    monkeypatch.setattr(export, "MAX_BYTES", 2**20)
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(InputError, match=words):
        read_import(tmp_path / "bad.json")


def test_json_lines_are_a_list_of_messages(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(b'{"role": "user", "content": "A"}\r\n\r\n{"role": "ai", "content": "B"}\r\n')
    chat = read_import(tmp_path / "a.jsonl")
    assert [(node.role, node.text) for node in chat.path()] == [("user", "A"), ("assistant", "B")]


def test_an_export_that_another_program_saved_again_gives_the_same_chat():
    chat = branched_chat()
    chat.draft = ""
    document = json.loads(exported(chat), parse_int=lambda text: float(text) if len(text) < 16 else int(text))
    for message in document["messages"]:
        message |= {"role": message["role"].upper(), "content": [{"text": message["content"]}], "note": 1}
    assert contents(parse_import(document | {"draft": None}, "chat.json")) == contents(chat)


def put(document, path, value):
    for key in path[:-1]:
        document = document[key]
    if value is MISSING:
        del document[path[-1]]
    else:
        document[path[-1]] = value


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        ("version", 2, "version 2 export"),
        ("format", MISSING, "format is missing"),
        pytest.param("title", "a" * 32_768, "title must be text of up to 32,767", id="long title"),
        pytest.param("draft_attachments", [{}] * 51, "more than 50 files", id="many files"),
        pytest.param("messages.0.content", "a" * 1_000_001, "limit is 1,000,000", id="long message"),
        ("updated", 1e300, "updated must be a number"),
        ("settings.sampling.top_p", 2, "settings is wrong: top-p must be"),
        ("messages.0.parent", "m1", "messages[0].parent leads round in a cycle"),
        ("messages.1.parent", "nobody", "messages[1].parent must be null or the ID of a message"),
        ("messages.1.id", "m0", "messages[1].id repeats 'm0'"),
        ("messages.1.shown", "m0", "messages[1].shown must be"),
        ("messages.1.role", "user", "messages[1].role must be assistant"),
        ("messages.1.content", "Edited", "messages[1].content is not the text of its tokens"),
        ("messages.1.reply.inherited", 4, "inherited must be a whole number from 0 to 3"),
        ("messages.1.reply.begun.stepped.0.1", 10**9, "stepped[0][1] must be"),
        ("messages.1.reply.prompt.pieces.0", MISSING, "has 4 IDs but 3 pieces"),
        ("messages.1.reply.prompt.ids.0", 50_000, "ids[0] must be a whole number from 0 to 49,999"),
        ("messages.1.reply.tokens.0.p_model", float("nan"), "tokens[0].p_model must be a number from 0 to 1"),
        ("messages.1.reply.tokens.0.top.1.piece", [256], "top[1].piece[0] must be"),
    ],
    ids=str,
)
def test_a_fault_in_an_export_is_named_with_its_place(path, value, words):
    chat = branched_chat()
    for index, node in enumerate(chat.nodes()):
        node.id = f"m{index}"
    document = json.loads(exported(chat))
    put(document, [int(key) if key.isdigit() else key for key in path.split(".")], value)
    with pytest.raises(InputError) as refusal:
        parse_import(document, "chat.json")
    assert str(refusal.value).startswith("chat.json cannot be imported: ")
    assert words in str(refusal.value)


def places(value, path=()):
    """Every place in a document, taking only the first two items of a list."""
    members = value.items() if isinstance(value, dict) else enumerate(value[:2]) if isinstance(value, list) else ()
    for key, member in members:
        yield (*path, key)
        yield from places(member, (*path, key))


def test_any_changed_value_is_refused_or_gives_a_chat_that_saves_and_exports():
    document = json.loads(exported(branched_chat()))
    document["messages"][0]["shown"] = document["messages"][1]["id"]
    del document["messages"][2:]
    for token in document["messages"][1]["reply"]["tokens"]:
        del token["top"][1:]
    text, accepted = json.dumps(document), []
    for path in places(document):
        for value in (MISSING, None, True, -1, 10**400, float("inf"), "\0\ud800", [[]], {}):
            put(changed := json.loads(text), path, value)
            with contextlib.suppress(InputError):
                accepted.append(parse_import(changed, "chat.json"))
    with Archive() as archive:
        for chat, chat_id in zip(accepted, archive.add(accepted), strict=True):
            assert contents(parse_import(json.loads(exported(archive.load(chat_id))), "again.json")) == contents(chat)
    assert 50 < len(accepted) < 300
