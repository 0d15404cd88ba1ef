"""The window's commands, on a system where it cannot open."""

import sys


def test_a_linux_with_no_screen_gets_a_message(cli, monkeypatch, tiny):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(sys, "platform", "linux")
    cli("--model", tiny).assert_failed(1, "no screen", "tokenglass run")


def test_qt_that_cannot_be_loaded_gets_the_command_that_mends_it(cli, monkeypatch, tiny):
    monkeypatch.setitem(sys.modules, "tokenglass.ui.application", None)
    cli("--model", tiny).assert_failed(1, "Qt could not be loaded", "packaging/start.py")
