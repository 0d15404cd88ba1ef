"""The sidebar, on the real store."""

import threading
import time
from datetime import date, datetime

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QContextMenuEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QAbstractButton, QApplication, QLineEdit, QMenu

from tokenglass.chat.conversation import Conversation, Node
from tokenglass.storage.archive import Archive, ChatSummary
from tokenglass.ui.sidebar.chat_list import ChatList
from tokenglass.ui.sidebar.chat_rows import ChatPainter, grouped
from tokenglass.ui.sidebar.sidebar import Sidebar
from tokenglass.ui.state.chat_store import ChatStore
from tokenglass.ui.widgets.theme import Theme

Key = Qt.Key


def chat(id, text):
    conversation = Conversation(id=id, title=id.title())
    conversation.add(conversation.root, Node("user", text))
    return conversation


def titles(sidebar):
    return [row.title for row in sidebar.list.rows.rows if not isinstance(row, str)]


def centre(view, id):
    return view.visualRect(view.rows.index(view.rows.numbers[id])).center()


def many(count):
    now = time.time()
    return [ChatSummary(str(n), f"Chat {n}", now - 3600 * n, 2, False) for n in range(count)]


@pytest.fixture
def theme(qapp):
    return Theme("light")


@pytest.fixture
def store(qapp):
    store = ChatStore()
    yield store
    store.close()


def shown(qtbot, widget):
    qtbot.addWidget(widget)
    widget.resize(210, 400)
    with qtbot.waitActive(widget):
        widget.show()
        widget.activateWindow()
    return widget


@pytest.fixture
def sidebar(qtbot, theme, store):
    chats = [chat("sea", "Why is it salty?"), chat("cats", "Do cats purr?"), chat("sky", "Why is it blue?")]
    for age, conversation in enumerate(reversed(chats)):
        conversation.updated -= age
    with Archive() as archive:
        archive.add(chats)
    sidebar = shown(qtbot, Sidebar(theme, store))
    qtbot.waitUntil(lambda: titles(sidebar) == ["Sky", "Cats", "Sea"])
    return sidebar


def test_chats_are_grouped_by_calendar_day():
    times = [(3, 10, 0, 0), (3, 9, 23, 59), (3, 9, 0, 0), (3, 8, 23, 59)]
    a, b, c, d = chats = [ChatSummary("", "", datetime(2026, *when).timestamp(), 1, False) for when in times]
    assert grouped(chats, date(2026, 3, 10)) == ["Today", a, "Yesterday", b, c, "Earlier", d]


def test_the_buttons_ask_for_a_chat_or_a_raw_completion(sidebar):
    asked = []
    sidebar.new_requested.connect(asked.append)
    sidebar.new_button.click()
    sidebar.more_button.menu().actions()[0].trigger()
    assert asked == [False, True]


def test_a_click_or_enter_opens_a_chat_and_arrows_alone_do_not(qtbot, sidebar):
    opened = []
    sidebar.opened.connect(opened.append)
    sidebar.set_current("sea")
    qtbot.mouseClick(sidebar.list.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(20, 8))  # The heading.
    qtbot.mouseClick(sidebar.list.viewport(), Qt.MouseButton.LeftButton, pos=centre(sidebar.list, "sky"))
    for key in (Key.Key_End, Key.Key_Up, Key.Key_Return, Key.Key_Home, Key.Key_Up, Key.Key_Space):
        qtbot.keyClick(sidebar.list, key)
    assert opened == ["sky", "cats", "sky"]


def test_a_search_shows_snippets_and_its_results_are_reached_by_keyboard(qtbot, sidebar):
    sidebar.focus_search()
    qtbot.keyClicks(sidebar.search, "purr")
    qtbot.waitUntil(lambda: titles(sidebar) == ["Cats"])
    assert "purr" in sidebar.list.rows.index(1).data(Qt.ItemDataRole.AccessibleDescriptionRole)
    qtbot.keyClick(sidebar.search, Key.Key_Down)
    with qtbot.waitSignal(sidebar.opened) as opened:
        qtbot.keyClick(QApplication.focusWidget(), Key.Key_Return)
    assert opened.args == ["cats"]


