"""What the Prompts and Continuations tabs share: text boxes above, the model's answer in two columns below."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QLayout, QLineEdit, QScrollArea, QWidget

from tokenglass.model.access import ModelAccess
from tokenglass.ui.comparison.columns import Column, TokenColumns
from tokenglass.ui.panels.figure.origin import Origin
from tokenglass.ui.panels.panel import empty_state
from tokenglass.ui.panels.saving import SaveButton, Table
from tokenglass.ui.state.bridge import observe
from tokenglass.ui.state.query import ModelQuery
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, column, frame, label, row, styled

_TYPING_MILLISECONDS = 400


@dataclass(frozen=True)
class Answer:
    verdict: str
    details: str
    columns: tuple[Column, Column]
    table: Table
    origin: Origin


class QuestionTab(QWidget):
    """A subclass makes its boxes with `add_box`, places them with `set_form`, and says what to ask in `question`."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        super().__init__()
        self.answer: Answer | None = None
        self.model_query = ModelQuery[Answer](workspace.session)
        self.chart = TokenColumns(workspace.theme, f"The two {name}, token by token")
        self.save = SaveButton(
            workspace,
            name,
            lambda: self.chart,
            lambda: self.answer.table if self.answer else (),
            lambda: self.answer.verdict if self.answer else "",
            origin=lambda: self.answer.origin if self.answer else {},
            legend=lambda: {"model": "the model’s probability, from 0 to 100%"},
            note=lambda: self.answer.details if self.answer else "",
        )
        self.verdict, self.details = label(look="heading", wrap=True), label(wrap=True)
        self.empty = empty_state("")
        self._notice = frame(column(self.verdict, self.details, spacing=2, margins=(12, 8, 12, 8)), "notice")
        self._scroll = styled(QScrollArea(widgetResizable=True), "bare")
        self._scroll.setAccessibleName(f"The two {name}")
        self._scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._scroll.setWidget(frame(column(self.chart, STRETCH), "surface"))
        self._due = QTimer(self, singleShot=True)
        self._due.timeout.connect(self._refresh)
        self.model_query.changed.connect(self.invalidate)
        workspace.theme.changed.connect(self.invalidate)
        for answered in (self._notice, self._scroll):
            observe(workspace.host.leaving, answered, answered.hide)

    def question(self) -> tuple[Hashable, Callable[[ModelAccess], Answer]]:
        """What the boxes say, and the work that answers it in the model's thread."""
        raise NotImplementedError

    def add_box(self, name: str, text: str) -> QLineEdit:
        box = QLineEdit(text)
        box.setAccessibleName(name)
        box.textChanged.connect(lambda: self._due.start(_TYPING_MILLISECONDS))
        box.returnPressed.connect(self.invalidate)
        return box

    def set_form(self, sentence: str, form: QLayout, *options: QWidget) -> None:
        top = row(label(sentence, "muted", wrap=True), *options, self.save, spacing=12)
        top.setStretch(0, 1)
        card = frame(column(self._scroll, self.empty, margins=(16, 12, 16, 12)), "card")
        layout = column(top, form, self._notice, card, spacing=12)
        layout.setStretch(3, 1)
        self.setLayout(layout)

    def invalidate(self) -> None:
        self._due.start(0)

    def showEvent(self, event: QShowEvent) -> None:
        self.invalidate()

    def hideEvent(self, event: QHideEvent) -> None:
        if self.model_query.pending:
            self.model_query.cancel()

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        self.answer = answer = self.model_query.get(*self.question())
        self.save.setEnabled(answer is not None)
        if answer:
            self.verdict.setText(answer.verdict)
            self.details.setText(answer.details)
            self.chart.show_columns(*answer.columns)
        elif self.model_query.pending and self.chart.isVisible():
            # The columns name their own texts, so they can stay, and nothing jumps while someone types.
            self.verdict.setText(self.model_query.status)
            return
        styled(self.empty, "error" if self.model_query.failed else "muted").setText(self.model_query.status)
        self.empty.setVisible(answer is None)
        self._notice.setVisible(answer is not None)
        self._scroll.setVisible(answer is not None)


def captioned(box: QLineEdit) -> QLayout:
    return column(label(box.accessibleName(), "small"), box, spacing=2)
