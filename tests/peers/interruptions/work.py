"""A piece of work in a process of its own, which a test may cut short."""

import contextlib
import json
import subprocess
import sys
import threading
import time

from tests.ui.driver import PATIENCE
from tokenglass.storage.archive import Archive


def wait_for(condition, pause=0.002):
    deadline = time.monotonic() + 2 * PATIENCE / 1000
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(pause)


def saved_chats():
    with Archive() as archive:
        chats = {chat.id: archive.load(chat.id) for chat in archive.search()}
        assert archive.notice is None
    return chats


class Work:
    """Each kind has `prepare`, which undoes its last run and gives Python's arguments; `begun` and `done`; and a
    `check` of what it leaves if it is cut short."""

    kills = 1
    """How many an ordinary run of the tests makes."""
    writing = None
    """For work that writes too briefly for chance to hit: a method that says whether it is writing now."""

    def __init__(self, home, models):
        self.home, self.model = home, str(models.small)
        self.seconds, self.lines = None, []

    @contextlib.contextmanager
    def running(self):
        """Gives the process once its work has begun. `lines` are what it has printed."""
        self.lines = []
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        with subprocess.Popen([sys.executable, *map(str, self.prepare())], **pipes) as process:
            reader = threading.Thread(target=self.lines.extend, args=(process.stdout,))
            reader.start()
            try:
                wait_for(lambda: self.begun() or process.poll() is not None)
                yield process
            finally:
                process.kill()
                reader.join()
        assert not self.said("Traceback", "Unexpected"), self.lines

    def said(self, *phrases):
        return any(phrase in line for line in self.lines[:] for phrase in phrases)

    def events(self, key):
        """The lines of JSON that begin with this key."""
        return [json.loads(line) for line in self.lines[:] if line.startswith(f'{{"{key}"') and line.endswith("\n")]

    def measure(self):
        """An undisturbed run shows how long the work takes."""
        with self.running() as process:
            start = time.monotonic()
            wait_for(lambda: self.done() or process.poll() is not None)
            self.seconds = time.monotonic() - start
            assert process.wait() == 0, self.lines

    def note_saved(self):
        """Just before a kill, for work that saves as it goes: note what `check` must find."""

    def meet_full_disk(self, process, free):
        """Returns whether the work still needed the disk."""
        return process.wait(PATIENCE / 1000) != 0

    def try_again(self, app):
        """Whatever opening the window `app` has not finished already, and a check of the result."""
