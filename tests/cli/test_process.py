"""What only a real process shows: signals, pipes, imports and sockets."""

import json
import os
import signal
import subprocess
import sys

import pytest

from tests.mock_hub import MockHub

WATCHED = """
import json, sys
events = []
sys.addaudithook(lambda event, _: event.startswith("socket.") and events.append(event))
from tokenglass.cli.main import main
statuses = [main(command) for command in json.loads(sys.argv[1])]
print(json.dumps([statuses, events, list(sys.modules)]))
"""


def start(*arguments, **options):
    return subprocess.Popen(
        [sys.executable, "-m", "tokenglass", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        **options,
    )


@pytest.fixture
def foreground():
    """A child inherits an ignored SIGINT, which is what a shell gives to tests that run in the background."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


def test_commands_on_an_installed_model_use_no_socket_no_network_code_and_no_qt(cli, tiny):
    commands = [["run", "Hi", "--max-tokens", "2"], ["tokenize", "Hi"], ["template", "Hi"], ["models", "list"]]
    commands = [[*command, "--model", "someone/tiny"] for command in [*commands, ["models", "pull"]]]
    with MockHub(tiny) as hub:
        assert cli("models", "pull", "someone/tiny").status == 0
        assert cli(*commands[0]).status == 0  # The first load rewrites the graph, with onnx.
        hub.requests.clear()
        printed = subprocess.check_output([sys.executable, "-c", WATCHED, json.dumps(commands)])
    statuses, socket_events, modules = json.loads(printed.splitlines()[-1])
    assert statuses == [0] * len(commands)
    assert socket_events == hub.requests == []
    assert {"PySide6", "huggingface_hub", "httpx2", "onnx"}.isdisjoint(modules)


def test_ctrl_c_ends_a_reply_with_the_reason_stopped(int8_folder, foreground):
    with start("run", "Hi", "--json", "--ignore-eos", "--model", int8_folder) as process:
        lines = [process.stdout.readline(), process.stdout.readline()]
        process.send_signal(signal.SIGINT)
        _, *tokens, done = map(json.loads, [*lines, *process.stdout])
    assert (process.returncode, done["reason"]) == (0, "stopped")
    assert done["text"] == "".join(token["text"] for token in tokens)


def test_ctrl_c_ends_a_stalled_download(tiny, home, foreground):
    with MockHub(tiny, stall=True) as hub, start("models", "pull", "someone/tiny") as process:
        assert hub.stalled.wait(120)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate()
    assert (process.returncode, out, err.splitlines()[-1]) == (1, "", "tokenglass: Cancelled.")
    assert list(home.glob("models/*")) == []


def test_a_closed_pipe_ends_a_reply_quietly(int8_folder):
    with start("run", "Hi", "--json", "--ignore-eos", "--model", int8_folder) as process:
        process.stdout.readline()
        process.stdout.close()
        complaints = [line for line in process.stderr if not line.endswith("…\n")]  # The rest is progress.
    assert (process.returncode, complaints) == (1, [])


def test_output_is_utf8_whatever_the_code_page(tiny):
    with start("template", "🦙 李", "--model", tiny, env=os.environ | {"PYTHONIOENCODING": "cp1252"}) as process:
        assert "🦙 李" in process.communicate()[0]


@pytest.mark.parametrize(
    ("command", "status", "said"),
    [
        ("chats list --json >&-", 0, ""),
        ("tokenize - --model nowhere <&-", 2, "nowhere"),
        ("chats export none 2>&-", 2, ""),
    ],
)
def test_a_closed_stream_is_an_empty_one(command, status, said):
    result = subprocess.run(f'"{sys.executable}" -m tokenglass {command}', shell=True, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (status, "")
    assert said in result.stderr and "Error" not in result.stderr
