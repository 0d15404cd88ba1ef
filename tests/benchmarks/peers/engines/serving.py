"""Each engine runs in a process of its own, in its own environment, and answers one line of JSON with another."""

import json
import os
import sys
import time

import numpy as np


class Stepped:
    """What follows from `read(ids)`, `step(token)`, `rewind(length)` and `logits()`. No time goes to sampling."""

    held = ()

    def prefill_speed(self, ids):
        self.hold([])
        began = time.perf_counter()
        self.hold(ids)
        return len(ids) / (time.perf_counter() - began)

    def decoding_speed(self, ids, steps):
        self.hold(ids)
        began = time.perf_counter()
        for index in range(steps):
            self.step(ids[index % len(ids)])
        return steps / (time.perf_counter() - began)

    def hold(self, ids):
        """Make the cache hold `ids`, and nothing after them."""
        kept = len(self.held) if ids[: len(self.held)] == self.held else 0
        self.rewind(kept)
        if len(ids) > kept:
            self.read(ids[kept:])
        self.held = ids

    def score(self, windows, given, file):
        """Save the logits after each token that follows the first `given`: `[windows, tokens, vocabulary]`."""
        scores = []
        for ids in windows:
            self.hold([])
            self.hold(ids[:given])
            scores.append([])
            for token in ids[given:]:
                self.step(token)
                scores[-1].append(np.array(self.logits(), np.float32).reshape(-1))
        np.save(file, scores)


def serve(engine):
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Whatever a library prints must not be taken for an answer.
    running = engine(**json.loads(sys.argv[1]))
    for line in sys.stdin:
        method, arguments = json.loads(line)
        print(json.dumps(getattr(running, method)(*arguments)), file=answers, flush=True)
