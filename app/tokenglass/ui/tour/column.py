"""The lesson on screen: the idea, what this run gave, something to try, and the way on."""

import textwrap
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import (
    QAccessible,
    QAccessibleEvent,
    QFontMetrics,
    QKeyEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QShortcut,
)
from PySide6.QtWidgets import QFrame, QLabel, QProgressBar, QPushButton, QScrollArea

from tokenglass.ui.panels.figure.origin import of_texts
from tokenglass.ui.panels.saving import SaveButton
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.tour.charts import Bars, LengthChart
from tokenglass.ui.tour.contents import Contents, literal
from tokenglass.ui.tour.figures.example import Figures, Plots
from tokenglass.ui.tour.lessons import Chapter, Lesson, paragraphs
from tokenglass.ui.widgets.controls import (
    STRETCH,
    ElidedButton,
    ToolButton,
    button,
    column,
    frame,
    label,
    row,
    steady_scroll_bar,
    styled,
)
from tokenglass.ui.widgets.terms import follow_term_links

_ROOMY = 240
_UNSAVED = "Example replies are cut short, and are not saved. Your own chat waits for you."
_RAW = "In this example the model simply continues the text, with no chat around it."


class LessonColumn(QFrame):
    """The column that shows the current lesson.

    With the focus here, Left and Right turn the page, Up and Down scroll it, and Escape closes the tour.
    """

    turned = Signal(int)
    """To the lesson of this index. One past the last is the end of the tour."""
    closed = Signal()
    cued = Signal(object)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        styled(self, "window")
        self.setAccessibleName("Tour")
        self._lessons: list[tuple[Chapter, Lesson]] = []
        self._index, self._session = 0, workspace.session
        self._theme = theme = workspace.theme
        self.place, self.contents, self.count = ElidedButton(theme), Contents(self), label(look="small")
        self.place.setText("Contents")
        self.place.setAccessibleName("Contents of the tour")
        self.place.setToolTip("Go to any lesson, or open a lesson file of your own")
        self.place.setMenu(self.contents)
        self.contents.chosen.connect(self.turned)
        self.leave = ToolButton(theme, "Close the tour", self.closed.emit, icon="close")
        self.progress = QProgressBar(textVisible=False)
        self.progress.setAccessibleName("Progress through the tour")
        self.chapter, self.title = label(look="small", wrap=True), label(look="display", wrap=True)
        for words in (self.chapter, self.title):
            words.setMinimumWidth(1)
        self.idea, self.result, self.task, self.status = _words(), _words(), _words(), label(wrap=True)
        self.bars, self.chart = Bars(theme), LengthChart(theme)
        self.save = SaveButton(
            workspace,
            "cost of context",
            lambda: self.chart,
            self.chart.table,
            self.title.text,
            origin=lambda: of_texts(workspace.host.model.info if workspace.host.model else None, {}, ""),
        )
        self.again = ToolButton(theme, "Run the example again", partial(self._turn, 0), icon="regenerate")
        self.buttons: list[QPushButton] = []
        self._button_rows = column(spacing=4, margins=(0, 4, 0, 0))
        self.footnote = label(look="small", wrap=True)
        self.back = button("Back", partial(self._turn, -1))
        self.next = button("Next", partial(self._turn, 1), "primary")
        self.setFocusProxy(self.next)

        caption = row(label("In this run", "small"), STRETCH, self.save, self.again, spacing=0)
        parts = (caption, self.status, self.result, self.bars, self.chart)
        self.card = frame(column(*parts, spacing=6, margins=(10, 4, 8, 10)), "card")
        self._try = frame(column(label("Try it", "heading"), self.task, self._button_rows, spacing=4))
        heading = column(self.chapter, self.title, spacing=0)
        page = column(
            heading, self.idea, self.card, self._try, STRETCH, self.footnote, spacing=12, margins=(12, 8, 0, 8)
        )
        self.scroller = styled(QScrollArea(widgetResizable=True), "bare")
        self.scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.scroller.setWidget(frame(page, "window"))
        steady_scroll_bar(self.scroller)
        top = row(self.place, STRETCH, self.leave, spacing=4, margins=(6, 4, 6, 2))
        foot = row(self.back, STRETCH, self.next, margins=(12, 8, 12, 8))
        bar = row(self.progress, self.count, margins=(12, 0, 12, 0))
        self.setLayout(column(top, bar, self.scroller, frame(row(), "rule"), foot, spacing=0, margins=(0, 0, 1, 0)))
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        scroll = self.scroller.verticalScrollBar()
        keys = {
            Qt.Key.Key_Left: partial(self.step, -1),
            Qt.Key.Key_Right: partial(self.step, 1),
            Qt.Key.Key_Up: lambda: scroll.setValue(scroll.value() - theme.px(60)),
            Qt.Key.Key_Down: lambda: scroll.setValue(scroll.value() + theme.px(60)),
        }
        for key, action in keys.items():
            shortcut = QShortcut(key, self)
            shortcut.setContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
            shortcut.activated.connect(action)

    def step(self, steps: int) -> None:
        """Unlike Finish, this stops at either end."""
        if self.isVisible() and 0 <= self._index + steps < len(self._lessons):
            self._turn(steps)

    def show_chapters(self, chapters: Sequence[Chapter], *, own: bool) -> None:
        """They are the user's `own`, or the built-in ones."""
        self._lessons = [(chapter, lesson) for chapter in chapters for lesson in chapter.lessons]
        self.contents.show_chapters(chapters, own=own)
        self.progress.setMaximum(len(self._lessons))

    def show_lesson(self, index: int) -> None:
        self._index, (chapter, lesson), count = index, self._lessons[index], len(self._lessons)
        self.contents.mark(index)
        self.count.setText(f"{index + 1} of {count}")
        self.chapter.setText(chapter.title)
        self.progress.setValue(index + 1)
        self.title.setText(lesson.title)
        _write(self.idea, paragraphs(lesson.idea))
        _write(self.task, paragraphs(lesson.task))
        self.task.setVisible(bool(lesson.task))
        self._try.setVisible(bool(lesson.task or lesson.buttons))
        self.footnote.setText(_RAW if lesson.raw else _UNSAVED)
        self.next.setText("Next" if index + 1 < count else "Finish")
        if not (index and self.back.hasFocus()):
            self.next.setFocus()
        self.back.setEnabled(index > 0)
        for old in self.buttons:
            old.hide()
            old.deleteLater()
        self.buttons = [button(literal(text), partial(self.cued.emit, cue)) for text, cue in lesson.buttons.items()]
        for new in self.buttons:
            self._button_rows.addWidget(new)
        self._wrap_buttons()
        order = [
            self.place,
            self.leave,
            self.idea,
            self.save,
            self.again,
            self.result,
            self.task,
            *self.buttons,
            self.back,
            self.next,
        ]
        for first, second in pairwise(order):
            self.setTabOrder(first, second)
        self.scroller.verticalScrollBar().setValue(0)
        self.setAccessibleName(f"Tour, lesson {self.count.text()}: {lesson.title}")
        QAccessible.updateAccessibility(QAccessibleEvent(self, QAccessible.Event.Alert))

    def show_run(self, figures: Figures | None, status: str, *, failed: bool) -> None:
        lesson, plots = self._lessons[self._index][1], (figures or {}).get("plots")
        _write(self.result, "" if figures is None else lesson.told(figures))
        self.result.setVisible(bool(self.result.text()))
        styled(self.status, "error" if failed else "muted").setText(status)
        self.status.setVisible(figures is None)
        self.bars.show_bars(lesson.drawn(figures) if figures else ())
        if isinstance(plots, Plots):
            self.chart.show_plots(plots)
        for widget in (self.chart, self.save):
            widget.setVisible(plots is not None)
        self.card.setVisible(bool(figures is None or lesson.result or lesson.bars or plots))
        for cue in self.buttons:
            cue.setEnabled(figures is not None)

    def resizeEvent(self, event: QResizeEvent) -> None:
        styled(self.title, "display" if self.width() >= self._theme.px(_ROOMY) else "heading")
        self._wrap_buttons()

    def _wrap_buttons(self) -> None:
        """A button does not wrap its own words, and one too wide would push the lesson out of the column."""
        room, metrics = self.width() - self._theme.px(40) - 12, QFontMetrics(self._theme.font())
        for cue in self.buttons:
            words = cue.text().replace("\n", " ")
            letters = max(len(words) * room // metrics.horizontalAdvance(words), 1)
            cue.setText(textwrap.fill(words, letters, break_long_words=False, break_on_hyphens=False))

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self) as painter:
            painter.fillRect(self.width() - 1, 0, 1, self.height(), self._theme.colour("border"))

    def event(self, event: QEvent) -> bool:
        # Escape is also the window's key for stopping a reply, and that comes first.
        escape = isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape
        if escape and event.type() == QEvent.Type.ShortcutOverride and not self._session.run:
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        focused = self.focusWidget()
        if event.key() == Qt.Key.Key_Escape:
            self.closed.emit()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and isinstance(focused, QPushButton):
            focused.click()
        else:
            super().keyPressEvent(event)

    def _turn(self, steps: int) -> None:
        self.turned.emit(self._index + steps)


def _words() -> QLabel:
    """Its HTML is built by `lessons`, which escapes whatever a model wrote."""
    words = label(wrap=True)
    words.setTextFormat(Qt.TextFormat.RichText)
    words.setMinimumWidth(1)
    follow_term_links(words)
    _write(words, "")
    return words


def _write(words: QLabel, html: str) -> None:
    """Tab stops at the words only if they have a link to follow."""
    words.setText(html)
    words.setFocusPolicy(Qt.FocusPolicy.StrongFocus if "<a " in html else Qt.FocusPolicy.NoFocus)
