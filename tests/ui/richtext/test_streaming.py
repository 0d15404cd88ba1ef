"""A streamed message equals one set at once, and an update touches only its end."""

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from PySide6.QtGui import QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QApplication

from tokenglass.ui.richtext import document, lines
from tokenglass.ui.richtext.scanner import Scanner
from tokenglass.ui.richtext.streams import MarkdownStream, PlainStream
from tokenglass.ui.richtext.typed import TypedStream

PIECES = [
    *["\n"] * 6,
    *["\n\n", "\r\n", "\r", " ", "  ", "    ", "\t", "word", "a b", "🦙", "שלום", "\0", "\ud83d", "\u2029"],
    *["- ", "\n- ", "\n  - ", "1. ", "> ", "\n> ", "# ", "---", "===", "*", "**", "_", "~~", "~~~", "`", "\\"],
    *["\n```python\n", "\n```\n", '"""', "def f(x):", "|", "\n| a | b |\n|---|--:|\n", "| 1 | 2 |\n", "\\|"],
    *["[", "](http://a.b)", "![x](y)", "http://a.b/c_d", "&amp;", "&#10;", "<b>", "<think>", "</think>"],
    *["$", "$$", "\\(", "\\)", "\\[", "\\]", "<br>", "__", "：", "\n```md\n"],
]
pieces = st.lists(st.sampled_from(PIECES), max_size=30)
reusing_widgets = settings(max_examples=120, suppress_health_check=[HealthCheck.function_scoped_fixture])


def appearance(view):
    result = [view.height()]
    block = view.document().begin()
    while block.isValid():
        ranges = block.textFormats()
        formats = [(each.start, each.length, QTextCharFormat(each.format)) for each in ranges]
        box = view.document().documentLayout().blockBoundingRect(block) if block.text() else None
        result.append((block.text(), block.blockFormat(), formats, box))
        block = block.next()
    return result


def select(view, start, end):
    cursor = view.textCursor()
    cursor.setPosition(start)
    cursor.setPosition(end, QTextCursor.KeepAnchor)
    view.setTextCursor(cursor)


@pytest.mark.parametrize("method", ["set_markdown", "set_plain", "set_typed"])
def test_streaming_gives_the_same_document_as_setting_the_whole_text(qtbot, make_view, monkeypatch, method):
    monkeypatch.setattr(document, "_ROWS_PER_TABLE", 2)
    streamed, whole = make_view(), make_view()

    @reusing_widgets
    @given(pieces, st.integers(1, 7))
    @example(["a|b\n-|-\n1|2\n\nc|d\n-|-\n3|4\n# e\n- f|g\n  -|-\n  5|6\n```\nx"], 1)
    @example(["a|b\n-|-\n" + "1|2\n" * 5 + "end"], 1)
    @example(["a|b\n-|-\n1|2\n-|x\n``|`\n```|\n\n\nb"], 1)
    def check(parts, step):
        text = "".join(parts)
        for view in (streamed, whole):
            getattr(view, method)("")
        for end in [*range(0, len(text), step), len(text)]:
            getattr(streamed, method)(text[:end])
        getattr(whole, method)(text)
        qtbot.waitUntil(lambda: streamed.complete and whole.complete, timeout=60_000)
        assert appearance(streamed) == appearance(whole)
        streamed.grab()

    check()


@pytest.mark.parametrize("stream_type", [MarkdownStream, PlainStream, TypedStream])
def test_overlong_lines_and_replaced_endings_parse_as_they_would_afresh(monkeypatch, stream_type):
    monkeypatch.setattr(lines, "LONGEST", 12)

    @reusing_widgets
    @given(pieces, pieces, st.integers(0, 6))
    def check(first, second, dropped):
        stream, text = stream_type(), "".join(first)
        for end in range(len(text) + 1):
            stream.blocks(text[:end])
        text = text[: len(text) - dropped] + "".join(second)
        assert stream.blocks(text) == stream_type().blocks(text)

    check()


@settings(max_examples=300)
@given(pieces)
@example(["| a | b |\n|---|--:|\n", "\\", "\\|"])
def test_shown_letters_are_the_letters_at_their_source_positions(parts):
    text = "".join(parts)
    position = 0
    for block in MarkdownStream().blocks(text):
        for run in (run for cell in (block.marker, *block.cells) for run in cell):
            assert position <= run.start <= run.end <= len(text)
            position = run.end
            if run.verbatim:
                source = text[run.start : run.end]
                assert all(a == b or a in "\ufffd •◦\u2028" for a, b in zip(run.text, source, strict=True))


@pytest.mark.parametrize(
    ("opening", "line"),
    [
        ("", "Some **words**.\n\n"),
        ("", "A line of verse\n"),
        ("- list\n", "  - item\n"),
        ("1. step\n   ```python\n", "   x = 1\n"),
        ("| a | b |\n|---|---|\n", "| 1 | 2 |\n"),
    ],
)
def test_an_update_parses_and_rewrites_only_the_end(view, monkeypatch, opening, line):
    text = opening + line * 300
    view.set_markdown(text)
    fed, feed = [], Scanner.feed
    monkeypatch.setattr(Scanner, "feed", lambda self, line: (fed.append(line), feed(self, line)))
    changes = []
    view.document().contentsChange.connect(lambda position, removed, added: changes.append(position))
    view.set_markdown(text + line)
    assert len(fed) <= 2
    assert min(changes) > view.document().characterCount() - 100


def test_a_long_code_block_is_written_in_slices_and_copied_whole(qtbot, make_view, style):
    code = "\n".join(f"x = {number}  # {'a' * 50}" for number in range(400))
    waited, copied = make_view(), make_view()
    for view in (waited, copied):
        view.set_markdown(f"```python\n{code}\n```")
        assert len(view.toPlainText()) < len(code) / 2
    next(action for action in copied.context_menu().actions() if action.text() == "Copy code").trigger()
    assert QApplication.clipboard().text() == code
    copied.set_style(style)
    assert not copied.complete
    qtbot.waitUntil(lambda: waited.complete and copied.complete, timeout=60_000)
    assert waited.toPlainText() == copied.toPlainText() == f"python\n{code}"


def test_a_selection_survives_the_markup_around_it_closing(view):
    view.set_markdown("One **two three")
    select(view, 9, 6)
    view.set_markdown("One **two three** four\n\n- five")
    assert view.textCursor().selectedText() == "two"
    assert view.textCursor().anchor() > view.textCursor().position()


@pytest.mark.parametrize("method", ["set_markdown", "set_plain"])
def test_a_selection_at_the_end_does_not_grow_with_the_text(view, method):
    getattr(view, method)("🦙 one two")
    select(view, 7, 10)
    for text in ("🦙 one two three", "🦙 one two three\nfour"):
        getattr(view, method)(text)
        assert view.textCursor().selectedText() == "two"


def test_a_selection_survives_the_end_of_the_reasoning(view):
    view.set_markdown("some ideas", thinking=True)
    view.set_highlight((0, 4))
    assert view.find("ideas")
    view.set_markdown("some ideas</think>Done", thinking=True)
    assert view.textCursor().selectedText() == "ideas"


@pytest.mark.parametrize("method", ["set_markdown", "set_plain"])
def test_one_enormous_word_is_laid_out_in_parts_and_copied_whole(qtbot, view, method):
    getattr(view, method)("x" * 100_000)
    qtbot.waitUntil(lambda: view.complete, timeout=60_000)
    assert max(map(len, view.toPlainText().split("\n"))) <= lines.LONGEST + 1
    view.selectAll()
    assert view.createMimeDataFromSelection().text() == "x" * 100_000
