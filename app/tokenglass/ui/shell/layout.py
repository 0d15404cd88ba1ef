"""The parts of the main window, and where they stand. The menus and the tour work on this."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QCoreApplication, QEvent, Qt
from PySide6.QtWidgets import QMainWindow, QSizePolicy, QSplitter, QToolBar, QWidget

from tokenglass.ui.models.progress import ModelsButton
from tokenglass.ui.pane.chat_pane import ChatPane
from tokenglass.ui.panels.attention.panel import AttentionPanel
from tokenglass.ui.panels.embeddings.panel import EmbeddingsPanel
from tokenglass.ui.panels.layers.panel import LayersPanel
from tokenglass.ui.panels.next_token import NextTokenPanel
from tokenglass.ui.panels.picture.panel import PicturePanel
from tokenglass.ui.panels.pipeline import PipelineStrip
from tokenglass.ui.panels.sampler import SamplerPanel
from tokenglass.ui.panels.template import TemplatePanel
from tokenglass.ui.panels.token_ids import TokenIdsPanel
from tokenglass.ui.panels.tokenizer.panel import TokenizerPanel
from tokenglass.ui.panels.why.alternatives import AlternativesPanel
from tokenglass.ui.panels.why.ask_again import AskAgainPanel
from tokenglass.ui.panels.why.contributions import ContributionsPanel
from tokenglass.ui.panels.why.sources import SourcesPanel
from tokenglass.ui.panels.why.steer import SteerPanel
from tokenglass.ui.requests.request_list import RequestList
from tokenglass.ui.shell.first_run import FirstRun
from tokenglass.ui.shell.fitting import Fitting
from tokenglass.ui.shell.views import Views
from tokenglass.ui.sidebar.sidebar import Sidebar
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, ToolButton, frame, row
from tokenglass.ui.widgets.dialogs import come_forward

if TYPE_CHECKING:
    from tokenglass.ui.models.dialog import ModelsDialog
    from tokenglass.ui.shell.settings_dialog import SettingsDialog

SIZE = (1280, 800)
_SIDEBAR_WIDTH, _PANEL_WIDTH, _PANEL_SHARE = 200, 500, 0.54
_PANEL_HEIGHTS = [305, 120, 165, 135]


class WindowLayout(QMainWindow):
    """The sidebar, the chat and the panels. `split` holds the first two."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        workspace = self.workspace
        theme = workspace.theme
        self.sidebar, self.pane = Sidebar(theme, workspace.store), ChatPane(workspace)
        self.settings_button = ToolButton(theme, "Settings", self.settings, icon="settings")
        self.models_button = ModelsButton(workspace, self.settings_button)
        self.requests = RequestList(workspace)
        self.sidebar.add_footer(self.requests)
        self.sidebar.add_footer(self.models_button)
        self._models: ModelsDialog | None = None
        self.next_token, self.sampler = NextTokenPanel(workspace), SamplerPanel(workspace)
        self.template, self.token_ids = TemplatePanel(workspace), TokenIdsPanel(workspace)
        self.picture = PicturePanel(workspace)
        self.attention, self.layers = AttentionPanel(workspace), LayersPanel(workspace)
        self.embeddings, self.tokenizer = EmbeddingsPanel(workspace), TokenizerPanel(workspace)
        self.sources, self.contributions = SourcesPanel(workspace), ContributionsPanel(workspace)
        self.alternatives, self.ask_again = AlternativesPanel(workspace), AskAgainPanel(workspace)
        self.steer = SteerPanel(workspace)
        views = {
            "Generation": (self.next_token, self.sampler, self.template, self.token_ids),
            "Why": (self.sources, self.contributions, self.alternatives, self.ask_again, self.steer),
            "Inside": (self.picture, self.attention, self.layers),
            "Words": (self.tokenizer, self.embeddings),
        }
        self.views = Views(self, views, _PANEL_HEIGHTS)
        self.pipeline = PipelineStrip(workspace)
        self.pipeline_bar = self._bar("Pipeline", self.pipeline, Qt.ToolBarArea.BottomToolBarArea)
        if self.menuBar().isNativeMenuBar():
            self._bar("Views", frame(row(STRETCH, self.views)), Qt.ToolBarArea.TopToolBarArea)
        else:
            self.menuBar().setCornerWidget(self.views)
        self.split = QSplitter(childrenCollapsible=False, handleWidth=1)
        self.split.addWidget(self.sidebar)
        self.split.addWidget(self.pane)
        self.split.setStretchFactor(1, 1)
        self.setAnimated(False)
        self.fitting = Fitting(self, theme, self.views, self.sidebar)
        self.fitting.zoomed.connect(self.reset_widths)
        for dock in self.views.docks:
            dock.visibilityChanged.connect(self._note_panels)

    def restore_layout(self) -> None:
        workspace = self.workspace
        self.resize(*SIZE)
        self.restoreGeometry(QByteArray.fromBase64(workspace.preferences.geometry.encode()))
        self.reset_layout()
        self.restoreState(QByteArray.fromBase64(workspace.preferences.layout.encode()))
        self.views.match_docks()
        parts = (self.sidebar, self.views, self.pipeline_bar, *self.views.docks)
        self._first_run = FirstRun(self, workspace, parts, self._show_only_download)

    def store_layout(self) -> None:
        preferences = self.workspace.preferences
        state = self._first_run.layout or self.saveState()
        preferences.geometry, preferences.layout = _base64(self.saveGeometry()), _base64(state)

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

    def models(self) -> "ModelsDialog":
        """Open the model manager, or raise it. There is only one."""
        from tokenglass.ui.models.dialog import ModelsDialog  # Launch does not wait for it.

        self._models = dialog = self._models or ModelsDialog(self.workspace, self)
        come_forward(dialog)
        return dialog

    def settings(self) -> "SettingsDialog":
        from tokenglass.ui.shell.settings_dialog import SettingsDialog  # Launch does not wait for it.

        dialog = SettingsDialog(self.workspace, self)
        dialog.open()
        return dialog

    def with_sidebar(self, action: Callable[[], object]) -> None:
        self.sidebar.show()
        action()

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
        self.fitting.refit()
        self.reset_widths()

    def reset_widths(self) -> None:
        px = self.workspace.theme.px
        self.views.set_width(
            min(max(px(_PANEL_WIDTH), self.width() * _PANEL_WIDTH // SIZE[0]), int(self.width() * _PANEL_SHARE))
        )
        self.split.setSizes([px(_SIDEBAR_WIDTH), 1])

    def toggle_wide(self) -> None:
        """Give the panels all the width that the chat can spare, or their usual share again."""
        if not (column := self.views.column()):
            return
        if column[0].width() > self.width() * _PANEL_SHARE and self.sidebar.isHidden():
            self.sidebar.setHidden(self.fitting.guided)
            self.fitting.refit()
            self.reset_widths()
        else:
            self.sidebar.hide()
            for _ in range(2):  # The splitter, and then the window, must learn that the chat needs less room.
                QCoreApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
            self.views.set_width(self.width())

    def _show_only_download(self, only: bool) -> None:
        self.pane.show_only_download(only)
        self.fitting.guided = only
        if not only:
            self.sidebar.show()  # Fitting puts it away again if there is no room.
            self.fitting.refit()
            self.reset_widths()
            self.pane.composer.setFocus()

    def _note_panels(self) -> None:
        self.workspace.note_panels(not all(dock.isHidden() for dock in self.views.docks))

    def _bar(self, name: str, content: QWidget, area: Qt.ToolBarArea) -> QToolBar:
        bar = QToolBar(name, movable=False)
        bar.setObjectName(name)
        content.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        bar.addWidget(content)
        self.addToolBar(area, bar)
        return bar


def _base64(data: QByteArray) -> str:
    return bytes(data.toBase64().data()).decode()
