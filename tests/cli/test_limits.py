"""Past a limit comes a refusal, in a process that has too little memory to do anything else."""

import json
import subprocess
import sys

import pytest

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

    huge = file("huge", "")
    with (tmp_path / "huge").open("r+b") as stream:
        stream.truncate(2**28 + 1)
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
    ]
    command = [sys.executable, "-c", CAPPED, json.dumps([arguments for arguments, _ in cases])]
    with (tmp_path / "huge").open("rb") as stream:
        printed = subprocess.check_output(command, stdin=stream, text=True)
    for (arguments, words), (status, said) in zip(cases, map(json.loads, printed.splitlines()), strict=True):
        assert (status, words in said) == (2, True), (arguments, said)


@pytest.mark.parametrize(("count", "size"), [(10_000, 1), (1, 1_000_000)])
def test_a_chat_within_the_limits_comes_back_whole(cli, count, size):
    messages = [{"role": "user", "content": "a" * size}] * count
    chat = cli("chats", "import", "-", "--json", stdin=json.dumps(messages).encode()).json["id"]
    exported = json.loads(cli("chats", "export", chat).out)["messages"]
    assert [{"role": one["role"], "content": one["content"]} for one in exported] == messages
