"""A choice among a few things that each need a sentence, such as precisions or devices."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QButtonGroup, QFrame, QRadioButton, QWidget

from tokenglass.ui.widgets.controls import STRETCH, column, label, restyle, row, styled
from tokenglass.ui.widgets.theme import Theme


@dataclass(frozen=True)
class Option:
    """One thing that can be chosen. `aside` is a short fact at the end of the title's line."""

    name: str
    title: str
    about: str
    aside: str = ""
    enabled: bool = True


class OptionCard(QFrame):
    """An option's radio button and sentence, in a frame that can be clicked anywhere."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        styled(self, "option")
        self._theme = theme
        self.radio, self.aside, self.about = QRadioButton(), label(look="small"), label(look="small", wrap=True)
        self.radio.setMinimumWidth(1)
        self.radio.toggled.connect(self._mark)
        self.setLayout(column(row(self.radio, STRETCH, self.aside), self.about, spacing=2, margins=(12, 8, 12, 8)))

    def show_option(self, option: Option) -> None:
        self.radio.setText(option.title.replace("&", "&&"))
        self.radio.setEnabled(option.enabled)
        self.radio.setAccessibleDescription(f"{option.aside}. {option.about}".removeprefix(". "))
        self.aside.setText(option.aside)
        self.about.setText(option.about)
        self.about.setHidden(not option.about)
        self.about.setContentsMargins(self._theme.px(24), 0, 0, 0)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and self.rect().contains(event.position().toPoint()):
            self.radio.click()

    def _mark(self, chosen: bool) -> None:
        self.setProperty("active", chosen)
        restyle(self)


class Options(QWidget):
    """A column of cards. They are kept from one showing to the next, so that the keyboard's focus stays put."""

    picked = Signal(str)

    def __init__(self, theme: Theme, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self._theme = theme
        self.cards: dict[str, OptionCard] = {}
        self._group = QButtonGroup(self)
        self._group.idClicked.connect(self._pick)
        self._layout = column(spacing=6)
        self.setLayout(self._layout)

    def show_options(self, options: Sequence[Option], chosen: str) -> None:
        shown = {option.name: option for option in options}
        for name in shown:
            if name not in self.cards:
                card = OptionCard(self._theme)
                self._group.addButton(card.radio, len(self.cards))
                self._layout.addWidget(card)
                self.cards[name] = card
        usable = chosen in shown and shown[chosen].enabled
        for name, card in self.cards.items():
            tab_stop = name == chosen or not usable  # Qt would stop at the first, which then looks chosen.
            card.radio.setFocusPolicy(Qt.FocusPolicy.StrongFocus if tab_stop else Qt.FocusPolicy.ClickFocus)
            card.setVisible(name in shown)
            card.radio.setEnabled(name in shown)
            if name in shown:
                card.show_option(shown[name])
        if chosen in shown:
            self.cards[chosen].radio.setChecked(True)

    def lead_to(self, *after: QWidget) -> None:
        """Put these behind the cards in the Tab key's order. A card that is made late would otherwise come last."""
        for first, second in pairwise([*(card.radio for card in self.cards.values()), *after]):
            self.setTabOrder(first, second)

    def _pick(self, index: int) -> None:
        self.picked.emit(list(self.cards)[index])