def test_an_empty_list_says_why_it_is_empty(qtbot, theme, store):
    sidebar = shown(qtbot, Sidebar(theme, store))
    qtbot.waitUntil(lambda: sidebar.empty.isVisible() and sidebar.empty_title.text() == "No chats yet")
    store.touch(chat("sky", "Why?"))
    qtbot.waitUntil(sidebar.list.isVisible)
    sidebar.search.setText("zebra")
    qtbot.waitUntil(lambda: sidebar.empty.isVisible() and sidebar.empty_title.text() == "No chats match")
    qtbot.keyClick(sidebar.search, Key.Key_Escape)
    qtbot.waitUntil(lambda: titles(sidebar) == ["Sky"])


def test_a_rename_in_progress_follows_its_chat_through_a_refresh(qtbot, sidebar, store):
    sidebar.set_current("cats")
    qtbot.keyClick(sidebar.list, Key.Key_F2)
    editor = sidebar.list.editor
    qtbot.keyClicks(editor, "<b>Lions")
    store.touch(chat("new", "Hello"))
    qtbot.waitUntil(lambda: len(titles(sidebar)) == 4)
    assert editor.hasFocus() and editor.geometry().contains(centre(sidebar.list, "cats"))
    with qtbot.waitSignal(sidebar.renamed) as renamed, qtbot.assertNotEmitted(sidebar.opened):
        qtbot.keyClick(editor, Key.Key_Return)
    assert renamed.args == ["cats", "<b>Lions"]
    qtbot.waitUntil(lambda: titles(sidebar) == ["New", "Sky", "<b>Lions", "Sea"])
    assert "&lt;b&gt;Lions" in sidebar.list.rows.index(3).data(Qt.ItemDataRole.ToolTipRole)


def test_escape_or_a_blank_title_renames_nothing_even_if_the_window_uses_escape(qtbot, sidebar):
    QShortcut(QKeySequence(Key.Key_Escape), sidebar)
    sidebar.set_current("sky")
    with qtbot.assertNotEmitted(sidebar.renamed):
        for text, key in (("Other", Key.Key_Escape), ("  ", Key.Key_Return)):
            sidebar.rename_current()
            qtbot.keyClicks(sidebar.list.editor, text)
            qtbot.keyClick(sidebar.list.editor, key)
            assert not sidebar.list.editor.isVisible() and sidebar.list.hasFocus()


def test_a_chat_that_the_search_hides_can_be_renamed_and_leaving_the_editor_saves(qtbot, sidebar):
    sidebar.set_current("sky")
    sidebar.search.setText("purr")
    qtbot.waitUntil(lambda: titles(sidebar) == ["Cats"])
    sidebar.rename_current()
    qtbot.waitUntil(sidebar.list.editor.hasFocus)
    qtbot.keyClicks(sidebar.list.editor, "Air")
    sidebar.focus_search()
    qtbot.waitUntil(lambda: titles(sidebar) == ["Air", "Cats", "Sea"])


def test_deletions_are_undone_last_first(qtbot, sidebar):
    deleted, restored = [], []
    sidebar.deleted.connect(deleted.append)
    sidebar.restored.connect(restored.append)
    sidebar.set_current("sky")
    sidebar.delete_current()
    qtbot.waitUntil(lambda: titles(sidebar) == ["Cats", "Sea"])
    qtbot.keyClick(sidebar.list, Key.Key_Delete)
    qtbot.waitUntil(lambda: titles(sidebar) == ["Sea"])
    assert sidebar.notice.isVisible() and sidebar.notice_text.text() == "Deleted “Cats”"
    sidebar.undo_button.click()
    sidebar.undo_delete()
    sidebar.undo_delete()
    qtbot.waitUntil(lambda: titles(sidebar) == ["Sky", "Cats", "Sea"])
    assert (deleted, restored, sidebar.notice.isVisible()) == (["sky", "cats"], ["cats", "sky"], False)


def test_a_deleted_chat_does_not_open_while_its_row_is_still_listed(qtbot, sidebar):
    opened = []
    sidebar.opened.connect(opened.append)
    sidebar.set_current("sky")
    sidebar.delete_current()
    for id in ("sky", "sea"):
        qtbot.mouseClick(sidebar.list.viewport(), Qt.MouseButton.LeftButton, pos=centre(sidebar.list, id))
    assert opened == ["sea"]


