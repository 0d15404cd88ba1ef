"""The server's socket and thread."""

import errno
import socket
import threading
from collections.abc import Callable
from functools import partial

import uvicorn
from starlette.middleware.cors import CORSMiddleware

from tokenglass.errors import TokenglassError
from tokenglass.server.exchange import Exchange
from tokenglass.server.guards import Guard, listed_origins
from tokenglass.server.routes import Routes
from tokenglass.service.requests import Aborted
from tokenglass.service.service import Service
from tokenglass.storage.server_settings import ServerSettings

HOST = "127.0.0.1"
_STOPPED = "The server was stopped."


def listen(port: int) -> socket.socket:
    """Take a port that only this computer can reach. Connections wait there until a `Server` has it."""
    try:
        listener = socket.create_server((HOST, port), backlog=512)
    except OSError as error:
        cause = "another program is using it" if error.errno == errno.EADDRINUSE else "the system does not allow it"
        raise TokenglassError(f"The server cannot use port {port}, because {cause}. Choose another port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # A token is sent at once, however small.
    return listener


class Server:
    """Serves on `listener` in a thread of its own, until it is closed.

    `observer` is called in the thread that owns the service, when a request arrives, gets its turn, and ends.
    """

    def __init__(
        self,
        service: Service,
        listener: socket.socket,
        settings: ServerSettings,
        observer: Callable[[Exchange], object],
    ) -> None:
        port = listener.getsockname()[1]
        self.url = f"http://{HOST}:{port}/v1"
        self._service = service
        self._routes = Routes(service, lambda exchange: service.mailbox.post(partial(observer, exchange), batched=True))
        app = CORSMiddleware(
            self._routes.app, listed_origins(settings), ("GET", "POST"), ("*",), allow_private_network=True
        )
        config = uvicorn.Config(
            Guard(app, settings, port),
            loop="asyncio",
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="critical",
            proxy_headers=False,
            timeout_graceful_shutdown=1,
        )
        self._uvicorn = uvicorn.Server(config)
        self._thread = threading.Thread(
            target=self._uvicorn.run, args=([listener],), name="tokenglass-server", daemon=True
        )
        self._thread.start()

    def close(self) -> None:
        """Requests that are still open get an error."""
        self._uvicorn.should_exit = True
        for connection in list(self._routes.connections):
            connection.post(Aborted(_STOPPED))
        self._thread.join()
        self._service.requests.release(_STOPPED)
