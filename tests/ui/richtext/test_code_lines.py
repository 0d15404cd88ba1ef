"""Code keeps its lines and indentation, in replies and in the user's messages, and a long text follows its width."""

import pytest
from PySide6.QtCore import QRect
from PySide6.QtWidgets import QApplication

LONG = "        return first(" + "argument, " * 12 + "last)"


def box_of(view, text, word):
    return view.span_rect((text.index(word), text.index(word) + len(word)))


def is_monospaced(view, style, word):
    return view.document().find(word).charFormat().font().family() == style.mono.family()


@pytest.mark.parametrize(
    ("method", "text"),
    [
        ("set_markdown", f"```python\ndef f():\n{LONG}\n```"),
        ("set_typed", f"Why?\n```python\ndef f():\n{LONG}\n```"),
        ("set_typed", f"def f():\n{LONG}"),
    ],
)
def test_a_wrapped_line_goes_on_to_the_right_of_its_start_behind_an_arrow(view, method, text):
    getattr(view, method)(text)
    start, rest = box_of(view, text, "return"), box_of(view, text, "last")
    assert rest.top() > start.top()
    second = view.document().find("return").block().layout().lineAt(1)
    assert second.x() > start.left() > box_of(view, text, "def").left()
    margin = view.grab(QRect(start.left(), start.bottom() + 2, int(second.x()) - start.left() - 1, 12)).toImage()
    assert len({margin.pixel(x, y) for x in range(margin.width()) for y in range(12)}) > 1
    view.selectAll()
    view.copy()
    assert f"def f():\n{LONG}" in QApplication.clipboard().text()


def test_a_typed_message_keeps_every_character_and_sets_only_its_code_as_code(view, style):
    text = "Is *this* $x$ ok:\n  - item\n\n```c\nint a;\n```\nprose\n\nif a:\n\tone\n\n\ttwo\n\nThanks\n"
    view.set_typed(text)
    assert view.toPlainText() == text
    words = ("this", "item", "int", "prose", "if", "one", "two", "Thanks")
    assert [word for word in words if is_monospaced(view, style, word)] == ["int", "if", "one", "two"]


def test_a_long_text_is_laid_out_again_in_slices_as_it_would_be_at_once(qtbot, make_view):
    text = "".join(f"{number}: {'some words ' * 30}\n" for number in range(100)) + "end"
    resized, fresh = make_view(), make_view()
    fresh.resize(300, 20)
    for view in (resized, fresh):
        view.set_markdown(text)
    qtbot.waitUntil(lambda: resized.complete and fresh.complete, timeout=60_000)
    height, corner = resized.height(), QRect(0, 0, 200, 100)
    before = resized.grab(corner).toImage()
    resized.resize(300, height)
    assert not resized.complete
    assert resized.height() == height
    assert resized.grab(corner).toImage() == before
    assert box_of(resized, text, "50:") == box_of(fresh, text, "50:")
    for view in (resized, fresh):
        view.set_markdown(text + " and\n\n| a |\n|-|\n| more |")
    qtbot.waitUntil(lambda: resized.complete, timeout=60_000)
    assert resized.height() == fresh.height() > height
    assert resized.grab(corner).toImage() == fresh.grab(corner).toImage()
