import gc
import threading
from unittest.mock import patch

import pytest
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication

from tests.ui.driver import Driver
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice
from tokenglass.ui.application import make_window, start_qt


def _destroy_leftovers():
    """Left to chance, a worker thread could be the one that destroys an earlier test's widgets.

    One that outlives the building of a window, which takes the style sheet away, also stays in Qt's cache of styles.
    """
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.collect()


@pytest.fixture
def launch(qtbot, int8_folder, quick_load):
    """Opens real windows, on the 8-bit 135M unless told otherwise. A thread that outlives them fails the test."""
    windows = []
    if QApplication.topLevelWidgets():
        _destroy_leftovers()

    def open_window(model=int8_folder, **choice):
        if not QApplication.instance().styleSheet():
            start_qt()
        with patch("tokenglass.service.model_host.load_model", quick_load):  # Any later load is a whole one.
            window = make_window(ModelChoice(resolve(str(model)), **choice))
            windows.append(window)
            with qtbot.waitActive(window):
                window.show()
                window.activateWindow()
            driver = Driver(qtbot, window)
            driver.until(lambda: driver.host.state != "loading")
        return driver

    yield open_window
    for window in windows:
        window.close()
        window.deleteLater()
    windows.clear()
    _destroy_leftovers()
    owned = {f"tokenglass-{name}" for name in ("model", "background", "install", "search", "library", "server", "lens")}
    assert not [thread for thread in threading.enumerate() if thread.name in owned]


@pytest.fixture
def app(launch):
    """A window whose replies are short and repeatable."""
    driver = launch()
    driver.configure(seed=1, max_tokens=12)
    return driver
