"""The odds at one token in the real model and in the changed one, side by side."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from PySide6.QtCore import QPoint, QRect, QSize, Signal
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QSizePolicy, QWidget

from tokenglass.engine.sampler import leaders
from tokenglass.insight.scoring import log_softmax
from tokenglass.model.access import ModelAccess
from tokenglass.model.changes import Changes
from tokenglass.text.pieces import piece_label
from tokenglass.ui.panels.chart import Chart, describe
from tokenglass.ui.state.query import ModelQuery
from tokenglass.ui.state.selection import Focus
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import RIGHT, column, label, styled
from tokenglass.ui.widgets.theme import Theme
from tokenglass.ui.widgets.wording import percent

_ROWS, _ROW = 4, 20


@dataclass(frozen=True)
class Shift:
    name: str
    before: float
    after: float


def shifts(ids: list[int], own: int, changes: Changes, access: ModelAccess) -> list[Shift]:
    """The reply's `own` token, and then the leaders of either model."""
    sides = [one.reading(ids).logits_after(len(ids), access.interrupt) for one in (access, access.under(changes))]
    before, after = (np.exp(log_softmax(logits)) for logits in sides)
    rivals = {token for logits in sides for token in leaders(logits, _ROWS).tolist()} - {own}
    tokens = [own, *sorted(rivals, key=lambda token: -max(before[token], after[token]))][:_ROWS]
    piece = access.model.tokenizer.piece
    return [Shift(piece_label(piece(token)), float(before[token]), float(after[token])) for token in tokens]


class BeforeAfter(QWidget):
    """It shows only while the model is changed. Call `refresh` again when it has `changed`."""

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._session = session = workspace.session
        self.query = ModelQuery[list[Shift]](session)
        self.chart, self.status = ShiftBars(workspace.theme), label(look="small", wrap=True)
        self.setLayout(column(self.chart, self.status, spacing=2))
        self.query.changed.connect(self.changed)
        session.model_changed.connect(self.changed)

    def refresh(self, focus: Focus | None) -> None:
        changes = self._session.changes
        if not (focus and focus.position and changes):
            self.query.cancel()
            self.hide()
            return
        reply, position = focus.reply, focus.position
        work = partial(shifts, reply.context(position), reply.id_at(position), changes)
        self.chart.show_shifts(self.query.get((reply, position, changes), work, made_by=reply.model) or [])
        styled(self.status, "small-error" if self.query.failed else "small").setText(self.query.status)
        self.status.setVisible(bool(self.query.status))
        self.show()


class ShiftBars(Chart):
    def __init__(self, theme: Theme) -> None:
        super().__init__(theme, "The odds before and after the change")
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.shifts: list[Shift] = []

    def show_shifts(self, rows: list[Shift]) -> None:
        self.shifts = rows
        describe(self, map(_spoken, rows))
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(1, self.theme.px(_ROW) * (_ROWS + 1))

    def tip(self, point: QPoint) -> str:
        return next((_spoken(row) for row in self.shifts[point.y() // self.theme.px(_ROW) - 1 :][:1]), "")

    def paint(self, painter: QPainter) -> None:
        px, height = self.theme.px, self.theme.px(_ROW)
        names = min(px(110), self.width() // 4)
        width = (self.width() - names) // 2
        for side, (title, colour) in enumerate((("Real model", "model"), ("Changed model", "changed"))):
            left = names + side * width
            self.write(painter, QRect(left + px(56), 0, width - px(56), height), title, colour)
            for line, shift in enumerate(self.shifts, 1):
                p, top = (shift.before, shift.after)[side], line * height
                self.write(painter, QRect(left, top, px(50), height), percent(max(p, 1e-30)), align=RIGHT)
                bar = QRect(left + px(56), top + px(7), max(round((width - px(60)) * p), 1), px(6))
                painter.fillRect(bar, self.theme.colour(colour))
        for line, shift in enumerate(self.shifts, 1):
            painter.setFont(self.theme.font("small", mono=True, bold=line == 1))
            self.write(painter, QRect(0, line * height, names, height), shift.name)


def _spoken(shift: Shift) -> str:
    return f"{shift.name}: {percent(shift.before)} in the real model, {percent(shift.after)} in the changed one"
