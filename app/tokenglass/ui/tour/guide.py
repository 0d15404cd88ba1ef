"""Starts the tour, leads it from lesson to lesson, and gives the window back."""

from PySide6.QtCore import QObject, Signal

from tokenglass.ui.shell.layout import WindowLayout
from tokenglass.ui.state.session import ExampleChat
from tokenglass.ui.tour.column import LessonColumn
from tokenglass.ui.tour.lesson_panels import LessonPanels, settle_layouts
from tokenglass.ui.tour.lessons import Call, load_lessons
from tokenglass.ui.tour.offer import Offer
from tokenglass.ui.tour.runner import Runner
from tokenglass.ui.tour.saved_state import SavedState

_WIDTH, _SHARE = 280, 0.26


class Tour(QObject):
    """The guided tour. While it runs, its `column` takes the place of the sidebar."""

    running = Signal(bool)

    def __init__(self, window: WindowLayout) -> None:
        super().__init__(window)
        self._window, self._workspace = window, window.workspace
        self.lessons, self.index = load_lessons(), 0
        self.runner = Runner(self._workspace.session)
        self.column = LessonColumn(self._workspace, self.lessons)
        self.offer = Offer(self._workspace, len(self.lessons), self.start)
        self.panels: LessonPanels | None = None
        self._saved: SavedState | None = None
        self.column.hide()
        window.pane.welcome.feature(self.offer)

        self.running.connect(window.fitting.fit)
        self.column.turned.connect(self.turn_to)
        self.column.closed.connect(self.close)
        self.column.cued.connect(self._give)
        self.runner.changed.connect(self._show_run)
        self.runner.finished.connect(self._conclude)
        self._workspace.session.opened.connect(self._follow_user)
        self._workspace.host.leaving.connect(self.close)
        self._workspace.theme.changed.connect(self._arrange)

    def start(self) -> None:
        """A tour that was closed halfway goes on where it was."""
        window, run = self._window, self._workspace.session.run
        if self.panels:
            self.column.setFocus()
        elif self._workspace.host.state != "ready":
            self._workspace.notice.emit("The tour runs live examples, so it can start once the model is ready.")
        elif run and not isinstance(run.conversation, ExampleChat):
            self._workspace.notice.emit("A reply is running. Let it end or stop it, and then start the tour.")
        else:
            self.offer.withdraw()
            self._saved = SavedState(window)
            self.panels = LessonPanels(window)
            window.fitting.guided = True
            window.sidebar.hide()
            settle_layouts()
            self.turn_to(self.index)
            self.running.emit(True)

    def turn_to(self, index: int) -> None:
        if index == len(self.lessons):
            self.close()
            self.index = 0
            self._workspace.notice.emit("That was the tour. Click any word of a reply to see how it was made.")
        elif self.panels:
            self.index, lesson = index, self.lessons[index]
            self._window.pane.notice.hide()
            self._arrange()
            self.column.show_lesson(index)
            self.runner.start(lesson)
            for cue in lesson.before:
                self._give(cue)

    def close(self) -> None:
        panels, saved = self.panels, self._saved
        if panels and saved:
            self.panels = self._saved = None
            self._window.fitting.guided = False
            self.runner.stop()
            panels.close()
            self.column.hide()
            settle_layouts()
            saved.restore()
            self._window.pane.composer.setFocus()
            self.running.emit(False)

    def _arrange(self) -> None:
        if self.panels:
            width = min(self._workspace.theme.px(_WIDTH), int(self._window.width() * _SHARE))
            self.column.setFixedWidth(width)
            self.column.show()
            self.panels.show_panels(self.lessons[self.index].panels, self._window.width() - width)

    def _give(self, cue: Call) -> None:
        if self.panels:
            self.panels.give(cue, self.runner.findings.figures if self.runner.findings else {})

    def _show_run(self) -> None:
        self.column.show_run(self.runner.findings, self.runner.status, failed=self.runner.failed)

    def _conclude(self) -> None:
        for cue in self.lessons[self.index].after:
            self._give(cue)

    def _follow_user(self) -> None:
        """Opening a chat of their own is leaving the tour."""
        if not isinstance(self._workspace.session.conversation, ExampleChat):
            self.close()
