"""A menu of the installed models."""

from collections.abc import Callable
from functools import partial

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QWidget

from tokenglass.library.inventory import Listing
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.wording import precision_text


class ModelMenu(QMenu):
    """Lists every installed copy, with a tick at the one in use, and ends with the way to the model manager.

    The disk is read in the background each time it opens. `pick` gets a listing and a precision.
    """

    def __init__(self, workspace: Workspace, pick: Callable[[Listing, str], object], parent: QWidget) -> None:
        super().__init__(parent)
        self.setAccessibleName("Installed models")
        self._workspace, self._library, self._pick = workspace, workspace.library, pick
        self._shown: object = None
        self.models: list[QAction] = []
        self._rule = self.addSeparator()
        self.manage = self.addAction("More models and devices…", workspace.models_wanted.emit)
        self.aboutToShow.connect(self._open)
        self._library.changed.connect(self._follow)

    def _open(self) -> None:
        self._fill()
        self._library.refresh()

    def _follow(self) -> None:
        if self.isVisible():
            self._fill()

    def _fill(self) -> None:
        contents, state = self._library.contents, self._workspace.host.state
        listings = [listing for listing in contents.listings if listing.source] if contents else []
        rows = [
            (listing, copy, self._library.in_use(listing, copy.precision))
            for listing in listings
            for copy in listing.distinct
        ]
        if (shown := (rows, state, contents is None)) == self._shown:
            return  # The pointer keeps its place.
        self._shown = shown
        for action in self.models:
            self.removeAction(action)
            action.deleteLater()
        self.models = []
        for listing, copy, in_use in rows:
            action = self._add(f"{listing.title} · {precision_text(copy.holds)}", enabled=state != "loading")
            action.setCheckable(True)
            action.setChecked(in_use)
            action.triggered.connect(partial(self._choose, listing, copy.precision))
        if not rows:
            self._add("No model is installed" if contents else "Looking for models…", enabled=False)

    def _add(self, text: str, *, enabled: bool) -> QAction:
        action = QAction(" ".join(text.replace("&", "&&").split()), self, enabled=enabled)
        self.insertAction(self._rule, action)
        self.models.append(action)
        return action

    def _choose(self, listing: Listing, precision: str) -> None:
        self._shown = None  # The click has changed a tick.
        self._pick(listing, precision)
