"""What the panels of the Why view share: one sentence first, then the result, or the reason that there is none."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QLayout, QProgressBar, QSizePolicy, QWidget

from tokenglass.ui.panels.figure.origin import Origin, of_focus
from tokenglass.ui.panels.panel import MARGINS, Panel, empty_state
from tokenglass.ui.panels.saving import SaveButton, Table
from tokenglass.ui.state.query import LongQuery, ModelQuery
from tokenglass.ui.state.selection import Focus
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import ElidedLabel, button, column, frame, label, row, styled


class WhyPanel(Panel):
    """A subclass gives its results' layout to `arrange`, and calls `show_result` or `show_nothing` in `explain`."""

    invitation = ""
    """What it says while no token is selected."""

    def __init__(self, workspace: Workspace, title: str, sentence: str, query: ModelQuery[Any]) -> None:
        self.save = SaveButton(
            workspace, title.lower(), self.chart, self.table, self._title, origin=self.origin, note=self.note
        )
        super().__init__(workspace.theme, title, sentence, self.save)
        self._explained: Focus | None = None
        self.workspace, self._query = workspace, query
        self.verdict, self.empty = label(look="heading", wrap=True), empty_state("")
        self.empty.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.progress, self.status = QProgressBar(textVisible=False), ElidedLabel(look="small")
        self.progress.setAccessibleName("Progress")
        self.cancel = button("Cancel", self._cancel_or_retry, "pill")
        self._working = frame(row(self.status, self.progress, self.cancel))
        for signal in (workspace.selection.changed, query.changed):
            signal.connect(self.invalidate)

    def arrange(self, results: QLayout, caution: str) -> None:
        """`caution` says what the result does not mean."""
        self.caution = label(caution, "small", wrap=True)
        self.results = frame(column(self.verdict, results, self.caution))
        self.results.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.set_body(column(self.results, self.empty, self._working, margins=MARGINS), scrolls=True)

    def explain(self, focus: Focus) -> None:
        raise NotImplementedError

    def chart(self) -> Sequence[QWidget]:
        """The widgets of its figure."""
        raise NotImplementedError

    def table(self) -> Table:
        raise NotImplementedError

    def origin(self) -> Origin:
        return of_focus(self._explained)

    def note(self) -> str:
        return self.caution.text()

    def subject(self) -> Focus | None:
        return self.workspace.selection.selected

    def refresh(self) -> None:
        if not self.isVisible():
            return
        if focus := self.subject():
            self._explained = focus
            self.explain(focus)
        else:
            self.refuse(self.invitation)

    def hideEvent(self, event: QHideEvent) -> None:
        super().hideEvent(event)
        if self._query.pending:
            self._query.cancel()

    def show_result(self, verdict: str, done: int = 0, total: int = 0, status: str = "") -> None:
        self.verdict.setText(verdict)
        self._show(result=True)
        self.progress.setRange(0, max(total, 1))
        self.progress.setValue(done)
        self.status.setText(status if self._query.pending else self._query.status)

    def show_nothing(self) -> None:
        """The query's status says why."""
        styled(self.empty, "error" if self._query.failed else "muted").setText(self._query.status)
        self._show(result=False)

    def refuse(self, reason: str) -> None:
        self._query.cancel()
        styled(self.empty, "muted").setText(reason)
        self._show(result=False)

    def _show(self, *, result: bool) -> None:
        query = self._query
        self.results.setVisible(result)
        self.save.setEnabled(result and not query.pending)
        self.empty.setVisible(not result)
        self._working.setVisible(isinstance(query, LongQuery) and (query.pending or query.stopped or query.failed))
        self.cancel.setText("Cancel" if query.pending else "Start again")
        self.progress.setVisible(result and query.pending)
        self.status.setText("")

    def _title(self) -> str:
        cut_short = isinstance(self._query, LongQuery) and (self._query.stopped or self._query.failed)
        return self.verdict.text() + "\nThe work ended early, so this is only a part of the result." * cut_short

    def _cancel_or_retry(self) -> None:
        if isinstance(self._query, LongQuery) and self._query.pending:
            self._query.stop()
        else:
            self._query.cancel()
            self.invalidate()
