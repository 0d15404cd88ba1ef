import json

import pytest

import tokenglass
from tests.document_files import HANDBOOK, SAMPLES, handbook_opening, published_embedding_model
from tests.mock_hub import MockHub
from tokenglass.storage.archive import Archive
from tokenglass.storage.replay_file import replay_json

GREEK = "Όχι"


def test_a_short_pdf_is_read_whole_with_no_embedding_model(cli, int8_folder, home):
    question = "When is the invoice due?"
    arguments = ("--attach", SAMPLES / "attach_invoice.pdf", "--temperature", 0, "--max-tokens", 16, "--json")
    prompt, *_, done = cli("run", question, *arguments, "--model", int8_folder).lines
    text = "Invoice 17: two chairs, 80 euros, due on Friday."
    assert prompt["passages"] == [{"file": "attach_invoice.pdf", "page": 1, "text": text}]
    assert f"attach_invoice.pdf:\n```\n{text}\n```\n\n{question}" in prompt["text"]
    assert "Friday" in done["text"]
    assert not (home / "models").exists()


def test_a_long_file_gets_the_embedding_model_once_and_offline_is_searched_by_words(cli, int8_folder, tmp_path):
    def template(question):
        result = cli("template", question, "--attach", handbook_opening(tmp_path), "--model", int8_folder, "--json")
        assert all(passage["text"] in result.json["text"] for passage in result.json["passages"])
        return result.json["text"], result.err

    with MockHub(published_embedding_model(), status=404) as hub:
        text, notices = template("Who founded the station?")
        assert "Ingrid Halvorsen" in text and "words alone" in notices
        hub.status = None
        text, notices = template("How heavy can my suitcase be?")
        assert "32 kilograms" in text and "Downloading Xenova/all-MiniLM-L6-v2" in notices
        assert template("How heavy can my suitcase be?") == (text, "")


def test_passages_are_saved_exported_imported_and_replayed(cli, tiny, tmp_path):
    with MockHub(tmp_path, status=404):
        arguments = ("--attach", HANDBOOK, "--model", tiny, "--max-tokens", 2, "--json")
        prompt, *_, done = cli("run", "Where is the boat shed?", *arguments, "--save").lines
    exported = json.loads(cli("chats", "export", done["chat_id"]).out)
    (tmp_path / "chat.json").write_text(json.dumps(exported))
    copy = cli("chats", "import", tmp_path / "chat.json", "--json").json["id"]
    assert json.loads(cli("chats", "export", copy).out)["messages"] == exported["messages"]
    with Archive() as archive:
        question, answer = archive.load(copy).path()
    assert question.attachments[0].searchable
    assert answer.reply.prompt.reading.missed
    (tmp_path / "replay.json").write_text(replay_json(answer.reply))
    assert cli("run", "--replay", tmp_path / "replay.json", "--json").lines[0] == prompt

    exported["messages"][1]["reply"]["prompt"]["reading"]["read"][0]["score"] = 7
    (tmp_path / "chat.json").write_text(json.dumps(exported))
    cli("chats", "import", tmp_path / "chat.json").assert_failed(2, "prompt.reading.read[0].score")
    exported["messages"][0]["attachments"][0]["text"] = "a" * 6_000_000
    (tmp_path / "chat.json").write_text(json.dumps(exported))
    cli("chats", "import", tmp_path / "chat.json").assert_failed(2, "attachments[0]", "5,000,000 characters")


def test_a_guess_is_named_and_an_encoding_overrides_it_but_not_unicode_beside_it(cli, tiny, tmp_path):
    guessed = cli("template", "Hi", "--attach", SAMPLES / "attach_cp1250.csv", "--model", tiny)
    assert "piękna łąka" in guessed.out
    assert "Windows-1250" in guessed.err and "--encoding" in guessed.err
    assert "Windows-1251" in cli("template", "--file", SAMPLES / "code-1251.txt", "--model", tiny).err

    for name, encoding in (("old.txt", "cp1253"), ("new.txt", "utf-8"), ("question.txt", "utf-8")):
        (tmp_path / name).write_text(GREEK, encoding)
    files = ("--attach", tmp_path / "old.txt", "--attach", tmp_path / "new.txt", "--file", tmp_path / "question.txt")
    named = cli("template", *files, "--encoding", "windows-1253", "--model", tiny)
    assert (named.out.count(GREEK), named.err) == (3, "")


def test_a_bad_file_or_encoding_is_refused_before_any_model_loads(cli, tmp_path):
    (tmp_path / "cut.pdf").write_bytes(b"%PDF-1.4\n")
    cli("run", "Hi", "--attach", tmp_path / "cut.pdf").assert_failed(2, "cut.pdf is damaged")
    cli("run", "Hi", "--attach", tmp_path / "none.txt").assert_failed(2, "none.txt is not a file")
    cli("run", "Hi", "--attach", HANDBOOK, "--encoding", "klingon").assert_failed(2, "--encoding", "klingon")


def test_python_attaches_as_the_command_does(cli, tiny):
    path = SAMPLES / "attach_cp1250.csv"
    command = cli("run", "Hi", "--attach", path, "--model", tiny, "--max-tokens", 1, "--json").lines[0]
    with tokenglass.load(tiny) as model:
        with pytest.warns(UserWarning, match="Windows-1250") as warnings:
            prompt = model.generate("Hi", attach=path, max_tokens=1).finish().prompt
        assert warnings[0].filename == __file__
        assert prompt == model.template("Hi", attach=[str(path)], encoding="cp1250")
        with pytest.raises(tokenglass.InputError, match="attach must be a path"):
            model.generate("Hi", attach=3)
    assert (prompt.ids, list(map(vars, prompt.passages))) == (command["ids"], command["passages"])
