"""The window's server under load: 16 clients, 500 requests, and some that disconnect."""

import gc
import json
import subprocess
import sys
from pathlib import Path

import psutil

import tokenglass
from tests.benchmarks.window import wait
from tests.local_server import user
from tests.ui.conftest import launch  # noqa: F401
from tokenglass.server.exchange import Exchange
from tokenglass.storage.server_settings import ServerSettings
from tokenglass.ui.state.serving import KEPT_REQUESTS

REQUESTS = 500
WORDS = ("rain", "cats", "Oslo", "bread", "seven", "music", "iron", "sleep", "owls", "glass")


def test_no_reply_is_wrong_memory_does_not_grow_and_the_window_chats_on(launch, int8_folder):  # noqa: F811
    with tokenglass.load(int8_folder) as model:
        options = [{"temperature": 1.5, "top_p": 1, "seed": seed, "max_tokens": 4} for seed in range(len(WORDS))]
        cases = [
            ({"messages": user(word)} | given, model.generate(word, **given).finish().text)
            for word, given in zip(WORDS, options, strict=True)
        ]
    assert len({text for _, text in cases}) == len(cases)
    app = launch()
    app.configure(seed=1, max_tokens=6)
    own, serving = app.ask("Name a colour."), app.workspace.serving
    serving.configure(True, ServerSettings(port=0))
    app.until(lambda: serving.url)
    ended = []
    app.session.service.finished.connect(lambda _: ended.append(None))

    def memory():
        gc.collect()
        return psutil.Process().memory_info().rss / 2**20

    def wait_for(count):
        while len(ended) < count and clients.poll() is None:
            wait(100)

    script = Path(__file__).with_name("load_clients.py")
    with subprocess.Popen(
        [sys.executable, script, serving.url, json.dumps(cases), str(REQUESTS)], stdout=subprocess.PIPE
    ) as clients:
        try:
            for count in (50, 100, 150):
                wait_for(count)
                app.session.regenerate(own)
                assert app.finish().reply.records == own.reply.records and clients.poll() is None
            wait_for(200)
            before = memory()
            wait_for(2 * REQUESTS)
            outcomes = json.loads(clients.stdout.read())
        finally:
            clients.kill()
    app.until(lambda: all(exchange.seconds for exchange in serving.exchanges))
    growth = memory() - before
    print(outcomes, f"growth: {growth:.1f} MiB")
    assert outcomes.keys() == {"right", "left"} and outcomes["right"] + outcomes["left"] == REQUESTS
    assert len(serving.exchanges) == app.window.requests.list.count() == KEPT_REQUESTS
    # The allocator moves the resident memory by several MiB either way, so the requests that live on are counted too.
    alive = sum(type(thing) is Exchange for thing in gc.get_objects())
    assert growth < 24 and alive <= KEPT_REQUESTS + 2
