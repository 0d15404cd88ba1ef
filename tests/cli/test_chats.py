import json

from tests.storage.samples import DATA, query

EXPORT = DATA / "chats-v1.json"
HISTORIES = DATA / "histories"
TITLE = "What is the capital of France?"


def test_with_no_chats_the_list_is_empty(cli):
    assert cli("chats", "list", "--json").json == []
    assert "no saved chats" in cli("chats", "list").out


def test_an_import_is_listed_and_exports_as_it_came(cli):
    chat = {"id": "capital00001", "title": TITLE, "messages": 6}
    assert cli("chats", "import", EXPORT, "--json").json.items() >= (chat | {"chats": [chat]}).items()
    [listed] = cli("chats", "list", "--json").json
    assert (listed["id"], listed["title"], listed["messages"]) == ("capital00001", TITLE, 6)
    assert json.loads(cli("chats", "export", "capital00001").out) == json.loads(EXPORT.read_bytes())


def test_a_second_import_gets_a_new_id(cli):
    ids = {cli("chats", "import", EXPORT, "--json").json["id"] for _ in range(2)}
    assert len(ids) == 2
    assert {chat["id"] for chat in cli("chats", "list", "--json").json} == ids


def test_markdown_goes_to_standard_output_or_a_file(cli, tmp_path):
    cli("chats", "import", EXPORT)
    printed = cli("chats", "export", "capital00001", "--markdown").out
    assert printed.startswith(f"# {TITLE}\n")
    assert cli("chats", "export", "capital00001", "--output", tmp_path / "chat.md").status == 0
    assert (tmp_path / "chat.md").read_text("utf-8") == printed


def test_a_name_that_ends_in_html_gets_a_page(cli, tmp_path):
    cli("chats", "import", EXPORT)
    assert cli("chats", "export", "capital00001", "--output", tmp_path / "chat.HTML").status == 0
    page = (tmp_path / "chat.HTML").read_text("utf-8")
    assert page.startswith("<!doctype html>") and f"<title>{TITLE}</title>" in page
    cli("chats", "export", "capital00001", "--output", tmp_path / "no" / "chat.html").assert_failed(2, "Cannot write")


def test_a_plain_list_can_come_from_standard_input_and_its_title_cannot_steer_the_terminal(cli):
    assert cli("chats", "import", "-", stdin=b'[{"role": "user", "content": "Hi\\u001b[2J"}]').status == 0
    assert cli("chats", "list").out.endswith("1  Hi [2J\n")


def test_bad_input_is_named_and_changes_nothing(cli, home, tmp_path):
    cli("chats", "import", EXPORT)
    before = (home / "chats.db").read_bytes()
    (tmp_path / "cut.json").write_bytes(EXPORT.read_bytes()[:500])
    cli("chats", "import", tmp_path / "cut.json").assert_failed(2, "cut.json", "not valid JSON")
    cli("chats", "import", tmp_path / "absent.json").assert_failed(2, "absent.json")
    cli("chats", "export", "nothing").assert_failed(2, "'nothing'", "chats list")
    cli("chats", "export", "capital00001", "--output", tmp_path).assert_failed(2, "Cannot write")
    assert (home / "chats.db").read_bytes() == before


def test_a_damaged_database_gives_a_warning_and_a_newer_one_an_error(cli, home):
    home.mkdir()
    (home / "chats.db").write_bytes(b"rubbish" * 99)
    result = cli("chats", "list", "--json")
    assert result.json == []
    assert "set aside" in result.err
    query(home / "chats.db", "PRAGMA user_version = 999")
    cli("chats", "list").assert_failed(1, "newer Tokenglass")


def test_a_history_lists_every_chat_names_a_bad_one_and_is_not_imported_twice(cli):
    [chat] = json.loads((HISTORIES / "import_openwebui.json").read_bytes())
    history = json.dumps([chat, {"title": "Broken", "chat": 5}, chat | {"id": "c2", "title": "Other"}]).encode()
    result = cli("chats", "import", "-", "--json", stdin=history)
    first, second = result.json["chats"]
    assert result.json.items() >= first.items()
    assert (first["title"], second["title"], second["messages"]) == ("Boiling eggs", "Other", 3)
    assert "Chat 2 of Standard input (“Broken”)" in result.err
    assert cli("chats", "import", "-", stdin=history).out == "2 chats were here already.\n"


def test_messages_from_an_export_are_its_shown_branch_whole(cli, tiny):
    def prompt(name):
        return cli("template", "--messages", HISTORIES / name, "Next", "--model", tiny).out

    ours, theirs = prompt("branched-export.json"), prompt("import_lmstudio.conversation.json")
    assert all(words in ours for words in ("Answer in French.", "The code is 4711.", "Summarise this", "Second try"))
    assert "First try" not in ours
    assert "Be brief." in theirs and "Seven minutes" in theirs and "About an hour" not in theirs
    unlabelled = json.dumps(json.loads((HISTORIES / "branched-export.json").read_bytes())["messages"]).encode()
    cli("template", "--messages", "-", "--model", tiny, stdin=unlabelled).assert_failed(2, "has branches")


def test_all_chats_go_to_one_file_that_imports_elsewhere(cli, tmp_path, monkeypatch):
    cli("chats", "export-all", tmp_path / "all.zip").assert_failed(2, "no saved chats")
    cli("chats", "import", HISTORIES)
    listed = cli("chats", "list", "--json").json
    assert cli("chats", "export-all", tmp_path / "all.zip", "--json").json == {"chats": len(listed)}
    monkeypatch.setenv("TOKENGLASS_HOME", str(tmp_path / "elsewhere"))
    assert cli("chats", "import", "-", stdin=(tmp_path / "all.zip").read_bytes()).out == "Imported 7 chats.\n"
    again = cli("chats", "list", "--json").json
    assert {chat["id"]: chat for chat in again} == {chat["id"]: chat for chat in listed}
