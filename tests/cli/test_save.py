"""`run --save`, and the `chats` commands on what it stored."""

import json
import subprocess
import sys
import time

from tokenglass.errors import TokenglassError
from tokenglass.storage.archive import Archive


def load(chat_id):
    with Archive() as archive:
        return archive.load(chat_id)


def test_a_saved_exchange_holds_its_messages_settings_and_token_records(cli, tiny):
    messages = [("system", "Be brief."), ("user", "Hi 🦙"), ("assistant", "Hello"), ("user", "Why?")]
    given = json.dumps([{"role": role, "content": content} for role, content in messages]).encode()
    flags = ("--save", "--json", "--max-tokens", 5, "--temperature", 1.5, "--seed", 3, "--model", tiny)
    prompt, *tokens, done = cli("run", "--messages", "-", *flags, stdin=given).lines

    chat = load(done["chat_id"])
    assert [(node.role, node.text) for node in chat.path()] == [*messages[1:], ("assistant", done["text"])]
    assert (chat.title, chat.settings.system, chat.settings.sampling.temperature) == ("Hi 🦙", "Be brief.", 1.5)
    reply = chat.path()[-1].reply
    assert (list(reply.prompt.ids), reply.options.seed, reply.ending.reason) == (prompt["ids"], 3, "length")
    assert [(r.chosen.id, r.chosen.p_model) for r in reply.records] == [(t["id"], t["p_model"]) for t in tokens]


def test_a_raw_completion_is_saved_as_one_and_can_be_exported_and_imported(cli, tiny, tmp_path):
    result = cli("run", "The cat", "--raw", "--save", "--max-tokens", 3, "--model", tiny)
    (listed,) = cli("chats", "list", "--json").json
    assert (listed["title"], listed["messages"]) == ("The cat", 2) and listed["id"] in result.err

    assert "The cat" in cli("chats", "export", listed["id"], "--markdown").out
    assert cli("chats", "export", listed["id"], "--output", tmp_path / "cat.json").status == 0
    copy = load(cli("chats", "import", tmp_path / "cat.json", "--json").json["id"])
    assert copy.raw and copy.path()[-1].text + "\n" == result.out


def test_nothing_is_saved_unless_asked(cli, tiny):
    *_, done = cli("run", "Hi", "--json", "--max-tokens", 1, "--model", tiny).lines
    assert "chat_id" not in done
    assert cli("chats", "--json").json == []


def test_a_disk_that_fills_in_mid_reply_still_gives_the_text_and_then_fails(cli, tiny, monkeypatch):
    save = Archive.save

    def save_until_full(archive, conversation, node):
        if node.reply.ids:
            raise TokenglassError("The disk is full.")
        save(archive, conversation, node)

    monkeypatch.setattr(Archive, "save", save_until_full)
    result = cli("run", "Hi", "--save", "--json", "--max-tokens", 4, "--model", tiny)
    assert result.status == 1 and "The disk is full." in result.err
    assert json.loads(result.out.splitlines()[-1])["new_tokens"] == 4


def test_a_killed_run_keeps_what_it_had_printed_even_if_nobody_reads_the_rest(int8_folder):
    flags = ["--save", "--json", "--ignore-eos", "--top", "2000", "--model", str(int8_folder)]
    command = [sys.executable, "-m", "tokenglass", "run", "Tell me a story.", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            _, *tokens = (json.loads(process.stdout.readline()) for _ in range(4))
            # Events this long fill the pipe, so no later token comes to prompt a save.
            for _ in range(600):
                with Archive() as archive:
                    (chat,) = archive.search()
                if len(load(chat.id).path()[-1].reply.ids) >= len(tokens):
                    break
                time.sleep(0.05)
        finally:
            process.kill()
    question, node = load(chat.id).path()
    assert question.text == "Tell me a story."
    assert node.reply.ids[:3] == [token["id"] for token in tokens] and node.reply.ending is None
