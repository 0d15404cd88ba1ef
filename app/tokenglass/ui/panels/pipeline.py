"""The pipeline strip: the token in focus at every stage, from text to text."""

import re
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QFontMetrics, QPainter, QPaintEvent, QPen, QShowEvent
from PySide6.QtWidgets import QAbstractButton, QFrame, QSizePolicy

from tokenglass.model.access import ModelAccess
from tokenglass.service.controls import SLOW_SECONDS
from tokenglass.text.pieces import piece_label
from tokenglass.ui.state.query import ModelQuery
from tokenglass.ui.state.selection import Focus
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import fitted, label, plain_tooltip, row, styled
from tokenglass.ui.widgets.theme import Theme
from tokenglass.ui.widgets.wording import counted, percent, signed

_UNKNOWN = "–"


@dataclass(frozen=True)
class Stage:
    """One stage of making a token.

    `panel` is the title of the panel that a click opens, and `share` the stage's part of the strip's width.
    """

    name: str
    panel: str
    share: int
    about: str


STAGES = (
    Stage("Text", "Tokenizer", 11, "What you wrote."),
    Stage("Template", "Chat template", 10, "The messages, wrapped into one string."),
    Stage("Tokens", "Token IDs", 12, "The newest token that the model has read. The earlier ones wait in its cache."),
    Stage("Embeddings", "Embeddings", 15, "That token's vector as it enters the first layer, after any scaling."),
    Stage("Attention and layers", "Model", 15, "The same vector after the last layer, with the context mixed in."),
    Stage("Logits", "Next token", 6, "The raw score of the token that came next."),
    Stage("Softmax", "Next token", 7, "Its probability according to the model."),
    Stage("Sample", "Sampler", 10, "Its chance after the sampler, and how many tokens were in the draw."),
    Stage("Text", "Tokenizer", 22, "Its ID, bytes and text. The ID joins the tokens, and the loop runs again."),
)
_LOOP_START = 2
_SHORT_NAMES = {"Attention and layers": "Layers"}
_BRIEFER = (
    (r"(?<=\d) characters$", " chars"),
    (r" · [\d,]+ kept$|(?<=…\]) × \d+$|  \d+$|^none: | the token$", ""),
    (r", \S+, …\]$", ", …]"),
    (r"^chosen by hand$", "by hand"),
    (r" → .* → ", " → "),
)
_INKS = {"Softmax": "model", "Sample": "sampled"}


class StageButton(QAbstractButton):
    def __init__(self, theme: Theme, stage: Stage) -> None:
        super().__init__()
        self._theme, self.stage = theme, stage
        self._names = stage.name, _SHORT_NAMES.get(stage.name, stage.name)
        self.value, self.lit = _UNKNOWN, False
        self.setAccessibleName(f"{stage.name} stage")
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        policy = QSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        policy.setHorizontalStretch(stage.share)
        self.setSizePolicy(policy)
        self.setToolTip(stage.about)
        theme.changed.connect(self.updateGeometry)

    def show_value(self, value: str) -> None:
        if value != self.value:
            self.value = value
            self.setAccessibleDescription(value)
            self.setToolTip(plain_tooltip(f"{value}\n{self.stage.about}"))
            self.update()

    def sizeHint(self) -> QSize:
        name = QFontMetrics(self._theme.font("small", bold=True)).horizontalAdvance(self._names[-1])
        return QSize(name + 6, self._theme.px(34))

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = self._theme
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if self.lit or self.underMouse() or self.hasFocus():
                painter.setPen(
                    QPen(theme.colour("accent"), 1) if self.lit or self.hasFocus() else QPen(Qt.PenStyle.NoPen)
                )
                painter.setBrush(theme.colour("hover"))
                painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), theme.px(6), theme.px(6))
            lines = (self._names, "text", True), (_shortened(self.value), _INKS.get(self.stage.name, "muted"), False)
            for line, (wordings, ink, bold) in enumerate(lines):
                place = QRectF(0, 1 + line * (self.height() / 2 - 1), self.width(), self.height() / 2 - 1)
                painter.setFont(theme.font("small", bold=bold))
                painter.setPen(theme.colour(ink))
                text = fitted(painter.fontMetrics(), wordings, self.width() - 4)
                painter.drawText(place, Qt.AlignmentFlag.AlignCenter, text)


