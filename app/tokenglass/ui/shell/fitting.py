"""Keeps the window usable when it is small for its zoom, as on a projector: what matters least gives way."""

from PySide6.QtCore import QCoreApplication, QEvent, QObject, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QMainWindow, QWidget

from tokenglass.ui.shell.views import Views
from tokenglass.ui.widgets.controls import styled
from tokenglass.ui.widgets.theme import Theme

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
    """Hides and shows parts of the window as its size or zoom changes.

    It acts only as a limit is crossed, so whatever the user shows or hides afterwards stays that way. While the window
    is `guided`, the tour or the first download has put the sidebar away and chooses the panels itself.
    """

    zoomed = Signal()

    def __init__(self, window: QMainWindow, theme: Theme, views: Views, sidebar: QWidget) -> None:
        super().__init__(window)
        self._window, self._theme, self._views, self._sidebar = window, theme, views, sidebar
        self.guided = False
        self._zoom = self._theme.zoom
        self._narrow = self._sidebar_away = False
        self._theme.changed.connect(self._follow_zoom)
        window.installEventFilter(self)

    def refit(self) -> None:
        """After everything has been shown again."""
        self._narrow = self._sidebar_away = False
        self.fit()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QResizeEvent):
            self.fit()
            if not self.guided and event.oldSize().width() > 0:
                self._views.keep_share(event.oldSize().width(), event.size().width())
        return False

    def _follow_zoom(self) -> None:
        self.fit()
        if self._zoom != self._theme.zoom and not self.guided:
            self.zoomed.emit()
        self._zoom = self._theme.zoom

    def fit(self) -> None:
        window, px = self._window, self._theme.px
        look = "tight" if window.width() < px(_MENUS_NEED) else ""
        for bar in (self._views, window.menuBar()):
            if look != (bar.property("look") or ""):
                QCoreApplication.sendEvent(styled(bar, look), QEvent(QEvent.Type.StyleChange))  # To measure anew.
        if self.guided:
            return
        self._views.set_short(window.height() < px(_FOUR_PANELS_NEED))
        narrow = window.width() < px(_SIDEBAR_NEEDS)
        if narrow and not self._narrow:
            self._sidebar_away = not self._sidebar.isHidden()
            self._sidebar.hide()
        elif self._narrow and not narrow and self._sidebar_away:
            self._sidebar.show()
        self._narrow = narrow
