"""The window's commands, on a system where it cannot open."""

import os
import subprocess
import sys

import pytest


def test_a_linux_with_no_screen_gets_a_message(cli, monkeypatch, tiny):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(sys, "platform", "linux")
    cli("--model", tiny).assert_failed(1, "no screen", "tokenglass run")


def test_qt_that_cannot_be_loaded_gets_a_message(cli, monkeypatch, tiny):
    monkeypatch.setitem(sys.modules, "tokenglass.ui.application", None)
    cli("--model", tiny).assert_failed(1, "Qt could not be loaded", "Install")


def launch(tiny, **variables):
    """The DISPLAY names no screen, so nothing is connected to."""
    environment = os.environ | {"QT_QPA_PLATFORM": "xcb", "DISPLAY": "nowhere"} | variables
    command = [sys.executable, "-m", "tokenglass", "--model", tiny]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("library", "package"), [("libxcb-icccm.so.4", "libxcb-icccm4"), ("libEGL.so.1", "libegl1")], ids=["plugin", "Qt"]
)
def test_a_missing_system_library_is_named_with_the_line_that_installs_it(tiny, tmp_path, library, package):
    (tmp_path / library).touch()  # The loader finds it first, and gives up.
    (tmp_path / "apt-get").touch(0o755)
    result = launch(tiny, LD_LIBRARY_PATH=str(tmp_path), PATH=str(tmp_path))
    assert result.returncode == 1
    assert f"The window needs {library}, which" in result.stderr
    assert result.stderr.endswith(f"apt-get install -y --no-install-recommends {package}\n")
    assert "cursor" not in result.stderr


def test_a_screen_that_cannot_be_reached_is_not_blamed_on_a_library(tiny):
    result = launch(tiny)
    assert result.returncode == 1
    assert result.stderr == "tokenglass: The window cannot open. Qt says: could not connect to display nowhere\n"
