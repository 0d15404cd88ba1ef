"""Stop, for work in another thread."""

from tokenglass.engine.runtime import run_options
from tokenglass.errors import Cancelled


class Interrupt:
    """A flag that stops the model.

    Set it from any thread to end the pass that is running, and every later pass that is given it.
    """

    def __init__(self) -> None:
        self.options = run_options()

    def set(self) -> None:
        self.options.terminate = True

    def check(self) -> None:
        if self.options.terminate:
            raise Cancelled
