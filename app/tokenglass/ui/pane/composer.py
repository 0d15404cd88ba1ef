"""Where a message is written: the text box, its attachments, what it costs, and Send or Stop."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QResizeEvent, QTextCursor
from PySide6.QtWidgets import QFileDialog, QFrame, QProgressBar

from tokenglass.chat.conversation import Conversation
from tokenglass.ui.pane.attachments import DraftFiles
from tokenglass.ui.pane.document_status import DocumentStatus
from tokenglass.ui.pane.message_box import MessageBox
from tokenglass.ui.state.prefill import DraftPrefill
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import (
    RIGHT,
    ElidedLabel,
    ToolButton,
    button,
    column,
    label,
    restyle,
    row,
    styled,
)
from tokenglass.ui.widgets.wording import counted

_ROOM_FOR_BOTH_BUTTONS = 400


class Composer(QFrame):
    def __init__(self, workspace: Workspace, edit_system: Callable[[], object]) -> None:
        super().__init__()
        styled(self, "card")
        self._workspace, self._session, theme = workspace, workspace.session, workspace.theme
        self.box = MessageBox("Message")
        self.setFocusProxy(self.box)
        self.files, self.documents = DraftFiles(workspace), DocumentStatus(workspace)
        self._held: Conversation | None = None
        """The chat whose draft is to be sent once its files have been read."""
        self.warning = label(look="small-error", wrap=True)
        self.system = ToolButton(
            theme, "System message", edit_system, tip="The instructions that open every prompt, and presets"
        )
        self.think = ToolButton(theme, "Think", tip="Let the model reason before it answers. That takes longer.")
        self.think.setCheckable(True)
        self.think.clicked.connect(self._switch_thinking)
        self.constraints = ToolButton(theme, "Schema and stop strings", workspace.constraints_wanted.emit)
        self.constraints.setMinimumWidth(1)
        self.cost = ElidedLabel(look="small")
        self.cost.setAlignment(RIGHT)
        self.system.setMinimumWidth(1)
        self.meter = QProgressBar(textVisible=False)
        self.meter.setAccessibleName("Context in use")
        self.meter.setFixedWidth(40)
        self.meter.setToolTip(
            "The context is all that the model can read at once. When it fills, the oldest turns leave."
        )
        self.action = button("Send", self._send_or_stop, "primary")
        attach = ToolButton(theme, "Attach files: PDF, DOCX, HTML, text or code", self.choose_files, icon="attach")
        tools = row(
            row(attach, self.system, self.think, self.constraints, spacing=0), self.cost, self.meter, self.action
        )
        tools.setStretch(1, 1)
        self.setLayout(
            column(self.files, self.documents, self.box, self.warning, tools, spacing=4, margins=(8, 8, 8, 8))
        )

        session = self._session
        self.box.textChanged.connect(self._typed)
        self._prefill = DraftPrefill(session)
        self.box.submitted.connect(self._send)
        self.files.settled.connect(self._send_held)
        self.box.refused.connect(workspace.problem)
        self.box.files_given.connect(self.attach)
        self.box.focus_changed.connect(self._show_focus)
        session.draft_changed.connect(self._show_draft)
        for signal in (
            session.run_changed,
            session.advanced,
            session.settings_changed,
            workspace.draft.changed,
            workspace.host.changed,
            theme.changed,
        ):
            signal.connect(self._show_state)
        self._show_draft()

    def choose_files(self) -> None:
        dialog = QFileDialog(self, "Attach files")
        dialog.setFileMode(QFileDialog.FileMode.ExistingFiles)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.filesSelected.connect(lambda names: self.attach([Path(name) for name in names]))
        dialog.open()

    def attach(self, paths: list[Path]) -> None:
        self.files.attach(paths)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._name_system_button()

    def _name_system_button(self) -> None:
        chat = self._session.conversation
        cramped = not self.think.isHidden() and self.width() < self._workspace.theme.px(_ROOM_FOR_BOTH_BUTTONS)
        name = "System" if cramped else "System message"
        self.system.setText("Presets" if chat.raw else name + " ✓" * bool(chat.settings.system.strip()))

    def _typed(self) -> None:
        self._session.set_draft(self.box.text(), self._session.conversation.draft_attachments)
        self._prefill.typed()

    def _switch_thinking(self, think: bool) -> None:
        self._session.configure(replace(self._session.conversation.settings, think=think))

    def _send_or_stop(self) -> None:
        if self._session.run:
            self._session.stop()
        else:
            self._send()

    def _send(self) -> None:
        self._held = self._session.conversation if self.files.reading else None
        if not self._held:
            self._session.send()

    def _send_held(self, all_attached: bool) -> None:
        held, self._held = self._held, None
        if all_attached and held is self._session.conversation:
            self._session.send()

    def _show_draft(self) -> None:
        chat = self._session.conversation
        if self.box.text() != chat.draft:
            with QSignalBlocker(self.box):
                self.box.setPlainText(chat.draft)
            self.box.moveCursor(QTextCursor.MoveOperation.End)
        self._show_state()

    def _show_state(self) -> None:
        chat, run, model = self._session.conversation, self._session.run, self._workspace.host.model
        tokens = self._workspace.draft.tokens
        if (hint := "Text to continue" if chat.raw else "Message") != self.box.placeholderText():
            self.box.setPlaceholderText(hint)
            self.box.viewport().update()  # Qt does not repaint for one hint in the place of another.
        template = model.template if model and not chat.raw else None
        self.think.setVisible(bool(template and template.can_think))
        if template and template.can_think:
            self.think.setChecked(template.thinks_by_default if chat.settings.think is None else chat.settings.think)
            self.think.setText("Think" + " ✓" * self.think.isChecked())
        self._name_system_button()
        constraints = chat.settings.constraints
        self.constraints.setVisible(bool(constraints))
        self.constraints.setText("Schema ✓" if constraints.schema else "Tools ✓" if constraints.tools else "Limits ✓")
        self.constraints.setToolTip(f"Replies in this chat have {constraints}")
        self.action.setText("Stop" if run else "Send")
        self.action.setToolTip("Stop the reply (Esc)" if run else "Send (Enter). Shift+Enter breaks the line.")
        self.action.setEnabled(bool(run or chat.draft.strip() or chat.draft_attachments))
        self.warning.setText(tokens.warning or "")
        self.warning.setVisible(bool(tokens.warning))

        self.meter.setVisible(model is not None)
        self.cost.setText("")
        if model:
            growing = run.node.reply if run and run.node and run.conversation is chat else None
            used, context = (
                (growing.length if growing else self._workspace.draft.history) + tokens.total,
                model.info.context,
            )
            self.meter.setRange(0, context)
            self.meter.setValue(min(used, context))
            typed = f"{counted(tokens.total, 'token')} · " if tokens.total else ""
            share = f"{used:,} / {context:,}"
            self.cost.setText(f"{typed}context {share}", typed + share, share, f"{used:,}", "")
            styled(self.cost, "small-error" if used >= context else "small")

    def _show_focus(self, focused: bool) -> None:
        self.setProperty("active", focused)
        restyle(self)
