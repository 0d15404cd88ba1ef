"""The menu bar, which holds every window-wide shortcut. Qt turns Ctrl into Command on macOS."""

from collections.abc import Callable
from functools import partial

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu

from tokenglass.chat.conversation import Node
from tokenglass.ui.shell.about import show_about
from tokenglass.ui.shell.layout import WindowLayout
from tokenglass.ui.shell.transfer import export_chat, export_chats, import_chat
from tokenglass.ui.tour.guide import Tour
from tokenglass.ui.widgets.terms import TermRequests

Standard = QKeySequence.StandardKey
_ZOOM_STEP = 0.1


def build_menus(window: WindowLayout, tour: Tour) -> None:
    menus = {"&File": _file, "&Chat": _chat, "&Model": _model, "&Token": _token, "&View": _view}
    for title, fill in menus.items():
        fill(window.menuBar().addMenu(title), window)
    _help(window.menuBar().addMenu("&Help"), window, tour)


def _file(menu: QMenu, window: WindowLayout) -> None:
    workspace, sidebar = window.workspace, window.sidebar
    _add(menu, "&New chat", partial(window.new_chat, False), Standard.New)
    _add(menu, "New &raw completion", partial(window.new_chat, True), "Ctrl+Shift+N")
    _add(menu, "&Search chats", partial(window.with_sidebar, sidebar.focus_search), "Ctrl+Shift+F")
    menu.addSeparator()
    _add(menu, "Rena&me chat", partial(window.with_sidebar, sidebar.rename_current))
    _add(menu, "&Delete chat", window.delete_chat)
    _add(menu, "&Undo delete", sidebar.undo_delete, "Ctrl+Shift+T")
    menu.addSeparator()
    _add(menu, "&Import…", partial(import_chat, window, workspace), Standard.Open)
    _add(menu, "Import a &folder…", partial(import_chat, window, workspace, folder=True))
    _add(menu, "&Export as Markdown…", partial(export_chat, window, workspace, "md"), "Ctrl+E")
    _add(menu, "Export as &JSON…", partial(export_chat, window, workspace, "json"), "Ctrl+Shift+E")
    _add(menu, "Export as a &web page…", partial(export_chat, window, workspace, "html"))
    _add(menu, "Export &all chats…", partial(export_chats, window, workspace))
    menu.addSeparator()
    _add(menu, "Se&ttings…", window.settings, "Ctrl+,").setMenuRole(QAction.MenuRole.PreferencesRole)
    _add(menu, "&Quit", window.close, "Ctrl+Q").setMenuRole(QAction.MenuRole.QuitRole)


def _chat(menu: QMenu, window: WindowLayout) -> None:
    session, pane = window.workspace.session, window.pane

    def with_last(role: str, action: Callable[[Node], object]) -> Callable[[], None]:
        def run() -> None:
            if node := next((node for node in reversed(session.conversation.path()) if node.role == role), None):
                action(node)

        return run

    _add(menu, "Go to the &message box", pane.composer.setFocus, "Ctrl+L")
    _add(menu, "&Attach a file…", pane.composer.choose_files, "Ctrl+Shift+A")
    _add(menu, "S&ystem message and presets…", pane.edit_system_message)
    _add(menu, "Sc&hema and stop strings…", pane.edit_constraints)
    menu.addSeparator()
    _add(menu, "&Find…", pane.finder.begin, Standard.Find)
    _add(menu, "Find &next", partial(pane.finder.step, 1), "F3")
    _add(menu, "Find pre&vious", partial(pane.finder.step, -1), "Shift+F3")
    menu.addSeparator()
    _add(menu, "&Edit the last message", with_last("user", pane.transcript.edit), "Ctrl+Up")
    _add(menu, "&Regenerate", with_last("assistant", session.regenerate), "Ctrl+R")
    _add(menu, "&Continue", with_last("assistant", session.extend), "Ctrl+G")
    _add(menu, "&Undo deleting a message", window.workspace.deletions.undo)
    _add(menu, "C&ompare…", pane.compare_latest, "Ctrl+D")
    menu.addSeparator()
    _add(menu, "&Pause or resume", pane.header.pause.click, "F6")
    _add(menu, "Step one &token", session.step, "F7")
    _add(menu, "S&low motion on or off", pane.header.slow.click, "Shift+F7")
    _add(menu, "&Stop, or deselect", pane.escape, "Esc")


