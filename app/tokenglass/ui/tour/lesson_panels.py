"""Sets the window for a lesson: which panels are open, and how wide they are."""

from collections.abc import Sequence

from PySide6.QtCore import QCoreApplication, QEvent, Qt
from PySide6.QtWidgets import QWidget

from tokenglass.ui.panels.panel import Panel
from tokenglass.ui.shell.layout import WindowLayout
from tokenglass.ui.tour.compare_dock import TITLE, CompareDock

_HOME = Qt.DockWidgetArea.RightDockWidgetArea
_LESSON_WIDTH, _LESSON_SHARE = 280, 0.26
_PANEL_WIDTH, _PANEL_SHARE, _COMPARE_WIDTH = 530, 0.56, 650
_NARROWEST_PANEL, _NARROWEST_CHAT = 400, 330
_STAND_ALONE = {"Model", "Attention", "Layers", "Tokenizer", "Embeddings", TITLE}
"""The panels that have a text of their own, and so can do without the chat."""


def settle_layouts() -> None:
    """Qt learns only later that a hidden widget needs no room, and meanwhile widens the window for a new one."""
    QCoreApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)


class LessonPanels:
    """The panels as a lesson needs them."""

    def __init__(self, window: WindowLayout, lesson: QWidget) -> None:
        self._window, self._workspace, self._lesson = window, window.workspace, lesson
        self.compare = CompareDock(window.workspace)
        self.compare.hide()
        window.addDockWidget(_HOME, self.compare)
        self._alone: list[Panel] = []  # Those that have taken the chat's room.
        for dock in (*window.views.docks, self.compare):
            dock.visibilityChanged.connect(self._follow_panels)
        for message in (self._workspace.notice, self._workspace.problem):  # They are shown in the chat.
            message.connect(self._bring_back_chat)
        window.views.tabBarClicked.connect(self.compare.hide)
        window.views.currentChanged.connect(self.compare.hide)

    def show_panels(self, titles: Sequence[str]) -> None:
        """Only these, so that a newcomer knows where to look. At a large zoom the chat gives way, if it can."""
        window, px, self._alone = self._window, self._workspace.theme.px, []
        docks = [*window.views.docks, self.compare]
        wanted = [dock for dock in docks if dock.windowTitle() in titles]
        # Whatever leaves goes first. A moment with too many panels would make the window grow.
        for dock in docks:
            if dock not in wanted:
                dock.hide()
        comparing = self.compare in wanted
        beside = self._usual_width
        room, needed = window.width() - beside, px(_COMPARE_WIDTH if comparing else _NARROWEST_PANEL)
        alone = room < needed + px(_NARROWEST_CHAT) and _STAND_ALONE.issuperset(titles)
        width = needed if comparing else min(px(_PANEL_WIDTH), int(room * _PANEL_SHARE))
        if alone:
            beside = min(px(_LESSON_WIDTH), max(beside, window.width() - needed))
            width = window.width() - beside
        window.split.setHidden(alone)
        self._lesson.setFixedWidth(beside)
        self._lesson.show()
        settle_layouts()
        for dock in wanted:
            dock.setFloating(False)
            window.addDockWidget(_HOME, dock)
            dock.show()
        self._alone = wanted * alone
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
            dock.visibilityChanged.disconnect(self._follow_panels)
            dock.hide()
        for message in (self._workspace.notice, self._workspace.problem):
            message.disconnect(self._bring_back_chat)
        self._window.removeDockWidget(self.compare)
        self.compare.deleteLater()
        self._window.split.show()

    @property
    def _usual_width(self) -> int:
        """The lesson's, beside the chat."""
        return min(self._workspace.theme.px(_LESSON_WIDTH), int(self._window.width() * _LESSON_SHARE))

    def _follow_panels(self) -> None:
        if any(dock.isHidden() for dock in self._alone):
            self._bring_back_chat()

    def _bring_back_chat(self) -> None:
        if self._alone:
            self._alone = []
            self._lesson.setFixedWidth(self._usual_width)
            self._window.split.show()
