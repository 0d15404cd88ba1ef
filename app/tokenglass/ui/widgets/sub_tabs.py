"""The one style of sub-tab: a row of pills, of which one is on."""

from collections.abc import Mapping

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QButtonGroup, QWidget

from tokenglass.ui.widgets.controls import button, row


class SubTabs(QWidget):
    """`tips` has each tab's name and its tooltip. The first is on at the start."""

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
        self.setFocusProxy(self._group.button(0))
        self.setLayout(row(*self.pills.values(), spacing=4))

    @property
    def current(self) -> int:
        return self._group.checkedId()

    def choose(self, index: int) -> None:
        self._group.button(index).setChecked(True)

    def _toggled(self, index: int, on: bool) -> None:
        if on:
            self.setFocusProxy(self._group.button(index))
            self.changed.emit(index)
