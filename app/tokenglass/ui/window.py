"""The main window. It only wires the parts together."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent

from tokenglass.ui.menus import build_menus
from tokenglass.ui.panels.picture.sketch import Part
from tokenglass.ui.shell.closing import confirm_loss, report_last_writes
from tokenglass.ui.shell.layout import WindowLayout
from tokenglass.ui.shell.transfer import export_chats
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.tour.guide import Tour
from tokenglass.ui.widgets.controls import frame, row
from tokenglass.ui.widgets.theme import application_icon


class MainWindow(WindowLayout):
    """The layout together with the menus, the tour, and what happens on closing."""

    closed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        with workspace.theme.suspended():
            super().__init__(workspace)
            self.tour = Tour(self)
            self.setCentralWidget(frame(row(self.tour.column, self.split, spacing=0)))
            build_menus(self, self.tour)
        self.setWindowTitle("Tokenglass")
        self.setWindowIcon(application_icon())
        self.setAcceptDrops(True)
        workspace.setParent(self)
        self._closed = False
        self._connect()
        self.restore_layout()
        self.pane.composer.setFocus()

    def _connect(self) -> None:
        workspace, session = self.workspace, self.workspace.session
        self.sidebar.new_requested.connect(self.new_chat)
        self.sidebar.opened.connect(session.open)
        self.sidebar.found.connect(self.pane.finder.find_in)
        self.sidebar.restored.connect(session.open)
        self.sidebar.renamed.connect(session.renamed)
        self.sidebar.deleted.connect(session.deleted)
        self.sidebar.export_requested.connect(lambda ids: export_chats(self, workspace, ids))
        self.sidebar.transfer_bar.appeared.connect(self.sidebar.show)
        session.run_changed.connect(self._show_replying_chat)
        session.opened.connect(self._show_current_chat)
        session.not_opened.connect(self._show_current_chat)
        self.pane.header.sidebar.clicked.connect(self.toggle_sidebar)
        self.pane.header.panels.clicked.connect(self.toggle_panels)
        self.pipeline.opened.connect(self.show_view)
        workspace.panel_wanted.connect(self.show_view)
        self.contributions.head_wanted.connect(self.attention.show_head)
        self.picture.opened.connect(self._open_part)
        self.picture.widen.clicked.connect(self.toggle_wide)
        workspace.models_wanted.connect(self.models)
        workspace.model_given.connect(self._add_model)
        self._show_current_chat()

    def come_forward(self) -> None:
        self.setWindowState(self.windowState() & ~Qt.WindowState.WindowMinimized)
        self.raise_()
        self.activateWindow()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        self.pane.dragEnterEvent(event)

    def dropEvent(self, event: QDropEvent) -> None:
        self.pane.dropEvent(event)

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._closed:
            return
        unsaved = self.workspace.store.unsaved
        if unsaved and not confirm_loss(self, self.workspace.store.fault):
            event.ignore()
            return
        self._closed = True
        try:
            self.tour.close()
            self.store_layout()
            self.hide()  # A load cannot be interrupted, and the window should not hang on screen while it ends.
        finally:
            self.workspace.close()
            report_last_writes(self.workspace, loss_accepted=unsaved)
            self.closed.emit()

    def _open_part(self, part: Part) -> None:
        """Show the panel of a part of the picture, for the same token."""
        typed, component = self.picture.typed(), part.component
        self.show_view(part.panel)
        if part.panel == "Layers":
            self.layers.show_text(typed[0] if typed else "")
            if typed:
                self.layers.bar.choose(typed[1])
        elif part.panel == "Attention" and (shot := self.picture.shot):
            layer, head = (component.layer, component.part) if component else (shot.layer, None)
            self.attention.show_head(layer, shot.head)
            if typed:
                self.attention.show_text(*typed)
            self.attention.pick(layer, head if isinstance(head, int) else None)
        elif part.panel == "Contributions" and component:
            self.contributions.pick(component)

    def _add_model(self, path: str) -> None:
        self.models().add(path)

    def _show_replying_chat(self) -> None:
        run = self.workspace.session.run
        self.sidebar.set_replying(run.conversation.id if run else None)

    def _show_current_chat(self) -> None:
        self.sidebar.set_current(self.workspace.session.conversation.id)
