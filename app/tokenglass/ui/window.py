"""The main window. It only wires the parts together."""

from collections.abc import Callable

from PySide6.QtCore import QByteArray, Qt, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QMainWindow, QSizePolicy, QSplitter, QToolBar, QWidget

from tokenglass.ui.menus import build_menus
from tokenglass.ui.models.dialog import ModelsDialog
from tokenglass.ui.models.progress import ModelsButton
from tokenglass.ui.pane.chat_pane import ChatPane
from tokenglass.ui.panels.attention.panel import AttentionPanel
from tokenglass.ui.panels.embeddings.panel import EmbeddingsPanel
from tokenglass.ui.panels.layers.panel import LayersPanel
from tokenglass.ui.panels.next_token import NextTokenPanel
from tokenglass.ui.panels.pipeline import PipelineStrip
from tokenglass.ui.panels.sampler import SamplerPanel
from tokenglass.ui.panels.template import TemplatePanel
from tokenglass.ui.panels.token_ids import TokenIdsPanel
from tokenglass.ui.panels.tokenizer.panel import TokenizerPanel
from tokenglass.ui.shell.closing import confirm_loss, report_last_writes
from tokenglass.ui.shell.fitting import Fitting
from tokenglass.ui.shell.views import Views
from tokenglass.ui.sidebar.sidebar import Sidebar
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.tour.guide import Tour
from tokenglass.ui.widgets.controls import STRETCH, frame, row
from tokenglass.ui.widgets.theme import application_icon

SIZE = (1280, 800)
_SIDEBAR_WIDTH, _PANEL_WIDTH, _PANEL_SHARE = 200, 500, 0.54
_PANEL_HEIGHTS = [305, 120, 165, 135]


class MainWindow(QMainWindow):
    closed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.setWindowTitle("Tokenglass")
        self.setWindowIcon(application_icon())
        self.workspace = workspace
        workspace.setParent(self)
        with workspace.theme.suspended():
            self._build()
        self._restore()

    def _build(self) -> None:
        workspace = self.workspace
        theme, session = workspace.theme, workspace.session
        self.sidebar, self.pane = Sidebar(theme, workspace.store), ChatPane(workspace)
        self.models_button = ModelsButton(workspace)
        self.sidebar.add_footer(self.models_button)
        self._models: ModelsDialog | None = None
        self.next_token, self.sampler = NextTokenPanel(workspace), SamplerPanel(workspace)
        self.template, self.token_ids = TemplatePanel(workspace), TokenIdsPanel(workspace)
        self.attention, self.layers = AttentionPanel(workspace), LayersPanel(workspace)
        self.embeddings, self.tokenizer = EmbeddingsPanel(workspace), TokenizerPanel(workspace)
        views = {
            "Generation": (self.next_token, self.sampler, self.template, self.token_ids),
            "Attention": (self.attention,),
            "Layers": (self.layers,),
            "Embeddings": (self.embeddings,),
            "Tokenizer": (self.tokenizer,),
        }
        self.views = Views(self, views, _PANEL_HEIGHTS)
        self.pipeline = PipelineStrip(workspace)
        self.pipeline_bar = self._bar("Pipeline", self.pipeline, Qt.ToolBarArea.BottomToolBarArea)
        if self.menuBar().isNativeMenuBar():
            self._bar("Views", frame(row(STRETCH, self.views)), Qt.ToolBarArea.TopToolBarArea)
        else:
            self.menuBar().setCornerWidget(self.views)
        self._split = QSplitter(childrenCollapsible=False, handleWidth=1)
        self._split.addWidget(self.sidebar)
        self._split.addWidget(self.pane)
        self._split.setStretchFactor(1, 1)
        self.tour = Tour(self, self._split)
        self.setCentralWidget(frame(row(self.tour.column, self._split, spacing=0)))
        self._fitting = Fitting(self)
        self.setAnimated(False)
        self.setAcceptDrops(True)
        build_menus(self)
        self._closed = False

        self.sidebar.new_requested.connect(self.new_chat)
        self.sidebar.opened.connect(session.open)
        self.sidebar.restored.connect(session.open)
        self.sidebar.renamed.connect(session.renamed)
        self.sidebar.deleted.connect(session.deleted)
        session.opened.connect(self._show_current_chat)
        session.not_opened.connect(self._show_current_chat)
        self.pane.header.sidebar.clicked.connect(self.toggle_sidebar)
        self.pane.header.panels.clicked.connect(self.toggle_panels)
        self.pipeline.opened.connect(self.show_view)
        workspace.models_wanted.connect(self.models)
        workspace.model_given.connect(self._add_model)
        self._show_current_chat()

    def _restore(self) -> None:
        workspace = self.workspace
        self.resize(*SIZE)
        self.restoreGeometry(QByteArray.fromBase64(workspace.preferences.geometry.encode()))
        self.reset_layout()
        self.restoreState(QByteArray.fromBase64(workspace.preferences.layout.encode()))
        self.views.match_docks()
        self.pane.composer.setFocus()

    def new_chat(self, raw: bool) -> None:
        self.workspace.new_chat(raw)
        self.pane.composer.setFocus()

    def delete_chat(self) -> None:
        session = self.workspace.session
        chat = session.conversation
        blank = not (chat.root.children or chat.draft.strip() or chat.draft_attachments)
        if blank or chat is not session.own_chat:
            self.workspace.notice.emit("This chat is not saved, so there is nothing to delete.")
        else:
            self.with_sidebar(self.sidebar.delete_current)

    def models(self) -> ModelsDialog:
        """Open the model manager, or raise it. There is only one."""
        self._models = dialog = self._models or ModelsDialog(self.workspace, self)
        dialog.come_forward()
        return dialog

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
        self.views.toggle()
        self.pipeline_bar.setHidden(all(dock.isHidden() for dock in self.views.docks))

    def show_view(self, name: str) -> None:
        """By a tab's name or a panel's title."""
        self.views.reveal(name)

    def reset_layout(self) -> None:
        self.views.reset()
        self.pipeline_bar.show()
        self.sidebar.show()
        self._fitting.refit()
        self.reset_widths()

    def reset_widths(self) -> None:
        px = self.workspace.theme.px
        self.views.set_width(min(px(_PANEL_WIDTH), int(self.width() * _PANEL_SHARE)))
        self._split.setSizes([px(_SIDEBAR_WIDTH), 1])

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
        if unsaved and not confirm_loss(self):
            event.ignore()
            return
        self._closed = True
        try:
            self.tour.close()
            preferences = self.workspace.preferences
            preferences.geometry, preferences.layout = _base64(self.saveGeometry()), _base64(self.saveState())
            self.hide()  # A load cannot be interrupted, and the window should not hang on screen while it ends.
        finally:
            self.workspace.close()
            report_last_writes(self.workspace.store, loss_accepted=unsaved)
            self.closed.emit()

    def _bar(self, name: str, content: QWidget, area: Qt.ToolBarArea) -> QToolBar:
        bar = QToolBar(name, movable=False)
        bar.setObjectName(name)
        content.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        bar.addWidget(content)
        self.addToolBar(area, bar)
        return bar

    def _add_model(self, path: str) -> None:
        self.models().add(path)

    def _show_current_chat(self) -> None:
        self.sidebar.set_current(self.workspace.session.conversation.id)


def _base64(data: QByteArray) -> str:
    return bytes(data.toBase64().data()).decode()
