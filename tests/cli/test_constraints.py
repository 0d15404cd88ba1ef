"""`run --schema` and `--stop`, and the same in Python."""

import json

import jsonschema
import pytest

import tokenglass
from tokenglass.storage.archive import Archive
from tokenglass.storage.replay_file import replay_json

PERSON = {
    "type": "object",
    "properties": {"name": {"type": "string", "maxLength": 20}, "alive": {"type": "boolean"}},
    "required": ["name", "alive"],
    "additionalProperties": False,
}


def test_a_reply_fits_its_schema_and_is_saved_exported_and_replayed_with_it(cli, int8_folder, tmp_path):
    (file := tmp_path / "person.json").write_text(json.dumps(PERSON, indent=2), encoding="utf-16", newline="\r\n")
    *_, done = cli(
        "run", "Who was Ada Lovelace?", "--schema", file, "--model", int8_folder, "--json", "--save", "--seed", 1
    ).lines
    jsonschema.validate(json.loads(done["text"]), PERSON)
    with tokenglass.load(int8_folder) as model:
        for schema in (PERSON, file, {"type": "json_schema", "json_schema": {"name": "person", "schema": PERSON}}):
            assert model.generate("Who was Ada Lovelace?", schema=schema, seed=1).finish().text == done["text"]
        for wrong in ({"schema": [1]}, {"schema": {"type": {1}}}, {"stop": [1]}, {"stop": ""}):
            with pytest.raises(tokenglass.InputError, match=next(iter(wrong))):
                model.generate("Hi", **wrong)

    assert cli("chats", "export", done["chat_id"], "--output", tmp_path / "chat.json").status == 0
    exported = json.loads((tmp_path / "chat.json").read_text(encoding="utf-8"))
    first = exported["messages"][1]["reply"]["tokens"][0]
    assert json.loads(exported["settings"]["constraints"]["schema"]) == PERSON
    # Left to itself, the model would start a sentence.
    assert first["top"][0]["id"] in first["ruled_out"]["listed"] and first["ruled_out"]["p_model"] > 0.99
    copy = cli("chats", "import", tmp_path / "chat.json", "--json").json["id"]
    with Archive() as archive:
        reply, copied = (archive.load(chat).last.reply for chat in (done["chat_id"], copy))
    assert (copied.options, copied.records) == (reply.options, reply.records)
    (tmp_path / "replay.json").write_text(replay_json(reply))
    again = cli("run", "--replay", tmp_path / "replay.json", "--model", int8_folder)
    assert (again.out, again.err) == (done["text"] + "\n", "")


def test_a_reply_ends_before_a_stop_string(cli, int8_folder):
    counting = ("run", "1, 2, 3,", "--raw", "--temperature", 0, "--model", int8_folder, "--json")
    _, *tokens, done = cli(*counting, "--stop", "never", "--stop", "5, 6").lines
    assert (done["text"], done["reason"]) == (" 4, ", "stop") and "".join(one["text"] for one in tokens) == " 4, "
    *_, done = cli(*counting, "--stop", "5, 6", "--max-tokens", 6).lines
    assert (done["text"], done["reason"]) == (" 4, 5,", "length")


def test_a_schema_that_cannot_be_enforced_is_refused_before_the_model_loads(cli, tmp_path):
    file = tmp_path / "schema.json"
    causes = {'{"not": {"type": "string"}}': "not", '{"type": "text"}': "text", "[]": "JSON object", "{": "valid JSON"}
    for text, cause in causes.items():
        file.write_text(text)
        cli("run", "Hi", "--schema", file).assert_failed(2, cause)
    file.write_text("{}")
    cli("run", "Hi", "--schema", file, "--ignore-eos").assert_failed(2, "ignore-eos")
    cli("run", "Hi", "--stop", "").assert_failed(2, "stop")
    cli("serve", "--port", 70000).assert_failed(2, "port")
    cli("serve", "--allow", "*").assert_failed(2, "origin")
