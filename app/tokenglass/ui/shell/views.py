"""The tabs over the panels. Each shows one set of docks; a dock that floats or was moved aside stays in view."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDockWidget, QMainWindow, QTabBar

_HOME = Qt.DockWidgetArea.RightDockWidgetArea


class Views(QTabBar):
    """The first view is the default, and `heights` are its docks' shares. A short column shows them two at a time."""

    def __init__(self, window: QMainWindow, views: Mapping[str, Sequence[QDockWidget]], heights: Sequence[int]) -> None:
        super().__init__(drawBase=False, expanding=False)
        self.setAccessibleName("Panel views")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._window, self._views, self._default_heights = window, list(views.values()), list(heights)
        self._heights = list(heights)
        self._short = False
        self.docks = [dock for docks in self._views for dock in docks]
        for name in views:
            self.addTab(name)
        self.tabBarClicked.connect(self.show_view)
        self.currentChanged.connect(self._switch)

    def show_view(self, index: int) -> None:
        if index == self.currentIndex():
            self._switch(index)
        elif index >= 0:
            self.setCurrentIndex(index)

    def reveal(self, title: str) -> None:
        """Show the view or the dock of this name."""
        for index, docks in enumerate(self._views):
            titles = [dock.windowTitle() for dock in docks]
            if title in (self.tabText(index), *titles):
                self.show_view(index)
                if self._short and title in titles[2:]:
                    self._switch(index, first=2)

    def set_short(self, short: bool) -> None:
        if short != self._short:
            self._short = short
            if any(not dock.isHidden() and self._at_home(dock) for dock in self._views[0]):
                self._switch(0)

    def set_width(self, width: int) -> None:
        in_column = [dock for dock in self.docks if self._at_home(dock) and not dock.isHidden()]
        self._window.resizeDocks(in_column, [width] * len(in_column), Qt.Orientation.Horizontal)

    def toggle(self) -> None:
        if all(dock.isHidden() for dock in self.docks):
            self.show_view(self.currentIndex())
            return
        self._note_heights()
        for dock in self.docks:
            dock.hide()

    def reset(self) -> None:
        for dock in self.docks:
            dock.hide()
            self._window.addDockWidget(_HOME, dock)
            if dock.isFloating():
                dock.setFloating(False)
        self._heights = list(self._default_heights)
        self.show_view(0)

    def match_docks(self) -> None:
        """After a saved layout was restored, mark the view that it shows."""
        shown = (i for i, docks in enumerate(self._views) if any(not d.isHidden() and self._at_home(d) for d in docks))
        self.blockSignals(True)
        self.setCurrentIndex(next(shown, 0))
        self.blockSignals(False)

    def _switch(self, index: int, first: int = 0) -> None:
        shown = slice(first, first + 2 if self._short else None)
        wanted = self._views[index][shown]
        in_column = [dock for dock in self.docks if self._at_home(dock) and dock.isVisible()]
        width = in_column[0].width() if in_column else None
        self._note_heights()
        for dock in self.docks:
            if dock not in wanted and self._at_home(dock):
                dock.hide()
        for dock in wanted:
            dock.show()
        if index == 0:
            self._window.resizeDocks(list(wanted), self._heights[shown], Qt.Orientation.Vertical)
        if width and self._at_home(wanted[0]):
            self._window.resizeDocks([wanted[0]], [width], Qt.Orientation.Horizontal)

    def _note_heights(self) -> None:
        if all(dock.isVisible() and self._at_home(dock) for dock in self._views[0]):
            self._heights = [dock.height() for dock in self._views[0]]

    def _at_home(self, dock: QDockWidget) -> bool:
        return not dock.isFloating() and self._window.dockWidgetArea(dock) == _HOME