class PipelineStrip(QFrame):
    """The row of stages at the bottom of the window.

    In slow motion a light walks through the stages once for each token.
    """

    opened = Signal(str)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        styled(self, "window")
        self.setAccessibleName("The stages that make a token")
        self._workspace = workspace
        self._query = ModelQuery[NDArray[np.float32]](workspace.session)
        self._walked: Focus | None = None
        self._lit = len(STAGES)
        self.buttons = [StageButton(workspace.theme, stage) for stage in STAGES]
        layout = row(spacing=0, margins=(8, 1, 8, 13))
        for place, stage in enumerate(self.buttons):
            if place:
                layout.addWidget(label("›", "muted"))
            layout.addWidget(stage)
            stage.clicked.connect(partial(self._open, stage.stage))
        self.setLayout(layout)
        self._walk = QTimer(self)
        self._walk.timeout.connect(lambda: self._light(self._lit + 1))
        self._pending = QTimer(self, singleShot=True, interval=0)
        self._pending.timeout.connect(self._refresh)
        for signal in (workspace.selection.changed, self._query.changed):
            signal.connect(self._invalidate)

    def showEvent(self, event: QShowEvent) -> None:
        self._invalidate()

    def paintEvent(self, event: QPaintEvent) -> None:
        """The way back, from the new token to the tokens."""
        super().paintEvent(event)
        back, end = (self.buttons[place].geometry().center().x() + 0.5 for place in (_LOOP_START, -1))
        top, bottom = self.buttons[0].geometry().bottom() + 0.5, self.height() - 6.5
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(self._workspace.theme.colour("faint"))
            painter.drawPolyline([QPointF(end, top), QPointF(end, bottom), QPointF(back, bottom), QPointF(back, top)])
            painter.drawPolyline([QPointF(back - 3, top + 3), QPointF(back, top), QPointF(back + 3, top + 3)])

    def _open(self, stage: Stage) -> None:
        self.opened.emit(stage.panel)

    def _invalidate(self) -> None:
        if self.isVisible():
            self._pending.start()

    def _refresh(self) -> None:
        focus, slow = self._workspace.selection.focus, self._workspace.session.pace.slow
        values = [_UNKNOWN] * len(STAGES)
        if focus:
            # At full speed an extra pass for every token would halve the reply's pace, for figures too quick to read.
            vectors = self._vectors(focus) if focus.position and (slow or focus.why != "newest") else [_UNKNOWN] * 2
            values = [*_inputs(focus), *vectors, *_outputs(focus)]
        for stage, value in zip(self.buttons, values, strict=True):
            stage.show_value(value)
        if slow and focus and focus.why == "newest" and focus != self._walked:
            self._walked = focus
            first = 0 if len(focus.reply.ids) == 1 else _LOOP_START
            self._walk.start(int(1000 * SLOW_SECONDS / (len(STAGES) - first)))
            self._light(first)

    def _light(self, lit: int) -> None:
        self._lit = lit
        for place, stage in enumerate(self.buttons):
            stage.lit = place == lit
            stage.update()
        if lit >= len(STAGES):
            self._walk.stop()

    def _vectors(self, focus: Focus) -> list[str]:
        ids, selected = focus.reply.context(focus.position), focus.why == "selected"

        def first_and_last_state(access: ModelAccess) -> NDArray[np.float32]:
            access = access.under(focus.changes)
            if not (selected or access.model.decoder.holds(ids)):  # Merely opening an old chat must not reread it.
                return np.zeros((0, 0), np.float32)
            return access.holding(ids).inspect(range(len(ids) - 1, len(ids)), access.interrupt).states[[0, -1], 0]

        states = self._query.get(
            (focus.reply, focus.position, focus.changes, selected), first_and_last_state, made_by=focus.reply.model
        )
        if states is None or not len(states):
            return ["…" if self._query.pending else "unavailable" if states is None else "select the token"] * 2
        return [f"[{signed(state[0])}, {signed(state[1])}, …] × {len(state)}" for state in states]


def _shortened(value: str) -> list[str]:
    """A value and its briefer forms, so that no figure is cut in the middle."""
    wordings = [value]
    for pattern, brief in _BRIEFER:
        wordings.append(re.sub(pattern, brief, wordings[-1]))
    return wordings


def _inputs(focus: Focus) -> list[str]:
    reply, position, question = focus.reply, focus.position, focus.node.parent
    read = f"{piece_label(reply.piece_at(position - 1))}  {reply.id_at(position - 1)}" if position else "none yet"
    return [
        " ".join(question.brief[:80].split()) if question else _UNKNOWN,
        "none: raw text" if reply.prompt.raw else counted(len(reply.prompt.text), "character"),
        read,
    ]


def _outputs(focus: Focus) -> list[str]:
    if focus.why == "paused":
        return ["?"] * 4
    reply, piece = focus.reply, focus.reply.piece_at(focus.position)
    text = (
        f"{reply.id_at(focus.position)} → {piece[:3].hex(' ').upper()}{'…' * (len(piece) > 3)} → {piece_label(piece)}"
    )
    record = reply.record_at(focus.position)
    if record is None:
        return [_UNKNOWN, _UNKNOWN, "given", text]
    sample = "chosen by hand" if record.forced else f"{percent(record.chosen.p_sampled)} · {record.odds.kept:,} kept"
    return [signed(record.chosen.logit), percent(record.chosen.p_model), sample, text]