def _model(menu: QMenu, window: WindowLayout) -> None:
    _add(menu, "&Models…", lambda: window.models().show_models(), "Ctrl+Shift+M")
    _add(menu, "&Add a folder…", lambda: window.models().choose_folder())
    _add(menu, "Add a &GGUF file…", lambda: window.models().choose_file())
    _add(menu, "&Device…", lambda: window.models().show_devices())


def _token(menu: QMenu, window: WindowLayout) -> None:
    selection = window.workspace.selection
    _add(menu, "Next least &certain", selection.next_uncertain, "F8")
    _add(menu, "&Previous", partial(selection.move, -1), "Ctrl+[")
    _add(menu, "&Next", partial(selection.move, 1), "Ctrl+]")
    _add(menu, "&Deselect", selection.clear)
    _add(menu, "&Why this token?", window.sources.explain_focus, "F9")
    menu.addSeparator()
    _add(menu, "&Token view on or off", window.pane.header.tokens.click, "Ctrl+T")


def _view(menu: QMenu, window: WindowLayout) -> None:
    theme = window.workspace.theme
    _add(menu, "Show or hide the &chats", window.toggle_sidebar, "Ctrl+B")
    _add(menu, "Show or hide the &panels", window.toggle_panels, "Ctrl+J")
    _add(menu, "&Widen or narrow the panels", window.toggle_wide, "Ctrl+Shift+J")
    menu.addSeparator()
    for index in range(window.views.count()):
        _add(menu, window.views.tabText(index), partial(window.views.show_view, index), f"Ctrl+{index + 1}")
    single = menu.addMenu("Single pa&nels")
    single.addActions([dock.toggleViewAction() for dock in window.views.docks])
    single.addAction(window.pipeline_bar.toggleViewAction())
    _add(menu, "&Reset the layout", window.reset_layout)
    menu.addSeparator()
    _add(menu, "Zoom &in", lambda: theme.choose(theme.scheme, theme.zoom + _ZOOM_STEP), Standard.ZoomIn, "Ctrl+=")
    _add(menu, "Zoom &out", lambda: theme.choose(theme.scheme, theme.zoom - _ZOOM_STEP), Standard.ZoomOut)
    _add(menu, "&Actual size", lambda: theme.choose(theme.scheme, 1), "Ctrl+0")


def _help(menu: QMenu, window: WindowLayout, tour: Tour) -> None:
    _add(menu, "Take the &tour", tour.start, "F1")
    _add(menu, "&Open a lesson file…", tour.open_lesson_file)
    for action in (
        _add(menu, "&Next lesson", partial(tour.column.step, 1), "Alt+Right"),
        _add(menu, "&Previous lesson", partial(tour.column.step, -1), "Alt+Left"),
        _add(menu, "&Close the tour", tour.close, "Shift+F1"),
    ):
        action.setEnabled(False)
        tour.running.connect(action.setEnabled)
    menu.addSeparator()
    _add(menu, "&Glossary", partial(_show_glossary, window, ""), "Ctrl+Shift+G")
    TermRequests(window).opened.connect(partial(_show_glossary, window))
    menu.addSeparator()
    _add(menu, "&About Tokenglass", partial(show_about, window, window.workspace)).setMenuRole(
        QAction.MenuRole.AboutRole
    )


def _show_glossary(window: WindowLayout, term: str) -> None:
    from tokenglass.ui.shell.glossary_dialog import GlossaryDialog  # Launch does not wait for it.

    (window.findChild(GlossaryDialog) or GlossaryDialog(window.workspace.theme, window)).show_term(term)


def _add(menu: QMenu, text: str, call: Callable[[], object], *keys: QKeySequence.StandardKey | str) -> QAction:
    action = menu.addAction(text)
    shortcuts: list[QKeySequence] = []
    for key in keys:
        bindings = [QKeySequence(key)] if isinstance(key, str) else QKeySequence.keyBindings(key)
        shortcuts += [binding for binding in bindings if binding not in shortcuts]
    action.setShortcuts(shortcuts)
    action.triggered.connect(lambda: call())
    return action
