"""Real processes are killed, or their disk fills, at random moments of their work.

TOKENGLASS_TEST_KILLS is the number of kills for each kind of work, and TOKENGLASS_TEST_SEED picks the moments.
A limit on the size of files stands in for the full disk. To fill a real one, set TOKENGLASS_TEST_DISK to a folder on
a file system of about 200 MB that holds nothing else.
"""

import contextlib
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from random import Random

import pytest

from tests.mock_hub import MockHub
from tests.storage.samples import branched_chat, contents, query
from tests.tiny_model import write_tiny_llama
from tests.ui.driver import PATIENCE, Driver
from tokenglass.library import store
from tokenglass.library.folder import verify
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice
from tokenglass.progress import unreported
from tokenglass.storage.archive import Archive
from tokenglass.ui.application import make_window, start_qt

KILLS = int(os.environ.get("TOKENGLASS_TEST_KILLS", "2"))
SEED = int(os.environ.get("TOKENGLASS_TEST_SEED", "0"))
DISK = os.environ.get("TOKENGLASS_TEST_DISK")
FULL = ("disk is full", "No space left", "of disk space", "File too large")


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
    """A command, with what shows that its work has `begun`, and a `check` of what it leaves if it is cut short."""

    def __init__(self, home, small, large):
        self.home, self.model = home, str(small)
        self.seconds = None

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
        assert not [line for line in self.lines if "Traceback" in line or "Unexpected" in line], self.lines

    def measure(self):
        """An undisturbed run shows how long the work takes."""
        with self.running() as process:
            start = time.monotonic()
            wait_for(lambda: self.done() or process.poll() is not None)
            self.seconds = time.monotonic() - start
            assert process.wait() == 0, self.lines

    def meet_full_disk(self, process, free):
        """Returns whether the work still needed the disk."""
        return process.wait(PATIENCE / 1000) != 0


class Reply(Work):
    def prepare(self):
        return Path(__file__).with_name("replying_window.py"), self.model

    def measure(self):
        self.seconds = 1.5

    def begun(self):
        return bool(self.shown())

    def shown(self):
        events = (json.loads(line) for line in self.lines[:] if line.startswith('{"message') and line.endswith("\n"))
        return {event["message"]: event["ids"] for event in events}

    def meet_full_disk(self, process, free):
        """The window says so and goes on. Once there is space again, it saves everything."""
        wait_for(lambda: any("Chats cannot be saved" in line for line in self.lines[:]))
        earlier = self.shown().keys()
        free()
        wait_for(lambda: self._saved().keys() & (self.shown().keys() - earlier))
        process.send_signal(signal.SIGTERM)
        assert process.wait(PATIENCE / 1000) == 0
        wait_for(lambda: self.shown().items() <= self._saved().items())
        return True

    def check(self):
        saved = self._saved()
        for message, ids in self.shown().items():
            assert all(kept == shown for kept, shown in zip(saved.get(message, ()), ids, strict=False))

    def _saved(self):
        return {node.id: node.reply.ids for chat in saved_chats().values() for node in chat.nodes() if node.reply}


class Import(Work):
    """It is larger than SQLite's cache, so the database is half rewritten for much of the time."""

    TEXTS = tuple(" ".join(f"w{number}x{word}" for word in range(400)) for number in range(400))

    def prepare(self):
        self._file = Path(self.model).parent / "import.json"
        roles = ("user", "assistant")
        self._file.write_text(json.dumps([{"role": roles[n % 2], "content": t} for n, t in enumerate(self.TEXTS)]))
        with Archive() as archive:
            for chat in archive.search("w0x0"):
                archive.delete(chat.id)
            archive.purge()
        return "-m", "tokenglass", "chats", "import", self._file

    def begun(self):
        return (self.home / "chats.db-journal").exists()

    def done(self):
        return not self.begun()

    def check(self):
        added = [chat for chat in saved_chats().values() if chat.title.startswith("w0x0")]
        assert len(added) <= 1
        assert all(tuple(node.text for node in chat.path()) == self.TEXTS for chat in added)


class Conversion(Work):
    def __init__(self, home, small, large):
        super().__init__(home, large, large)

    def prepare(self):
        self._folder = store.location(resolve(self.model), "int8")
        shutil.rmtree(self._folder, ignore_errors=True)
        return "-m", "tokenglass", "models", "pull", self.model

    def measure(self):
        super().measure()
        self.files = verify(self._folder, unreported).files

    def begun(self):
        return any(self.home.glob("unfinished/*/converting"))

    def done(self):
        return self._folder.exists()

    def check(self):
        assert not self._folder.exists() or verify(self._folder, unreported).files == self.files


