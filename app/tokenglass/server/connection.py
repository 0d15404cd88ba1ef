"""One request's way through the server: read, queued, answered by the model's thread, and written back."""

import asyncio
import contextlib
import json
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Send

from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import Cancelled
from tokenglass.server.exchange import Exchange
from tokenglass.server.guards import parse_body, read_body
from tokenglass.server.refusals import refusal_of
from tokenglass.service.requests import RequestQueue, Task

Work = Callable[[Interrupt], Generator[dict[str, Any] | None, None, None]]
"""Runs in the model's thread, and gives the response or its chunks. None only lets other work in."""
Reader = Callable[[dict[str, Any], Exchange], tuple[Work, bool]]
"""Checks a body, and gives its work and whether that is streamed."""

_STREAM_HEADERS = [(b"content-type", b"text/event-stream; charset=utf-8"), (b"cache-control", b"no-cache")]


class Connection:
    """Serves one POST, in the server's thread. `report` is told whenever the exchange has moved on."""

    def __init__(self, request: Request, send: Send, queue: RequestQueue, report: Callable[[Exchange], object]) -> None:
        self._request, self._send, self._queue, self._report = request, send, queue, report
        self._loop, self._outbox = asyncio.get_running_loop(), asyncio.Queue[dict[str, Any] | Exception | None]()
        self._streaming = False
        client = "".join(filter(str.isprintable, request.headers.get("user-agent", "")[:60])) or "Unknown client"
        self._exchange = Exchange(str(request.url.replace(query="")), client)

    def post(self, item: dict[str, Any] | Exception | None) -> None:
        """From any thread: a part of the response, the error that ends it, or None at its end."""
        with contextlib.suppress(RuntimeError):  # The server has stopped.
            self._loop.call_soon_threadsafe(self._outbox.put_nowait, item)

    async def serve(self, reader: Reader) -> None:
        exchange = self._exchange
        try:
            exchange.body = await read_body(self._request)
            work, streamed = await run_in_threadpool(lambda: reader(parse_body(exchange.body), exchange))
            async with contextlib.aclosing(self._results(work)) as results:
                async for result in results:
                    await (self._event(json.dumps(result)) if streamed else self._whole(result, 200))
            if streamed:
                await self._event("[DONE]", last=True)
            exchange.status = 200
        except (ClientDisconnect, Cancelled):
            exchange.disconnected = True
        except Exception as error:  # The client must hear of it in the form that it can read.
            refusal = refusal_of(error)
            exchange.status, exchange.problem = refusal.status, str(refusal)
            if self._streaming:
                await self._event(json.dumps(refusal.body), last=True)
            else:
                await self._whole(refusal.body, refusal.status)
        exchange.seconds = exchange.elapsed
        self._report(exchange)

    async def _results(self, work: Work) -> AsyncGenerator[dict[str, Any], None]:
        interrupt = Interrupt()
        task = Task(self._exchange.client, self._steps(work, interrupt), interrupt)
        self._queue.add(task)
        self._report(self._exchange)
        watch = asyncio.create_task(self._watch())
        try:
            while (item := await self._outbox.get()) is not None:
                if isinstance(item, Exception):
                    raise item
                yield item
        finally:
            watch.cancel()
            self._queue.cancel(task)

    async def _watch(self) -> None:
        while (await self._request.receive())["type"] != "http.disconnect":
            pass
        if self._exchange.status is None:  # It also comes when the response is complete.
            self._outbox.put_nowait(ClientDisconnect())

    def _steps(self, work: Work, interrupt: Interrupt) -> Generator[None, None, None]:
        """In the model's thread."""
        exchange = self._exchange
        try:
            exchange.waited = exchange.elapsed
            self._report(exchange)
            with contextlib.closing(work(interrupt)) as results:
                for result in results:
                    if result is not None:
                        self.post(result)
                    yield
            self.post(None)
        except Exception as error:  # It is raised again in the server's thread, with none of the model's frames.
            self.post(error if isinstance(error, Cancelled) else refusal_of(error).with_traceback(None))

    async def _whole(self, body: dict[str, Any], status: int) -> None:
        text = json.dumps(body)
        self._exchange.status = status
        self._exchange.note_response(text)
        response = Response(text, status, {"retry-after": "1"} if status == 429 else None, "application/json")
        await response(self._request.scope, self._request.receive, self._send)

    async def _event(self, data: str, *, last: bool = False) -> None:
        if not self._streaming:
            self._streaming = True
            await self._send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
        self._exchange.note_response(text := f"data: {data}\n\n")
        await self._send({"type": "http.response.body", "body": text.encode(), "more_body": not last})
