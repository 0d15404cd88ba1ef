"""Shows the text that the model gets from an attached file, and how it gets it."""

from functools import partial
from itertools import pairwise

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QDialog, QSpinBox, QWidget
from shiboken6 import isValid

from tokenglass import charsets
from tokenglass.chat.attachment import Attachment
from tokenglass.documents.passages import cut
from tokenglass.documents.reading import in_encoding
from tokenglass.errors import explain
from tokenglass.ui.pane.document_status import WholeLimit
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, ElidedLabel, ToolButton, button, column, frame, label, row, styled
from tokenglass.ui.widgets.dialogs import resize_within_screen
from tokenglass.ui.widgets.text_box import TextBox

# Qt takes seconds to lay out a book, so a text is shown a sheet at a time.
_SHEET = 30_000
_WHOLE = "The model reads all of this text."
_LONG = "This is too long to read whole, so each question gets the passages that fit it best."
_GUESSED = "The file does not say. If letters look wrong, choose another."
_BY_WORDS = " They are found by their words alone."


class AttachmentDialog(QDialog):
    """An unsent file's encoding can be changed here. A sent one is part of the chat, and stays as it is."""

    def __init__(self, workspace: Workspace, file: Attachment, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle("Attached file")
        self._workspace, self._session, self._file, theme = workspace, workspace.session, file, workspace.theme
        self._chat, self._sheets = self._session.conversation, list[str]()
        self._unsent = file in self._chat.draft_attachments
        self.about, self.problem = label(look="small", wrap=True), label(look="small-error", wrap=True)
        self.problem.hide()
        self.text = styled(TextBox(readOnly=True), "field")
        self.text.setAccessibleName("The text that the model gets")
        self.text.setTabChangesFocus(True)
        self.sheet, self._count = QSpinBox(minimum=1), label(look="muted")
        self.sheet.setKeyboardTracking(False)
        self.sheet.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
        self.sheet.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._unit = label(look="muted")
        self._previous = ToolButton(theme, "Previous page", self.sheet.stepDown, icon="previous")
        self._next = ToolButton(theme, "Next page", self.sheet.stepUp, icon="next")
        self._pager = frame(
            row(STRETCH, self._previous, self._unit, self.sheet, self._count, self._next, STRETCH, spacing=4)
        )
        self.encoding = self._encoding_box()
        advice = _GUESSED if self._unsent else "To change it, attach the file again."
        self._guess = frame(row(label("Encoding"), self.encoding, ElidedLabel(advice, "small")))
        self._guess.setVisible(file.encoding is not None)
        self.limit = WholeLimit(self._session)
        self.by_meaning = button("Search by meaning", self._download)
        self.by_meaning.setToolTip("Downloads a small model from huggingface.co, once")
        self.summarise = button("Summarise", self._summarise)
        actions = row(self.limit, STRETCH, self.by_meaning, self.summarise, button("Close", self.accept, "primary"))
        heading = column(ElidedLabel(file.name, "heading"), self.about, spacing=2)
        self.setLayout(column(heading, self._guess, self.problem, self.text, self._pager, actions, margins=(16,) * 4))
        resize_within_screen(self, theme, 640, 560)

        self.sheet.valueChanged.connect(self._show_sheet)
        self.encoding.activated.connect(self._change_encoding)
        workspace.draft.changed.connect(self._describe)
        self._show_file()

    def _encoding_box(self) -> QComboBox:
        box = QComboBox()
        box.setEnabled(self._unsent)
        box.setAccessibleName("Encoding")
        for codec in dict.fromkeys(filter(None, [*charsets.LEGACY, self._file.encoding])):
            box.addItem(charsets.title(codec), codec)
        return box

    def _show_file(self) -> None:
        file, starts = self._file, self._file.page_starts
        pages = [file.text[start:end].strip() for start, end in pairwise((*starts, len(file.text)))]
        paged = bool(pages) and max(map(len, pages)) <= _SHEET
        self._sheets = pages if paged else list(cut(file.text, _SHEET)) or [""]
        self._unit.setText("Page" if paged else "Part")
        self._count.setText(f"of {len(self._sheets):,}")
        self.sheet.setAccessibleName(self._unit.text())
        self.sheet.setMaximum(len(self._sheets))
        self._pager.setVisible(len(self._sheets) > 1)
        self.encoding.setCurrentIndex(self.encoding.findData(file.encoding))
        self._show_sheet()
        self._describe()

    def _show_sheet(self) -> None:
        number = self.sheet.value()
        self.text.setPlaceholderText("This page has no text.")
        self.text.setPlainText(self._sheets[number - 1])
        self._previous.setEnabled(number > 1)
        self._next.setEnabled(number < len(self._sheets))

    def _describe(self) -> None:
        documents = self._workspace.host.documents
        long = self._file in self._workspace.draft.tokens.long
        by_words = long and documents.lacks_model and not documents.downloading
        how = (_LONG + _BY_WORDS * by_words if long else _WHOLE) if self._workspace.host.model else ""
        self.about.setText(f"{how} {self._file.note}".strip())
        self.limit.setVisible(self._file.searchable and (long or self._chat.settings.read_whole is not None))
        self.by_meaning.setVisible(by_words)
        self.summarise.setVisible(long and not self._unsent and not self._session.run)

    def _change_encoding(self) -> None:
        work = partial(in_encoding, self._file, self.encoding.currentData())
        self.encoding.setEnabled(False)
        self._workspace.host.documents.read(lambda report: work(), self._take)

    def _take(self, outcome: Attachment | Exception) -> None:
        if isinstance(outcome, Attachment):
            chat, old, self._file = self._chat, self._file, outcome
            files = dict.fromkeys(outcome if file == old else file for file in chat.draft_attachments)
            self._session.set_draft(chat.draft, tuple(files), chat)
        if isValid(self):  # It may have been closed meanwhile.
            self.problem.setText(explain(outcome) if isinstance(outcome, Exception) else "")
            self.problem.setVisible(isinstance(outcome, Exception))
            self.encoding.setEnabled(True)
            self._show_file()

    def _download(self) -> None:
        self._workspace.host.documents.download_model()
        self.accept()

    def _summarise(self) -> None:
        self._session.send(f"Summarise {self._file.name}")
        self.accept()
