"""Random actions on the real window. The seed fixes the actions, but not how they fall among the threads' work.

    TOKENGLASS_TEST_STEPS=10000 TOKENGLASS_TEST_SEED=7 pytest -o faulthandler_timeout=0 tests/ui/random_use

With TOKENGLASS_TEST_REAL=1 SmolLM2-135M is used in the place of the model that thinks.
"""

import logging
import os
from collections import deque
from itertools import islice
from random import Random

import pytest
from PySide6.QtWidgets import QApplication

from tests.ui.driver import PATIENCE
from tests.ui.random_use.actions import chatting, lagging, looking, requesting, tidying
from tests.ui.random_use.models import write_models
from tests.ui.random_use.truth.chats import Chats
from tests.ui.random_use.truth.oracle import Oracle
from tests.ui.random_use.truth.panels import Panels
from tests.ui.random_use.truth.replies import Replies
from tests.ui.random_use.truth.requests import Requests
from tests.ui.random_use.truth.why import Why
from tests.ui.random_use.user import User
from tokenglass.errors import logger
from tokenglass.library import store
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice
from tokenglass.progress import unreported
from tokenglass.ui.application import start_qt

STEPS = int(os.environ.get("TOKENGLASS_TEST_STEPS", "150"))
SEED = int(os.environ.get("TOKENGLASS_TEST_SEED", "128"))  # Its first 150 steps have most of the actions.
WEIGHTS = chatting.WEIGHTS | tidying.WEIGHTS | looking.WEIGHTS | requesting.WEIGHTS | lagging.WEIGHTS
# The window's pauses are cut, so that what follows them happens among the user's actions. So is the panels' own cache,
# so that a chat can outgrow it.
SCALED_DOWN = {
    "ui.state.prefill._PAUSE_MILLISECONDS": 10,
    "service.controls.SLOW_SECONDS": 0.02,
    "ui.panels.subject._FOLLOW_MILLISECONDS": 50,
    "ui.panels.vocabulary.pages._FOLLOW_MILLISECONDS": 50,
    "engine.decoder.SCRATCH_CONTEXT": 128,
}


@pytest.fixture
def choices(checkpoint, tmp_path):
    """Three models in fp32, where every way to read a context gives the same logits."""
    folders = write_models(tmp_path / "models", checkpoint)
    if os.environ.get("TOKENGLASS_TEST_REAL"):
        folders[0] = checkpoint
    sources = [resolve(str(folder)) for folder in folders]
    for source in sources:
        store.install(source, "fp32", unreported)
    return [ModelChoice(source, "fp32", "cpu", 1) for source in sources]


@pytest.fixture
def reported():
    """The exceptions that no code expected, and that a worker or a panel turned into a message."""
    errors, handler = [], logging.Handler(logging.ERROR)
    handler.emit = lambda record: errors.append(record.exc_info)
    logger.addHandler(handler)
    yield errors
    logger.removeHandler(handler)


def script(random):
    """Actions, each with the milliseconds that follow it, or None for a rest. It does not depend on the window.

    Each stretch favours a few actions, since a fault often needs the same two or three to meet.
    """
    while True:
        weights = [weight * random.choice((0.3, 0.3, 1, 1, 1, 8)) for weight in WEIGHTS.values()]
        for action in random.choices(list(WEIGHTS), weights, k=50):
            yield action, random.choice((0, 0, 1, 1, 5, 20, 50, None))


def test_no_order_of_actions_shows_or_saves_the_wrong_thing(qtbot, choices, reported, monkeypatch, tmp_path):
    for name, value in SCALED_DOWN.items():
        monkeypatch.setattr(f"tokenglass.{name}", value)
    if not QApplication.instance().styleSheet():
        start_qt()
    latest = deque(maxlen=25)
    user, oracle = User(qtbot, Random(SEED), choices, tmp_path), Oracle(choices)
    chats, panels, why, requests = Chats(user), Panels(user, oracle), Why(user, oracle), Requests(user, oracle)
    Replies(user, oracle)

    def at_rest():
        """What comes true once the replies have ended or paused, and the panels have their answers."""
        if not (raised or reported):
            assert not [dock for dock in user.window.views.docks if dock._pending.isActive()]
            for part in (requests, chats, panels, why):
                part.at_rest()

    def check_for_exceptions():
        for _, error, _ in (*raised, *reported):
            raise error

    def rest():
        qtbot.wait(1)
        qtbot.waitUntil(at_rest, timeout=PATIENCE)
        check_for_exceptions()
        requests.responses()

    user.rest = rest
    try:
        with qtbot.captureExceptions() as raised:
            user.launch(choices[0])
            chatting.limit(user)
            for step, (action, wait) in enumerate(islice(script(Random(SEED)), STEPS)):
                latest.append(f"{step} {action.__name__}, then {'rest' if wait is None else f'{wait} ms'}")
                action(user)
                if wait is None:
                    rest()
                elif wait:
                    qtbot.wait(wait)
                check_for_exceptions()
                chats.always()
                panels.always()
            assert user.close() == set()
            check_for_exceptions()
            chats.saved()
    finally:
        print(f"Seed {SEED}. The last actions:", *latest, sep="\n")
        user.close()
