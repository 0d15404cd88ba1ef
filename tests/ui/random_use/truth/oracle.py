"""Second copies of the models. They read each context from its start, so no cache can mislead them."""

import functools

import numpy as np

from tokenglass.engine.interrupt import Interrupt
from tokenglass.insight.scoring import log_softmax
from tokenglass.model.changes import UNCHANGED
from tokenglass.model.loading import load_model
from tokenglass.progress import unreported


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-3, rtol=1e-3)


class Oracle:
    def __init__(self, choices):
        models = [load_model(choice, unreported) for choice in choices]
        self._models = {model.info.name: model for model in models}
        self.logits = functools.lru_cache(64)(self._read)

    def model(self, info, changes=UNCHANGED):
        model = self._models[info.name].under(changes, Interrupt())
        model.decoder.rewind(0)
        return model

    def logits_at(self, reply, position, changes=None):
        """By the model that chose the token there, unless other `changes` are given."""
        changes = reply.changes_at(position) if changes is None else changes
        return self.logits(reply.model, changes, tuple(reply.context(position)))

    def log_p(self, reply, position, changes=None):
        return log_softmax(self.logits_at(reply, position, changes))

    def following(self, reply, positions, changes):
        """The logits at each of a range of positions."""
        decoder = self.model(reply.model, changes).decoder
        return decoder.score_following(reply.context(positions[-1]), len(positions), Interrupt())

    def _read(self, info, changes, ids):
        return self.model(info, changes).decoder.prefill(ids, Interrupt())
