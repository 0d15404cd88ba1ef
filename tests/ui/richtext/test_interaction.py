"""Clicks, the highlight, links, copying and keys."""

import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import (
    QColor,
    QDesktopServices,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QTextDocumentFragment,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QToolTip


@pytest.fixture(autouse=True)
def opened(monkeypatch):
    addresses = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: addresses.append(url.toString()))
    return addresses


@pytest.fixture
def clicks(view):
    indices = []
    view.clicked.connect(indices.append)
    return indices


@pytest.fixture
def click(qtbot, view):
    return lambda point: qtbot.mouseClick(view.viewport(), Qt.LeftButton, pos=point)


def middle_of(view, shown):
    """Located by Qt's own search and cursor, independently of the source map."""
    cursor = view.document().find(shown)
    start, end = cursor.selectionStart(), cursor.selectionEnd()
    cursor.setPosition(start)
    left = view.cursorRect(cursor).center()
    cursor.setPosition(end)
    return (left + view.cursorRect(cursor).center()) / 2


def choose(view, label):
    menu = view.context_menu()
    next(action for action in menu.actions() if action.text() == label).trigger()


@pytest.mark.parametrize(
    "text",
    [
        "🦙🦙 a ***b W*** c",
        "a\r\n> - b\r\n>   1. ~~c~~ W",
        "# a `` `W ``",
        "&amp; \\* [a](https://example.org 'b') W",
        "| a | b |\n|---|--:|\n| 🦙\\|c | *W* |\n\nd",
        "| a |\n|---|\n| b |\n\nW",
        "- a\n  ```python\n  x = '🦙'\n  y = W\n  ```",
        "<think>a</think>b W",
        "שלום aWa עולם",
    ],
)
@pytest.mark.parametrize("method", ["set_markdown", "set_plain"])
def test_a_click_gives_the_source_index_and_the_highlight_lands_there(view, click, clicks, method, text):
    getattr(view, method)(text)
    point, index = middle_of(view, "W"), text.index("W")
    for shift in (-2, 2):
        click(point + QPoint(shift, 0))
    assert clicks == [index, index]
    view.set_highlight((index, index + 1))
    assert view.highlight_rect().contains(point)
    assert view.highlight_rect().width() < 20


@pytest.mark.parametrize(
    ("text", "shown", "index"), [("a &copy; b", "©", 2), ("a \\# b", "#", 2), ("a 🦙", "🦙", 2), ("אבשגד", "ש", 2)]
)
def test_a_click_on_an_entity_escape_or_wide_character_gives_its_start(view, click, clicks, text, shown, index):
    view.set_markdown(text)
    click(middle_of(view, shown))
    assert clicks == [index]


def test_a_drag_selects_and_is_not_a_click(qtbot, view, clicks):
    view.set_markdown("A few words to Z")
    qtbot.mousePress(view.viewport(), Qt.LeftButton, pos=middle_of(view, "A"))
    view.set_markdown("A few words to Z and more")
    qtbot.mouseMove(view.viewport(), middle_of(view, "Z"))
    qtbot.mouseRelease(view.viewport(), Qt.LeftButton, pos=middle_of(view, "Z"))
    assert "few words" in view.textCursor().selectedText()
    assert clicks == []


def test_a_click_beside_the_text_is_on_no_character(view, click, clicks):
    view.set_markdown("a\nb")
    click(QPoint(300, 8))
    assert clicks == []


def test_a_line_break_can_be_highlighted_and_clicked(view, click, clicks):
    view.set_plain("a\n\nb")
    for index in (1, 2):
        view.set_highlight((index, index + 1))
        click(view.highlight_rect().center())
    assert clicks == [1, 2]


def test_hidden_markup_still_has_a_place(view):
    view.set_markdown("a **b**")
    view.set_highlight((2, 4))
    assert view.highlight_rect() is not None
    view.set_highlight(None)
    assert view.highlight_rect() is None


def test_the_highlight_is_filled_and_underlined(view, style):
    view.set_plain("a    b")
    view.set_highlight((1, 5))
    image, box = view.grab().toImage(), view.highlight_rect()
    column = {image.pixelColor(box.center().x(), y).name() for y in range(view.height())}
    assert {style.highlight.name(), style.link.name()} <= column


def test_reasoning_unfolds_by_click_menu_or_highlight(view, click, clicks):
    view.set_markdown("<think>hm</think>Yes")
    click(middle_of(view, "Reasoning"))
    assert (view.toPlainText(), clicks) == ("Reasoning\nhm\nYes", [])
    choose(view, "Hide reasoning")
    view.set_highlight((17, 20))
    assert view.toPlainText() == "Reasoning\nYes"
    view.set_highlight((7, 9))
    assert view.toPlainText() == "Reasoning\nhm\nYes"


@pytest.mark.parametrize(
    ("text", "addresses"),
    [
        ("[W](https://example.org/a)", ["https://example.org/a"]),
        ("(see http://example.org/W_(a)).", ["http://example.org/W_(a)"]),
        ("[W](file:///a.txt)", []),
        ("[W](ftp://example.org)", []),
        ("`http://example.org/W`", []),
    ],
)
def test_only_web_links_open(view, click, opened, text, addresses):
    view.set_markdown(text)
    assert opened == []
    click(middle_of(view, "W"))
    assert opened == addresses


