"""The commands that open the window. Qt is imported only when one of them runs."""

import contextlib
import gc
import os
import sys
from argparse import Namespace
from collections.abc import Iterator

from tokenglass.api.loading import ensure_installed
from tokenglass.cli.inputs import chosen_model, window_model
from tokenglass.cli.output import print_json
from tokenglass.errors import TokenglassError
from tokenglass.terminal import warn


def open_window(arguments: Namespace) -> None:
    choice = window_model(arguments)
    if not _has_screen():
        raise TokenglassError(
            "There is no screen for the window: DISPLAY and WAYLAND_DISPLAY are not set. Use `tokenglass run` to chat "
            "in the terminal."
        )
    gc.disable()  # Imports make little garbage. It is on again once the window is built.
    with _needing_qt():
        from tokenglass.ui.application import run_window
    run_window(choice)


def selftest(arguments: Namespace) -> None:
    choice = chosen_model(arguments)
    if not _has_screen():
        warn("There is no screen, so the window is drawn off screen.")
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    with _needing_qt():
        from tokenglass.ui.selftest import run_selftest
    ensure_installed(choice)
    checks = run_selftest(choice, arguments.screenshot)
    if arguments.json:
        print_json({"passed": checks})
    else:
        print(*(f"ok  {check}" for check in checks), "The selftest passed.", sep="\n")


def _has_screen() -> bool:
    """With no screen Qt aborts the process, and blames a missing library."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")))


@contextlib.contextmanager
def _needing_qt() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        from tokenglass.ui.shell.system_libraries import advice

        remedy = (sys.platform == "linux" and advice()) or "Install Tokenglass again."
        raise TokenglassError(f"Qt could not be loaded: {error}. {remedy}") from error
