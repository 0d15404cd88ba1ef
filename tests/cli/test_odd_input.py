"""Odd text in each command, and a model's files as people save them."""

import json
import shutil

import pytest

from tests.odd_texts import DROPPED, ODD_TEXTS
from tests.short_tokenizer import SIZE, write_short_tokenizer
from tests.tiny_model import write_tiny_llama
from tokenglass.library import catalogue

GREEDY = ["--temperature", "0", "--max-tokens", "3", "--threads", "1", "--json"]


@pytest.fixture(scope="module")
def small(tmp_path_factory, checkpoint):
    text = write_short_tokenizer(tmp_path_factory.mktemp("text"), checkpoint)
    return write_tiny_llama(tmp_path_factory.mktemp("small"), text, vocab_size=SIZE)


def test_every_command_takes_odd_text_or_says_why_not(cli, small):
    for text in (DROPPED, "".join(ODD_TEXTS)):
        for command in (
            ["tokenize", text],
            ["template", text, "--system", text],
            ["run", text, "--system", text, "--save", "--max-tokens", "1"],
            ["run", text, "--raw", "--save", "--max-tokens", "1"],
            *(["inspect", what, text] for what in ("score", "neighbours", "merges")),
            *(["inspect", what, text, "--position", "0"] for what in ("attention", "layers")),
        ):
            result = cli(*command, "--model", small)
            assert result.status in (0, 2), ascii((command, result.err))
        name = text.replace("\0", "").replace("\ud800", "")  # These cannot be in an argument, but can be in a file.
        for command in (
            ["chats", "export", text],
            ["chats", "import", text],
            ["models", "remove", name],
            ["tokenize", "Hi", "--model", text],
        ):
            cli(*command).assert_failed(2)
    chats = cli("chats", "list", "--json").json
    assert len(chats) >= 3
    for chat in chats:
        exported = cli("chats", "export", chat["id"]).out
        assert cli("chats", "import", "-", "--json", stdin=exported.encode()).json["title"] == chat["title"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_model_saved_on_windows_with_null_and_extra_fields_gives_the_same_reply(cli, small, tmp_path, encoding):
    other = shutil.copytree(small, tmp_path / "other")
    template = json.loads((other / "tokenizer_config.json").read_text(encoding="utf-8"))["chat_template"]
    (other / "chat_template.jinja").write_text(template + "\n", encoding, newline="\r\n")
    (other / "generation_config.json").write_text('{"eos_token_id": null}', "utf-8")
    for path in other.glob("*.json"):
        value = json.loads(path.read_text(encoding="utf-8"))
        if path.name != "tokenizer.json":
            value = {"rope_scaling": None, "pad_token": None, "_note": ["Zoë"]} | value | {"chat_template": None}
            value = {key: float(item) if type(item) is int and item < 2**53 else item for key, item in value.items()}
        path.write_text(json.dumps(value, indent=2, ensure_ascii=False), encoding, newline="\r\n")
    clean, changed = (cli("run", "Hello", "--model", model, *GREEDY).lines[:-1] for model in (small, other))
    assert changed == clean


def test_a_note_of_an_added_folder_that_names_no_path_is_passed_over(cli, home, small):
    (home / "added").mkdir(parents=True)
    for number, folder in enumerate([str(small), f"{small}\0", "", None]):
        (home / "added" / f"{number}.json").write_text(json.dumps({"folder": folder, "note": 1}), "utf-16")
    names = [model["name"] for model in cli("models", "list", "--json").json]
    assert [name for name in names if not catalogue.find(name)] == [str(small)]


def test_an_empty_template_file_is_named(cli, small, tmp_path):
    other = shutil.copytree(small, tmp_path / "other")
    (other / "chat_template.jinja").write_bytes(b"\xef\xbb\xbf\r\n")
    cli("template", "Hello", "--model", other).assert_failed(2, "chat_template.jinja is empty")
