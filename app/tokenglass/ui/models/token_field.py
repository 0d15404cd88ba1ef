"""The place for a Hugging Face access token, which appears only where a download needs one."""

from collections.abc import Callable

from PySide6.QtWidgets import QFrame, QLineEdit

from tokenglass.ui.state.library import ModelLibrary
from tokenglass.ui.widgets.controls import announce, button, column, label, row, styled

_NOTE = "From huggingface.co/settings/tokens. Kept here, and sent only to the Hub."


class TokenField(QFrame):
    """A masked field. What is typed in it is saved when the `download` that it stands beside is started."""

    def __init__(self, library: ModelLibrary, download: Callable[[], object]) -> None:
        super().__init__()
        self._library, self._download = library, download
        self.box = QLineEdit(echoMode=QLineEdit.EchoMode.Password)
        self.box.setAccessibleName("Hugging Face access token")
        self.forget = button("Forget token", library.forget_token)
        self.note = label(_NOTE, "small", wrap=True)
        self.setLayout(column(row(self.box, self.forget), self.note, spacing=4))
        self.box.returnPressed.connect(self.submit)
        self.box.textChanged.connect(lambda: self._show_note(""))
        library.changed.connect(self._show_saved)
        self._show_saved()
        self.hide()

    def submit(self) -> None:
        if self.isVisible() and self.box.text().strip():
            self._library.save_token(self.box.text(), self._saved)
        else:
            self._download()

    def _saved(self, problem: str) -> None:
        if problem:
            self._show_note(problem)
            announce(self, problem)
        else:
            self.box.setText("")  # Unlike clear(), this leaves nothing for Undo to bring back.
            self._download()

    def _show_note(self, problem: str) -> None:
        styled(self.note, "small-error" if problem else "small").setText(problem or _NOTE)

    def _show_saved(self) -> None:
        saved = bool(self._library.contents and self._library.contents.token_saved)
        self.box.setPlaceholderText("A token is saved. Paste another to replace it" if saved else "Access token, hf_…")
        self.forget.setVisible(saved)
