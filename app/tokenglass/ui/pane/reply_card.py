"""A model's message in the transcript."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction, QColor, QGuiApplication
from PySide6.QtWidgets import QMenu

from tokenglass.chat.conversation import Node
from tokenglass.storage.replay_command import save_replay
from tokenglass.text import tool_calls
from tokenglass.ui.pane.cards import Card
from tokenglass.ui.pane.model_menu import ModelMenu
from tokenglass.ui.pane.passage_list import PassageList
from tokenglass.ui.state.marks import Tint
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import (
    LEFT,
    RIGHT,
    ElidedLabel,
    ToolButton,
    column,
    frame,
    label,
    row,
)
from tokenglass.ui.widgets.wording import reasoning_figures, reply_figures, reply_notes, reply_summary

_LOOPED = "This reply kept repeating itself, so it was stopped. A repeat penalty, under More in the Sampler, can help."


class ReplyCard(Card):
    """A model's message, with its figures."""

    compare_requested = Signal(object)

    def __init__(self, workspace: Workspace, node: Node) -> None:
        super().__init__(workspace, node, "Save")
        session = self._session
        self.text.setAccessibleName("Reply")
        self.regenerate = self._tool("Regenerate", "regenerate", partial(session.regenerate, node))
        self.compare = self._tool("Compare with another reply", "compare", lambda: self.compare_requested.emit(node))
        menu = self.menu
        same_seed = QAction("Regenerate with the same seed", menu)
        same_seed.triggered.connect(lambda: session.regenerate(node, same_seed=True))
        self.others = ModelMenu(workspace, partial(workspace.regeneration.start, node), menu)
        self.others.setTitle("Regenerate with…")
        command = QAction("Copy as command", menu)
        command.triggered.connect(lambda: self.copy_command())
        for action in (same_seed, self.others.menuAction(), command):
            action.setVisible(node.reply is not None)
            menu.insertAction(self.delete, action)
        menu.insertSeparator(self.delete)
        self.extend = ToolButton(
            workspace.theme, "Continue", partial(session.extend, node), icon="play", tip="Go on from where it ends"
        )
        self.extend.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.extend.setMinimumWidth(1)
        for tool in (self.regenerate, self.compare, self.more, self.extend):
            self.tools.addWidget(tool)
        self.tools.addStretch()
        self.summary = ElidedLabel(look="small")
        self.summary.setAlignment(RIGHT)
        self.details = self._tool("Details of this reply", "info", self.refresh)
        self.details.setCheckable(True)
        self.tools.addWidget(self.summary, 100)
        self.tools.addWidget(self.details)
        self.figures = label(look="small", wrap=True)
        self.notes = label(look="changed", wrap=True)
        self.text.menu_opening.connect(self._offer_why)
        self._tints: list[tuple[int, int, QColor]] = []
        self._tinted = 0
        self.loop = frame(row(label(_LOOPED, wrap=True), margins=(12, 6, 12, 6)), "notice")
        self.passages = PassageList(workspace.theme, node)
        self.setLayout(
            column(self.passages, self.text, self.editor, self.loop, self.notes, self.tools, self.figures, spacing=4)
        )

    def refresh(self) -> None:
        super().refresh()
        node, reply, run = self.node, self.node.reply, self._session.running(self.node)
        self._show_text()
        for tool in (self.copy, self.edit, self.regenerate, self.compare, self.more):
            tool.setVisible(run is None)
        self.loop.setVisible(bool(reply and reply.ending and reply.ending.reason == "loop"))
        self.extend.setVisible(self._session.can_extend(node))
        self.notes.setText(reply_notes(reply) if reply else "")
        self.notes.setVisible(bool(self.notes.text()))
        self.details.setVisible(run is None and reply is not None)
        self.figures.setVisible(run is None and self.details.isChecked())
        if reply is None:
            origin = "Part of the request" if self._workspace.serving.opened else "Edited or imported"
            self.summary.setText(f"{origin}, so it has no token records", "No token records", "")
        elif run is None:
            self.summary.setText(*reply_summary(reply))
            self.figures.setText(reply_figures(reply))
        elif run.waiting:
            self.summary.setText("Paused. Step, resume, or pick the next token in the Next token panel.", "Paused")
        else:
            self.summary.setText(f"{run.prefill}…" if run.prefill else f"Writing token {len(reply.ids) + 1:,}…")
        self.summary.setAlignment(LEFT if run else RIGHT)
        self.show_marks()

    def _own_marks(self) -> Sequence[Tint]:
        """Tokens that the user chose must not pass for the model's. The token view has tints of its own."""
        reply = self.node.reply
        if not (reply and (forced := reply.forced())) or self._workspace.preferences.token_view:
            return ()
        spans, colour = reply.spans(), self._workspace.theme.colour("changed_fill")
        return [(*spans[index], colour) for index in forced if reply.records[index].text]

    def _offer_why(self, menu: QMenu, character: int) -> None:
        span = self.text.selected_span() or ((character, character + 1) if character >= 0 else None)

        def ask(start: int, end: int) -> None:
            self._workspace.selection.select_phrase(self.node, start, end)
            self._workspace.panel_wanted.emit("Sources")

        if span and self.node.reply:
            menu.addSeparator()
            menu.addAction("Why did it say that?", partial(ask, *span))

    def copy_command(self) -> None:
        workspace = self._workspace

        def copied(command: str) -> None:
            QGuiApplication.clipboard().setText(command)
            workspace.notice.emit("Copied a command that generates this reply again.")

        if reply := self.node.reply:
            workspace.background.fetch(partial(save_replay, reply), copied)

    def _show_text(self) -> None:
        node, reply = self.node, self.node.reply
        self.text.setHidden(not node.text or not self.editor.isHidden())
        if reply and self._workspace.preferences.token_view:
            spans = reply.spans()
            for index in range(self._tinted, len(spans)):
                if (record := reply.records[index]).text:
                    self._tints.append((*spans[index], self._tint(index, record.chosen.p_model)))
            self._tinted = len(spans)
            self.text.set_plain(node.text, self._tints)
        elif self._session.conversation.raw or _is_data(node):
            self.text.set_plain(node.text)
        elif reply:
            figures, ended = reasoning_figures(reply, node.text), self._session.running(node) is None
            self.text.set_markdown(node.text, thinking=reply.prompt.opens_reasoning, figures=figures, ended=ended)
        else:
            self.text.set_markdown(node.text)

    def _tint(self, index: int, p_model: float) -> QColor:
        """The less likely the token, the stronger. Neighbours differ a little, so that the borders show."""
        colour = self._workspace.theme.colour("model")
        colour.setAlphaF(0.04 + 0.04 * (index % 2) + 0.42 * (1 - p_model))
        return colour

    def _restyle(self) -> None:
        self._tints, self._tinted = [], 0
        super()._restyle()


def _is_data(node: Node) -> bool:
    """Whether a reply is JSON or calls tools. Read as Markdown, it would lose its lines and its backslashes."""
    has_schema = node.reply is not None and bool(node.reply.options.constraints.schema)
    return has_schema or tool_calls.OPENING + "\n{" in node.text
