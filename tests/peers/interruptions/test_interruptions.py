"""Real processes are killed, and their disk fills, at random moments of their work.

TOKENGLASS_TEST_KILLS is the number of kills for each kind of work, and TOKENGLASS_TEST_SEED picks the moments.
A limit on the size of files stands in for the full disk. To fill a real one, set TOKENGLASS_TEST_DISK to a folder on
a file system of about 200 MB that holds nothing else.
"""

import os
import signal
import tempfile
import time
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest

from tests.mock_hub import MockHub
from tests.peers.interruptions.database_work import History, Import, Migration
from tests.peers.interruptions.full_disk import DISK, WORDS, full_disk
from tests.peers.interruptions.model_work import Conversion, Download, Gguf, Lens
from tests.peers.interruptions.recovery import check_recovery
from tests.peers.interruptions.window_work import Indexing, Reply
from tests.peers.interruptions.work import saved_chats, wait_for
from tests.storage.samples import branched_chat, contents
from tests.tiny_gguf import write_gguf
from tests.tiny_model import write_tiny_llama
from tokenglass.library import store
from tokenglass.library.folder import verify
from tokenglass.library.source import resolve
from tokenglass.progress import unreported
from tokenglass.storage.archive import Archive

KILLS = int(os.environ.get("TOKENGLASS_TEST_KILLS", "0"))
SEED = int(os.environ.get("TOKENGLASS_TEST_SEED", "0"))


@pytest.fixture(scope="module")
def models(checkpoint, tmp_path_factory):
    root = tmp_path_factory.mktemp("tiny")
    return SimpleNamespace(
        small=write_tiny_llama(root / "small", checkpoint, max_position_embeddings=2048),
        large=write_tiny_llama(root / "large", checkpoint, hidden_size=128),
        gguf=write_gguf(root / "tiny.gguf", kind="Q4_0"),
    )


@pytest.fixture
def home(tmp_path, monkeypatch):
    with tempfile.TemporaryDirectory(dir=DISK or tmp_path) as root:
        monkeypatch.setenv("TOKENGLASS_HOME", str(folder := Path(root, "Zoë 李")))
        yield folder


@pytest.fixture(params=[Reply, Indexing, Import, History, Migration, Download, Conversion, Gguf, Lens])
def work(request, home, models):
    """The data folder has a chat and a model already, which nothing may touch. A migration brings its own chats."""
    installed = store.install(resolve(str(models.small)), "int8", unreported)
    with Archive() as archive:
        archive.add([earlier := branched_chat()])
    work = request.param(home, models)
    with MockHub(models.large):
        work.measure()
        yield work
    assert request.param is Migration or contents(saved_chats()[earlier.id]) == contents(earlier)
    verify(installed, unreported)


def test_a_kill_or_a_full_disk_loses_nothing_and_trying_again_works(qtbot, work):
    """One test does both, so that the work is measured once."""
    random = Random(SEED)
    kill(qtbot, work, random)
    fill_disk(qtbot, work, random)


def kill(qtbot, work, random):
    runs = kills = in_writes = 0
    while kills < (KILLS or work.kills):
        with work.running() as process:
            aimed = work.writing and runs % 2 == 0
            time.sleep(random.uniform(0, work.seconds / (2 if aimed else 1)))
            work.note_saved()
            if aimed:
                wait_for(lambda: work.writing() or process.poll() is not None, pause=0)
        runs += 1
        if process.returncode == -signal.SIGKILL:
            kills, in_writes = kills + 1, in_writes + bool(work.writing and work.writing())
        else:
            assert process.returncode == 0, work.lines
            work.seconds *= 0.8  # It was quicker than when it was measured.
        work.check()
        check_recovery(qtbot, work)
    print(f"{kills} kills within {work.seconds:.2f} s, {in_writes} of them in the write that was aimed at.")


def fill_disk(qtbot, work, random):
    met = 0
    while met < max(KILLS // 5, 1):
        with work.running() as process:
            time.sleep(random.uniform(0, work.seconds / 2))
            with full_disk(process) as free:
                failed = work.meet_full_disk(process, free)
                work.check()
                saved_chats()
        if failed:
            met += 1
            assert work.said(*WORDS), work.lines
        else:
            work.seconds *= 0.8
        check_recovery(qtbot, work)
