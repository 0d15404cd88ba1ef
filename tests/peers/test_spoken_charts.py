"""Every painted chart of the real window, read as a screen reader reads it. It is too slow for the quick tests."""

import re

from PySide6.QtGui import QAccessible

from tests.ui.charts import CHARTS, TEXT
from tests.ui.conftest import app, launch  # noqa: F401

NUMBER = re.compile(r"([<>]?)([−+]?\d[\d,]*(?:\.(\d+))?)(%?)")


def says(line, wanted):
    """Whether the line has this number, to as many places as it gives."""
    for bound, digits, places, percent in NUMBER.findall(line):
        number = float(digits.replace("−", "-").replace(",", ""))
        gap = (100 if percent else 1) * float(wanted) - number
        if {"<": gap < 0, ">": gap > 0, "": abs(gap) <= 0.51 / 10 ** len(places) if places else not gap}[bound]:
            return True
    return False


def test_every_chart_tells_a_screen_reader_its_current_figures(app):  # noqa: F811
    app.configure(max_tokens=2)
    node = app.ask(TEXT)
    app.selection.select(node, len(node.reply.prompt.ids))
    for kind, show in CHARTS.items():
        chart, figures = show(app)
        face = QAccessible.queryAccessibleInterface(chart)
        lines = face.text(QAccessible.Text.Description).splitlines()
        assert type(chart) is kind and face.text(QAccessible.Text.Name) and figures
        for label, number in figures:
            assert any(label in line and says(line, number) for line in lines), (kind, label, number, lines)
