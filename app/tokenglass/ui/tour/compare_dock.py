"""Compare's two questions as a panel. In their own window they would cover the lesson or the chat."""

from PySide6.QtWidgets import QStackedWidget

from tokenglass.ui.comparison.continuations import ContinuationsTab
from tokenglass.ui.comparison.prompts import PromptsTab
from tokenglass.ui.panels.panel import MARGINS, Panel
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import column

TITLE = "Compare"
_LEAST_HEIGHT = 480  # With less, the boxes and the verdict would leave the tables no room.


class CompareDock(Panel):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.theme, TITLE, "After the tour, this is in the Chat menu.")
        self.prompts, self.continuations = PromptsTab(workspace), ContinuationsTab(workspace)
        self._pages = QStackedWidget()
        self._pages.setMinimumHeight(workspace.theme.px(_LEAST_HEIGHT))
        self._pages.addWidget(self.prompts)
        self._pages.addWidget(self.continuations)
        self.set_body(column(self._pages, margins=MARGINS), scrolls=True)

    def show_prompts(self, first: str, second: str, *, raw: bool) -> None:
        self.prompts.fill(first, second, raw=raw)
        self._pages.setCurrentWidget(self.prompts)

    def show_continuations(self, start: str, first: str, second: str) -> None:
        self.continuations.fill(start, first, second)
        self._pages.setCurrentWidget(self.continuations)

    def refresh(self) -> None:
        """Each page keeps itself up to date."""
