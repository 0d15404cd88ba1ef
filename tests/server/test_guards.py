"""What the server refuses. tests/peers/test_server.py has what it answers, with the recommended model."""

import socket

import httpx2
import pytest

from tests.local_server import WEATHER, post, running, user
from tokenglass.errors import TokenglassError
from tokenglass.server.listening import listen

CHAT, HELLO = "chat/completions", {"messages": user("Hello"), "max_tokens": 1}


def error_of(response, status):
    assert response.status_code == status, response.text
    error = response.json()["error"]
    assert error.keys() == {"message", "type", "param", "code"} and "Unexpected" not in error["message"]
    return error


def test_a_web_page_cannot_reach_it(server):
    for host in ("pages.example", "localhost.pages.example", "127.0.0.1.pages.example:80"):
        assert error_of(post(server.url, CHAT, HELLO, host=host), 403)["code"] == "foreign_host"
    for origin in ("http://pages.example", "null", "http://localhost:1"):
        response = post(server.url, CHAT, HELLO, origin=origin)
        assert error_of(response, 403)["code"] == "foreign_origin"
        assert "access-control-allow-origin" not in response.headers
    error_of(post(server.url, CHAT, HELLO, content_type="text/plain"), 415)
    assert post(server.url, CHAT, HELLO, host="localhost", content_type="application/json; charset=utf-8").is_success


def test_a_listed_origin_with_the_key_can(choice, int8_model):
    page = "http://localhost:3000"
    with running(choice, int8_model, key="s3cret", allowed=(page + "/", "Box.Test")) as server:
        for key in ("", "Bearer other", "s3cret", "Bearer s3creté".encode()):
            assert error_of(post(server.url, CHAT, HELLO, authorization=key), 401)["code"] == "invalid_api_key"
        error_of(httpx2.get(f"{server.url}/models", trust_env=False), 401)
        asks = {
            "origin": page,
            "access-control-request-method": "POST",
            "access-control-request-headers": "authorization",
        }
        assert httpx2.options(f"{server.url}/{CHAT}", headers=asks, trust_env=False).is_success
        response = post(server.url, CHAT, HELLO, origin=page, host="box.test:80", authorization="Bearer s3cret")
        assert response.is_success and response.headers["access-control-allow-origin"] == page


def test_it_listens_on_loopback_only_and_names_a_port_in_use():
    with listen(0) as listener:
        host, port = listener.getsockname()
        assert (listener.family, host) == (socket.AF_INET, "127.0.0.1")
        with pytest.raises(TokenglassError, match=f"port {port}, because another program is using it"):
            listen(port)


def test_bodies_that_are_too_large_or_not_json_and_routes_that_are_not_served(server):
    error_of(post(server.url, CHAT, b" " * (4 * 2**20 + 1)), 413)
    chunks, headers = (b" " * 2**20 for _ in range(5)), {"content-type": "application/json"}
    error_of(httpx2.post(f"{server.url}/{CHAT}", content=chunks, headers=headers, trust_env=False), 413)
    causes = {b"[" * 100_000: "nested", b"": "empty", b"[]": "object", b'{"a": 1,}': "line 1", b"\xff{}": "UTF-8"}
    for body, cause in causes.items():
        assert cause in error_of(post(server.url, CHAT, body), 400)["message"]
    error_of(post(server.url, "chats", {}), 404)
    error_of(httpx2.get(f"{server.url}/{CHAT}", trust_env=False), 405)


def schema(value):
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "x", "schema": value}}}


def test_a_parameter_that_cannot_be_honoured_is_refused_by_name(server, checkpoint):
    image = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}]
    refused = [
        ({"audio": {"voice": "x"}}, "audio"),
        ({"modalities": ["audio"]}, "modalities"),
        ({"functions": [WEATHER["function"]]}, "functions"),
        ({"temprature": 1}, "temprature"),
        ({"reasoning_effort": "high"}, "reasoning_effort"),
        ({"chat_template_kwargs": {"other": 1}}, "chat_template_kwargs.other"),
        ({"temperature": 3}, "temperature"),
        ({"temperature": float("nan")}, "temperature"),
        ({"n": 0}, "n"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"max_completion_tokens": 2}, "max_tokens"),
        ({"top_logprobs": 2}, "top_logprobs"),
        ({"stop": ["x"] * 17}, "stop"),
        ({"logit_bias": {"cat": 1}}, "logit_bias"),
        ({"logit_bias": {"1": 101}}, "logit_bias"),
        ({"logit_bias": {"49152": 1}}, "logit_bias"),
        ({"messages": []}, "messages"),
        ({"messages": [{}] * 10_001}, "messages"),
        ({"messages": image}, "messages[0]"),
        ({"messages": [{"role": "user", "content": "Hi", "name": "Ann"}]}, "messages[0].name"),
        ({"messages": [{"role": "tool", "content": "1", "tool_call_id": "a"}]}, "messages[0].tool_call_id"),
        ({"tools": [WEATHER]}, "tools"),  # This model's template has none.
        ({"tools": [{"type": "custom", "custom": {}}]}, "tools[0].type"),
        ({"tool_choice": "required"}, "tool_choice"),
        (schema({"type": "array", "uniqueItems": True, "x-guidance": {"lenient": True}}), "response_format"),
        (schema({"description": "x" * 70_000}), "response_format"),
        ({"response_format": {"type": "grammar"}}, "response_format.type"),
    ]
    for change, param in refused:
        for stream in (False, True):
            assert error_of(post(server.url, CHAT, HELLO | change | {"stream": stream}), 400)["param"] == param, change
    for change, param in [({"suffix": "x"}, "suffix"), ({"best_of": 2}, "best_of"), ({"prompt": ""}, "prompt")]:
        assert error_of(post(server.url, "completions", {"prompt": "a"} | change), 400)["param"] == param
    assert "vocabulary" in error_of(post(server.url, "completions", {"prompt": [49152]}), 400)["message"]
    # A name is never taken for a path or a Hub ID to fetch.
    for name in ("gpt-4o", "granite4-350m", "owner/name", str(checkpoint.parent)):
        assert error_of(post(server.url, CHAT, HELLO | {"model": name}), 404)["code"] == "model_not_found"
    assert error_of(post(server.url, "embeddings", {"input": "a"}), 404)["code"] == "model_not_found"

    harmless = {"user": "u", "metadata": {}, "store": False, "modalities": ["text"], "audio": None, "seed": -1}
    assert post(server.url, CHAT, HELLO | harmless | {"messages": user("\ud83d"), "stop": None}).is_success


def test_a_prompt_that_does_not_fit_is_never_cut(server):
    turns = [*user("word " * 3000), {"role": "assistant", "content": "Yes."}] * 3
    for route, body in (
        (CHAT, {"messages": turns + user("Hi"), "stream": True}),
        ("completions", {"prompt": [5] * 8192}),
    ):
        assert error_of(post(server.url, route, body), 400)["code"] == "context_length_exceeded"
