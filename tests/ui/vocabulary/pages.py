"""Reads the pages of the Tokenizer and Embeddings panels."""

import csv

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QImage

DIRECT = Qt.FindChildOption.FindDirectChildrenOnly


def opened(app, panel):
    app.window.show_view(panel.windowTitle())
    return shown(app, panel)


def enter(panel, page, text):
    page.field.setText(text)
    panel.open(page)


def settled(panel):
    """Whether the page in view shows the answer to what it was last given, or the reason that there is none."""
    timers = [timer for owner in (panel, panel.page) for timer in owner.findChildren(QTimer, options=DIRECT)]
    return not (panel.page.model_query.pending or any(t.isActive() and t.interval() <= 500 for t in timers))


def shown(app, panel):
    app.until(lambda: settled(panel))
    return panel.page


def complaint(app, panel):
    page = shown(app, panel)
    assert page.message.isVisible() and not page.results.isVisible() and not panel.save.isEnabled()
    assert not app.notice
    return page.message.text()


def saved(app, panel, folder):
    """Saves the page in view both ways, and returns the rows of its CSV."""
    page, notices = shown(app, panel), []
    app.workspace.notice.connect(notices.append)
    panel.save.save_picture(folder / "chart.png")
    panel.save.save_numbers(folder / "numbers.csv")
    app.until(lambda: len(notices) == 2)
    assert QImage(str(folder / "chart.png")).width() >= page.chart.width()
    with (folder / "numbers.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def questions(app, monkeypatch, *panels):
    """A list that grows by one whenever these panels ask the worker for something."""
    asked, ask = [], app.host.worker.ask
    queries = [page.model_query for panel in panels for page in panel.pages]

    def counting(asker, work, done):
        if asker in queries:
            asked.append(asker)
        ask(asker, work, done)

    monkeypatch.setattr(app.host.worker, "ask", counting)
    return asked
