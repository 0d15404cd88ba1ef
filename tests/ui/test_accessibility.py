"""The window without a mouse, and as a screen reader finds it."""

import importlib
import inspect
import pkgutil

from PySide6.QtCore import Qt
from PySide6.QtGui import QAccessible, QGuiApplication
from PySide6.QtWidgets import (
    QAbstractButton,
    QComboBox,
    QLineEdit,
    QPlainTextEdit,
    QSlider,
    QTabBar,
    QTextEdit,
    QWidget,
)

import tokenglass.ui
from tests.ui.charts import CHARTS, NO_FIGURES
from tokenglass.ui.shell.about import show_about

Key, CTRL, Role = Qt.Key, Qt.KeyboardModifier.ControlModifier, QAccessible.Role
ROLES = {
    QAbstractButton: {Role.Button, Role.ButtonMenu, Role.CheckBox, Role.RadioButton},
    QSlider: {Role.Slider},
    QTabBar: {Role.PageTabList},
    QComboBox: {Role.ComboBox},
    (QLineEdit, QPlainTextEdit, QTextEdit): {Role.EditableText},
}
face = QAccessible.queryAccessibleInterface


def spoken(widget):
    return face(widget).text(QAccessible.Text.Name)


def is_control(widget):
    takes_keys = widget.focusPolicy() & Qt.FocusPolicy.TabFocus and not widget.focusProxy()
    qts_own = widget.objectName().startswith(("qt_", "Scroll")) or widget.window().windowType() == Qt.WindowType.Popup
    return (takes_keys or isinstance(widget, QAbstractButton)) and not qts_own


def tab_to(app, name):
    for _ in range(80):
        if spoken(app.window.focusWidget()) == name:
            return
        app.qtbot.keyClick(app.window.focusWidget(), Key.Key_Tab)
    raise AssertionError(f"Tab never reaches {name}.")


def type_line(app, text):
    app.qtbot.keyClicks(app.window.focusWidget(), text)
    app.press(Key.Key_Return)


def test_a_whole_chat_needs_no_mouse(app):
    app.configure(max_tokens=3)
    type_line(app, "Name a colour")
    first = app.finish()
    app.press(Key.Key_R, CTRL)
    assert app.finish().parent.children == [first, app.path[-1]]
    tab_to(app, "Previous branch")
    app.press(Key.Key_Space)
    assert (app.path[-1], spoken(app.window.focusWidget())) == (first, "Next branch")

    app.press(Key.Key_F8)
    place = app.selection.selected.position - len(first.reply.prompt.ids)
    tab_to(app, "Candidates for this token")
    other = next(bar for bar in app.bars() if not bar.chosen)
    for _ in range(app.bars().index(other)):
        app.press(Key.Key_Down)
    assert other.name in face(app.window.focusWidget()).text(QAccessible.Text.Description)
    app.press(Key.Key_Return)
    assert app.finish().reply.ids[: place + 1] == [*first.reply.ids[:place], other.candidate.id]

    app.press(Key.Key_Up, CTRL)
    type_line(app, " of the sea")
    reply = app.finish()
    assert (reply.parent.text, spoken(app.window.focusWidget())) == ("Name a colour of the sea", "Message")
    tab_to(app, "Reply")
    tab_to(app, "Copy")
    app.press(Key.Key_Space)
    assert QGuiApplication.clipboard().text() == reply.text

    chat = app.session.conversation
    app.press(Key.Key_N, CTRL)
    app.press(Key.Key_F, CTRL | Qt.KeyboardModifier.ShiftModifier)
    app.qtbot.keyClicks(app.window.focusWidget(), "sea")
    app.until(lambda: app.window.sidebar.list.rows.rowCount())
    app.press(Key.Key_Down)
    app.press(Key.Key_Return)
    app.until(lambda: app.session.conversation.id == chat.id)


def test_every_control_of_every_view_and_dialog_has_a_name_and_a_role(app):
    app.configure(max_tokens=2)
    app.ask("Hi")
    app.press(Key.Key_R, CTRL)
    app.finish()
    app.press(Key.Key_Up, CTRL)
    app.pane.compare_latest()
    models = app.window.models()
    models.show_devices()
    app.until(lambda: models.devices.options.cards)
    app.pane.edit_system_message()
    show_about(app.window, app.workspace)
    app.settle()

    controls = [widget for widget in app.window.findChildren(QWidget) if is_control(widget)]
    assert len(controls) > 200
    assert [widget for widget in controls if not spoken(widget)] == []
    for kind, roles in ROLES.items():
        assert {face(widget).role() for widget in controls if isinstance(widget, kind)} == roles, kind


def test_whatever_paints_itself_is_a_chart_whose_figures_are_checked_or_is_known_to_have_none():
    """A new chart calls `panels.chart.describe`, and joins tests/ui/charts.py, which a test in peers/ reads aloud."""
    names = [found.name for found in pkgutil.walk_packages(tokenglass.ui.__path__, "tokenglass.ui.")]
    kinds = {kind for name in names for kind in vars(importlib.import_module(name)).values() if inspect.isclass(kind)}
    painted = {kind for kind in kinds if issubclass(kind, QWidget) and inspect.isfunction(kind.paintEvent)}
    assert {kind.__name__ for kind in painted - set(CHARTS)} == NO_FIGURES
