"""Sets the window for a lesson: which panels are open, and how wide they are."""

from collections.abc import Sequence

from PySide6.QtCore import QCoreApplication, QEvent, QSignalBlocker, Qt

from tokenglass.ui.shell.layout import WindowLayout
from tokenglass.ui.tour.compare_dock import CompareDock

_HOME = Qt.DockWidgetArea.RightDockWidgetArea
_PANEL_WIDTH, _PANEL_SHARE = 530, 0.56
_COMPARE_WIDTH, _NARROWEST_CHAT = 650, 330


def settle_layouts() -> None:
    """Qt learns only later that a hidden widget needs no room, and meanwhile widens the window for a new one."""
    QCoreApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)


class LessonPanels:
    """The panels as a lesson needs them."""

    def __init__(self, window: WindowLayout) -> None:
        self._window, self._workspace = window, window.workspace
        self.compare = CompareDock(window.workspace)
        self.compare.hide()
        window.addDockWidget(_HOME, self.compare)
        self.compare.visibilityChanged.connect(self._bring_back_chat)
        window.views.tabBarClicked.connect(self.compare.hide)
        window.views.currentChanged.connect(self.compare.hide)

    def show_panels(self, titles: Sequence[str], room: int) -> None:
        """Only these, so that a newcomer knows where to look. They and the chat share the width `room`."""
        window, px = self._window, self._workspace.theme.px
        docks = [*window.views.docks, self.compare]
        wanted = [dock for dock in docks if dock.windowTitle() in titles]
        # Whatever leaves goes first. A moment with too many panels would make the window grow.
        for dock in docks:
            if dock not in wanted:
                dock.hide()
        width = min(px(_PANEL_WIDTH), int(room * _PANEL_SHARE))
        if self.compare in wanted:
            # Its two tables cannot be read any narrower, so at a large zoom the chat gives way.
            cramped = room < px(_COMPARE_WIDTH + _NARROWEST_CHAT)
            self._window.split.setHidden(cramped)
            width = room if cramped else px(_COMPARE_WIDTH)
        settle_layouts()
        for dock in wanted:
            with QSignalBlocker(self.compare):  # A move hides it for a moment, which must not bring back the chat.
                dock.setFloating(False)
                window.addDockWidget(_HOME, dock)
            dock.show()
        window.views.match_docks()
        window.pipeline_bar.show()
        settle_layouts()
        window.resizeDocks(wanted[:1], [width], Qt.Orientation.Horizontal)
        window.resizeDocks(wanted, [window.height() // len(wanted)] * len(wanted), Qt.Orientation.Vertical)

    def follow_chat(self) -> None:
        """Put away what was typed or picked, so that the panels, the strip and the lesson explain the same token."""
        window = self._window
        window.picture.show_text("")
        window.attention.show_text("")
        window.attention.pick(None, None)
        window.layers.show_text("")
        window.next_token.logits.setChecked(False)

    def close(self) -> None:
        for dock in (*self._window.views.docks, self.compare):
            dock.hide()
        self._window.removeDockWidget(self.compare)
        self.compare.deleteLater()
        self._window.split.show()

    def _bring_back_chat(self) -> None:
        if self.compare.isHidden():
            self._window.split.show()
