"""Before there has ever been a model, the window shows only its download."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QByteArray, QObject
from PySide6.QtWidgets import QMainWindow, QWidget

from tokenglass.ui.state.workspace import Workspace


class FirstRun(QObject):
    """Hides `parts` meanwhile. `layout` is then the window's state from before, which is the one to save.

    `arrange` is told whenever that begins or ends. An imported chat ends it too, since it can be read with no model.
    """

    def __init__(
        self, window: QMainWindow, workspace: Workspace, parts: Sequence[QWidget], arrange: Callable[[bool], object]
    ) -> None:
        super().__init__(window)
        self._window, self._workspace, self._parts, self._arrange = window, workspace, parts, arrange
        self.layout: QByteArray | None = None
        self._shown: list[QWidget] = []
        workspace.host.changed.connect(self._follow)
        workspace.session.opened.connect(self._follow)
        host = workspace.host
        if not (workspace.preferences.model or host.model or host.choice.folder.is_dir()):
            self.layout, self._shown = window.saveState(), [part for part in parts if not part.isHidden()]
            for part in parts:
                part.hide()
            arrange(True)

    def _follow(self) -> None:
        workspace = self._workspace
        if self.layout is not None and (workspace.host.model or workspace.session.conversation.root.children):
            for part in self._shown:
                part.show()
            self._window.restoreState(self.layout)
            self.layout = None
            self._arrange(False)
