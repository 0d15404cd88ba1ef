"""Keeps web pages and oversized requests away from the model."""

import secrets
from typing import Any

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from tokenglass.files import check_shape, parse_json
from tokenglass.server.refusals import Refusal
from tokenglass.storage.server_settings import ServerSettings

MAX_BODY_BYTES = 4 * 2**20
MAX_DEPTH = 64

_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
_HOW_TO_LIST = "To accept it, list it in Settings, or give it to `tokenglass serve --allow`."


def listed_origins(settings: ServerSettings) -> list[str]:
    return [place.lower().removesuffix("/") for place in settings.allowed if "://" in place]


class Guard:
    """Middleware that checks a request's Host, Origin and key.

    Any web page can make a browser send to this computer. It then shows in the Origin or, if the page's own name has
    been pointed here, in the Host.
    """

    def __init__(self, app: ASGIApp, settings: ServerSettings, port: int) -> None:
        self._app, self._key = app, settings.key
        self._hosts = {*_LOOPBACK, *(_host_name(place) for place in settings.allowed if "://" not in place)}
        self._origins = {*(f"http://{host}:{port}" for host in self._hosts), *listed_origins(settings)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope["method"], Headers(scope=scope))
        await (JSONResponse(refusal.body, refusal.status) if refusal else self._app)(scope, receive, send)

    def _refusal(self, method: str, headers: Headers) -> Refusal | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        if _host_name(host) not in self._hosts:
            return Refusal(f"The Host {host[:100]!r} is not this computer. {_HOW_TO_LIST}", None, "foreign_host", 403)
        if origin is not None and origin.lower() not in self._origins:
            return Refusal(f"The Origin {origin[:100]!r} is not allowed. {_HOW_TO_LIST}", None, "foreign_origin", 403)
        scheme, _, key = headers.get("authorization", "").partition(" ")
        has_key = scheme.lower() == "bearer" and secrets.compare_digest(key.strip().encode(), self._key.encode())
        if self._key and not has_key and method != "OPTIONS":  # A browser first asks, with no key, whether it may send.
            return Refusal("The API key is missing or wrong.", None, "invalid_api_key", 401)
        return None


def _host_name(host: str) -> str:
    name, colon, port = host.lower().removesuffix("/").rpartition(":")
    return name if colon and port.isdecimal() else name + colon + port


async def read_body(request: Request) -> str:
    """The body's text. One that is too large is refused before it has all been read."""
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise Refusal("The body must be JSON, sent with the header Content-Type: application/json.", status=415)
    too_large = Refusal(f"The body is too large. The limit is {MAX_BODY_BYTES // 2**20} MiB.", status=413)
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    try:
        return body.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Refusal("The body must be JSON in UTF-8.") from None


def parse_body(text: str) -> dict[str, Any]:
    check_shape(text, "The body", max_depth=MAX_DEPTH)
    if not isinstance(body := parse_json(text, "The body"), dict):
        raise Refusal("The body must be a JSON object.")
    return body
