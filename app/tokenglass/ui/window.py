"""The main window. It only wires the parts together."""

from collections.abc import Callable

from PySide6.QtCore import QByteArray, Qt, Signal
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QMainWindow, QMessageBox, QSplitter

from tokenglass.ui.menus import build_menus
from tokenglass.ui.pane.chat_pane import ChatPane
from tokenglass.ui.panels.next_token import NextTokenPanel
from tokenglass.ui.panels.sampler import SamplerPanel
from tokenglass.ui.panels.template import TemplatePanel
from tokenglass.ui.panels.token_ids import TokenIdsPanel
from tokenglass.ui.sidebar import Sidebar
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.theme import application_icon

SIZE = (1280, 800)
_SIDEBAR_WIDTH, _PANEL_WIDTH = 200, 500
_PANEL_HEIGHTS = [330, 110, 170, 160]


class MainWindow(QMainWindow):
    closed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.setWindowTitle("Tokenglass")
        self.setWindowIcon(application_icon())
        self.workspace = workspace
        theme, session = workspace.theme, workspace.session
        self.sidebar, self.pane = Sidebar(theme, workspace.store), ChatPane(workspace)
        self.next_token, self.sampler = NextTokenPanel(workspace), SamplerPanel(workspace)
        self.template, self.token_ids = TemplatePanel(workspace), TokenIdsPanel(workspace)
        self.panels = (self.next_token, self.sampler, self.template, self.token_ids)
        self._split = QSplitter(childrenCollapsible=False, handleWidth=1)
        self._split.addWidget(self.sidebar)
        self._split.addWidget(self.pane)
        self._split.setStretchFactor(1, 1)
        self.setCentralWidget(self._split)
        self.setAnimated(False)
        build_menus(self)
        self._closed = False

        self.sidebar.new_requested.connect(self.new_chat)
        self.sidebar.opened.connect(session.open)
        self.sidebar.restored.connect(session.open)
        self.sidebar.renamed.connect(session.renamed)
        self.sidebar.deleted.connect(session.deleted)
        session.opened.connect(self._show_current_chat)
        self.pane.header.sidebar.clicked.connect(self.toggle_sidebar)
        self.pane.header.panels.clicked.connect(self.toggle_panels)
        self._show_current_chat()

        self.resize(*SIZE)
        self.restoreGeometry(QByteArray.fromBase64(workspace.preferences.geometry.encode()))
        self.reset_layout()
        self.restoreState(QByteArray.fromBase64(workspace.preferences.layout.encode()))
        self.pane.composer.setFocus()

    def new_chat(self, raw: bool) -> None:
        self.workspace.new_chat(raw)
        self.pane.composer.setFocus()

    def with_sidebar(self, action: Callable[[], object]) -> None:
        self.sidebar.show()
        action()

    def escape(self) -> None:
        if self.workspace.session.run:
            self.workspace.session.stop()
        else:
            self.workspace.selection.clear()

    def toggle_sidebar(self) -> None:
        self.sidebar.setVisible(self.sidebar.isHidden())

    def toggle_panels(self) -> None:
        all_hidden = all(panel.isHidden() for panel in self.panels)
        for panel in self.panels:
            panel.setVisible(all_hidden)

    def reset_layout(self) -> None:
        px = self.workspace.theme.px
        for panel in self.panels:
            panel.setFloating(False)
            self.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, panel)
            panel.show()
        self.resizeDocks(list(self.panels), _PANEL_HEIGHTS, Qt.Orientation.Vertical)
        self.resizeDocks([self.next_token], [min(px(_PANEL_WIDTH), self.width() // 2)], Qt.Orientation.Horizontal)
        self.sidebar.show()
        self._split.setSizes([px(_SIDEBAR_WIDTH), 1])

    def come_forward(self) -> None:
        self.setWindowState(self.windowState() & ~Qt.WindowState.WindowMinimized)
        self.raise_()
        self.activateWindow()

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._closed:
            return
        if self.workspace.store.unsaved and not self._confirm_loss():
            event.ignore()
            return
        self._closed = True
        preferences = self.workspace.preferences
        preferences.geometry, preferences.layout = _base64(self.saveGeometry()), _base64(self.saveState())
        self.hide()  # A load cannot be interrupted, and the window should not hang on screen while it ends.
        self.workspace.close()
        self.closed.emit()

    def _confirm_loss(self) -> bool:
        buttons = QMessageBox.StandardButton
        text = (
            "Your latest messages could not be saved. Free some space or export the chat first, or they will be lost."
        )
        return (
            QMessageBox.warning(self, "Close without saving?", text, buttons.Discard | buttons.Cancel, buttons.Cancel)
            == buttons.Discard
        )

    def _show_current_chat(self) -> None:
        self.sidebar.set_current(self.workspace.session.conversation.id)


def _base64(data: QByteArray) -> str:
    return bytes(data.toBase64().data()).decode()
