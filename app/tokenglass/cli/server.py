"""`serve`: the local server, with no window."""

import contextlib
import os
import signal
import threading
import time
from argparse import Namespace
from weakref import WeakSet

from tokenglass.api.loading import ensure_embedding_model
from tokenglass.cli.inputs import chosen_model
from tokenglass.cli.output import print_json
from tokenglass.cli.serving import serving
from tokenglass.errors import TokenglassError
from tokenglass.server.exchange import Exchange
from tokenglass.server.listening import Server, listen
from tokenglass.storage.server_settings import ServerSettings
from tokenglass.terminal import warn

# No response waits for the main thread, and waking it for each token would take a core from the model.
_PAUSE_SECONDS = 0.2


def serve(arguments: Namespace) -> None:
    """It runs until Ctrl+C. The port is taken first, so that one in use is refused before the model loads."""
    key = os.environ.get("TOKENGLASS_API_KEY", "") if arguments.key is None else arguments.key
    settings, choice = ServerSettings(arguments.port, key, tuple(arguments.allow)), chosen_model(arguments)
    told = WeakSet[Exchange]()

    def tell(exchange: Exchange) -> None:
        if exchange.seconds is not None and exchange not in told:
            told.add(exchange)
            warn(" · ".join(filter(None, [exchange.client, exchange.route, exchange.outcome, exchange.problem])))

    with listen(settings.port) as listener, serving(choice) as (service, model):
        try:
            ensure_embedding_model()
        except TokenglassError as error:
            warn(f"/v1/embeddings will not answer. {error}")
        ending = threading.Event()
        before = {number: signal.signal(number, lambda *_: ending.set()) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            with contextlib.closing(Server(service, listener, settings, tell)) as server:
                if arguments.json:
                    print_json({"url": server.url})
                else:
                    print(f"Serving {model.info.name} at {server.url}. Ctrl+C stops it.", flush=True)
                while not ending.is_set():
                    time.sleep(_PAUSE_SECONDS)
                    service.mailbox.deliver()
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
