"""The one style of sub-tab: a row of pills, of which one is on."""

from collections.abc import Mapping

from PySide6.QtCore import QSize, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QButtonGroup, QMenu, QWidget

from tokenglass.ui.widgets.controls import button, row

_GAP = 4


class SubTabs(QWidget):
    """`tips` has each tab's name and its tooltip. The first is on at the start.

    Where their names would be cut, as at a projector's zoom, the pills give way to the one button `folded`.
    """

    changed = Signal(int)

    def __init__(self, name: str, tips: Mapping[str, str]) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.pills = {title: button(title, lambda: None, "pill") for title in tips}
        self._group = QButtonGroup(self)
        for index, (title, pill) in enumerate(self.pills.items()):
            pill.setCheckable(True)
            pill.setChecked(index == 0)
            pill.setToolTip(tips[title])
            self._group.addButton(pill, index)
        self._group.idToggled.connect(self._toggled)
        self.folded, self._menu = button("", lambda: None, "pill"), QMenu(self)
        self.folded.setMenu(self._menu)
        self._menu.aboutToShow.connect(self._list_tabs)
        self.setLayout(row(*self.pills.values(), self.folded, spacing=_GAP))
        self.folded.hide()
        self._show_current()

    @property
    def current(self) -> int:
        return self._group.checkedId()

    def choose(self, index: int) -> None:
        self._group.button(index).setChecked(True)

    def rename(self, *names: str) -> None:
        """The keys of `pills` stay."""
        for pill, name in zip(self.pills.values(), names, strict=True):
            pill.setText(name)
        self._show_current()

    def sizeHint(self) -> QSize:
        """That of the pills, even while they are hidden, so that they come back when there is room."""
        hints = [pill.sizeHint() for pill in self.pills.values()]
        return QSize(sum(hint.width() + _GAP for hint in hints) - _GAP, hints[0].height())

    def resizeEvent(self, event: QResizeEvent) -> None:
        spare = sum(pill.font().pixelSize() for pill in self.pills.values())  # Most of the room around their words.
        cramped = self.width() < self.sizeHint().width() - spare
        self.folded.setVisible(cramped)
        for pill in self.pills.values():
            pill.setHidden(cramped)
        self._show_current()

    def _toggled(self, index: int, on: bool) -> None:
        if on:
            self._show_current()
            self.changed.emit(index)

    def _show_current(self) -> None:
        pill = self._group.button(self.current)
        self.folded.setText(f"{pill.text()} ▾")
        self.setFocusProxy(pill if self.folded.isHidden() else self.folded)

    def _list_tabs(self) -> None:
        self._menu.clear()
        for pill in self.pills.values():
            action = self._menu.addAction(pill.text(), pill.click)
            action.setCheckable(True)
            action.setChecked(pill.isChecked())
