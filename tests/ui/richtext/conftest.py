import pytest
from PySide6.QtGui import QColor, QFontDatabase

from tokenglass.ui.richtext.formats import TextStyle
from tokenglass.ui.richtext.view import MessageText


@pytest.fixture
def style(qapp):
    qapp.setStyleSheet("")  # A window that an earlier test opened leaves the theme behind, which fixes the fonts.
    colours = ("#1c2028", "#646b76", "#0b5cad", "#f3f4f7", "#dcdfe5", "#ffe9a0")
    return TextStyle(*map(QColor, colours), dark=False, mono=QFontDatabase.systemFont(QFontDatabase.FixedFont))


@pytest.fixture
def make_view(qtbot, style):
    def make():
        view = MessageText(style)
        qtbot.addWidget(view)
        view.resize(480, 20)
        view.show()
        return view

    return make


@pytest.fixture
def view(make_view):
    return make_view()
