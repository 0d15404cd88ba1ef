"""The tour's table of contents: a menu of chapters, which also leads to a teacher's own file."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QWidget

from tokenglass.ui.tour.lessons import Chapter


class Contents(QMenu):
    """`lessons` has an action for each lesson, in order. The current one is ticked, and its chapter is in bold."""

    chosen = Signal(int)

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.lessons: list[QAction] = []
        self._entries: list[QMenu | QAction] = []
        self._end = self.addSeparator()
        self.open_file = self.addAction("&Open a lesson file…")
        self.built_in = self.addAction("&Back to the built-in lessons")

    def show_chapters(self, chapters: Sequence[Chapter], *, own: bool) -> None:
        """The lessons of a single chapter need no submenu."""
        for old in self._entries:
            self.removeAction(old.menuAction() if isinstance(old, QMenu) else old)
            old.deleteLater()
        self.lessons, self._entries = [], []
        for number, chapter in enumerate(chapters, 1):
            actions = [self._lesson(lesson.title) for lesson in chapter.lessons]
            if len(chapters) == 1:
                self.insertActions(self._end, actions)
            else:
                menu = QMenu(f"&{number}  {literal(chapter.title)}", self)
                menu.addActions(actions)
                self.insertMenu(self._end, menu)
                self._entries.append(menu)
        self.built_in.setVisible(own)

    def mark(self, index: int) -> None:
        for place, action in enumerate(self.lessons):
            action.setChecked(place == index)
        menus = (entry for entry in self._entries if isinstance(entry, QMenu))
        if chapter := next((menu for menu in menus if self.lessons[index] in menu.actions()), None):
            self.setDefaultAction(chapter.menuAction())

    def _lesson(self, title: str) -> QAction:
        action = QAction(literal(title), self, checkable=True)
        action.triggered.connect(partial(self._choose, len(self.lessons)))
        self.lessons.append(action)
        self._entries.append(action)
        return action

    def _choose(self, index: int, _checked: bool = False) -> None:
        self.chosen.emit(index)


def literal(words: str) -> str:
    """For a menu or a button, where an ampersand would mark a shortcut key, and a tab would start a second column."""
    return " ".join(words.split()).replace("&", "&&")
