"""Attached files as the window shows them: a name that opens the file's text, and the rows of the unsent ones."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QRect, QSize, Qt, Signal
from PySide6.QtGui import QIcon, QPaintEvent
from PySide6.QtWidgets import (
    QFrame,
    QScrollArea,
    QSizePolicy,
    QStyle,
    QStyleOptionToolButton,
    QStylePainter,
    QWidget,
)

from tokenglass import charsets
from tokenglass.chat.attachment import MAX_ATTACHMENTS, Attachment, read_attachment
from tokenglass.chat.conversation import Conversation
from tokenglass.errors import Cancelled, explain
from tokenglass.library.gguf.files import is_gguf
from tokenglass.progress import Report
from tokenglass.text.tokenizer import well_formed
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import (
    LEFT,
    ElidedLabel,
    ToolButton,
    column,
    fitted,
    frame,
    plain_tooltip,
    row,
    styled,
)
from tokenglass.ui.widgets.theme import Theme
from tokenglass.ui.widgets.wording import counted

_WEIGHTS = (".gguf", ".onnx", ".safetensors", ".pt", ".pth", ".ckpt")
_ROWS_SHOWN, _ROW_SPACING = 4, 4
_PROBLEMS_NAMED = 3


class LineButton(ToolButton):
    """An icon and one line of plain text, which gives way when space is short."""

    def __init__(self, theme: Theme, action: Callable[[], object], icon: str, colour: str = "text") -> None:
        super().__init__(theme, "", action, icon=icon)
        self._colour = colour
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)

    def setText(self, text: str) -> None:
        if text != self.text():
            super().setText(text)
            self.setShortcut("")  # An ampersand in a file's name is no mnemonic.
            self.setAccessibleName(text)

    def sizeHint(self) -> QSize:
        self.ensurePolished()
        return QSize(self.fontMetrics().horizontalAdvance(self.text()) + self._theme.px(30), self._theme.px(24))

    def minimumSizeHint(self) -> QSize:
        return QSize(1, self._theme.px(24))

    def paintEvent(self, event: QPaintEvent) -> None:
        px, option = self._theme.px, QStyleOptionToolButton()
        self.initStyleOption(option)
        option.text, option.icon = "", QIcon()
        words = self.rect().adjusted(px(22), 0, -px(4), 0)
        painter = QStylePainter(self)
        with painter:
            painter.drawComplexControl(QStyle.ComplexControl.CC_ToolButton, option)
            self.icon().paint(painter, QRect(px(4), 0, px(14), self.height()))
            painter.setPen(self._theme.colour(self._colour))
            painter.drawText(words, LEFT, fitted(self.fontMetrics(), [self.text()], words.width()))


class AttachmentButton(LineButton):
    """A file's name. A click shows the text that the model gets."""

    def __init__(self, workspace: Workspace, file: Attachment) -> None:
        super().__init__(workspace.theme, self.show_text, "attach")
        self._workspace, self._file = workspace, file
        self.setText(file.name)
        self.setToolTip(plain_tooltip(f"Show the text that the model gets from {file.name}"))

    def show_text(self) -> None:
        from tokenglass.ui.pane.attachment_dialog import AttachmentDialog  # Launch does not wait for it.

        AttachmentDialog(self._workspace, self._file, self.window()).open()


class DraftFile(QFrame):
    """One unsent file: what it costs, any doubt about its text, and what can be done with it."""

    def __init__(self, workspace: Workspace, file: Attachment) -> None:
        super().__init__()
        styled(self, "notice")
        self._workspace, self._session, self._file = workspace, workspace.session, file
        self.name = AttachmentButton(workspace, file)
        guess = f"Read as {charsets.title(file.encoding)}." if file.encoding else ""
        self.doubt = ElidedLabel(look="small")
        shorter = [guess.partition(" (")[0]] * bool(guess) + ["Part was left out."] * bool(file.note)
        self.doubt.setText(f"{guess} {file.note}".strip(), " ".join(shorter))
        self.summarise = ToolButton(
            workspace.theme, "Summarise", self._summarise, tip="Go through all of it in parts, which takes a while"
        )
        self.remove = ToolButton(workspace.theme, "Remove the attachment", self._remove, icon="close")
        self.setLayout(row(self.name, self.doubt, self.summarise, self.remove, spacing=4, margins=(2, 2, 2, 2)))

    def refresh(self) -> None:
        file, tokens = self._file, self._workspace.draft.tokens
        size = counted(tokens.files[file], "token") if file in tokens.files else ""
        if file in tokens.long:
            size = counted(len(file.page_starts), "page") if file.page_starts else "long"
        self.name.setText(" · ".join(filter(None, [file.name, size])))
        idle = not (self._session.run or self._session.conversation.draft.strip())
        self.summarise.setVisible(file in tokens.long and idle)

    def _summarise(self) -> None:
        self._session.set_draft(f"Summarise {self._file.name}", self._session.conversation.draft_attachments)
        self._session.send()

    def _remove(self) -> None:
        chat = self._session.conversation
        self._session.set_draft(chat.draft, tuple(other for other in chat.draft_attachments if other != self._file))


