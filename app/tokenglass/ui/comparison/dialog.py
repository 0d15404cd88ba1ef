"""The Compare window. It is not modal, so the chat can go on beside it."""

from PySide6.QtWidgets import QDialog, QStackedWidget, QWidget

from tokenglass.chat.conversation import Node
from tokenglass.ui.comparison.continuations import ContinuationsTab
from tokenglass.ui.comparison.prompts import PromptsTab
from tokenglass.ui.comparison.replies import RepliesTab, with_partner
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, button, column, row
from tokenglass.ui.widgets.dialogs import resize_within_screen
from tokenglass.ui.widgets.sub_tabs import SubTabs

_SIZE = (920, 640)


class CompareDialog(QDialog):
    def __init__(self, workspace: Workspace, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self._theme, self._session = workspace.theme, workspace.session
        self.setWindowTitle("Compare")
        self.setAccessibleName("Compare")
        self.replies, self.prompts = RepliesTab(workspace), PromptsTab(workspace)
        self.continuations = ContinuationsTab(workspace)
        pages = {"&Replies": self.replies, "&Prompts": self.prompts, "&Continuations": self.continuations}
        self.tabs, self._pages = SubTabs("What to compare", dict.fromkeys(pages, "")), QStackedWidget()
        for page in pages.values():
            self._pages.addWidget(page)
        self._layout = column(row(self.tabs, STRETCH, button("Close", self.reject)), self._pages)
        self.setLayout(self._layout)

        self.tabs.changed.connect(self._pages.setCurrentIndex)
        self._session.closing.connect(self.reject)
        self._theme.changed.connect(self._restyle)
        self._restyle()
        resize_within_screen(self, self._theme, *_SIZE)

    def show_reply(self, node: Node) -> None:
        """Beside the reply that is nearest to it, if there is another."""
        self.replies.show_pair(with_partner(self._session.conversation, node))
        self._turn_to(self.replies)

    def show_replies(self, left: Node, right: Node) -> None:
        self.replies.show_pair((left, right))
        self._turn_to(self.replies)

    def _turn_to(self, page: QWidget) -> None:
        self.tabs.choose(self._pages.indexOf(page))
        self.show()

    def _restyle(self) -> None:
        px = self._theme.px
        self._layout.setContentsMargins(px(16), px(8), px(16), px(16))
        self._layout.setSpacing(px(12))
