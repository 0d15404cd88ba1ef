"""The invitation on the welcome page. Once it is taken or declined, the tour is only in the Help menu."""

from collections.abc import Callable

from PySide6.QtWidgets import QFrame

from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, button, column, label, row, styled


class Offer(QFrame):
    def __init__(self, workspace: Workspace, start: Callable[[], object]) -> None:
        super().__init__()
        styled(self, "notice")
        self._workspace = workspace
        self.take, self.decline = button("Take the tour", start, "primary"), button("No thanks", self._decline)
        about = "Short, live lessons show how a transformer writes."
        words = column(label("New to language models?", "heading"), label(about, "muted", wrap=True), spacing=2)
        self.setLayout(column(words, row(self.take, self.decline, STRETCH), spacing=12, margins=(16, 12, 16, 12)))
        workspace.host.changed.connect(self._refresh)
        self.hide()

    def withdraw(self) -> None:
        self._workspace.preferences.tour_offered = True
        self._workspace.remember()
        self.hide()

    def _decline(self) -> None:
        self.withdraw()
        self._workspace.notice.emit("The tour is in the Help menu whenever you want it.")

    def _refresh(self) -> None:
        self.setVisible(self._workspace.host.state == "ready" and not self._workspace.preferences.tour_offered)