class DraftFiles(QScrollArea):
    """The draft's files, and those that are still being read. It takes no room while there are none."""

    settled = Signal(bool)
    """No file of the open chat is being read any more. It says whether all of them were attached."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(widgetResizable=True)
        styled(self, "bare")
        self._workspace, self._session = workspace, workspace.session
        self.rows: dict[Attachment, DraftFile] = {}
        self._reading: dict[QWidget, Conversation] = {}
        self._problems: list[str] = []
        self._attached, self._waiting = column(spacing=_ROW_SPACING), column(spacing=_ROW_SPACING)
        self.setWidget(rows := frame(column(self._attached, self._waiting, spacing=_ROW_SPACING)))
        rows.setAutoFillBackground(False)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._session.draft_changed.connect(self._follow_draft)
        for signal in (workspace.draft.changed, self._session.run_changed, workspace.theme.changed):
            signal.connect(self._refresh)
        self._follow_draft()

    @property
    def reading(self) -> int:
        return self._session.awaiting_files.count(self._session.conversation)

    def attach(self, paths: list[Path]) -> None:
        """A folder or a file of weights is no attachment, and goes to the model manager."""
        chat, theme = self._session.conversation, self._workspace.theme
        if len(paths) + self.reading + len(chat.draft_attachments) > MAX_ATTACHMENTS:
            self._report(f"A message can have up to {MAX_ATTACHMENTS} attached files. Choose fewer.")
            return
        if not self._reading:
            self._report("")
        for path in paths:
            name = ElidedLabel(f"Reading {well_formed(path.name)}…", "small")
            name.setMinimumHeight(theme.px(24))
            waiting = frame(row(name, margins=(8, 2, 2, 2)), "notice")
            self._waiting.addWidget(waiting)
            self._reading[waiting] = chat
            self._session.awaiting_files.append(chat)
            self._workspace.host.documents.read(partial(_read, path), partial(self._take, waiting))
        self._refresh()

    def _take(self, waiting: QWidget, outcome: Attachment | Path | Exception) -> None:
        chat = self._reading.pop(waiting)
        self._session.awaiting_files.remove(chat)
        waiting.hide()
        waiting.deleteLater()
        if isinstance(outcome, Path):
            self._workspace.model_given.emit(str(outcome))
        elif isinstance(outcome, Attachment):
            self._session.set_draft(chat.draft, tuple(dict.fromkeys((*chat.draft_attachments, outcome))), chat)
        elif not isinstance(outcome, Cancelled):
            self._problems.append(explain(outcome))
            more = len(self._problems) - _PROBLEMS_NAMED
            others = [f"{counted(more, 'other file')} could not be attached either."] * (more > 0)
            self._report("\n".join(self._problems[:_PROBLEMS_NAMED] + others))
        self._refresh()
        if chat is self._session.conversation and not self.reading:
            self.settled.emit(not self._problems and isinstance(outcome, Attachment))
        if not self._reading:
            self._problems.clear()

    def _report(self, problem: str) -> None:
        self._workspace.report("attachments", problem)

    def _follow_draft(self) -> None:
        files = self._session.conversation.draft_attachments
        for file in set(self.rows) - set(files):
            self.rows[file].hide()
            self.rows.pop(file).deleteLater()
        for place, file in enumerate(files):
            if file not in self.rows:
                self.rows[file] = DraftFile(self._workspace, file)
                self._attached.insertWidget(place, self.rows[file])
        self._refresh()

    def _refresh(self) -> None:
        for file_row in self.rows.values():
            file_row.refresh()
        for waiting, chat in self._reading.items():
            waiting.setVisible(chat is self._session.conversation)
        shown = [*self.rows.values(), *(w for w, chat in self._reading.items() if chat is self._session.conversation)]
        self.setVisible(bool(shown))
        if shown:
            self.setFixedHeight(sum(w.sizeHint().height() + _ROW_SPACING for w in shown[:_ROWS_SHOWN]) - _ROW_SPACING)


def _read(path: Path, report: Report) -> Attachment | Path:
    is_model = path.suffix.lower() in _WEIGHTS or path.is_dir() or is_gguf(path)
    return path if is_model else read_attachment(path, report=report)