def test_the_button_under_the_pointer_and_the_menu_delete_their_own_row(qtbot, sidebar):
    view = sidebar.list
    sidebar.set_current("sky")
    for shift in (0, 1):
        point = view.viewport().mapTo(sidebar, centre(view, "sea") + QPoint(shift, 0))
        qtbot.mouseMove(sidebar.windowHandle(), point)
    qtbot.waitUntil(view.delete_button.isVisible)
    view.delete_button.click()
    qtbot.waitUntil(lambda: titles(sidebar) == ["Sky", "Cats"])
    point = centre(view, "cats")
    view.contextMenuEvent(QContextMenuEvent(QContextMenuEvent.Reason.Mouse, point, view.mapToGlobal(point)))
    menu = view.findChild(QMenu)
    assert [action.text() for action in menu.actions()] == ["Pin", "Rename", "Duplicate", "Export…", "", "Delete"]
    menu.actions()[-1].trigger()
    menu.close()
    qtbot.waitUntil(lambda: titles(sidebar) == ["Sky"])


def test_the_chats_in_view_stay_put_when_one_of_them_moves_to_the_top(qtbot, theme):
    view, chats = shown(qtbot, ChatList(theme)), many(10_000)
    view.show_chats(chats, "")
    view.verticalScrollBar().setValue(150_007)
    first = int(view.rows.chat_at(view.rowAt(0)).id)
    before = centre(view, str(first + 5))
    used = ChatSummary(str(first), "Used", time.time(), 2, False)
    view.show_chats([ChatSummary("new", "New", time.time(), 1, False), used, *chats[:first], *chats[first + 1 :]], "")
    QApplication.processEvents()
    assert centre(view, str(first + 5)) == before


def test_only_the_rows_in_view_of_ten_thousand_are_measured_or_painted(qtbot, theme, monkeypatch):
    touched = []
    monkeypatch.setattr(ChatPainter, "paint", lambda _, painter, option, index: touched.append(index.row()))
    monkeypatch.setattr(ChatPainter, "sizeHint", lambda _, option, index: touched.append(index.row()), raising=False)
    view = shown(qtbot, ChatList(theme))
    view.show_chats(many(10_000), "")
    view.grab()
    assert 0 < max(touched) < 20


def test_rows_grow_with_the_zoom_and_every_control_has_a_name(sidebar, theme):
    theme.choose("dark", 1.5)
    assert (sidebar.list.rowHeight(1), sidebar.sizeHint().width()) == (45, 315)
    theme.choose("light", 1)
    assert all(field.accessibleName() for field in [sidebar.list, *sidebar.findChildren(QLineEdit)])
    assert all(b.accessibleName() or b.text() for b in sidebar.findChildren(QAbstractButton) if b.isVisible())


def click(qtbot, sidebar, id, modifier=Qt.KeyboardModifier.NoModifier):
    qtbot.mouseClick(sidebar.list.viewport(), Qt.MouseButton.LeftButton, modifier, centre(sidebar.list, id))


def choose(sidebar, id, words):
    view, point = sidebar.list, centre(sidebar.list, id)
    view.contextMenuEvent(QContextMenuEvent(QContextMenuEvent.Reason.Mouse, point, view.mapToGlobal(point)))
    menu = view.findChildren(QMenu)[-1]
    next(action for action in menu.actions() if action.text() == words).trigger()
    menu.close()


def test_a_pinned_chat_is_listed_on_top_until_it_is_unpinned(qtbot, sidebar):
    choose(sidebar, "sea", "Pin")
    qtbot.waitUntil(lambda: titles(sidebar) == ["Sea", "Sky", "Cats"])
    assert sidebar.list.rows.rows[0] == "Pinned"
    choose(sidebar, "sea", "Unpin")
    qtbot.waitUntil(lambda: titles(sidebar) == ["Sky", "Cats", "Sea"])


