"""The controls of a running reply: set by a front end, and obeyed by the worker before each token."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from tokenglass.chat.turn import ModelChanged
from tokenglass.engine.decoder import Logits
from tokenglass.engine.generation import Decision
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.sampler import Sampling
from tokenglass.model.changes import Changes
from tokenglass.service.worker import Worker

SLOW_SECONDS = 1.2


@dataclass
class Pace:
    """Whether replies are paused or slow. It outlasts a reply, so that the next one can start paused or slow."""

    paused: bool = False
    slow: bool = False


class ReplyControls:
    """Pauses, steps, forces and stops one reply. `on_wait` is posted with the logits of a step that a pause holds."""

    def __init__(
        self,
        worker: Worker,
        pace: Pace,
        sampling: Sampling,
        on_wait: Callable[[int, Logits, Changes], object],
        changes: Changes,
    ) -> None:
        self.sampling = sampling
        self._changes = self._applied = changes
        self.interrupt = Interrupt()
        self._worker, self._pace, self._on_wait = worker, pace, on_wait
        self._moves: deque[int | None] = deque()

    def advance(self, tokens: Iterable[int | None]) -> None:
        """Make these the next tokens, paused or not. None is a token that the sampler draws."""
        self._moves.extend(tokens)
        self._worker.ring()

    def force_first(self, tokens: Sequence[int]) -> None:
        """Put these before any other moves."""
        self._moves.extendleft(reversed(tokens))

    def change(self, changes: Changes) -> None:
        """Change the model from the next token on. A paused reply reads its context again at once, to show the odds."""
        self._changes = changes
        self._worker.ring()

    def stop(self) -> None:
        self.interrupt.set()
        self._worker.ring()

    def decide(self, index: int, logits: Logits) -> Decision:
        """In the worker's thread. While the reply waits here, the worker serves the panels' queries."""
        began, announced = time.monotonic(), False
        self.interrupt.check()
        self._worker.rest(0)
        while True:
            self.interrupt.check()
            if (changes := self._changes) != self._applied:
                self._applied = changes
                raise ModelChanged(changes, logits)
            if self._moves:
                return Decision(self.sampling, self._moves.popleft())
            if self._pace.paused:
                if not announced:
                    self._worker.post(partial(self._on_wait, index, logits, changes))
                    announced = True
                self._worker.rest(None)
            elif self._pace.slow and (left := began + SLOW_SECONDS - time.monotonic()) > 0:
                self._worker.rest(left)
            else:
                return Decision(self.sampling)
