"""Starts the tour, leads it from lesson to lesson, and gives the window back."""

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QFileDialog

from tokenglass.errors import TokenglassError, explain
from tokenglass.ui.shell.layout import WindowLayout
from tokenglass.ui.state.session import ExampleChat
from tokenglass.ui.tour import compare_dock
from tokenglass.ui.tour.column import LessonColumn
from tokenglass.ui.tour.cues import Cues, give
from tokenglass.ui.tour.lesson_file import built_in_chapters, read_chapter
from tokenglass.ui.tour.lesson_panels import LessonPanels, settle_layouts
from tokenglass.ui.tour.lessons import Call, Chapter, Lesson
from tokenglass.ui.tour.offer import Offer
from tokenglass.ui.tour.runner import Runner
from tokenglass.ui.tour.saved_state import SavedState


class Tour(QObject):
    """The guided tour. While it runs, its `column` takes the place of the sidebar.

    `lessons` are those of every chapter in order, and `index` is the current one's place among them.
    """

    running = Signal(bool)

    def __init__(self, window: WindowLayout) -> None:
        super().__init__(window)
        self._window, self._workspace = window, window.workspace
        self.lessons: list[Lesson] = []
        self.index = 0
        self.runner = Runner(self._workspace.session)
        self.column = LessonColumn(self._workspace)
        self.offer = Offer(self._workspace, self.start)
        self.panel_titles = [*(dock.windowTitle() for dock in window.views.docks), compare_dock.TITLE]
        self.panels: LessonPanels | None = None
        self._saved: SavedState | None = None
        self.column.hide()
        window.pane.welcome.feature(self.offer)

        self.running.connect(window.fitting.fit)
        self.column.turned.connect(self.turn_to)
        self.column.closed.connect(self.close)
        self.column.cued.connect(self._give)
        self.column.contents.open_file.triggered.connect(lambda: self.open_lesson_file())
        self.column.contents.built_in.triggered.connect(lambda: self.teach(self.built_in))
        # These two lessons invite the reader to change the text that their figures are about.
        for name, box in (("tokens", window.tokenizer.count.field), ("training", window.tokenizer.training.field)):
            box.textChanged.connect(lambda name=name, box=box: self.runner.revise([name, box.text()]))
        self.runner.changed.connect(self._show_run)
        self.runner.finished.connect(self._conclude)
        self._workspace.session.opened.connect(self._follow_user)
        self._workspace.host.leaving.connect(self.close)
        self._workspace.theme.changed.connect(self._arrange)

    @cached_property
    def built_in(self) -> list[Chapter]:
        """Read on first use, so that a launch does not wait for them."""
        return built_in_chapters(self.panel_titles)

    def open_lesson_file(self, path: Path | None = None) -> None:
        """Teach the lessons of a teacher's file, which is asked for if it is not given. A fault changes nothing."""
        if path:
            self._workspace.background.fetch(
                partial(read_chapter, path, self.panel_titles), lambda one: self.teach([one])
            )
            return
        dialog = QFileDialog(self._window, "Open a lesson file", filter="Lessons (*.toml);;All files (*)")
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
        dialog.fileSelected.connect(lambda name: self.open_lesson_file(Path(name)))
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.open()

    def teach(self, chapters: Sequence[Chapter], index: int = 0) -> None:
        """Make these the tour's chapters until they are finished, and go to one of their lessons."""
        self._adopt(chapters)
        self.index = index
        if self.panels:
            self.turn_to(index)
        else:
            self.start()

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
            if not self.lessons:
                self._adopt(self.built_in)
            self.offer.withdraw()
            self._saved = SavedState(window)
            self.panels = LessonPanels(window, self.column)
            window.fitting.guided = True
            window.sidebar.hide()
            settle_layouts()
            self.turn_to(self.index)
            self.running.emit(True)

    def turn_to(self, index: int) -> None:
        if index == len(self.lessons):
            self.close()
            self.lessons, self.index = [], 0
            self._workspace.notice.emit("That was the tour. Click any word of a reply to see how it was made.")
        elif self.panels:
            self.index, lesson = index, self.lessons[index]
            self._window.pane.notice.hide()
            self._arrange()
            self.panels.follow_chat()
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

    def _adopt(self, chapters: Sequence[Chapter]) -> None:
        self.lessons = [lesson for chapter in chapters for lesson in chapter.lessons]
        self.column.show_chapters(chapters, own=chapters is not self.built_in)

    def _arrange(self) -> None:
        if self.panels:
            self.panels.show_panels(self.lessons[self.index].panels)

    def _give(self, cue: Call) -> None:
        if self.panels:
            try:
                give(Cues(self._window, self.panels.compare), cue, self.runner.figures or {})
            except TokenglassError as error:
                self._workspace.problem.emit(f"This lesson’s cue “{cue[0]}” did not work. {explain(error)}")

    def _show_run(self) -> None:
        self.column.show_run(self.runner.figures, self.runner.status, failed=self.runner.failed)

    def _conclude(self) -> None:
        for cue in self.lessons[self.index].after:
            self._give(cue)

    def _follow_user(self) -> None:
        """Opening a chat of their own is leaving the tour."""
        if not isinstance(self._workspace.session.conversation, ExampleChat):
            self.close()
