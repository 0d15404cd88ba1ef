"""Arranges the header, the transcript or the welcome, and the composer. Files can be dropped anywhere on it."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QScrollArea, QStackedWidget, QWidget

from tokenglass.chat.conversation import Node
from tokenglass.ui.pane.changes_banner import ChangesBanner
from tokenglass.ui.pane.composer import Composer
from tokenglass.ui.pane.constraints_dialog import ConstraintsDialog
from tokenglass.ui.pane.find_bar import FindBar
from tokenglass.ui.pane.header import Header
from tokenglass.ui.pane.setup import SetupCard
from tokenglass.ui.pane.system_message import SystemMessageDialog
from tokenglass.ui.pane.transcript import READING_WIDTH, Transcript, centred
from tokenglass.ui.pane.welcome import Welcome
from tokenglass.ui.requests.bar import RequestBar
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import column, frame, row, styled
from tokenglass.ui.widgets.dialogs import come_forward
from tokenglass.ui.widgets.files import local_files
from tokenglass.ui.widgets.notice import Notice
from tokenglass.ui.widgets.wording import counted

if TYPE_CHECKING:
    from tokenglass.ui.comparison.dialog import CompareDialog

_WELCOME_WIDTH = 520


class ChatPane(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        styled(self, "surface")
        self.setAcceptDrops(True)
        self._workspace, session = workspace, workspace.session
        self._comparison: CompareDialog | None = None
        self.header, self.welcome, self.transcript = Header(workspace), Welcome(workspace), Transcript(workspace)
        self.notice, self.composer = Notice(workspace.theme), Composer(workspace, self.edit_system_message)
        # An old chat can be open while the model is missing, and then the offer stands under its messages.
        self._setup = frame(row(SetupCard(workspace)))
        self._greeting = styled(QScrollArea(widgetResizable=True), "bare")
        self._greeting.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._greeting.setWidget(centred(self.welcome, (0, 12, 0, 12)))
        self._pages = QStackedWidget()
        self._pages.addWidget(self._greeting)
        self._pages.addWidget(self.transcript)
        self.request = RequestBar(workspace)
        self._only_download = False
        self._foot = frame(column(self._setup, self.notice, self.composer, self.request))
        self.banner, self.finder = ChangesBanner(session), FindBar(workspace)
        self._top = frame(column(self.header, frame(row(), "rule"), self.banner, self.finder, spacing=0))
        layout = column(self._top, self._pages, centred(self._foot, (16, 4, 16, 16)), spacing=0)
        layout.setStretch(1, 1)
        self.setLayout(layout)

        for signal in (session.path_changed, workspace.host.changed, workspace.theme.changed):
            signal.connect(self._arrange)
        session.starting.connect(self.notice.hide)
        workspace.host.leaving.connect(self.notice.hide)
        workspace.problem.connect(self.notice.warn)
        workspace.problem_solved.connect(self.notice.withdraw)
        workspace.problem_passed.connect(self.notice.end_warning)
        workspace.deletions.deleted.connect(
            lambda count: self.notice.offer_undo(f"Deleted {counted(count, 'message')}.")
        )
        self.notice.undo.clicked.connect(workspace.deletions.undo)
        workspace.notice.connect(self.notice.tell)
        self.transcript.edit_ended.connect(self.composer.setFocus)
        self.transcript.compare_requested.connect(self.compare)
        workspace.regeneration.finished.connect(lambda old, new: self.comparison().show_replies(old, new))
        workspace.news.connect(self.notice.inform)
        workspace.constraints_wanted.connect(self.edit_constraints)
        self._arrange()

    def edit_constraints(self) -> None:
        ConstraintsDialog(self._workspace, self).open()

    def edit_system_message(self) -> None:
        SystemMessageDialog(self._workspace, self).open()

    def show_only_download(self, only: bool) -> None:
        self._only_download = only
        self._top.setHidden(only)
        self._arrange()

    def escape(self) -> None:
        """Esc ends one thing at a time: Find while it has the keyboard, the running reply, the selection, Find."""
        session, selection = self._workspace.session, self._workspace.selection
        if not self.finder.isHidden() and (self.finder.box.hasFocus() or not (session.run or selection.selected)):
            self.finder.hide()
            self.composer.setFocus()
        elif session.run:
            session.stop()
        else:
            selection.clear()

    def comparison(self) -> "CompareDialog":
        """Open the Compare window, or raise it. There is only one."""
        from tokenglass.ui.comparison.dialog import CompareDialog  # Launch does not wait for it.

        self._comparison = dialog = self._comparison or CompareDialog(self._workspace, self)
        come_forward(dialog)
        return dialog

    def compare(self, node: Node) -> None:
        self.comparison().show_reply(node)

    def compare_latest(self) -> None:
        dialog = self.comparison()
        if replies := [node for node in self._workspace.session.conversation.path() if node.role == "assistant"]:
            dialog.show_reply(replies[-1])

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if local_files(event.mimeData()) and not self._workspace.serving.opened:
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.composer.attach(local_files(event.mimeData()))
        event.acceptProposedAction()

    def _arrange(self) -> None:
        started, px = bool(self._workspace.session.conversation.root.children), self._workspace.theme.px
        self._pages.setCurrentWidget(self.transcript if started else self._greeting)
        self._setup.setVisible(started and self._workspace.host.state not in ("loading", "ready"))
        self.composer.setHidden(self._only_download or self._workspace.serving.opened is not None)
        self._foot.setMaximumWidth(px(READING_WIDTH + 8))
        self.welcome.setMaximumWidth(px(_WELCOME_WIDTH))