def test_a_duplicate_is_a_chat_of_its_own_and_is_opened(qtbot, sidebar):
    with qtbot.waitSignal(sidebar.opened) as opened:
        choose(sidebar, "sea", "Duplicate")
    qtbot.waitUntil(lambda: titles(sidebar) == ["Sea (copy)", "Sky", "Cats", "Sea"])
    with Archive() as archive:
        assert archive.load(opened.args[0]).path()[0].text == "Why is it salty?"


def test_a_selection_outlives_a_refresh_and_is_pinned_exported_deleted_and_restored_together(qtbot, sidebar):
    bar, restored = sidebar.selection_bar, []
    sidebar.restored.connect(restored.append)
    click(qtbot, sidebar, "sky")
    assert not bar.isVisible()
    with qtbot.assertNotEmitted(sidebar.opened):
        click(qtbot, sidebar, "sea", Qt.KeyboardModifier.ControlModifier)
    assert (bar.isVisible(), bar.text.text()) == (True, "2 chats selected")
    bar.pin_button.click()
    qtbot.waitUntil(lambda: titles(sidebar) == ["Sky", "Sea", "Cats"] and bar.pin_button.text() == "Unpin")
    with qtbot.waitSignal(sidebar.export_requested) as exported:
        choose(sidebar, "sea", "Export 2 chats…")
    assert exported.args == [["sky", "sea"]]
    bar.delete_button.click()
    qtbot.waitUntil(lambda: titles(sidebar) == ["Cats"])
    assert (sidebar.notice_text.text(), bar.isVisible()) == ("Deleted 2 chats", False)
    sidebar.undo_button.click()
    qtbot.waitUntil(lambda: titles(sidebar) == ["Sky", "Sea", "Cats"])
    assert restored == ["sky"]


def test_the_keyboard_selects_a_range_or_all_and_escape_clears(qtbot, sidebar):
    view = sidebar.list
    QShortcut(QKeySequence(Key.Key_Escape), sidebar)
    view.focus_first()
    qtbot.keyClick(view, Key.Key_Down, Qt.KeyboardModifier.ShiftModifier)
    assert [one.id for one in view.selected()] == ["sky", "cats"]
    qtbot.keyClick(view, Key.Key_Escape)
    assert view.selected() == []
    qtbot.keyClick(view, Key.Key_A, Qt.KeyboardModifier.ControlModifier)
    qtbot.keyClick(view, Key.Key_Delete)
    qtbot.waitUntil(lambda: sidebar.empty.isVisible() and sidebar.notice_text.text() == "Deleted 3 chats")


def test_only_a_result_of_a_search_is_opened_with_the_query(qtbot, sidebar):
    found = []
    sidebar.found.connect(lambda *arguments: found.append(arguments))
    click(qtbot, sidebar, "sky")
    sidebar.search.setText(" purr ")
    qtbot.waitUntil(lambda: titles(sidebar) == ["Cats"])
    click(qtbot, sidebar, "cats")
    assert found == [("cats", "purr")]


def test_the_replying_chat_is_marked_for_the_eye_and_for_a_screen_reader(sidebar):
    before = sidebar.list.grab().toImage()
    sidebar.set_replying("sky")
    assert sidebar.list.grab().toImage() != before
    assert sidebar.list.rows.index(1).data(Qt.ItemDataRole.AccessibleDescriptionRole).startswith("Replying")
    sidebar.set_replying(None)
    assert sidebar.list.grab().toImage() == before


def test_a_long_import_shows_progress_leaves_the_list_usable_and_can_be_stopped(qtbot, sidebar, store):
    def endless(tick):
        while not over.wait(0.01):
            tick(1200, 0.25)

    bar, over = sidebar.transfer_bar, threading.Event()
    store.transfers.submit("Importing", endless, lambda _: None)
    try:
        qtbot.waitUntil(bar.isVisible)
        assert (bar.text.text(), bar.bar.value() / bar.bar.maximum()) == ("Importing… 1,200 chats", 0.25)
        sidebar.search.setText("purr")
        qtbot.waitUntil(lambda: titles(sidebar) == ["Cats"])
        bar.stop_button.click()
        qtbot.waitUntil(bar.isHidden)
    finally:
        over.set()
