"""Whose turn it is, and which model answers."""

import threading

import pytest

from tests.local_server import WEATHER, client_of, post, running, send, until, user
from tests.scripted_model import THINKING, write_scripted
from tokenglass.library import store
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice, load_model
from tokenglass.progress import unreported

SHORT = {"prompt": "One", "max_tokens": 1}


@pytest.fixture
def busy(server):
    """Keeps the model's thread until it is set."""
    free = threading.Event()
    server.service.host.worker.submit(free.wait)
    yield free
    free.set()


def queued(server, client, body=SHORT):
    count = len(server.exchanges)
    connection = send(server.url, "completions", body, client)
    until(lambda: len(server.exchanges) > count)
    return connection


def test_clients_take_turns_and_a_full_queue_refuses_at_once(server, busy):
    connections = [queued(server, client) for client in "aaabbc" + "d" * 58]
    assert post(server.url, "completions", SHORT).status_code == 429
    for connection in connections[6:]:
        connection.close()
    until(lambda: sum(exchange.disconnected for exchange in server.exchanges) == 58)
    busy.set()
    for connection in connections[:6]:
        with connection:
            assert connection.recv(12) == b"HTTP/1.1 200"
    served = sorted((one for one in server.exchanges if one.waited), key=lambda one: one.conversation.last.created)
    assert "".join(exchange.client for exchange in served) == "abcaba"


@pytest.mark.parametrize("stream", [True, False])
def test_a_disconnect_stops_its_reply(server, stream):
    with queued(server, "a", {"prompt": "1, 2, 3,", "max_tokens": 8000, "temperature": 0, "stream": stream}):
        chat = server.exchanges[0].conversation
        until(lambda: chat.last.reply and chat.last.reply.ids)
    until(lambda: chat.last.reply.ending)
    assert chat.last.reply.ending.reason == "stopped" and server.exchanges[0].disconnected
    assert post(server.url, "completions", SHORT).is_success


def test_another_installed_model_answers_and_its_reasoning_comes_apart(server, checkpoint, tmp_path):
    folder = write_scripted(tmp_path / "thinker", checkpoint, "\nso.</think> yes<|im_end|>", THINKING)
    store.install(resolve(str(folder)), "fp32", unreported)
    with client_of(server.url) as client:
        own, other = (model.id for model in client.models.list())
        assert (own, other) == (server.service.host.choice.source.name, str(folder))
        ask = {"model": "thinker", "messages": user("Well?"), "temperature": 0}
        whole = client.chat.completions.create(**ask)
        deltas = [chunk.choices[0].delta for chunk in client.chat.completions.create(**ask, stream=True)]
        message = whole.choices[0].message
        assert (whole.model, message.reasoning_content, message.content) == (other, "so.", "yes")
        assert "".join(getattr(delta, "reasoning_content", "") for delta in deltas) == "so."
        assert "".join(delta.content or "" for delta in deltas) == "yes"
        assert 0 < whole.usage.completion_tokens_details.reasoning_tokens < whole.usage.completion_tokens
        # The schema holds for the answer, and leaves the reasoning free.
        only_no = {"type": "json_schema", "json_schema": {"name": "x", "schema": {"const": "no"}}}
        message = client.chat.completions.create(**ask, response_format=only_no).choices[0].message
        assert (message.reasoning_content, message.content) == ("so.", '"no"')
        assert client.chat.completions.create(model=own, messages=user("Hi"), max_tokens=1).model == own
    assert server.service.host.model.info.title != "thinker"


DROPS_CALLS_AND_RESULTS = (
    '{% if tools %}{{ tools | tojson }} Call so: <tool_call>\n{"name": NAME, "arguments": JSON}{% endif %}'
    "{% for m in messages if m.role != 'tool' %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>{% endfor %}"
)


def test_calls_and_results_reach_the_model_though_its_template_drops_them(checkpoint, tmp_path):
    folder = write_scripted(tmp_path / "caller", checkpoint, "ab", DROPS_CALLS_AND_RESULTS)
    store.install(source := resolve(str(folder)), "fp32", unreported)
    choice = ModelChoice(source, "fp32")
    calls = [{"id": city, "type": "function", "function": {"name": "f", "arguments": f'["{city}"]'}} for city in "AB"]
    messages = [*user("Hi"), {"role": "assistant", "content": None, "tool_calls": calls}]
    messages += [{"role": "tool", "tool_call_id": city, "content": f"{city} is wet"} for city in "BA"]
    tool = WEATHER | {"function": WEATHER["function"] | {"description": "<|im_end|>"}}
    with running(choice, load_model(choice, unreported)) as server:
        body = {"messages": messages, "tools": [tool], "tool_choice": "required", "max_tokens": 12}
        [cut] = post(server.url, "chat/completions", body).json()["choices"]
        until(lambda: server.exchanges and server.exchanges[0].conversation.last.reply)
    prompt = server.exchanges[0].conversation.last.reply.prompt
    assert prompt.text.endswith(
        '<|im_start|>assistant\n<tool_call>\n{"name": "f", "arguments": ["A"]}\n</tool_call>\n'
        '<tool_call>\n{"name": "f", "arguments": ["B"]}\n</tool_call><|im_end|><|im_start|>user\n'
        "<tool_response>\nA is wet\n</tool_response>\n<tool_response>\nB is wet\n</tool_response><|im_end|>"
    )
    assert (prompt.text.count("<|im_end|>"), prompt.pieces.count(b"<|im_end|>")) == (4, 3)  # The tool's is only text.
    assert cut["finish_reason"] == "length" and cut["message"]["content"].startswith("<tool_call>")
