"""The tabs over the panels. Each shows one set of docks; a dock that floats or was moved aside stays in view."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QDockWidget, QMainWindow, QTabBar

from tokenglass.ui.panels.panel import Panel
from tokenglass.ui.widgets.sub_tabs import SubTabs

_HOME = Qt.DockWidgetArea.RightDockWidgetArea


class Views(QTabBar):
    """The first view is the default, and `heights` are its docks' shares. A short column shows them two at a time.

    The other views show one panel at a time, with sub-tabs for the rest.
    """

    def __init__(self, window: QMainWindow, views: Mapping[str, Sequence[Panel]], heights: Sequence[int]) -> None:
        super().__init__(drawBase=False, expanding=False)
        self.setAccessibleName("Panel views")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._window, self._views, self._default_heights = window, list(views.values()), list(heights)
        self._heights = list(heights)
        self._short = False
        self._share = 0.0
        self._tabs_of: dict[Panel, SubTabs] = {}
        self.docks = [dock for docks in self._views for dock in docks]
        for name in views:
            self.addTab(name)
        self._chosen = [0] * len(views)  # Each view's first dock on show.
        for name, docks in list(views.items())[1:]:
            for dock in docks:
                dock.show_siblings(self._sub_tabs(name, docks, dock))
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
                if index and title in titles:
                    self._chosen[index] = titles.index(title)
                self.show_view(index)
                if self._short and not index and title in titles[2:]:
                    self._switch(index, first=2)

    def set_short(self, short: bool) -> None:
        if short != self._short:
            self._short = short
            if any(not dock.isHidden() and self._at_home(dock) for dock in self._views[0]):
                self._switch(0)

    def column(self) -> list[Panel]:
        """The panels that are open beside the chat."""
        return [dock for dock in self.docks if self._at_home(dock) and not dock.isHidden()]

    def set_width(self, width: int) -> None:
        in_column = self.column()
        self._window.resizeDocks(in_column, [width] * len(in_column), Qt.Orientation.Horizontal)

    def keep_share(self, before: int, now: int) -> None:
        """The window's width has changed, and the panels keep their share of it."""
        if in_column := self.column():
            # A drag is many small steps, whose roundings must not add up.
            if abs(in_column[0].width() - self._share * before) > 2:
                self._share = in_column[0].width() / before
            self.set_width(round(self._share * now))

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
        self._heights, self._chosen = list(self._default_heights), [0] * len(self._views)
        self.show_view(0)

    def match_docks(self) -> None:
        """After a saved layout was restored, mark the view that it shows."""
        places = ((index, place, dock) for index, docks in enumerate(self._views) for place, dock in enumerate(docks))
        index, place = next(((i, p) for i, p, dock in places if not dock.isHidden() and self._at_home(dock)), (0, 0))
        self._chosen[index] = place
        with QSignalBlocker(self):
            self.setCurrentIndex(index)

    def _sub_tabs(self, name: str, docks: Sequence[Panel], own: Panel) -> SubTabs:
        """Each panel has its own copy, on which it is always the one that is on."""
        tabs = SubTabs(f"Panels of {name}", {dock.windowTitle(): dock.accessibleDescription() for dock in docks})
        tabs.choose(docks.index(own))

        def leave(index: int) -> None:
            if (other := docks[index]) is not own:
                focused = tabs.isAncestorOf(self._window.focusWidget() or self)
                tabs.choose(docks.index(own))
                self.reveal(other.windowTitle())
                if focused:
                    self._tabs_of[other].setFocus()

        tabs.changed.connect(leave, Qt.ConnectionType.QueuedConnection)
        self._tabs_of[own] = tabs
        return tabs

    def _switch(self, index: int, first: int = 0) -> None:
        shown = slice(first, first + 2 if self._short else None)
        wanted = [self._views[index][self._chosen[index]]] if index else self._views[index][shown]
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
