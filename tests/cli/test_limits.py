"""Past a limit comes a refusal, in a process that has too little memory to do anything else."""

import json
import struct
import subprocess
import sys

import pytest

from tests.storage.samples import DATA

# Windows and macOS have no such cap, and there only the refusals are checked.
CAPPED = """
import contextlib, io, json, sys
from tokenglass.cli import chats, run, text
from tokenglass.cli.main import main
if sys.platform == "linux":
    import psutil, resource
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 320 * 2**20,) * 2)
for arguments in json.loads(sys.argv[1]):
    with contextlib.redirect_stderr(io.StringIO()) as said:
        print(json.dumps([main(arguments), said.getvalue()]))
"""
MESSAGE = '{"role": "user", "content": "%s"}'


def test_input_past_a_limit_is_refused_within_320_mib(tmp_path):
    def file(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return str(tmp_path / name)

    def sparse(name, size, start=b"", end=b""):
        with (tmp_path / name).open("wb") as stream:
            stream.write(start)
            stream.truncate(size)
            stream.seek(size)
            stream.write(end)
        return str(tmp_path / name)

    def steering(name, texts):
        return "--steer", file(name, json.dumps({"layer": 0, "strength": 1, "towards": texts, "away": ["b"]}))

    huge = sparse("huge", 2**28 + 1)
    # The last record of a zip whose list of files takes 256 MiB, and a GGUF header with 15 million empty strings.
    listed = sparse("many.zip", 2**28, b"PK\3\4", struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, 1, 1, 2**28, 0, 0))
    strings = sparse("many.gguf", 2**27, struct.pack("<4sI3QcIIQ", b"GGUF", 3, 0, 1, 1, b"a", 9, 8, 15_000_000))
    tiny = ("--model", str(DATA / "model-v1"))
    cases = [
        (["tokenize", "--file", huge], "limit is 8 MiB"),
        (["run", "-"], "limit is 8 MiB"),
        (["run", "--file", file("long", "a" * 1_000_001)], "1,000,001 characters"),
        (["run", "--messages", huge], "limit is 64 MiB"),
        (["run", "--replay", huge], "limit is 64 MiB"),
        (["run", "--messages", file("one", MESSAGE % ("a" * 1_000_001))], "limit is 1,000,000"),
        (["chats", "import", huge], "limit is 256 MiB"),
        (["chats", "import", file("many", f"[{','.join([MESSAGE % 'a'] * 100_001)}]")], "limit is 100,000"),
        (["chats", "import", file("deep", "[" * 101 + "]" * 101)], "limit is 100 levels"),
        (["chats", "import", file("wide", "[" + "[]," * 9_000_000 + "[]]")], "too many values"),
        (["chats", "import", listed], "limit is 24 MiB"),
        (["run", "Hi", "--attach", huge, *tiny], "limit is 100 MiB"),
        (["run", "Hi", "--attach", sparse("long.txt", 100 * 2**20), *tiny], "limit is 5,000,000 characters"),
        (["run", "Hi", *["--attach", huge] * 51, *tiny], "up to 50 attached"),
        (["run", "Hi", "--schema", huge], "limit is 8 MiB"),
        (["run", "Hi", "--schema", file("schema", json.dumps({"enum": ["a"] * 100_000}))], "limit is 65,536"),
        (["run", "Hi", *["--stop=a"] * 17], "up to 16 texts"),
        (["run", "Hi", "--stop", "a" * 257], "256 characters"),
        (["run", "Hi", "--steer", huge], "limit is 8 MiB"),
        (["run", "Hi", *steering("examples", ["a"] * 101)], "up to 100 examples"),
        (["run", "Hi", *steering("example", ["a" * 10_001])], "up to 10,000 characters"),
        (["tokenize", "Hi", "--model", strings], "more than 2,097,152 strings"),
    ]
    command = [sys.executable, "-c", CAPPED, json.dumps([arguments for arguments, _ in cases])]
    with (tmp_path / "huge").open("rb") as stream:
        printed = subprocess.check_output(command, stdin=stream, text=True)
    for (arguments, words), (status, said) in zip(cases, map(json.loads, printed.splitlines()), strict=True):
        damaged = strings in arguments  # That is a fault of the model, and not of the input.
        assert (status, words in said) == (1 if damaged else 2, True), (arguments, said)


@pytest.mark.parametrize(("count", "size"), [(10_000, 1), (1, 1_000_000)])
def test_a_chat_within_the_limits_comes_back_whole(cli, count, size):
    messages = [{"role": "user", "content": "a" * size}] * count
    chat = cli("chats", "import", "-", "--json", stdin=json.dumps(messages).encode()).json["id"]
    exported = json.loads(cli("chats", "export", chat).out)["messages"]
    assert [{"role": one["role"], "content": one["content"]} for one in exported] == messages
