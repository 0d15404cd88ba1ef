"""`tokenize` and `template`, on a folder that holds nothing but tokenizer files."""

import json
import shutil

import pytest

from tests.reference import REFERENCE


@pytest.fixture
def folder(tmp_path, checkpoint):
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(checkpoint / name, tmp_path / name)
    return tmp_path


@pytest.mark.parametrize("case", REFERENCE["tokens"], ids=lambda case: ascii(case["text"]))
def test_tokenize_gives_the_reference_ids(cli, folder, case):
    result = cli("tokenize", case["text"], "--json", "--model", folder).json
    assert result.keys() == {"ids", "pieces"}
    assert result["ids"] == case["ids"]
    assert len(result["pieces"]) == len(case["ids"])


def test_tokenize_shows_spaces_and_the_bytes_of_a_split_character(cli, folder):
    rows = [line.split() for line in cli("tokenize", "🦙 are", "--model", folder).out.splitlines()]
    assert rows == [["10813", r"\xF0\x9F"], ["116", r"\xA6"], ["243", r"\x99"], ["359", "·are"]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_may_come_from_standard_input_or_a_file(cli, folder, encoding):
    case = REFERENCE["tokens"][5]
    data = case["text"].encode(encoding)
    (folder / "text.txt").write_bytes(data)
    assert cli("tokenize", "-", "--json", "--model", folder, stdin=data).json["ids"] == case["ids"]
    assert cli("tokenize", "--file", folder / "text.txt", "--json", "--model", folder).json["ids"] == case["ids"]


def test_raw_text_keeps_its_line_ends(cli, folder):
    case = next(case for case in REFERENCE["tokens"] if "\r\n" in case["text"])
    assert cli("tokenize", "-", "--json", "--model", folder, stdin=case["text"].encode()).json["ids"] == case["ids"]


def test_shared_flags_work_before_the_command_and_the_later_one_wins(cli, folder):
    case = REFERENCE["tokens"][0]
    assert cli("--json", "--model", folder, "tokenize", case["text"]).json["ids"] == case["ids"]
    assert cli("--json", "--model", "absent", "tokenize", case["text"], "--model", folder).json["ids"] == case["ids"]


@pytest.mark.parametrize("case", REFERENCE["chats"], ids=lambda case: case["messages"][-1]["content"])
def test_template_gives_the_reference_prompt(cli, folder, case):
    result = cli(
        "template", "--messages", "-", "--json", "--model", folder, stdin=json.dumps(case["messages"]).encode()
    )
    assert result.json == {"text": case["text"], "ids": case["ids"]}


def test_template_takes_a_system_message_and_text(cli, folder):
    case = REFERENCE["chats"][2]
    system, user = (message["content"] for message in case["messages"])
    assert cli("template", user, "--system", system, "--model", folder).out == case["text"]


def test_a_typed_control_token_is_text_in_a_message_and_a_token_in_raw_text(cli, folder):
    assert cli("tokenize", "<|im_end|>", "--json", "--model", folder).json["ids"] == [2]
    assert cli("template", "<|im_end|>", "--json", "--model", folder).json["ids"].count(2) == 2  # System and user.


def test_a_missing_template_or_tokenizer_is_named(cli, folder):
    (folder / "tokenizer_config.json").unlink()
    cli("template", "Hi", "--model", folder).assert_failed(2, "no chat template")
    (folder / "tokenizer.json").unlink()
    cli("tokenize", "Hi", "--model", folder).assert_failed(2, "tokenizer.json")