def test_a_tooltip_shows_the_real_target_as_text(view, monkeypatch):
    tips = []
    monkeypatch.setattr(QToolTip, "showText", lambda point, text, widget: tips.append(text))
    view.set_markdown("[W https://example.com](https://example.org/?a&amp;lt;b 'Title')")
    point = middle_of(view, "W")
    QApplication.sendEvent(view.viewport(), QHelpEvent(QEvent.ToolTip, point, point))
    assert [QTextDocumentFragment.fromHtml(tip).toPlainText() for tip in tips] == ["https://example.org/?a&lt;b"]


def test_code_is_copied_by_its_control_or_from_the_menu(view, click, clicks):
    view.set_markdown("```python\nif a:\n\n\tb\n```\n- c\n  ```sh\n  ls\n  ```")
    click(QPoint(view.width() - 20, middle_of(view, "python").y()))
    assert (QApplication.clipboard().text(), clicks) == ("if a:\n\n\tb", [])
    choose(view, "Copy code 2 (sh)")
    assert QApplication.clipboard().text() == "ls"


def test_copying_leaves_out_the_controls(qtbot, view):
    view.set_markdown("<think>hm</think>🦙 a\n- b\n  - c\n\n```sh\nls\n```\n|d|e|\n|-|-|\n|1|2|\n\nf")
    qtbot.keyClick(view, Qt.Key_A, Qt.ControlModifier)
    qtbot.keyClick(view, Qt.Key_C, Qt.ControlModifier)
    assert QApplication.clipboard().text() == "🦙 a\n\n• b\n  ◦ c\n\nls\n\nd\te\n1\t2\n\nf"


def test_arrows_escape_and_the_wheel_are_left_to_the_parent(view):
    view.set_markdown("a\n" * 50)
    for key in (Qt.Key_Left, Qt.Key_Right, Qt.Key_Escape):
        event = QKeyEvent(QEvent.KeyPress, key, Qt.NoModifier)
        QApplication.sendEvent(view, event)
        assert not event.isAccepted()
    wheel = QWheelEvent(
        QPointF(), QPointF(), QPoint(), QPoint(0, -120), Qt.NoButton, Qt.NoModifier, Qt.NoScrollPhase, False
    )
    QApplication.sendEvent(view.viewport(), wheel)
    assert not wheel.isAccepted()


def test_an_overlay_outlasts_the_text_and_hides_a_plain_texts_own_tints(view):
    def colour_of(span):
        return view.grab().toImage().pixelColor(view.span_rect(span).center())

    view.set_overlay([(5, 11, QColor("red"))])
    view.set_markdown("**a**      b")
    assert colour_of((5, 11)) == QColor("red")
    view.set_plain("**a**      b      c", [(12, 18, QColor("blue"))])
    assert colour_of((5, 11)) == QColor("red")
    assert colour_of((12, 18)) != QColor("blue")
    view.set_overlay([])
    assert colour_of((12, 18)) == QColor("blue")


def test_a_drag_or_a_double_click_reports_its_source_range(qtbot, view):
    text, spans = "🦙 **bold** and *more* Z", []
    view.dragged.connect(lambda start, end: spans.append(text[start:end]))
    view.set_markdown(text)
    assert view.selected_span() is None
    qtbot.mouseDClick(view.viewport(), Qt.LeftButton, pos=middle_of(view, "bold"))
    qtbot.mouseRelease(view.viewport(), Qt.LeftButton, pos=middle_of(view, "bold"))
    assert set(spans) == {"bold"}
    qtbot.mousePress(view.viewport(), Qt.LeftButton, pos=middle_of(view, "more"))
    qtbot.mouseMove(view.viewport(), middle_of(view, "Z") + QPoint(40, 0))
    qtbot.mouseRelease(view.viewport(), Qt.LeftButton, pos=middle_of(view, "Z") + QPoint(40, 0))
    assert spans[-1].endswith("e* Z")
    assert view.selected_span()[1] == len(text)


def test_an_owner_can_add_to_the_menu(view):
    view.menu_opening.connect(lambda menu, index: menu.addAction(f"At {index}"))
    view.set_markdown("**a** W")
    assert view.context_menu(QPointF(middle_of(view, "W"))).actions()[-1].text() == "At 6"
    assert view.context_menu().actions()[-1].text() == "At -1"


def test_pointing_reports_each_change_and_a_hovered_word_is_marked(qtbot, view):
    indices = []
    view.pointed.connect(indices.append)
    view.set_markdown("**a** W")
    point, before = middle_of(view, "W"), view.grab().toImage()
    for position in (point, point + QPoint(1, 0), point + QPoint(200, 0), point):
        QApplication.sendEvent(
            view.viewport(), QMouseEvent(QEvent.MouseMove, position, position, Qt.NoButton, Qt.NoButton, Qt.NoModifier)
        )
    QApplication.sendEvent(view.viewport(), QEvent(QEvent.Leave))
    assert indices == [6, -1, 6, -1]
    view.set_hover((6, 7))
    assert view.viewport().cursor().shape() == Qt.PointingHandCursor
    assert view.grab().toImage() != before
    view.set_hover(None)
    assert view.viewport().cursor().shape() == Qt.IBeamCursor
    assert view.grab().toImage() == before
