"""Keeps the window usable when it is small for its zoom, as on a projector: what matters least gives way."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QCoreApplication, QEvent, QObject
from PySide6.QtWidgets import QWidget

from tokenglass.ui.widgets.controls import styled

if TYPE_CHECKING:
    from tokenglass.ui.window import MainWindow

# The room that each part needs, in pixels at a zoom of 100%.
_SIDEBAR_NEEDS, _MENUS_NEED, _FOUR_PANELS_NEED = 1080, 800, 600
_TITLE_BAR = 20


def show_within_screen(window: QWidget) -> None:
    """Maximised, if with its title bar it would hang over the edge."""
    room = window.screen().availableSize()
    if window.width() > room.width() or window.height() + _TITLE_BAR > room.height():
        window.showMaximized()
    else:
        window.show()


class Fitting(QObject):
    """It acts only as a limit is crossed, so whatever the user shows or hides afterwards stays that way."""

    def __init__(self, window: "MainWindow") -> None:
        super().__init__(window)
        self._window, self._theme = window, window.workspace.theme
        self._zoom = self._theme.zoom
        self._narrow = self._sidebar_away = False
        self._theme.changed.connect(self._follow_zoom)
        window.tour.running.connect(self._fit)
        window.installEventFilter(self)

    def refit(self) -> None:
        """After everything has been shown again."""
        self._narrow = self._sidebar_away = False
        self._fit()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._fit()
        return False

    def _follow_zoom(self) -> None:
        window = self._window
        self._fit()
        if self._zoom != self._theme.zoom and not window.tour.panels:
            window.reset_widths()
        self._zoom = self._theme.zoom

    def _fit(self) -> None:
        window, px = self._window, self._theme.px
        look = "tight" if window.width() < px(_MENUS_NEED) else ""
        for bar in (window.views, window.menuBar()):
            if look != (bar.property("look") or ""):
                QCoreApplication.sendEvent(styled(bar, look), QEvent(QEvent.Type.StyleChange))  # To measure anew.
        if window.tour.panels:  # It has put the sidebar away, and chooses the panels itself.
            return
        window.views.set_short(window.height() < px(_FOUR_PANELS_NEED))
        narrow = window.width() < px(_SIDEBAR_NEEDS)
        if narrow and not self._narrow:
            self._sidebar_away = not window.sidebar.isHidden()
            window.sidebar.hide()
        elif self._narrow and not narrow and self._sidebar_away:
            window.sidebar.show()
        self._narrow = narrow