class Download(Conversion):
    def __init__(self, home, small, large):
        super().__init__(home, small, "someone/tiny")

    def begun(self):
        return any(self.home.glob("unfinished/*/downloads/*/config.json*"))

    def done(self):
        return super().begun()


@pytest.fixture(scope="module")
def models(checkpoint, tmp_path_factory):
    root = tmp_path_factory.mktemp("tiny")
    return write_tiny_llama(root / "small", checkpoint), write_tiny_llama(root / "large", checkpoint, hidden_size=128)


@pytest.fixture
def home(tmp_path, monkeypatch):
    with tempfile.TemporaryDirectory(dir=DISK or tmp_path) as root:
        monkeypatch.setenv("TOKENGLASS_HOME", str(folder := Path(root, "Zoë 李")))
        yield folder


@pytest.fixture(params=[Reply, Import, Download, Conversion])
def work(request, home, models):
    """The data folder has a chat and a model already, which nothing may touch."""
    installed = store.install(resolve(str(models[0])), "int8", unreported)
    with Archive() as archive:
        archive.add([earlier := branched_chat()])
    with MockHub(models[1]):
        work = request.param(home, *models)
        work.measure()
        yield work
    assert contents(saved_chats()[earlier.id]) == contents(earlier)
    verify(installed, unreported)


def tokens_saved():
    chats = saved_chats().values()
    return {node.id: (node.text, node.reply and node.reply.ids) for chat in chats for node in chat.nodes()}


def check_recovery(qtbot, work, before):
    """The window opens, finishes the model's installation if it must, and replies. All that was saved is there."""
    start_qt()
    app = Driver(qtbot, make_window(ModelChoice(resolve(work.model), device="cpu", threads=1)))
    problems = []
    app.workspace.problem.connect(problems.append)
    try:
        app.window.show()
        app.until(lambda: app.host.state != "loading")
        work.check()
        installed_already = app.host.state == "ready"
        app.host.install()
        app.until(lambda: app.host.state not in ("installing", "loading"))
        assert (app.host.state, app.host.problem) == ("ready", "")
        app.window.new_chat(raw=False)
        app.configure(max_tokens=2)
        assert app.ask("Hi").reply.ids
        assert (problems, app.notice) == ([], "")
    finally:
        app.window.close()
        app.window.deleteLater()
    work.check()
    after = tokens_saved()
    for message, (text, ids) in before.items():
        assert after[message][0].startswith(text)
        assert not ids or after[message][1][: len(ids)] == ids
    assert query(work.home / "chats.db", "PRAGMA integrity_check") == [("ok",)]
    assert installed_already or not list(work.home.glob("unfinished/*/*"))


def test_a_kill_loses_nothing_that_was_saved_and_the_next_launch_works(qtbot, work):
    random, kills, journals = Random(SEED), 0, 0
    journal = work.home / "chats.db-journal"
    while kills < KILLS:
        with work.running() as process:
            time.sleep(random.uniform(0, work.seconds))
            # Reading would wait for an import's end. What it must not lose was there from the start.
            before = tokens_saved() if isinstance(work, Reply) else {}
            if isinstance(work, Reply) and kills % 2:  # A save is so brief that chance would seldom hit one.
                wait_for(journal.exists, pause=0)
        if process.returncode == -signal.SIGKILL:
            kills, journals = kills + 1, journals + journal.exists()
        else:
            assert process.returncode == 0, work.lines
            work.seconds *= 0.8  # It was quicker than when it was measured.
        check_recovery(qtbot, work, before)
    print(f"{kills} kills within {work.seconds:.2f} s, {journals} of them in a transaction.")


def test_a_full_disk_is_named_and_loses_nothing_and_the_next_launch_works(qtbot, work):
    random, met = Random(SEED), 0
    while met < max(KILLS // 5, 1):
        with work.running() as process:
            time.sleep(random.uniform(0, work.seconds / 2))
            with full_disk(process, work.home.parent / "ballast") as free:
                failed = work.meet_full_disk(process, free)
                saved_chats()
        if failed:
            met += 1
            assert any(words in line for line in work.lines for words in FULL), work.lines
        else:
            work.seconds *= 0.8
        check_recovery(qtbot, work, {})


@contextlib.contextmanager
def full_disk(process, ballast):
    def limit(size):
        with contextlib.suppress(ProcessLookupError):
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def free():
        ballast.unlink(missing_ok=True) if DISK else limit(resource.RLIM_INFINITY)

    if DISK:
        process.send_signal(signal.SIGSTOP)  # Filling takes longer than the work.
        with contextlib.suppress(OSError), ballast.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(2**20))
        process.send_signal(signal.SIGCONT)
    else:
        limit(0)
    try:
        yield free
    finally:
        free()
