"""The routes of OpenAI's API that are served."""

import contextlib
from collections.abc import Callable, Generator
from functools import partial
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from tokenglass.engine.interrupt import Interrupt
from tokenglass.server import models
from tokenglass.server.answering import Answering
from tokenglass.server.connection import Connection, Reader, Work
from tokenglass.server.embeddings import embed, embeddings_order
from tokenglass.server.exchange import Exchange
from tokenglass.server.orders import Order, chat_order, completion_order
from tokenglass.server.refusals import Refusal, refusal_of
from tokenglass.server.responses import Writer
from tokenglass.service.service import Service


class Routes:
    """`app` is the ASGI application, and `connections` are the requests that it has not finished."""

    def __init__(self, service: Service, report: Callable[[Exchange], object]) -> None:
        self.service, self.report = service, report
        self.connections: set[Connection] = set()
        readers: dict[str, Reader] = {
            "chat/completions": partial(self._generation, chat_order),
            "completions": partial(self._generation, completion_order),
            "embeddings": lambda body, _: (partial(embed, embeddings_order(body)), False),
        }
        routes = [Route(f"/v1/{path}", _Post(self, reader), methods=["POST"]) for path, reader in readers.items()]
        routes += [Route("/v1/models", self._models), Route("/v1/models/{name:path}", self._model)]
        self.app = Starlette(
            routes=routes, exception_handlers=dict.fromkeys((HTTPException, Refusal, Exception), _refuse)
        )

    def _models(self, _: Request) -> JSONResponse:
        return JSONResponse({"object": "list", "data": models.descriptions(self.service.host.choice)})

    def _model(self, request: Request) -> JSONResponse:
        name, known = (
            request.path_params["name"],
            {one["id"]: one for one in models.descriptions(self.service.host.choice)},
        )
        if name not in known:
            raise models.not_found(name, list(known))
        return JSONResponse(known[name])

    def _generation(
        self, read: Callable[[dict[str, Any]], Order], body: dict[str, Any], exchange: Exchange
    ) -> tuple[Work, bool]:
        order = read(body)
        order.conversation.temporary, exchange.conversation = True, order.conversation
        choice = models.named(order.given.model, self.service.host.choice)

        def work(interrupt: Interrupt) -> Generator[dict[str, Any] | None, None, None]:
            answering, writer = Answering(order, exchange, self.service, interrupt), Writer(order, choice.source.name)
            made = []
            with contextlib.closing(answering.deltas(self.service.requests.model(choice))) as deltas:
                for delta in deltas:
                    made += [delta] if delta and not order.given.stream else []
                    yield writer.chunk(delta) if delta and order.given.stream else None
            usage = answering.usage
            yield from writer.last_chunks(usage) if order.given.stream else [writer.whole(made, usage)]

        return work, order.given.stream


class _Post:
    """An endpoint that writes its own response, since it learns only in the queue whether it can stream one."""

    def __init__(self, routes: Routes, reader: Reader) -> None:
        self._routes, self._reader = routes, reader

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        routes = self._routes
        connection = Connection(Request(scope, receive), send, routes.service.requests, routes.report)
        routes.connections.add(connection)
        try:
            await connection.serve(self._reader)
        finally:
            routes.connections.discard(connection)


def _refuse(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        served = "GET /v1/models, and POST /v1/chat/completions, /v1/completions and /v1/embeddings"
        message = f"{request.method} {request.url.path[:200]} is not served. Tokenglass has {served}."
        error = Refusal(message, status=error.status_code)
    refusal = refusal_of(error)
    return JSONResponse(refusal.body, refusal.status)
