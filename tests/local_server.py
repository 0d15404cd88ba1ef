"""A server in this process, and what tests send to one."""

import contextlib
import json
import socket
import threading
import time

import httpx2
import openai

from tokenglass.server.listening import Server, listen
from tokenglass.service.blocking import serve
from tokenglass.storage.server_settings import ServerSettings

WEATHER = {
    "type": "function",
    "function": {
        "name": "get_weather",
        "description": "Get the current weather in a city.",
        "parameters": {
            "type": "object",
            "properties": {"city": {"type": "string"}, "unit": {"enum": ["celsius", "fahrenheit"]}},
            "required": ["city"],
            "additionalProperties": False,
        },
    },
}


def user(text):
    return [{"role": "user", "content": text}]


def client_of(url, key="unused", *, strict=True):
    """OpenAI's own client. It takes any reply unless it is `strict`."""
    http = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(base_url=url, api_key=key, max_retries=0, http_client=http, _strict_response_validation=strict)


def post(url, route, body, **headers):
    """It is plain HTTP, so no time is spent on loading certificates."""
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    headers = {"content-type": "application/json"} | {name.replace("_", "-"): text for name, text in headers.items()}
    return httpx2.post(f"{url}/{route}", content=content, headers=headers, timeout=240, trust_env=False, verify=False)


def send(url, route, body, client="test"):
    """Send a request, and give its open socket."""
    content, port = json.dumps(body).encode(), httpx2.URL(url).port
    head = (
        f"POST /v1/{route} HTTP/1.1\r\nHost: localhost\r\nUser-Agent: {client}\r\nConnection: close\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n"
    )
    connection = socket.create_connection(("127.0.0.1", port), timeout=240)
    connection.sendall(head.encode() + content)
    return connection


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextlib.contextmanager
def running(choice, model, **settings):
    """The server gains its `service`, and the `exchanges` that it has had, in the order of their arrival."""
    service, exchanges, over = serve(choice, model), [], threading.Event()
    owner = threading.Thread(target=service.mailbox.wait, args=(over.is_set,))
    owner.start()
    server = Server(
        service, listen(0), ServerSettings(**settings), lambda one: one in exchanges or exchanges.append(one)
    )
    server.service, server.exchanges = service, exchanges
    try:
        yield server
    finally:
        server.close()
        over.set()
        owner.join()
        service.close()
