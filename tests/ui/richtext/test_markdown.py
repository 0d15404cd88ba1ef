"""What is shown for a given text."""

import dataclasses
import itertools

import pytest
from PySide6.QtGui import QColor, QFont


def format_of(view, word):
    return view.document().find(word).charFormat()


def box_of(view, text, word):
    view.set_highlight((text.index(word), text.index(word) + len(word)))
    return view.highlight_rect()


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("one\ntwo\n\nthree", "one\ntwo\nthree"),
        ("one\r\ntwo\rthree\r", "one\ntwo\nthree"),
        ("*one\ntwo*", "one\ntwo"),
        ("## Title ##\nText", "Title\nText"),
        ("Title\n===", "Title"),
        ("- a\n  - b\n3) c", "• a\n◦ b\n3) c"),
        ("1. a\n  - b", "1. a\n◦ b"),
        ("> a\nb", "a\nb"),
        ("&lt; \\* `` a`b `` 2 * 3 snake_case_name", "< * a`b 2 * 3 snake_case_name"),
        ("```c\n**a**\n\n  b\n```\nc", "c\n**a**\n\n  b\nc"),
        ("````\n```\n````", "text\n```"),
        ("a\n\n    *b*\n\n    c\n\nd", "a\ntext\n*b*\n\nc\nd"),
        ("a\0b\ud800c\u2029d", "a\ufffdb\ufffdc d"),
    ],
)
def test_markup_is_read(view, text, shown):
    view.set_markdown(text)
    assert view.toPlainText() == shown


@pytest.mark.parametrize(
    "text",
    [
        "vector<int> and <b>bold</b>",
        '<img src="picture.png">',
        "![](picture.png) ![a *b*](https://example.org/a.png)",
        "[a](file:///a.txt) [b](javascript:b) [c](mailto:c@example.org) [d](d.txt)",
        "[name]: https://example.org",
        "<!-- comment --> then <think>late</think>",
        "🦙 नमस्ते 你好",
    ],
)
def test_html_images_and_other_links_stay_text(view, text):
    view.set_markdown(text)
    assert view.toPlainText() == text
    assert not any(each.isImageFormat() for each in view.document().allFormats())


def test_plain_text_is_verbatim(view):
    view.set_plain("  **a** <b>\r\n\n\t# c &amp; ")
    assert view.toPlainText() == "  **a** <b>\n\n\t# c &amp; "


def test_emphasis_changes_the_font(view):
    view.set_markdown("**bold** *slanted* ~~struck~~ plain")
    assert format_of(view, "bold").fontWeight() > format_of(view, "plain").fontWeight()
    assert format_of(view, "slanted").fontItalic()
    assert format_of(view, "struck").fontStrikeOut()


def test_a_table_keeps_escaped_pipes_and_surplus_cells(view):
    view.set_markdown("| a | b |\n|---|---|\n| `x\\|y` | 2 | 3 |\n| 4 |")
    (table,) = view.document().rootFrame().childFrames()
    cells = [[table.cellAt(row, column).firstCursorPosition().block().text() for column in (0, 1)] for row in range(3)]
    assert cells == [["a", "b"], ["x|y", "2 | 3"], ["4", ""]]


def test_the_rows_of_a_long_table_line_up_evenly(view):
    text = "| a | b |\n|---|---|\n" + "".join(f"| {'x' * (row // 9)} | <{row}> |\n" for row in range(70))
    view.set_markdown(text)
    boxes = [box_of(view, text, f"<{row}>") for row in range(70)]
    assert len({box.left() for box in boxes}) == 1
    pitches = [below.top() - above.top() for above, below in itertools.pairwise(boxes)]
    assert max(pitches) - min(pitches) <= 1


def test_text_keeps_its_distance_from_a_table(view):
    text = "| a |\n|---|\n| b |\n\nc"
    view.set_markdown(text)
    assert box_of(view, text, "c").top() - box_of(view, text, "b").bottom() > view.fontInfo().pixelSize()


def test_code_is_coloured_for_the_theme(view, style):
    view.set_markdown("```python\nimport os\n```")
    light = format_of(view, "import").foreground().color()
    assert light != format_of(view, "os").foreground().color()
    view.set_style(dataclasses.replace(style, dark=True))
    assert format_of(view, "import").foreground().color().lightness() > light.lightness()


def test_a_long_docstring_keeps_its_colour(view):
    view.set_markdown('```python\n"""first\n' + "words\n" * 50 + 'class\n"""\n```')
    assert format_of(view, "class").foreground() == format_of(view, "first").foreground()


@pytest.mark.parametrize(
    ("text", "thinking", "shown"),
    [
        ("<think>hm", False, "Thinking…"),
        ("hm", True, "Thinking…"),
        ("\n<think>hm</think>\n\nYes", False, "Reasoning\nYes"),
        ("hm</think>Yes", True, "Reasoning\nYes"),
        ("<think>\n\n</think>\n\nYes", False, "Yes"),
    ],
)
def test_reasoning_is_folded(view, text, thinking, shown):
    view.set_markdown(text, thinking=thinking)
    assert view.toPlainText() == shown


@pytest.mark.parametrize(
    ("method", "text"), [("set_markdown", "- שלום"), ("set_markdown", "שלום"), ("set_plain", "שלום")]
)
def test_right_to_left_paragraphs_align_right(view, method, text):
    text += "\n\nhello"
    getattr(view, method)(text)
    assert box_of(view, text, "hello").right() < view.width() / 2 < box_of(view, text, "שלום").left()


@pytest.mark.parametrize("unit", ["> ", "- ", "[", "*a ", "**a*", "![", "`"])
def test_deep_nesting_does_no_harm(view, unit):
    view.set_markdown(unit * 300 + "x.")
    view.grab()
    assert "x." in view.toPlainText()


@pytest.mark.parametrize("text", ["w" * 400, "```\n" + "w" * 400, "| a | b |\n|-|-|\n| c | " + "w" * 400])
def test_the_height_follows_the_width_and_nothing_overflows(view, text):
    view.set_markdown(text)
    wide = view.height()
    view.resize(240, wide)
    assert view.viewport().height() == view.height() > wide
    assert view.verticalScrollBar().maximum() == view.horizontalScrollBar().maximum() == 0


def test_zoom_scales_headings_and_code(view):
    view.set_markdown("# Title\n`code`")
    before = format_of(view, "Title").font().pixelSize(), format_of(view, "code").font().pixelSize(), view.height()
    font = QFont(view.font())
    font.setPixelSize(2 * view.fontInfo().pixelSize())
    view.setFont(font)
    after = format_of(view, "Title").font().pixelSize(), format_of(view, "code").font().pixelSize(), view.height()
    assert after == pytest.approx([2 * each for each in before], rel=0.1)


def test_at_its_ideal_width_nothing_wraps(view):
    view.set_plain("A short line\nand a rather longer one 🦙")
    height, width = view.height(), view.ideal_width()
    view.resize(width, height)
    assert view.height() == height
    view.resize(width - 6, height)
    assert view.height() > height


def test_tints_are_painted_behind_their_ranges(view):
    text = "🦙 a____b\n____c"
    view.set_plain(text, [(9, 13, QColor("blue")), (3, 7, QColor("red"))])
    image = view.grab().toImage()
    for span, colour in (((3, 7), "red"), ((9, 13), "blue")):
        view.set_highlight(span)
        assert image.pixelColor(view.highlight_rect().center()) == QColor(colour)
