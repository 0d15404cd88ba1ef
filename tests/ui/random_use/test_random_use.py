"""Random actions on the real window. The seed fixes the actions, but not how they fall among the threads' work.

    TOKENGLASS_TEST_STEPS=10000 TOKENGLASS_TEST_SEED=7 pytest tests/ui/random_use

With TOKENGLASS_TEST_REAL=1 the first of the three models is SmolLM2-135M.
"""

import logging
import os
from collections import deque
from random import Random

import pytest
from PySide6.QtWidgets import QApplication

from tests.tiny_model import write_tiny_gemma, write_tiny_gpt2, write_tiny_llama
from tests.ui.driver import PATIENCE
from tests.ui.random_use.truth import Truth
from tests.ui.random_use.user import WEIGHTS, User
from tokenglass.errors import logger
from tokenglass.library import store
from tokenglass.library.source import resolve
from tokenglass.progress import unreported
from tokenglass.ui.application import start_qt

STEPS = int(os.environ.get("TOKENGLASS_TEST_STEPS", "150"))
SEED = int(os.environ.get("TOKENGLASS_TEST_SEED", "0"))
CONTEXT = 256
# The window's pauses are cut, so that what follows them happens among the user's actions.
HASTE = {
    "ui.state.prefill._PAUSE_MILLISECONDS": 10,
    "service.controls.SLOW_SECONDS": 0.02,
    "ui.panels.subject._FOLLOW_MILLISECONDS": 50,
    "ui.panels.vocabulary.pages._FOLLOW_MILLISECONDS": 50,
}


@pytest.fixture
def folders(request, checkpoint, tmp_path):
    """Three models in fp32, where every way to read a context gives the same logits. The last has no template."""
    writers = (write_tiny_llama, write_tiny_gemma, write_tiny_gpt2)
    tiny = [write(tmp_path / write.__name__, checkpoint) for write in writers]
    folders = [store.install(resolve(str(folder)), "fp32", unreported) for folder in tiny]
    if os.environ.get("TOKENGLASS_TEST_REAL"):
        folders[0] = request.getfixturevalue("fp32_folder")
    return folders


@pytest.fixture
def reported():
    """The exceptions that no code expected, and that a worker or a panel turned into a message."""
    errors, handler = [], logging.Handler(logging.ERROR)
    handler.emit = lambda record: errors.append(record.exc_info)
    logger.addHandler(handler)
    yield errors
    logger.removeHandler(handler)


def test_no_order_of_actions_shows_or_saves_the_wrong_thing(qtbot, folders, reported, monkeypatch):
    for name, value in HASTE.items():
        monkeypatch.setattr(f"tokenglass.{name}", value)
    if not QApplication.instance().styleSheet():
        start_qt()
    # Apart from the user's own choices, which depend on what the window offers at that moment.
    script, latest = Random(SEED), deque(maxlen=25)
    user = User(qtbot, Random(SEED), folders, CONTEXT)
    truth = Truth(user)

    def check_for_exceptions():
        for _, error, _ in (*raised, *reported):
            raise error

    try:
        with qtbot.captureExceptions() as raised:
            for step, action in enumerate(script.choices(list(WEIGHTS), list(WEIGHTS.values()), k=STEPS)):
                wait = script.choice((0, 0, 1, 1, 5, 20, 50, None))
                latest.append(f"{step} {action}, then {'rest' if wait is None else f'{wait} ms'}")
                getattr(user, action)()
                if wait is None:
                    qtbot.waitUntil(lambda: None if raised or reported else truth.at_rest(), timeout=PATIENCE)
                    truth.replies()
                elif wait:
                    qtbot.wait(wait)
                check_for_exceptions()
                truth.always()
            assert user.close() == set()
            check_for_exceptions()
            truth.saved()
    finally:
        print(f"Seed {SEED}. The last actions:", *latest, sep="\n")
        user.close()
