"""Tiny models and files take no time. These delays let the next actions fall where a large one would be at work."""

import time
from functools import partial


def busy_model(user):
    user.app.host.worker.submit(_delay(user))


def slow_disk(user):
    delay = _delay(user)
    user.app.workspace.background.submit(delay)
    user.app.host.documents.read(lambda report: delay(), lambda outcome: None)


def _delay(user):
    return partial(time.sleep, user.random.choice((0.02, 0.1, 0.3)))


WEIGHTS = {busy_model: 3, slow_disk: 2}
