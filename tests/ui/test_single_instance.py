import os
import subprocess
import sys
from pathlib import Path

import pytest
from PySide6.QtNetwork import QLocalServer

from tokenglass.ui.shell.single_instance import SingleInstance

LAUNCH = """
import sys
from PySide6.QtCore import QCoreApplication
from tokenglass.ui.shell.single_instance import SingleInstance
application = QCoreApplication()
instance = SingleInstance()
print(instance.claim(), flush=True)
sys.stdin.read()
instance.release()
"""


@pytest.fixture
def launch(qapp):
    instances = []

    def launch():
        instances.append(SingleInstance())
        return instances[-1]

    yield launch
    for instance in instances:
        instance.release()


def test_a_second_launch_raises_the_first_window(qtbot, launch):
    first = launch()
    assert first.claim()
    with qtbot.waitSignal(first.raise_requested):
        second = subprocess.run([sys.executable, "-c", LAUNCH], input="", capture_output=True, text=True, check=True)
    assert second.stdout.strip() == "False"
    assert not launch().claim()


def test_a_released_claim_lets_the_next_launch_start(launch):
    first = launch()
    assert first.claim()
    first.release()
    assert launch().claim()


def test_a_killed_window_does_not_block_the_next(qtbot, launch, home):
    with subprocess.Popen([sys.executable, "-c", LAUNCH], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as killed:
        assert killed.stdout.readline().strip() == b"True"
        killed.kill()
    assert (home / "window.lock").exists()
    heir = launch()
    assert heir.claim()
    with qtbot.waitSignal(heir.raise_requested):
        assert not launch().claim()


def test_each_data_folder_has_a_window_of_its_own(launch, tmp_path, monkeypatch):
    assert launch().claim()
    monkeypatch.setenv("TOKENGLASS_HOME", str(tmp_path / ("long " * 30).strip()))
    assert launch().claim()
    assert not launch().claim()


def test_a_data_folder_that_cannot_be_written_does_not_stop_the_launch(launch, home):
    home.write_text("A file stands in the folder's place, which stops even an administrator.")
    assert launch().claim()
    assert not launch().claim()


def test_only_the_user_may_connect(launch):
    instance = launch()
    instance.claim()
    server = instance.findChild(QLocalServer)
    assert server.isListening() and server.socketOptions() == QLocalServer.SocketOption.UserAccessOption
    assert os.name == "nt" or Path(server.fullServerName()).stat().st_mode & 0o077 == 0
